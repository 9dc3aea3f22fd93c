"""Tell which language a sentence is in."""

from __future__ import annotations

from functools import lru_cache

import py3langid
import regex

LANGUAGES = {
    "en": "English",
    "de": "German",
    "es": "Spanish",
    "fr": "French",
    "pt": "Portuguese",
    "hi": "Hindi",
    "zh": "Chinese",
}
"""Those that the judge was trained and measured on."""

_SURELY_FOREIGN = 16
_SURELY_NOT_ENGLISH = 7
"""Margins of log-likelihood. Below them, a few words of one language can pass for another."""

_WORD = regex.compile(r"(?<![\w/@=_<{\\#])(?<!\w[.:-])[\p{L}\p{M}'’-]+(?![\w/@=_(]|[.:]\w)")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+")


@lru_cache(maxsize=4096)
def language(text: str) -> str | None:
    """The ISO code of a text's language, or `None` if it has too few words to tell.

    Names, addresses and code are no sign of a language, so they are left out.
    """
    words = _WORD.findall(_UNSPACED.sub(r" \g<0> ", text))
    common = [word for word in words if word.islower() or word.upper() == word.lower()]
    if not common:
        return None
    opening = [word for word in words[:1] if word not in common and words[1] in common]
    sample = " ".join(opening + common)
    ranked = py3langid.rank(sample)
    scores = dict(ranked)
    nearest = max(LANGUAGES, key=scores.__getitem__)
    best, score = ranked[0]
    # One or two words in Latin letters may be a name in lower case, or a borrowed term.
    is_phrase = len(opening + common) > 2 or not sample.isascii()
    if score - scores[nearest] > _SURELY_FOREIGN and is_phrase and best != "zxx":
        return str(best)
    others = max(scores[code] for code in LANGUAGES if code != "en")
    return nearest if abs(others - scores["en"]) > _SURELY_NOT_ENGLISH else None
