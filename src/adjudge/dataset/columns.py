"""One row to one case: which column is which field, and how each is read."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any

from adjudge._internal.literals import check_depth, name_key, parse_cell, parse_names
from adjudge._internal.values import as_text, as_texts, is_gap
from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase, Turn
from adjudge.transcript import read_messages, to_tool_calls, to_turns
from adjudge.transcript.turns import system_prompt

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
    "turns": "messages conversation",
    "scenario": "",
    "expected_outcome": "",
    "user_description": "",
    "chatbot_role": "",
    "trace": "",
    "system_prompt": "",
    "history": "",
    "checks": "",
    "expected_outputs": "",
    "name": "",
    "tags": "",
    "metadata": "additional_metadata",
    "id": "",
    "label": "",
}
_FIELD_OF = {
    name_key(name): field for field, others in ALIASES.items() for name in (field, *others.split())
}
KNOWN = [name for name, field in _FIELD_OF.items() if ALIASES[field] and field != "metadata"]
"""The names that mark a table as one of cases."""
_SINGLE, _CONVERSATION = (
    {field.name for field in fields(kind)} for kind in (LLMTestCase, ConversationalTestCase)
)
_CHUNK = re.compile(r"(?:retrieved)?(?:context|chunk|passage|document)\d+")
_SHAPES = {
    "metadata": dict,
    "trace": list,
    "history": list,
}  # Anything else by these names is an ordinary column.
_LISTS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("context", "retrieval_context", "checks", "expected_outputs"), parse_cell),
    **dict.fromkeys(("retrieved_ids", "expected_ids", "tags"), parse_names),
}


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
        if (claimed := _FIELD_OF.get(name_key(name))) and not (claimed in chosen or name in taken):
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


def _read(field: str, column: str, value: Any) -> Any:
    if field in _LISTS:
        empty = isinstance(value, str) and not value
        return None if empty else as_texts(field, _LISTS[field](value))
    if field in ("tools_called", "expected_tools"):
        return to_tool_calls(value)
    if field == "turns":
        messages = read_messages(value)
        return to_turns(messages), system_prompt(messages)
    if field == "history":
        return to_turns(read_messages(value))
    if field == "trace":
        from adjudge._internal.serialize import convert

        return convert(list[Span], value, field)
    if field == "expected_output" and name_key(column) == "groundtruths":  # Ragas's list of one.
        value = "\n".join(as_texts(field, parse_cell(value)) or ())
    return as_text(field, value)


def to_case(row: Mapping[str, Any], columns: Columns | None = None, place: str = "") -> Case:
    """The case that a row describes. Errors begin with `place`, and name the column."""
    column = None
    try:
        layout = tuple(row), tuple(columns.items()) if columns else ()
        present = check_depth({name: v for name, v in row.items() if not is_gap(v)})
        plan = {field: name for field, name in _plan(*layout).items() if name in present}
        if chunks := [present.pop(name) for name in _chunk_columns(*layout) if name in present]:
            plan["retrieval_context"], present["retrieval_context"] = "retrieval_context", chunks
        talk = "turns" in plan and not ("input" in plan and "actual_output" in plan)
        if not talk and "input" not in plan:
            raise InputError(_no_input(row, columns))
        values: dict[str, Any] = {}
        rest = dict(present)
        for field, column in plan.items():
            value = present[column]
            if field in _SHAPES and not isinstance(value := parse_cell(value), _SHAPES[field]):
                continue
            if field in (_CONVERSATION if talk else _SINGLE):
                values[field] = value if field == "metadata" else _read(field, column, value)
                rest.pop(column, None)
        column = None
        if talk:
            values["turns"], system = values["turns"]
            values["chatbot_role"] = _role(values.get("chatbot_role"), system)
            values.setdefault("system_prompt", system)
            if "actual_output" in plan and values["turns"] and values["turns"][-1].role == "user":
                values["turns"].append(Turn("assistant", rest.pop(plan["actual_output"])))
        for key in ("id", "label"):
            if key in plan:
                rest.pop(plan[key], None)
                rest[key] = present[plan[key]]
        for column, value in rest.items():
            rest[column] = as_text(column, value) if isinstance(value, str) else value
        column = None
        if rest:
            values["metadata"] = values.get("metadata", {}) | rest
        case = ConversationalTestCase(**values) if talk else LLMTestCase(**values)
    except ValueError as error:
        where = ", ".join(filter(None, (place, column and f"column {column!r}")))
        raise InputError(f"{where}: {error}" if where else str(error)) from None
    case.images = []  # A placeholder in a file's text stays text.
    return case


def _role(given: str | None, system: str | None) -> str | None:
    return f"{given}\n\n{system}" if given and system else system or given


def _no_input(row: Mapping[str, Any], columns: Columns | None) -> str:
    plan = _plan(tuple(row), tuple((columns or {}).items()))
    if column := plan.get("input") or plan.get("turns"):
        return f"The column {column!r} is empty, and every case needs it."
    wanted = (columns or {}).get("input")
    return (
        f"No column {'is named ' + repr(wanted) if wanted else 'holds the input'}: "
        f"there are {list(row)!r:.300}. "
        "Name one input or question, or choose with --column input=NAME or columns=."
    )
