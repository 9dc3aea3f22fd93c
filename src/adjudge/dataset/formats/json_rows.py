"""Rows from JSON and JSON Lines, in the layouts that common tools write."""

from __future__ import annotations

import json
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from adjudge._internal.literals import name_key, parse_json
from adjudge.dataset.cells import Rows
from adjudge.dataset.decoding import check_size, read_lines
from adjudge.dataset.formats import InputFile
from adjudge.errors import InputError
from adjudge.transcript.logged import messages_in


def _bad_json(place: str, error: ValueError) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        return InputError(f"{place}, column {error.colno}: not valid JSON ({error.msg}).")
    return InputError(f"{place}: {error}")


def _object(place: str, row: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(row, list) and _is_conversation(row, set()):
        row = {"messages": row}
    if not isinstance(row, dict):
        raise InputError(f"{place}: expected a JSON object, not {row!r:.60}.")
    return place, row


def _json_lines(file: Path, encoding: str) -> Rows:
    for number, line in enumerate(read_lines(file, encoding), 1):
        if line := line.rstrip().removeprefix("\ufeff"):  # Joined files each have a mark.
            place = f"{file}, line {number}"
            try:
                row = parse_json(line)
            except ValueError as error:
                raise _bad_json(place, error) from None
            yield _object(place, row)


def read(source: InputFile) -> Rows:
    file, encoding, keys = source.file, source.text_encoding(), source.keys
    if _has_a_value_a_line(file, encoding):
        return _json_lines(file, encoding)
    check_size(file, file.stat().st_size, whole=True)
    text = "".join(read_lines(file, encoding))
    try:
        data = parse_json(text) if text.strip() else []
    except ValueError as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise _bad_json(f"{file}{line}", error) from None
    if isinstance(data, list) and _is_conversation(data, keys):
        data = [data]
    rows = data if isinstance(data, list) else _unwrap(*_object(str(file), data), keys)
    return (_object(f"{file}, item {number}", row) for number, row in enumerate(rows, 1))


def _has_a_value_a_line(file: Path, encoding: str) -> bool:
    """Either kind of file is met under either name."""
    first, *second = [*islice(filter(str.strip, read_lines(file, encoding)), 2)] or [""]
    first = first.strip()
    if file.suffix.lower() != ".json" and first.startswith("{") and first != "{":
        return True
    if second and first.endswith(("}", "]")):
        with suppress(ValueError):
            return parse_json(first) is not None
    return False


def _is_conversation(items: list[Any], keys: set[str]) -> bool:
    """Whether a list holds messages, not rows. Its first few items tell."""
    start = [item for item in items[:3] if isinstance(item, dict)]
    return not any(keys & set(map(name_key, item)) for item in start[:1]) and bool(
        messages_in(start)
    )


def _share_an_index(columns: dict[str, Any], keys: set[str]) -> bool:
    """Whether the objects have the same keys, and those are not a case's or a message's."""
    first, *others = columns.values()
    same = others and all(column.keys() == first.keys() for column in others)
    return bool(same) and len(first) > 1 and {*keys, "role"}.isdisjoint(map(name_key, first))


def _unwrap(place: str, data: dict[str, Any], keys: set[str]) -> list[Any]:
    """The rows in a JSON object: a list under some name, a list for each column, or itself."""
    ours = {name for name in data if name_key(name) in keys}
    lists = {name: v for name, v in data.items() if v and isinstance(v, list)}
    records = {name: v for name, v in lists.items() if isinstance(v[0], dict)}
    wrapped = [
        name
        for name, rows in records.items()
        if name not in ours and (not keys or keys.intersection(map(name_key, rows[0])))
    ]
    if len(wrapped) > 1:
        raise InputError(f"{place} has several lists of rows: {wrapped}. Keep one.")
    if wrapped or (len(records) == 1 and not ours):
        return records[(wrapped or [*records])[0]]
    if {"columns", "data"} <= lists.keys() and all(
        isinstance(cells, list) and len(cells) == len(data["columns"]) for cells in data["data"]
    ):  # pandas's "split".
        return [dict(zip(map(str, data["columns"]), cells, strict=True)) for cells in data["data"]]
    if data and all(isinstance(column, dict) for column in data.values()):
        if not ours and all(keys.intersection(map(name_key, row)) for row in data.values()):
            return list(data.values())  # pandas's "index".
        index = dict.fromkeys(chain.from_iterable(data.values()))
        if all(map(str.isdigit, index)) or _share_an_index(data, keys):  # pandas's default.
            return [{name: column.get(label) for name, column in data.items()} for label in index]
    if (len(lists) < len(data) and not (ours and ours <= lists.keys())) or ours & records.keys():
        return [data]
    if len({len(column) for column in lists.values()}) > 1:
        sizes = {name: len(column) for name, column in lists.items()}
        raise InputError(f"{place}: the columns differ in length: {sizes}.")
    rows = zip(*lists.values(), strict=True)
    return [data | dict(zip(lists, cells, strict=True)) for cells in rows]
