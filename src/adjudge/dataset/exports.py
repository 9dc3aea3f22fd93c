"""The rows that other tools export, and where each keeps the fields of a case."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from adjudge._internal.literals import name_key, parse_cell
from adjudge._internal.values import to_text
from adjudge.errors import InputError
from adjudge.transcript import find_messages
from adjudge.transcript.content import content_text
from adjudge.transcript.payloads import listed, parsed
from adjudge.transcript.traces import answer_in, question_in


class Place(NamedTuple):
    """Where an export keeps a field."""

    paths: str
    """Such as `output.text`, with spaces between alternatives. Lists on the way are gone through,
    and a `*` stands for the rest of a column's name."""
    read: Callable[[list[Any]], Any] | None = None
    """Makes the field from the values found. Without it, there must be just one."""


class Export(NamedTuple):
    name: str
    marks: str
    """The columns that mark a row as of this export, with spaces between. `a|b` means either."""
    fields: Mapping[str, Place]


def _one(values: list[Any]) -> Any:
    if len(values) > 1:
        raise InputError(f"It holds {len(values)} values, and a case takes one. Give each a row.")
    return values[0]


def _question(values: list[Any]) -> Any:
    value = parsed(_one(values))
    return value if find_messages(value) else question_in(value) or _one(values)


def _answer(values: list[Any]) -> Any:
    value = parsed(_one(values))
    text = None if find_messages(value) else answer_in(value)
    return _one(values) if text is None else text


_SYNTAX = re.compile(r"""^\s*["“”„«»'‘’]|[;:\n]""")
_LISTS = ("-any", "-all")


def _checks(values: list[Any]) -> list[str]:
    """promptfoo's assertions, as its CSV files write them."""
    checks = []
    for check in (each for value in values for each in listed(value)):
        if isinstance(check, dict):
            kind, value, threshold = map(check.get, ("type", "value", "threshold"))
            # Its value is exact, so no quote or semicolon in it may be read as syntax.
            if isinstance(value, str) and _SYNTAX.search(value) and not f"{kind}".endswith(_LISTS):
                value = '"{}"'.format(value.replace('"', '""'))
            check = f"{kind}" if threshold is None else f"{kind}({threshold})"
            check += "" if value is None else f": {to_text(value)}"
        checks.append(str(check).strip())
    return [check for check in checks if check]


_BAR = re.compile(r"^[ \t]*+\|.*\||(?<= )\|(?= )|(\|)", re.MULTILINE)


def _split_at_bars(values: list[Any]) -> Any:
    """Not at those of a Markdown table, nor at one with a space on each side."""
    if not isinstance(cell := _one(values), str) or parse_cell(cell) is not cell:
        return cell
    cuts = [-1, *(bar.start() for bar in _BAR.finditer(cell) if bar[1]), len(cell)]
    return [cell[a + 1 : b] for a, b in pairwise(cuts)] if len(cuts) > 2 else cell


_ARGUMENTS = ("inputs", "vars")
_TURN = "conversationTurns"
EXPORTS = (
    Export(
        "Azure AI",
        "conversation",
        {"turns": Place("conversation.messages"), "context": Place("conversation.context")},
    ),
    Export(
        "Bedrock model evaluation",
        "modelResponses|referenceResponse",
        {
            "input": Place("inputRecord.prompt"),
            "actual_output": Place("modelResponses.response"),
            "expected_output": Place("referenceResponse inputRecord.referenceResponse"),
        },
    ),
    Export(
        "Bedrock RAG evaluation",
        _TURN,
        {
            "input": Place(f"{_TURN}.prompt.content.text {_TURN}.inputRecord.prompt.content.text"),
            "actual_output": Place(f"{_TURN}.output.text"),
            "expected_output": Place(
                f"{_TURN}.referenceResponses.content.text "
                f"{_TURN}.inputRecord.referenceResponses.content.text",
                list,
            ),
            "retrieval_context": Place(
                f"{_TURN}.output.retrievedPassages.retrievalResults.content.text "
                f"{_TURN}.output.retrievedResults.retrievalResults.content.text",
                list,
            ),
        },
    ),
    Export(
        "LangSmith dataset",
        "inputs dataset_id",
        {"input": Place("inputs", _question), "expected_output": Place("outputs", _answer)},
    ),
    Export(
        "MLflow, Azure AI or LangSmith evaluation",
        "inputs",
        {
            "turns": Place("inputs.conversation.messages"),
            "input": Place("inputs.query inputs.question inputs", _question),
            "actual_output": Place("inputs.response outputs predictions", _answer),
            "expected_output": Place(
                "expectations.expected_response inputs.ground_truth targets reference", _answer
            ),
            "retrieval_context": Place("inputs.context outputs.context outputs.contexts"),
        },
    ),
    Export(
        "Request and response",
        "request response",
        {"input": Place("request", _question), "actual_output": Place("response", _answer)},
    ),
    Export(
        "OpenAI chat completion",
        "messages choices",
        {"actual_output": Place("choices.message", lambda choices: choices[0])},
    ),
    Export("OpenAI response", "input instructions", {"system_prompt": Place("instructions")}),
    Export(
        "Anthropic request",
        "messages system",
        {"system_prompt": Place("system", lambda values: content_text(values[0]))},
    ),
    Export(
        "promptfoo tests",
        "__expected*|__description|vars",
        {
            "input": Place("vars", _question),
            "retrieval_context": Place("vars.context"),
            "name": Place("__description"),
            "checks": Place("__expected* assert", _checks),
        },
    ),
    Export(
        "DeepEval",
        "input context|retrieval_context actual_output|expected_output|source_file",
        {name: Place(name, _split_at_bars) for name in ("context", "retrieval_context")},
    ),
)


