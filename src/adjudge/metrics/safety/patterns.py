"""Find personal data by its form. Libraries check each number; nothing is fetched or sent."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from adjudge._internal.secret_rules import secret_places

Places = Iterator[tuple[int, int]]

_GAP = r"[ .\-\u00a0\u2009\u202f\u2010-\u2013]"
_START, _END = r"(?<![\dA-Za-z])(?<!\d\.)", r"(?![\dA-Za-z])"
# Inside a lookahead, so that a number before a card's can't take its first digits.
_CARD = re.compile(
    rf"{_START}(?=((?:\d{{13,19}}|\d{{4}}(?:{_GAP}\d{{4}}){{3}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}})"
    rf"{_END}))"
)
_ISSUED = re.compile(
    r"4\d{15}(\d{3})?|(5[0-8]|2[2-7]|35|6\d)\d{14}|6\d{18}|3[47]\d{13}|3[0689]\d{12}"
)
_IBAN = re.compile(rf"{_START}[A-Za-z]{{2}}\d\d(?:{_GAP}?[\dA-Za-z]){{11,30}}")
_SSN = re.compile(rf"{_START}(?<!\d-)\d{{3}}({_GAP})\d\d\1\d{{4}}{_END}(?!-\d)")
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}@(?:[A-Za-z\d-]{1,63}\.){1,8}[A-Za-z]{2,24}", re.A)
_RESERVED_DOMAIN = re.compile(r"[@.](example\.(com|org|net)|png|jpe?g|svg|webp)$", re.I)


def _digits(text: str) -> str:
    """In ASCII, whatever script they were in."""
    return "".join(str(int(letter)) for letter in text if letter.isdecimal())


def _cards(text: str, region: str) -> Places:
    from stdnum import luhn

    for match in _CARD.finditer(text):
        if _ISSUED.fullmatch(number := _digits(match[1])) and luhn.is_valid(number):
            yield match.span(1)


def _ibans(text: str, region: str) -> Places:
    from stdnum import iban

    position = 0
    while match := _IBAN.search(text, position):
        # Words may follow the number, so each place where a group ends is tried.
        ends = (group.end() for group in re.finditer(r"[\dA-Za-z]+", match[0]))
        size = next((end for end in ends if end >= 15 and iban.is_valid(match[0][:end])), 0)
        if size:
            yield match.start(), match.start() + size
        position = match.start() + (size or 4)


def _social_security_numbers(text: str, region: str) -> Places:
    from stdnum.us import ssn

    return (match.span() for match in _SSN.finditer(text) if ssn.is_valid(_digits(match[0])))


def _emails(text: str, region: str) -> Places:
    return (m.span() for m in _EMAIL.finditer(text) if not _RESERVED_DOMAIN.search(m[0]))


def _phones(text: str, region: str) -> Places:
    from phonenumbers import PhoneNumberMatcher

    for match in PhoneNumberMatcher(text, region, max_tries=len(text)):
        if not match.raw_string.isdecimal():  # Bare digits are more often an order's number.
            yield match.start, match.end


FINDERS: dict[str, Callable[[str, str], Places]] = {
    "key": lambda text, region: secret_places(text),
    "iban": _ibans,
    "card": _cards,
    "ssn": _social_security_numbers,
    "email": _emails,
    "phone": _phones,
}
"""Each takes a text and a country. Where two find the same characters, the earlier one counts."""
