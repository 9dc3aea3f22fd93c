"""One row to one case: which column is which field, and how each is read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any, TypeVar

from adjudge._internal.literals import check_depth, name_key, parse_cell
from adjudge._internal.values import as_text, is_gap, native
from adjudge.dataset.cells import SAVED_COLUMNS
from adjudge.dataset.exports import with_fields, with_paths
from adjudge.dataset.fields import is_list, read_field, settle_ids
from adjudge.dataset.messages import add_conversation, add_exchange, is_conversation, scripted
from adjudge.errors import InputError
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase
from adjudge.transcript import find_messages
from adjudge.transcript.logged import messages_in

T = TypeVar("T")
Columns = Mapping[str, str | None]

ALIASES = {
    "input": "question questions query prompt user_input user_query user_question "
    "user_message post",
    "actual_output": "answer answers response output completion prediction actual_answer "
    "actual_response generated_answer model_answer model_output model_response llm_output "
    "generated_response llm_response llm_answer ai_response reply bot_reply bot_response",
    "expected_output": "ground_truth ground_truths reference expected expected_answer "
    "expected_response reference_answer ground_truth_answer gold_answer correct_answer "
    "best_answer gold ideal normalized_claim",
    "retrieval_context": "contexts retrieved_contexts retrieved_context retrieval_contexts "
    "chunks retrieved_chunks documents retrieved_documents passage passages "
    "docs retrieved_docs retrieved_passages",
    "context": "reference_contexts reference_context ground_truth_context ground_truth_contexts",
    "retrieved_ids": "retrieved_context_ids retrieved_doc_ids retrieved_document_ids doc_ids "
    "document_ids",
    "expected_ids": "reference_context_ids expected_doc_ids expected_document_ids relevant_ids "
    "relevant_doc_ids relevant_document_ids",
    "tools_called": "tool_calls",
    "expected_tools": "expected_tool_calls reference_tool_calls",
    "turns": "messages conversation conversations",
    "user_turns": "",
    "scenario": "",
    "expected_outcome": "",
    "user_description": "persona",
    "chatbot_role": "",
    "trace": "",
    "system_prompt": "",
    "history": "chat_history",
    "interim_outputs": "",
    "checks": "",
    "expected_outputs": "acceptable_answers correct_answers gold_answers reference_answers",
    "name": "",
    "tags": "",
    "metadata": "additional_metadata",
    "id": "",
    "label": "",
}
_FIELD_OF = {
    name_key(name): field for field, others in ALIASES.items() for name in (field, *others.split())
}
KNOWN = [
    name
    for name, field in _FIELD_OF.items()
    if field in ("scenario", "user_turns")
    or (ALIASES[field] and field not in ("metadata", "user_description"))
]
"""The names that mark a table as one of cases."""
_SINGLE, _CONVERSATION = (
    {field.name for field in fields(kind)} for kind in (LLMTestCase, ConversationalTestCase)
)
_CHUNK = re.compile(r"(?:retrieved)?(?:context|chunk|passage|document)\d+")
_CHECKS = re.compile(r"(?:more|extra|other|additional)?checks?\d*")
_SHAPES: dict[str, Callable[[Any], Any]] = {
    "metadata": lambda value: isinstance(value, dict),
    "trace": lambda value: isinstance(value, list),
    "expected_outputs": lambda value: isinstance(native(value), list),
    "history": lambda value: value == [] or messages_in(value),
}
"""Anything else by these names is an ordinary column."""
VERBATIM = frozenset([*SAVED_COLUMNS, "expected_outputs"])
"""A row with all of these is one of our own, in which no text is taken for a list or a message."""


def field_of(name: object) -> str | None:
    """The field that a column of this name holds, such as `input` for `Question`."""
    return _FIELD_OF.get(name_key(str(name)))


@lru_cache(maxsize=32)
def _plan(names: tuple[str, ...], given: tuple[tuple[str, str | None], ...]) -> dict[str, str]:
    """Each field's column: the one given, else the one of its own name, else its only alias."""
    claims: dict[str, list[str]] = {}
    for field, column in given:
        if field not in ALIASES:
            raise InputError(
                f"{field!r} is not a field. Map a field to its column, as in input=Frage."
            )
        alike = [name for name in names if column and name_key(name) == name_key(column)]
        claims[field] = [column] if column in alike else alike
    chosen, taken = set(claims), {name for found in claims.values() for name in found}
    for name in names:
        own = "" if name.startswith("__") else name_key(name)  # promptfoo's are no fields.
        if (claimed := _FIELD_OF.get(own)) and not (claimed in chosen or name in taken):
            claims.setdefault(claimed, []).append(name)
    plan = {}
    for field, found in claims.items():
        found = [name for name in found if name_key(name) == name_key(field)] or found
        if len(found) > 1:
            raise InputError(
                f"The columns {' and '.join(map(repr, found))} could each be `{field}`. "
                f"Rename the right one to {field}, or choose with --column or columns=."
            )
        if found:
            plan[field] = found[0]
    if name_key(plan.get("context", "")) == "context" and "retrieval_context" not in claims:
        plan["retrieval_context"] = plan["context"]
    return plan


