"""English at the level of words: what the model is shown, and what is counted beside it."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_SYMBOLS = str.maketrans(
    dict(zip("{}<`\\\u2018\u2019“”\u2013\u2212øØłŁđĐ\u0131", "()('/''\"\"--oOlLdDi", strict=True))
    | {"≤": " at most ", "≥": " at least ", "≠": " is not ", "≈": " about ", "~": " about "}
    | {"^": " to the power ", "\u00d7": " x ", "±": " +/- ", "æ": "ae", "œ": "oe", "ß": "ss"}
    | {"¥": " yen ", "₹": " rupees ", "\u03bc": "u", "\u2044": "/", "→": " to "}
)
_ACCENTS = re.compile(r"[\u0300-\u036f\u200b-\u200d\ufe0f\ufeff\ud800-\udfff\x00-\x08]|\*\*")
_LESS_THAN = re.compile(r"<(?=\s*[-$.]?\d)")
_WORD = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?|[^\W\d_]+(?:'[a-z]+)?")
_SUFFIX = re.compile(r"(?<=...)(?:'s|ies|ied|ing|ed|es|ly|(?<!s)s|e|y)$")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _set("no not never none neither nor without nothing cannot lacks lack unavailable")
_FUNCTION_WORDS = NEGATIONS | _set(
    """a about additionally after all also although am among an and another any are as at be
    because been before being between both but by can could despite did do does due during each
    either for from further furthermore had has have having he her here hers him his how however
    i if in include included includes including into is it it's its just like many may me might
    more moreover most much must my of on only or other others our out over overall s several
    shall she should since so some such than that the their them then there therefore these they
    this those though through thus to too under until up upon us various very was we well were
    what when where whether which while who whom whose why will with within would yes yet you
    your"""
)
_FOREIGN_WORDS = _set(
    """aber al auch auf aus avec bei che ci como con da dan dans das de dei del della dem den der
    des det di die du een ein eine einen el elle em en er es est esta este et ett fur gibt gli het
    ich ik il ils ini ist je jest la las le les los mais mit muy na nao nicht nie niet nous o och
    og oder ou para pas pero por pour qual que quel quelle qui se sich sie sind sono sont su sur um
    uma un una und une uno untuk van ve von voor vous wie wird y yang ze zijn zu"""
)
_NUMBER_WORDS = {
    word: str(value)
    for row in (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen twenty",
        "zeroth first second third fourth fifth sixth seventh eighth ninth tenth",
    )
    for value, word in enumerate(row.split())
}


def plain(text: str) -> str:
    """The text on one line, in characters that T5's tokenizer has. No control token survives."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return " ".join(_LESS_THAN.sub(" less than ", text).translate(_SYMBOLS).split())


def words(text: str) -> list[str]:
    """The words and numbers of plain text, as written."""
    return _WORD.findall(text)


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """One spelling for the forms of a word or a number."""
    word = word.lower()
    if word[0].isdigit():
        number = word.replace(",", "")
        return (number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0") or "0"
    return _NUMBER_WORDS.get(word) or _SUFFIX.sub("", word)[:6]


def is_content(word: str) -> bool:
    return word.lower() not in _FUNCTION_WORDS and not word.endswith("n't")


def terms(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return {stem(word) for word in words(text) if is_content(word)}


def runs(text: str, length: int) -> set[tuple[str, ...]]:
    """Each run of so many stems."""
    stems = [stem(word) for word in words(text)]
    return set(zip(*(stems[start:] for start in range(length)), strict=False))


def negated(text: str) -> bool:
    return any(word in NEGATIONS or word.endswith("n't") for word in words(text.lower()))


def share(part: set[str] | set[tuple[str, ...]], whole: set[str] | set[tuple[str, ...]]) -> float:
    """How much of `part` is in `whole`. All of nothing is."""
    return len(part & whole) / len(part) if part else 1.0


def is_foreign(text: str) -> bool:
    """Whether text is clearly not English. Names, code and a borrowed phrase are not enough."""
    text = plain(text)
    letters = [] if text.isascii() else [char for char in text if char.isalpha()]
    other_script = sum(char > "\u024f" for char in letters)
    if other_script >= 4 and other_script > 0.4 * len(letters):
        return True
    found = words(text)
    english = sum(len(word) > 2 and word.lower() in _FUNCTION_WORDS for word in found)
    english += sum(word in ("is", "of", "to", "it", "at", "by") for word in found)
    # Capitals mark names (Los Angeles, La Paz), except on the first word.
    marks = [word for word in (*map(str.lower, found[:1]), *found[1:]) if word in _FOREIGN_WORDS]
    enough = 2 if english == 0 and sum(map(str.islower, found)) >= 0.6 * len(found) else 3
    return len(set(marks)) >= enough and len(marks) > max(2 * english, len(found) / 8)
