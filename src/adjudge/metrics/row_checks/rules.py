"""The checks that need no judge. Each takes a check's value and limit, and makes a test of it."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from operator import contains
from typing import Any

from adjudge._internal.literals import QUOTED, parse_cell, unquote
from adjudge.errors import InputError, MissingFieldError
from adjudge.metrics.exact.timed import TimedCheck
from adjudge.test_case import LLMTestCase, measured
from adjudge.text import shorten

Test = Callable[[LLMTestCase], tuple[bool, str]]
"""Whether a case meets a check, and anything worth saying of what was found."""

_patterns, _schemas = TimedCheck("pattern"), TimedCheck("schema")
_NUMBER = (
    r"(?<![\w.])[-−\u2013]?[$€£]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))"
    r"(?:\.\d+)?(?:e[-+]?\d\d?\b)?"
)
_WRITTEN_NUMBER = re.compile(rf"({_NUMBER})((?:[/,:]\d+)*)", re.IGNORECASE)
"""A number, and the rest of it as in 1/2, 3,5 or 9:30, whose last part is no answer."""
_TARGET = re.compile(rf"({_NUMBER})%?(?:\s*(?:±|\+/?-)\s*(\d*\.?\d+)\s*(%)?)?", re.IGNORECASE)
_CITATION = re.compile(r"(?<=\S) ?\[\d\d?\]")
_CHOSEN = (
    r"\A\W*([A-Za-z])\W*\Z",
    r"(?i:answer|choice|choose|pick|option(?= is))(?i: is| would be)?[\s:*_\"]*(?i:option )?\(?"
    r"(?![AI] (?!because|since|as\b)[a-z])([A-Z])\b(?!'|\W+(?:or|and)\W+[A-Z]\b)",
    r"(?i:answer)(?: is|:)[\s*_]*\(?([a-z])\W*\Z",
    r"\A[\s*_]*\(?([A-Z])(?:[).:]|[ *_]*\n| [-\u2013\u2014] )",
    r"(?<!\b[Nn]ot )(?<!n't )(?:\(|\*\*|\\boxed\{|[Oo]ption )([A-Z])\b(?!')",
)
"""Where a reply names its choice, from the surest place to the least."""
_JSON_STARTS = 200
_ITEM = re.compile(rf"(?:{QUOTED})(?=\s*+(?:,|$))|[^,\s][^,\n]*", re.MULTILINE)
_BRACKETED = re.compile(r"\[([^][,]++,[^][]++)\]")
_PARTLY_QUOTED = re.compile(rf"""(?!(?:{QUOTED})\s*+:)(?:{QUOTED}|["“„«])""")
"""As in `"a" or "b"`, but not in a piece of JSON such as `"a": 1`."""
_TYPED = str.maketrans("‘’“”\u00a0\u2009\u202f\u2010\u2011", "''\"\"   --")
"""Models write curly quotes, and spaces and hyphens that don't break, where people type these."""


def _answer(case: LLMTestCase) -> str:
    return (case.actual_output or "").strip()


def _as_typed(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(_TYPED)


def _has(answer: str, part: str, find: Callable[[str, str], bool] = contains) -> bool:
    """Typography doesn't count, unless the part has no letter or digit and so asks about it."""
    if any(map(str.isalnum, part)):
        return find(_as_typed(answer), _as_typed(part))
    return find(answer, part)


def _text(value: str) -> str:
    """A text to look for. One that may be meant as several is refused, as it would never match."""
    if (text := unquote(value)) != value or not any(map(str.isalnum, value)):
        return text
    if ";" in value or "\n" in value or _PARTLY_QUOTED.match(value):
        mark = "semicolon" if ";" in value else "line break" if "\n" in value else "quote"
        raise InputError(
            f"its {mark} is ambiguous. If that is part of the text, put the whole text in quotes "
            "of a kind that it lacks. For several texts, write `contains-any: A, B`"
        )
    return value


def _equals(value: str, limit: float | None) -> Test:
    """JSON objects and lists are equal whatever their spacing and the order of keys."""
    wanted = _json(value) if value.startswith(("{", "[")) else None
    return lambda case: (
        _answer(case) == value or (wanted is not None and _json(_answer(case)) == wanted),
        f'The output is "{shorten(_answer(case))}".',
    )


def _starts_with(value: str, limit: float | None) -> Test:
    prefix = _needed(_text(value))
    return lambda case: (_has(_answer(case), prefix, str.startswith), "")


def _contains(
    fold: Callable[[str], str],
    among: Callable[[Iterable[bool]], bool] | None,
    value: str,
    limit: float | None,
) -> Test:
    parts = parse_cell(value) if among else [_text(value)]
    if not isinstance(parts, list):
        items = _ITEM.findall(found[1] if (found := _BRACKETED.fullmatch(value)) else value)
        parts = [_text(item.strip()) for item in items]
    wanted = [fold(text) for text in map(str, parts) if text]
    _needed("".join(wanted))
    return lambda case: ((among or all)(_has(fold(_answer(case)), part) for part in wanted), "")


def _regex(value: str, limit: float | None) -> Test:
    try:
        re.compile(_needed(value))
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"it is no regular expression: {error}") from None
    return lambda case: (_patterns(value, False, _answer(case), True) is None, "")


def _is_json(anywhere: bool, value: str, limit: float | None) -> Test:
    if value and not isinstance(_json(value), dict):
        raise InputError("its value is a JSON schema, or nothing")

    def test(case: LLMTestCase) -> tuple[bool, str]:
        problem: str | None = "The output is not JSON."
        for text in _json_within(_answer(case)) if anywhere else [_answer(case)]:
            is_json = text == "null" or _json(text) is not None
            if is_json and not (problem := _schemas(value, text) if value else None):
                break
        return problem is None, problem or ""

    return test


def _json_within(text: str) -> Iterable[str]:
    """The outermost objects and lists, apart from citation marks and checkboxes."""
    end = 0
    for start in islice(re.finditer(r'\{\s*["}]|\[(?!\d\d?\]| \])', text), _JSON_STARTS):
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                end = json.JSONDecoder().raw_decode(text, start.start())[1]
                yield text[start.start() : end]


def _json(text: str) -> Any:
    """The value, or `None` for what is not strict JSON."""
    try:  # `int` refuses NaN and Infinity.
        return json.loads(text, parse_constant=int, parse_int=_no_bool, parse_float=_no_bool)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _no_bool(number: str) -> tuple[Decimal]:
    """In Python, 1 equals `True`."""
    return (Decimal(number),)


def _number(value: str, limit: float | None) -> Test:
    if not (target := _TARGET.fullmatch(value)):
        raise InputError("its value is a number, such as 42, 3.14 ± 0.01 or 200 ± 5%")
    wanted, margin = _decimal(target[1]), Decimal(target[2] or str(limit or 0))
    margin *= abs(wanted) / 100 if target[3] else 1

    def test(case: LLMTestCase) -> tuple[bool, str]:
        numbers = _WRITTEN_NUMBER.findall(_CITATION.sub("", _answer(case)))
        if not numbers:
            return False, "The output has no number."
        last, rest = numbers[-1]
        close = not rest and abs(_decimal(last[:100]) - wanted) <= margin
        return close, f"The last number is {last + rest:.40}."

    return test


def _decimal(text: str) -> Decimal:
    return Decimal(re.sub("[−\u2013]", "-", re.sub("[,$€£]", "", text)))


def _choice(value: str, limit: float | None) -> Test:
    if not (wanted := re.fullmatch(r"\(?([A-Z])\)?\.?", value.upper())):
        raise InputError("its value is one letter")

    def test(case: LLMTestCase) -> tuple[bool, str]:
        for place in _CHOSEN:
            if len(chosen := {letter.upper() for letter in re.findall(place, _answer(case))}) == 1:
                return chosen == {wanted[1]}, f"The output chooses {min(chosen)}."
        return False, "The output makes no one choice."

    return test


def _at_most(field: str, scale: float, unit: str, value: str, limit: float | None) -> Test:
    given = re.fullmatch(r"\$?(\d*\.?\d+) ?(ms|s)?", value)
    if limit is None and not given:
        raise InputError(f"it needs a limit, in {unit}")
    most = float(given[1]) * (1000 if given[2] == "s" else 1) if given else limit or 0

    def test(case: LLMTestCase) -> tuple[bool, str]:
        if (found := measured(case, field)) is None:
            raise MissingFieldError(f"The check needs the case's `{field}`, which is unknown.")
        return round(found * scale, 9) <= most, f"It took {found * scale:,.6g} {unit}."

    return test


def _needed(value: str) -> str:
    if not value:
        raise InputError("it needs a value after a colon")
    return value


RULES: dict[str, Callable[[str, float | None], Test]] = {
    "equals": _equals,
    **{
        f"{prefix}contains{suffix}": partial(_contains, fold, among)
        for prefix, fold in (("", str), ("i", str.casefold))
        for suffix, among in (("", None), ("-any", any), ("-all", all))
    },
    "starts-with": _starts_with,
    "regex": _regex,
    "is-json": partial(_is_json, False),
    "contains-json": partial(_is_json, True),
    "number": _number,
    "choice": _choice,
    "latency": partial(_at_most, "completion_time", 1000, "milliseconds"),
    "cost": partial(_at_most, "token_cost", 1, "dollars"),
}