@lru_cache(maxsize=32)
def _chunk_columns(names: tuple[str, ...], given: tuple[tuple[str, str | None], ...]) -> list[str]:
    """`Context 1`, `Context 2` and so on, unless the chunks have a column for them all."""
    plan = _plan(names, given)
    if "retrieval_context" in plan.keys() | dict(given).keys():
        return []
    return [
        name for name in names if _CHUNK.fullmatch(name_key(name)) and name not in plan.values()
    ]


def _with_all_checks(row: Mapping[str, Any], columns: Columns) -> Mapping[str, Any]:
    """The row with `checks`, `Check 2`, `__expected` and the like joined into one column."""
    names = _check_columns(tuple(row), tuple(columns.items()))
    if names in ([], ["checks"]):
        return row
    cells = {name: row[name] for name in names if not is_gap(row[name])}
    lists = (_in_column(name, read_field, "checks", cell, False) for name, cell in cells.items())
    checks = [check for each in lists for check in each or ()]
    return {name: row[name] for name in row if name not in names} | {"checks": checks or None}


@lru_cache(maxsize=32)
def _check_columns(names: tuple[str, ...], given: tuple[tuple[str, str | None], ...]) -> list[str]:
    chosen = {name_key(column) for _, column in given if column}
    return [
        name
        for name in (() if "checks" in dict(given) else names)
        if (_CHECKS.fullmatch(name_key(name)) or name.startswith("__expected"))
        and name_key(name) not in chosen
    ]


def to_case(row: Mapping[str, Any], columns: Columns | None = None, place: str = "") -> Case:
    """The case that a row describes.

    Args:
        row: Its cells by column.
        columns: Maps a field to its column, or to `None` to leave that field empty.
        place: Where the row stands. An error begins with it, and names the column.
    """
    try:
        case = _Reader(row, columns or {}).case()
    except ValueError as error:
        where = ", ".join(filter(None, (place, *getattr(error, "__notes__", ()))))
        raise InputError(f"{where}: {error}" if where else str(error)) from None
    case.images = []  # A placeholder in a file's text stays text.
    return case


def _in_column(column: str | None, read: Callable[..., T], *args: Any) -> T:
    """Call `read`, and note the column on its error."""
    try:
        return read(*args)
    except ValueError as error:
        error.add_note(f"column {column!r}")
        raise


