"""The one rule for what a secret is.

A secret is known by its name (`api_key`), its place (a URL's password) or its shape (`sk-...`).
Once known, it is hidden wherever else it stands.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache

HIDDEN = "[hidden]"
_SHORTEST = 8
"""A shorter value, such as a local server's key `none`, would match ordinary text."""
_SHORTEST_GUESSED = 12
_MAX_KNOWN = 500

_PASSWORD_NAME = re.compile(r"(pass(word|wd|phrase)|secret)s?$", re.I)
_CERTAIN_NAME = re.compile(
    rf"{_PASSWORD_NAME.pattern}|(api|access|secret|private|subscription)[ _-]?keys?$"
    r"|(?<!per_)(?<![eb]os_)(?<!pad_)(?<!page_)token$|(credential|cookie)s?$|authorization$",
    re.I,
)
_LIKELY_NAME = re.compile(
    r"(^|[_.-])(key|auth|sig|signature)$|(?-i:[a-z]Key$)|secret|passw|creden", re.I
)
_WORDS = re.compile(r"[a-z]{1,15}([_.][a-z]{1,15})*|[^a-z]*|.*\.[a-z]{2,4}|.*\s.*", re.I | re.S)
"""A word, a variable, a number, a file's name or a sentence, and so no key."""

_NAME_BACKWARDS = re.compile(r"""[:=] ?["']?\\?(?P<name>[\w-]{1,64}+)(?![\w-])(?P<query>[?&])?""")
"""For reversed text. Starting from the rare `:` or `=` is ten times as fast as trying each word."""
_BEFORE_VALUE = re.compile(r""" ?b?\\?(?P<quote>["'])?(?:(?:Bearer|Basic|Token) )?""")
_VALUE = re.compile(r"""[^\s"'`\\&,;<>(){}\[\]]{1,4096}(?<![.:])""")
_CREDENTIAL = re.compile(r"(?:^[\w-]+ +|(?:^|; *)[\w.-]+=)([^\s;]+)(?=;|$)")
"""What follows a header's scheme or a cookie's name. A server's error repeats only that."""
_PREFIXES = ("sk-", "xai-", "gsk_", "AIza", "ghp_", "github_pat_", "xoxb-", "sk_live_")
_SHAPE_HINTS = (*_PREFIXES, "hf_", "AKIA", "Bearer ", "@", "eyJ", "PRIVATE KEY")
_SHAPE = re.compile(
    rf"\b((?:{'|'.join(_PREFIXES)})[\w-]{{16,}}|hf_[^\W_]{{16,}}|AKIA[0-9A-Z]{{16}})"
    r"|\bBearer ([\w.~+/=-]{16,})|://[^\s/:@]{0,256}:([^\s/@]{1,256})@"
    r"|(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,})"  # A JSON Web Token.
    r"|BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([A-Za-z\d+/=\\\r\n]{32,})",
    re.ASCII,  # In Chinese, no space sets a key apart.
)


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    """Whether a field, option, header or variable of this name may hold a secret."""
    return bool(_CERTAIN_NAME.search(name) or _LIKELY_NAME.search(name))


def holds_secret(name: str, value: object) -> bool:
    """Whether this value is one. `api_key` always is, and `sort_key` only if it looks it."""
    if value is None or isinstance(value, bool) or not is_secret(name):
        return False
    if isinstance(value, int | float):
        return bool(_PASSWORD_NAME.search(name))
    if _CERTAIN_NAME.search(name):
        return not isinstance(value, str) or value != ""
    if isinstance(value, tuple):  # As in `auth=(user, password)`.
        return name.lower().endswith("auth")
    return isinstance(value, str) and _looks_like_key(value, _SHORTEST_GUESSED)


def _looks_like_key(value: str, shortest: int = _SHORTEST) -> bool:
    return len(value) >= shortest and not _WORDS.fullmatch(value)


def secret_places(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each secret that the text itself gives away."""
    if any(map(text.__contains__, _SHAPE_HINTS)):
        yield from (match.span(match.lastindex or 0) for match in _SHAPE.finditer(text))
    read = 0
    for match in reversed(list(_NAME_BACKWARDS.finditer(text[::-1]))):
        if not is_secret(name := match["name"][::-1]):
            continue
        lead = _BEFORE_VALUE.match(text, len(text) - match.start())
        if lead and lead.end() > read and (value := _VALUE.match(text, lead.end())):
            read = value.end() if len(value[0]) > 100 else read  # Or `key=key=...` is quadratic.
            if not _CERTAIN_NAME.search(name):
                word = value[0] if match["query"] else value[0].replace("-", "_")
                found = _looks_like_key(word, _SHORTEST if match["query"] else _SHORTEST_GUESSED)
            elif match["query"] or lead["quote"]:
                found = not value[0].lower().startswith("your")  # As documentation writes it.
            else:
                found = _looks_like_key(value[0])
            if found:
                yield value.span()


class TextSecrets:
    """Hides secrets in text, and remembers each one that it meets.

    Args:
        known: Start from what these know. By default, from the environment's secrets.
    """

    def __init__(self, known: TextSecrets | None = None) -> None:
        self._known: list[str] = list(known._known) if known else []
        for name in () if known else filter(is_secret, os.environ):
            self.learn(os.environ[name])

    def learn(self, value: object) -> None:
        """Hide this value from now on, unless it could be ordinary text, as `postgres` is."""
        if not isinstance(value, str) or len(self._known) >= _MAX_KNOWN:
            return
        value = value.strip().removeprefix("Bearer ")
        for part in _CREDENTIAL.findall(value):
            if _looks_like_key(part, _SHORTEST_GUESSED):
                self._remember(part)
        self._remember(value)

    def _remember(self, value: str) -> None:
        ordinary = len(value) < _SHORTEST or (value.isalpha() and len(value) <= 15)
        if not ordinary and value not in self._known and not value.startswith(HIDDEN):
            self._known.append(value)
            self._known.sort(key=len, reverse=True)  # One may be a part of another.

    def text(self, text: str, keep_length: bool = False) -> str:
        """The text with `[hidden]` for each secret, padded with stars to keep its length."""

        def mask(length: int) -> str:
            return HIDDEN.ljust(length, "*")[:length] if keep_length else HIDDEN

        if len(text) < _SHORTEST:
            return text
        if places := sorted(secret_places(text)):
            pieces, done = [], 0
            for start, end in places:
                if start >= done:
                    self.learn(text[start:end])
                    pieces += [text[done:start], mask(end - start)]
                    done = end
            text = "".join([*pieces, text[done:]])
        for secret in self._known:
            if secret in text:
                text = text.replace(secret, mask(len(secret)))
            if "…" in text and secret[:_SHORTEST] in text:  # A shortened text may end within one.
                for length in range(min(len(secret), len(text)), _SHORTEST - 1, -1):
                    text = text.replace(f"{secret[:length]}…", f"{mask(length)}…")
        return text


def redact(text: str) -> str:
    """A message without the secrets that it gives away or that the environment holds."""
    return TextSecrets().text(text)
