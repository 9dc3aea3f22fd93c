"""The one parser: a reply becomes the value that a question asked for, or a `BadReplyError`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from adjudge.models.chat import BadReplyError, ChatReply, TruncatedError
from adjudge.models.prompting.entries import (
    InvalidValueError,
    entries_of,
    fields_of,
    reason_in,
    verdict_of,
)
from adjudge.models.prompting.extract import ExtractedJson, find_json, without_thinking
from adjudge.models.prompting.lines import context_lines
from adjudge.models.prompting.render import judged_texts
from adjudge.models.prompting.weighting import Choices, Token, count_values
from adjudge.questions import Check, Question, Rate, Rating, Verdict
from adjudge.text import shorten

T = TypeVar("T")

_DECISIVE = re.compile(r"""score|verdict|["']\d+["']\s*:|:[\s\[]*\[\s*\d""", re.IGNORECASE)
_PUNCTUATION = re.compile(r"""[\s"'\\]+""")
_NUMBER = re.compile(r"\s*(-?\d{1,6})(?:\.0*)?\s*(?:/\s*(\d{1,6})\s*)?")


class Reading(NamedTuple):
    """What was read from a reply."""

    value: Any
    logprobs: Sequence[Token] | None = None
    """The reply's token probabilities, cut down to those that the cache must keep."""


def read(question: Question[Any], reply: ChatReply) -> Reading:
    """The value that a reply gives for a question, or a `BadReplyError` that shows the reply."""
    if reply.finish == "length":
        raise TruncatedError("The reply was cut off.")
    try:
        if isinstance(question, Check):
            return _read_check(question, reply)
        if isinstance(question, Rate):
            return _read_rate(question, reply)
        return Reading(_read_written(question, reply.text))
    except InvalidValueError as problem:
        shown = shorten(reply.text, 400)
        raise BadReplyError(f"The judge's reply {problem}. It was: {shown!r}.") from None


def _the_answer(
    question: Question[Any],
    text: str,
    parse: Callable[[Any], T],
    gist: Callable[[T], object],
) -> tuple[T, ExtractedJson]:
    """The one answer in a reply. What the judge copied from the judged text is not an answer."""
    planted = [_squeeze(judged) for judged in judged_texts(question) if "{" in judged]
    answers = []
    problem = "holds no verdict"
    for found in find_json(text):
        source = text[found.start : found.end]
        if planted and any(_copied(found.value, source, judged) for judged in planted):
            problem = "only repeats JSON from the judged text"
            continue
        try:
            if found.value is None:
                raise InvalidValueError("is not valid JSON, or repeats a key")
            answers.append((parse(found.value), found))
        except InvalidValueError as error:
            if _DECISIVE.search(source):  # It may be the real verdict, so no other will do.
                raise
            problem = str(error)
    if not answers:
        raise InvalidValueError(problem)
    if any(gist(other) != gist(answers[0][0]) for other, _ in answers[1:]):
        raise InvalidValueError("holds verdicts that conflict")
    return answers[-1]


def _copied(value: Any, source: str, judged: str) -> bool:
    """Whether the judged text holds this JSON, or each of its fields in any order."""
    if _squeeze(source) in judged:
        return True
    filled = [item for item in value.items() if item[1] != []] if isinstance(value, dict) else []
    fields = [_squeeze(json.dumps(dict([item]), ensure_ascii=False)[1:-1]) for item in filled]
    return bool(fields) and all(f"{field}," in judged or f"{field}}}" in judged for field in fields)


def _squeeze(text: str) -> str:
    """Without spaces, quotes or letter case, which a judge may change as it copies."""
    return _PUNCTUATION.sub("", text).lower()


def _own_values(
    choices: Choices, reply: ChatReply, found: ExtractedJson, expected: Sequence[str]
) -> list[re.Match[str]]:
    """The tokens' values that belong to this answer. Tokens may include hidden thinking."""
    end = len(choices.values) - count_values(reply.text[found.end :])
    values = choices.values[max(end - len(expected), 0) : max(end, 0)]
    return values if [value[1].lower() for value in values] == list(expected) else []


def _read_rate(rate: Rate, reply: ChatReply) -> Reading:
    low, high = rate.scale

    def parse(value: Any) -> Rating:
        fields = fields_of(value)
        if (score := fields.get("score")) is None:
            raise InvalidValueError("has no score")
        number = _NUMBER.fullmatch(str(score))
        if not number or int(number[2] or high) != high or not low <= int(number[1]) <= high:
            raise InvalidValueError(f"gives {score!r:.40}, not a whole number from {low} to {high}")
        return Rating((int(number[1]) - low) / (high - low), int(number[1]), reason_in(fields))

    rating, found = _the_answer(rate, reply.text, parse, lambda rating: rating.chosen)
    if not reply.logprobs:
        return Reading(rating)
    choices, chosen = Choices(reply.logprobs), rating.chosen
    points = [str(point) for point in range(low, high + 1)]

    def nearest(fits: list[str]) -> str:
        return min(fits, key=lambda point: abs(int(point) - chosen))

    for value in _own_values(choices, reply, found, [str(chosen)]):
        if mass := choices.probabilities(value, points, nearest):
            mean = sum(int(point) * weight for point, weight in mass.items())
            score = round((mean - low) / (high - low), 12)
            rating = replace(rating, score=min(max(score, 0.0), 1.0), weighted=True)
    return Reading(rating, choices.condensed())


def _read_check(check: Check, reply: ChatReply) -> Reading:
    lines = context_lines(check)

    def parse(value: Any) -> dict[int, Verdict]:
        entries = entries_of(value, check)
        if sorted(number for number, _ in entries) != list(range(1, len(check.items) + 1)):
            raise InvalidValueError(
                f"does not judge each of the {len(check.items)} items exactly once"
            )
        return {number: verdict_of(check, entry, lines) for number, entry in entries}

    verdicts, found = _the_answer(
        check, reply.text, parse, lambda verdicts: {n: v.label for n, v in verdicts.items()}
    )
    kept = None
    if reply.logprobs:
        choices, good = Choices(reply.logprobs), next(iter(check.verdicts))
        # In place of a brief entry's label, the judge may have begun a full entry: it had doubts.
        options = [*check.verdicts, "line"] if lines else list(check.verdicts)
        entries = entries_of(found.value, check)
        weighed = [(n, verdicts[n]) for n, entry in entries if not isinstance(entry, str)]
        values = _own_values(choices, reply, found, [verdict.label for _, verdict in weighed])
        for (number, verdict), value in zip(weighed, values, strict=False):

            def likeliest(fits: list[str], label: str = verdict.label) -> str:
                return label if label in fits else min(fits, key=len)

            if mass := choices.probabilities(value, options, likeliest):
                verdicts[number] = replace(verdict, probability=round(mass.get(good, 0.0), 12))
        kept = choices.condensed()
    return Reading([verdicts[number] for number in sorted(verdicts)], kept)


def _read_written(question: Question[Any], text: str) -> Any:
    schema = getattr(question, "schema", None)
    if schema is None:
        if not (text := without_thinking(text).strip()):
            raise InvalidValueError("is empty")
        return text

    from pydantic import ValidationError

    from adjudge._internal.serialize import first_problem

    def parse(value: Any) -> Any:
        try:
            return schema.model_validate_json(json.dumps(value))
        except ValidationError as error:
            raise InvalidValueError(
                f"does not fit {schema.__name__}: {first_problem(error)}"
            ) from None

    found = find_json(text)
    if (
        len(found) == 1
        and found[0].value is not None
        and not text[: found[0].start].strip("`json\n ")
    ):
        return parse(found[0].value)  # A writer may be asked to copy, so a bare copy stands.
    return _the_answer(question, text, parse, lambda value: value)[0]
