"""How sure the judge was: the probabilities of the values that it could have written."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

Token = Mapping[str, Any]

# Inside a JSON string these quotes would be escaped, so a reason can't match.
_FIELD = r"""["'](?:score|verdict)["']\s*:\s*["']?"""
_BRIEF_ENTRY = r"""["']\d+["']\s*:\s*\{\s*["'](?!(?:line|id)["'])(?=[\w -]+["']\s*:\s*\d)"""
_ROW = r'\[(?:\s*\d+\s*,){1,9}\s*"'
_VALUE = re.compile(rf"(?:{_FIELD}|{_BRIEF_ENTRY}|{_ROW})([\w-]+(?: [\w-]+)*)", re.IGNORECASE)
_WORD = re.compile(r"[\w-]*(?: [\w-]+)*")


def count_values(text: str) -> int:
    return len(_VALUE.findall(text))


class Choices:
    """The tokens of each score or verdict in a reply, found by their offsets."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        pieces = [token.get("token") or "" for token in tokens]
        self._tokens = tokens
        self._text = "".join(pieces)
        self._starts = [0, *accumulate(map(len, pieces))]
        self.values = list(_VALUE.finditer(self._text))

    def _positions(self, value: re.Match[str]) -> range:
        """The value's tokens and the next one, which could have carried it on."""
        first, last = (bisect_right(self._starts, offset) - 1 for offset in value.span(1))
        return range(first, min(last + 1, len(self._tokens)))

    def condensed(self) -> list[Token]:
        """Tokens that give the same probabilities, with all the others run together."""
        kept: list[Token] = []
        offset = 0
        for position in (p for value in self.values for p in self._positions(value)):
            token, start = self._tokens[position], self._starts[position]
            if start > offset:
                kept.append({"token": self._text[offset:start]})
            if start >= offset:
                others = [_bare(other) for other in token.get("top_logprobs") or ()]
                kept.append({**_bare(token), "top_logprobs": others})
                offset = self._starts[position + 1]
        return [*kept, {"token": self._text[offset:]}]

    def probabilities(
        self,
        value: re.Match[str],
        options: Collection[str],
        likeliest: Callable[[list[str]], str],
    ) -> dict[str, float] | None:
        """A distribution over `options`, if the tokens give one.

        A token that was not chosen shows only how a value would begin: "1" may begin 1 or 10.
        `likeliest` picks among the options that begin so.
        """
        chosen, start = value[1].lower(), value.start(1)
        mass: dict[str, float] = {}
        reach = 1.0
        for position in self._positions(value):
            token, offset = self._tokens[position], self._starts[position]
            lead = "".join(self._text[offset:start].split())
            written = self._text[start:offset]
            weights = {t.get("token"): _probability(t) for t in token.get("top_logprobs") or ()}
            own = weights.pop(token.get("token"), None)
            words = {text: _word(written, text or "", lead) for text in weights}
            # A tokenizer with a token for "10" does not spell it "1", "0".
            whole = any(len(word) > 1 and word.isdigit() for word, _ in words.values())
            whole = not written and (whole or self._starts[position + 1] - start > 1)
            rivals = []
            for text, (word, ended) in words.items():
                exact = ended or (whole and word.isdigit())
                fits = [o for o in options if (o == word if exact else o.startswith(word))]
                if word and fits and weights[text]:
                    rivals.append((likeliest(fits), weights[text]))
            if own is None and (rivals or written):
                own = _probability(token)
            if not own:
                if written:
                    break
                return None
            total = own + sum(weight for _, weight in rivals)
            for option, weight in rivals:
                mass[option] = mass.get(option, 0) + reach * weight / total
            reach *= own / total
        mass[chosen] = mass.get(chosen, 0) + reach
        return mass


def _word(written: str, token: str, lead: str) -> tuple[str, bool]:
    """The value as far as this token takes it, and whether the token also ends it."""
    if not written:
        for letter in lead:
            token = token.lstrip()
            if not token.startswith(letter):
                return "", False
            token = token[1:]
        token = token.lstrip()
    text = (written + token).lower()
    end = match.end() if (match := _WORD.match(text)) else 0
    return text[:end], end < len(text)


def _probability(token: Token) -> float:
    logprob = token.get("logprob")
    usable = isinstance(logprob, int | float) and not math.isnan(logprob)
    return math.exp(min(token["logprob"], 0)) if usable else 0.0


def _bare(token: Token) -> Token:
    return {"token": token.get("token"), "logprob": token.get("logprob")}