@lru_cache(maxsize=32)
def _matching(names: tuple[str, ...]) -> list[Export]:
    def present(mark: str) -> bool:
        return any(_named(names, head) or _under(names, head) for head in mark.split("|"))

    return [export for export in EXPORTS if all(map(present, export.marks.split()))]


def _key(name: str) -> str:
    """Like `name_key`, but dots and promptfoo's leading underscores count."""
    return "__" * name.startswith("__") + ".".join(map(name_key, name.split(".")))


@lru_cache(maxsize=256)
def _named(names: tuple[str, ...], wanted: str) -> list[str]:
    fits = str.startswith if wanted.endswith("*") else str.__eq__
    return [name for name in names if fits(_key(name), _key(wanted))]


@lru_cache(maxsize=256)
def _under(names: tuple[str, ...], head: str) -> list[str]:
    return [name for name in names if _key(name).startswith(f"{_key(head)}.")]


def values_at(row: Mapping[str, Any], path: str) -> tuple[list[str], list[Any]]:
    """The columns that a path leads into, and the values at its end.

    A column named `inputs.query` is the same as the key `query` in a column `inputs`.
    """
    names = tuple(row)
    head, _, rest = (path, "", "") if _named(names, path) else path.partition(".")
    if columns := _named(names, head):
        values = [row[name] for name in columns]
    else:
        columns = _under(names, head)
        values = [{name.partition(".")[2]: row[name] for name in columns}] if columns else []
    for key in rest.split(".") if rest else ():
        inner = (item for value in values for item in listed(parsed(value)))
        values = [item.get(key) for item in inner if isinstance(item, dict)]
    return columns, [value for value in values if value is not None]


def with_paths(row: Mapping[str, Any], chosen: Mapping[str, str | None]) -> Mapping[str, Any]:
    """The row with a column for each path, such as `inputs.question`, that the user chose."""
    if not chosen:
        return row
    paths = (path for path in chosen.values() if path and "." in path and path not in row)
    found = {path: values for path in paths if (values := values_at(row, path)[1])}
    return {**row, **{path: each[0] if len(each) == 1 else each for path, each in found.items()}}


def with_fields(
    row: Mapping[str, Any], plan: Mapping[str, str], chosen: Mapping[str, str | None]
) -> Mapping[str, Any]:
    """The row with a column for each field that its export keeps somewhere else.

    Args:
        row: As it was read.
        plan: The column of each field that has one already.
        chosen: The user's choice of columns, which no export overrides.
    """
    found: dict[str, Any] = {}
    spent: set[str] = set()
    used: set[str] = set()
    reserved = {plan.get(field) for field in chosen}
    for export in _matching(tuple(row)):
        for field, place in export.fields.items():
            for path in () if field in chosen or field in found else place.paths.split():
                columns, values = values_at(row, path)
                free = path not in used and reserved.isdisjoint(columns)
                if not (values and free and plan.get(field, columns[0]) in columns):
                    continue
                used.add(path)
                try:
                    found[field] = (place.read or _one)(values)
                except InputError as error:
                    raise InputError(f"`{path}` in this {export.name} row: {error}") from None
                # The other arguments of an application stay: one of them may be its context.
                arguments = parsed(row[columns[0]]) if _key(columns[0]) in _ARGUMENTS else None
                more = isinstance(arguments, dict) and len(arguments) > 1
                if field == "checks" or (len(columns) == 1 and not more):
                    spent.update(columns)
                break
    return {name: cell for name, cell in row.items() if name not in spent} | found if found else row