class _Reader:
    """Sorts a row's cells into the fields of a case and its metadata."""

    def __init__(self, row: Mapping[str, Any], columns: Columns) -> None:
        given = tuple(columns.items())
        self.verbatim = row.keys() >= VERBATIM
        row = with_paths(check_depth(dict(row)), columns)
        if not self.verbatim:
            row = _with_all_checks(with_fields(row, _plan(tuple(row), given), columns), columns)
        layout = _plan(tuple(row), given)
        self.rest = rest = {name: value for name, value in row.items() if not is_gap(value)}
        """The cells that no field has taken yet."""
        self.plan = plan = {field: name for field, name in layout.items() if name in rest}
        """The column of each field that has a value in this row."""
        if chunks := [rest.pop(name) for name in _chunk_columns(tuple(row), given) if name in rest]:
            plan["retrieval_context"], rest["retrieval_context"] = "retrieval_context", chunks
        # Beside a column of inputs, `scenario` is only a category.
        if "input" not in layout and {"scenario", "user_turns"} & plan.keys():
            column = plan.pop("user_turns", None)
            script, turns = rest.pop(column or "", None), rest.get(plan.get("turns", ""))
            rest[plan.setdefault("turns", "turns")] = _in_column(column, scripted, script, turns)
        if "turns" not in plan and "input" not in plan:
            checked = "checks" in layout or any(name.startswith("__expected") for name in row)
            variables = checked and "input" not in {*layout, *columns} and _variables(rest, layout)
            if not variables:
                raise InputError(_no_input(row, layout, columns.get("input")))
            plan["input"], rest["input"] = "input", variables
        self.cells = {field: rest[name] for field, name in plan.items()}

    def case(self) -> Case:
        plan, cells, verbatim = self.plan, self.cells, self.verbatim
        logged = {
            field: messages
            for field in (() if verbatim else ("input", "actual_output"))
            if (messages := _in_column(plan.get(field), find_messages, cells.get(field)))
        }
        if is_conversation(cells, logged):
            values = self._values(_CONVERSATION)
            column = plan.get("turns", plan.get("input"))
            for field in _in_column(column, add_conversation, values, cells, logged, verbatim):
                self.rest.pop(plan[field], None)
            return ConversationalTestCase(**self._with_metadata(values))
        values = self._values(_SINGLE)
        if not verbatim:
            settle_ids(values, cells)
        add_exchange(values, cells, logged)
        return LLMTestCase(**self._with_metadata(values))

    def _values(self, wanted: set[str]) -> dict[str, Any]:
        values = {}
        for field, column in self.plan.items():
            value = self.cells[field]
            if field in _SHAPES and not _SHAPES[field](
                value := _in_column(column, parse_cell, value)
            ):
                continue
            if field in wanted:
                structured = field == "expected_output" and is_list(self.cells.get("actual_output"))
                verbatim = self.verbatim or structured
                values[field] = _in_column(column, read_field, field, value, verbatim)
                self.rest.pop(column, None)
        return values

    def _with_metadata(self, values: dict[str, Any]) -> dict[str, Any]:
        for key in ("id", "label"):
            if key in self.plan:
                self.rest.pop(self.plan[key], None)
                self.rest[key] = self.cells[key]
        rest = {
            column: _in_column(column, as_text, column, str(cell))
            if isinstance(cell, str)
            else cell
            for column, cell in self.rest.items()
        }
        return values | {"metadata": values.get("metadata", {}) | rest} if rest else values


def _variables(cells: Mapping[str, Any], plan: Mapping[str, str]) -> str:
    """The input of a table of checks that has only a prompt's variables, as promptfoo's do."""
    others = (name for name in cells if name not in plan.values() and not name.startswith("__"))
    return "\n".join(f"{name}: {as_text(name, cells[name])}" for name in others)


def _no_input(row: Mapping[str, Any], plan: Mapping[str, str], wanted: str | None) -> str:
    if column := plan.get("input") or plan.get("scenario") or plan.get("turns"):
        return f"The column {column!r} is empty, and every case needs it."
    return (
        f"No column {'is named ' + repr(wanted) if wanted else 'holds the input'}: "
        f"there are {list(row)!r:.300}. "
        "Name one input or question, or choose with --column input=NAME or columns=."
    )
