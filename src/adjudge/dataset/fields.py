"""Read one field of a case from the cell that holds it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from adjudge._internal.literals import parse_cell, parse_names, split_names
from adjudge._internal.values import as_list, as_text, as_texts, is_text_list, native
from adjudge.dataset.cells import ErrorCell
from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.transcript import find_messages, read_messages, to_tool_calls, to_turns
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import as_data, parsed
from adjudge.transcript.turns import final_answer

IDS = ("retrieved_ids", "expected_ids")
_LISTS = (
    *("context", "retrieval_context", "expected_outputs", "interim_outputs"),
    *("checks", "tags", *IDS),
)
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,4}")
_WHOLE_FLOAT = re.compile(r"^(\d+)\.0*$")


def read_field(field: str, value: Any, verbatim: bool) -> Any:
    """A field's value. With `verbatim`, a text that looks like a list is still a text."""
    if isinstance(value, ErrorCell) and field not in ("input", "name", "tags"):
        raise InputError(f"{value} is a spreadsheet's error. Fix the formula or empty the cell.")
    if field in _LISTS:
        if isinstance(value, str) and not value:
            return None
        return as_texts(field, (parse_cell if verbatim else _READERS.get(field, parse_cell))(value))
    if field == "expected_output" and not verbatim:
        return _reference(value)
    if field in _READERS:
        return _READERS[field](value)
    return as_text(field, str(value) if isinstance(value, ErrorCell) else value)


def _chunks(value: Any) -> list[Any]:
    """A chunk that spells a list is those chunks, and a LangChain document is its text."""
    items = as_list("list", native(parse_cell(value)))
    if all(isinstance(item, str) and "[" not in item for item in items):
        return items
    if len(items) == 1 and isinstance(items[0], list) and all(map(_is_chunk, items[0])):
        items = items[0]
    chunks = []
    for item in items:
        if isinstance(item, list | tuple) and len(item) == 2 and _is_document(item[0]):
            item = item[0] if isinstance(item[1], int | float) else item  # With its score.
        inner = _list_in(item) if isinstance(item, str) else None
        chunks += _chunks(inner) if inner is not None and all(map(_is_chunk, inner)) else [item]
    return [as_data(chunk)["page_content"] if _is_document(chunk) else chunk for chunk in chunks]


def _is_document(item: Any) -> bool:
    return isinstance(item := as_data(item), dict) and "page_content" in item


def _is_chunk(item: Any) -> bool:
    return isinstance(item, str) or _is_document(item)


def _list_in(text: str) -> list[Any] | None:
    """The list that a text spells from end to end. `['a'].sort()` is only a text."""
    if "]" in text and not text.rstrip().endswith(("]", "...", "dtype=object)")):
        return None
    return found if isinstance(found := parse_cell(text), list) else None


def is_list(value: Any) -> bool:
    """Whether a cell holds a list. If the answer does, a listed reference is one answer too."""
    return isinstance(parsed(value), list) and not messages_in(value)


def _reference(value: Any) -> Any:
    """A list of texts, each an acceptable answer, or else one text."""
    found = _list_in(value) if isinstance(value, str) else value
    if is_text_list(found):
        texts = [text for text in _chunks(found) if str(text).strip()]
        return texts[0] if len(texts) == 1 else texts or None
    if found == []:
        return None
    if (messages := find_messages(value)) and (answer := final_answer(messages)):
        return answer
    return as_text("expected_output", value)


def _ids(value: Any) -> Any:
    ids = parse_names(value)
    if isinstance(ids, set) or (isinstance(ids, list) and any(isinstance(i, list) for i in ids)):
        return ids  # For the case to unwrap or refuse.
    if isinstance(ids, str):
        pieces = split_names(ids)
        ids = pieces if "," not in ids or all(map(_FILE_NAME.fullmatch, pieces)) else ids
    return [_WHOLE_FLOAT.sub(r"\1", id) for id in as_texts("ids", ids) or ()]


def settle_ids(values: dict[str, Any], cells: dict[str, Any]) -> None:
    """Decide whether `Refund policy, Price list` is one id or two, by the row's other ids."""
    for field, other in (IDS, IDS[::-1]):
        cell, ids = cells.get(field), values.get(field) or []
        if not isinstance(cell, str) or ids != [cell] or len(pieces := split_names(cell)) < 2:
            continue
        if other not in cells:
            raise InputError(f'Is {cell!r:.80} one id or several? Write a list, as in ["a", "b"].')
        others = values.get(other) or []
        if cell not in others and {p for id in others for p in split_names(id)} & set(pieces):
            values[field] = pieces


def _checks(value: Any) -> Any:
    """A list, or a check on each line."""
    if isinstance(checks := parse_cell(value), str):
        return [line.strip() for line in checks.splitlines() if line.strip()]
    return checks


def _trace(value: Any) -> Any:
    from adjudge._internal.serialize import convert

    return convert(list[Span], value, "trace")


_READERS: dict[str, Callable[[Any], Any]] = {
    "expected_outputs": _chunks,
    "context": _chunks,
    "retrieval_context": _chunks,
    "retrieved_ids": _ids,
    "expected_ids": _ids,
    "tags": parse_names,
    "checks": _checks,
    "tools_called": to_tool_calls,
    "expected_tools": to_tool_calls,
    "turns": read_messages,
    "history": lambda value: to_turns(read_messages(value)),
    "trace": _trace,
    "metadata": lambda value: value,
}
