"""The one parser: a reply becomes the value that a question asked for, or a `BadReplyError`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from adjudge.models.chat import BadReplyError, ChatReply, TruncatedError
from adjudge.models.prompting.extract import ExtractedJson, find_json, without_thinking
from adjudge.models.prompting.forms import in_full
from adjudge.models.prompting.lines import context_lines
from adjudge.models.prompting.render import judged_texts, named_texts
from adjudge.models.prompting.weighting import Choices, Token, count_values
from adjudge.questions import Check, Question, Rate, Rating, Verdict
from adjudge.text import shorten

T = TypeVar("T")

_DECISIVE = re.compile(r"""score|verdict|["']\d+["']\s*:|:[\s\[]*\[\s*\d""", re.IGNORECASE)
_PUNCTUATION = re.compile(r"""[\s"'\\]+""")
_ITEM_ID = re.compile(r"(?:item)?[\s_#]*(\d{1,6})\.?")
_LINE_NUMBER = re.compile(r"[0-9]{1,8}")
_LONGEST_QUOTE = 500
_NUMBER = re.compile(r"\s*(-?\d{1,6})(?:\.0*)?\s*(?:/\s*(\d{1,6})\s*)?")


class Reading(NamedTuple):
    """What was read from a reply."""

    value: Any
    logprobs: Sequence[Token] | None = None
    """The reply's token probabilities, cut down to those that the cache must keep."""


class _Invalid(ValueError):
    """Says what is wrong with one JSON value."""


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
    except _Invalid as problem:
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
                raise _Invalid("is not valid JSON, or repeats a key")
            answers.append((parse(found.value), found))
        except _Invalid as error:
            if _DECISIVE.search(source):  # It may be the real verdict, so no other will do.
                raise
            problem = str(error)
    if not answers:
        raise _Invalid(problem)
    if any(gist(other) != gist(answers[0][0]) for other, _ in answers[1:]):
        raise _Invalid("holds verdicts that conflict")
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


def _fields(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise _Invalid("is not the JSON object that was asked for")
    fields = {key.strip().lower(): field for key, field in value.items()}
    if len(fields) < len(value):
        raise _Invalid("repeats a key")
    return fields


def _reason(fields: Mapping[str, Any]) -> str:
    reason = fields.get("reason") or fields.get("explanation")
    # A lone surrogate, which JSON can spell, could be neither printed nor stored.
    return reason.strip().encode(errors="replace").decode() if isinstance(reason, str) else ""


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
        fields = _fields(value)
        if (score := fields.get("score")) is None:
            raise _Invalid("has no score")
        number = _NUMBER.fullmatch(str(score))
        if not number or int(number[2] or high) != high or not low <= int(number[1]) <= high:
            raise _Invalid(f"gives {score!r:.40}, not a whole number from {low} to {high}")
        return Rating((int(number[1]) - low) / (high - low), int(number[1]), _reason(fields))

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
        entries = _entries(value, check)
        if sorted(number for number, _ in entries) != list(range(1, len(check.items) + 1)):
            raise _Invalid(f"does not judge each of the {len(check.items)} items exactly once")
        return {number: _verdict(check, entry, lines) for number, entry in entries}

    verdicts, found = _the_answer(
        check, reply.text, parse, lambda verdicts: {n: v.label for n, v in verdicts.items()}
    )
    kept = None
    if reply.logprobs:
        choices, good = Choices(reply.logprobs), next(iter(check.verdicts))
        # In place of a brief entry's label, the judge may have begun a full entry: it had doubts.
        options = [*check.verdicts, "line"] if lines else list(check.verdicts)
        entries = _entries(found.value, check)
        weighed = [(n, verdicts[n]) for n, entry in entries if not isinstance(entry, str)]
        values = _own_values(choices, reply, found, [verdict.label for _, verdict in weighed])
        for (number, verdict), value in zip(weighed, values, strict=False):

            def likeliest(fits: list[str], label: str = verdict.label) -> str:
                return label if label in fits else min(fits, key=len)

            if mass := choices.probabilities(value, options, likeliest):
                verdicts[number] = replace(verdict, probability=round(mass.get(good, 0.0), 12))
        kept = choices.condensed()
    return Reading([verdicts[number] for number in sorted(verdicts)], kept)


def _entries(value: Any, check: Check) -> list[tuple[int, Any]]:
    """Each entry and its item's number, from our forms or those that free judges drift into."""
    if isinstance(value, list):
        rows = [_row(row, check) if isinstance(row, list) else _fields(row) for row in value]
        return [(_item_number(row.get("id", row.get("item"))), row) for row in rows]
    fields = _fields(value)
    if all(key in check.verdicts and isinstance(group, list) for key, group in fields.items()):
        return [entry for label, group in fields.items() for entry in _group(label, group)]
    if "verdict" in fields and not any(map(_ITEM_ID.fullmatch, fields)):
        return [(_item_number(fields.get("id", 1)), fields)]
    for wrapper in ("rows", "verdicts", "items"):
        if list(fields) == [wrapper]:
            return _entries(fields[wrapper], check)
    return [(_item_number(key), entry) for key, entry in fields.items() if _ITEM_ID.fullmatch(key)]


def _group(label: str, cells: Sequence[Any]) -> list[tuple[int, Any]]:
    """The items that are listed under a label. A reason may follow each one's number."""
    entries: list[tuple[int, Any]] = []
    for cell in cells:
        if entries and _is_words(cell):
            entries[-1] = entries[-1][0], {"verdict": label, "reason": cell}
        else:
            entries.append((_item_number(cell), label))
    return entries


def _is_words(cell: object) -> bool:
    return isinstance(cell, str) and not cell.isdigit()


def _row(row: Sequence[Any], check: Check) -> Mapping[str, Any]:
    """An item's number, then any lines, of which the first counts, its label and any reason."""
    labels = list(check.verdicts)
    words = [cell for cell in row[1:] if _is_words(cell) or cell in labels]
    if not 0 < len(words) <= 2 or any(word.lower() in labels for word in words[1:]):
        raise _Invalid("has a row without exactly one verdict")
    no_line = 0 if words[0] in check.neutral else None  # Only a neutral verdict needs no evidence.
    line = next((cell for cell in row[1:] if cell not in words), no_line)
    return {"id": row[0], "line": line, "verdict": words[0], "reason": "".join(words[1:])}


def _item_number(name: object) -> int:
    """0, which no item has, if it is not a number."""
    if type(name) is int:
        return name
    return int(match[1]) if (match := _ITEM_ID.fullmatch(str(name).lower())) else 0


_bare_verdict = lru_cache(maxsize=256)(Verdict)
"""Shared, since most of a long check's verdicts are only a label."""


def _verdict(check: Check, entry: Any, lines: Sequence[str]) -> Verdict:
    """A user's own judge may give a quote in place of a line, or neither."""
    if isinstance(entry, str):
        return _bare_verdict(entry if entry in check.verdicts else _label(entry, check))
    try:
        fields = in_full(_fields(entry), check.verdicts)
    except ValueError as problem:
        raise _Invalid(str(problem)) from None
    said = fields.get("verdict")
    label = said if isinstance(said, str) and said in check.verdicts else _label(said, check)
    line = _line(fields["line"], lines) if lines and "line" in fields else None
    return Verdict(label, _reason(fields), None, line or _quote(fields.get("quote"), check))


def _line(said: object, lines: Sequence[str]) -> str | None:
    """The line that a verdict names, or `None` for 0."""
    if not _LINE_NUMBER.fullmatch(str(said)) or (number := int(str(said))) > len(lines):
        raise _Invalid(f"gives the line {said!r:.40}, not a number from 0 to {len(lines)}")
    return lines[number - 1].strip()[:_LONGEST_QUOTE] if number else None


def _label(said: object, check: Check) -> str:
    """A label in any case and punctuation, alone or before a comment that names no other."""
    if isinstance(said, bool):
        said = "yes" if said else "no"
    if isinstance(said, str) and "?" not in said:
        labels = {_words(label): label for label in check.verdicts}
        head, *comment = re.split(r"[,.:;(—]|\s-\s", said, maxsplit=1)
        if _words(said) in labels:
            return labels[_words(said)]
        rest = f" {_words(''.join(comment))} "
        hedged = re.search(r" (?:but|although|though|however|or|partly|partially|not) ", rest)
        if _words(head) in labels and not hedged and not any(f" {w} " in rest for w in labels):
            return labels[_words(head)]
    raise _Invalid(f"gives {said!r:.60}, which is not one of: {', '.join(check.verdicts)}")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _quote(said: object, check: Check) -> str | None:
    """The material's own words, if the quote is really there. The context, where there is one."""
    if not isinstance(said, str) or not (words := said.strip().strip('"“”…').strip()):
        return None
    anywhere = "context" not in check.material
    texts = [text for name, text in named_texts(check.material) if anywhere or name == "context"]
    if any(words in text for text in texts):
        return words
    wanted = " ".join(words.lower().split()).rstrip(".")
    for text in texts:
        if wanted and wanted in _plain(text):
            pattern = r"\s+".join(map(re.escape, wanted.split()))
            if match := re.search(pattern, text, re.IGNORECASE):
                return match[0]
    return None


@lru_cache(maxsize=16)
def _plain(text: str) -> str:
    """Kept, because each item's quote is looked for in the same texts."""
    return " ".join(text.lower().split())


def _read_written(question: Question[Any], text: str) -> Any:
    schema = getattr(question, "schema", None)
    if schema is None:
        if not (text := without_thinking(text).strip()):
            raise _Invalid("is empty")
        return text

    from pydantic import ValidationError

    from adjudge._internal.serialize import first_problem

    def parse(value: Any) -> Any:
        try:
            return schema.model_validate_json(json.dumps(value))
        except ValidationError as error:
            raise _Invalid(f"does not fit {schema.__name__}: {first_problem(error)}") from None

    found = find_json(text)
    if (
        len(found) == 1
        and found[0].value is not None
        and not text[: found[0].start].strip("`json\n ")
    ):
        return parse(found[0].value)  # A writer may be asked to copy, so a bare copy stands.
    return _the_answer(question, text, parse, lambda value: value)[0]
