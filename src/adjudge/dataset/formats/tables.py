"""What CSV files and workbooks share: finding the header, and the rows under it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, pairwise, repeat
from typing import NamedTuple

from adjudge._internal.literals import name_key
from adjudge.dataset.cells import SAVED_COLUMNS, Rows, marked, unescape_cell
from adjudge.errors import InputError

HEADER_WITHIN = 30

Records = Iterator[tuple[str, list[str]]]


class Header(NamedTuple):
    matches: int
    width: int
    position: int


def find_header(top: list[list[str]], keys: set[str]) -> Header:
    """The first row with two known names, else with one, else the first that is no title."""
    found, widest = [], 0
    for position, cells in enumerate(top):
        if filled := [cell for cell in cells if cell.strip()]:
            matches = _matches(filled, keys)
            if matches == 1 and widest >= max(2, len(filled) - 1):
                matches = 0  # Below a full row, one such word is data.
            found.append(Header(matches, len(filled), position))
            widest = max(widest, len(filled))
    wide = 2 * sum(row.width > 1 for row in found) > len(found)
    best = max(found, key=lambda h: (h.matches, wide and h.width > 1), default=Header(0, 0, 0))
    below = next((row for row in found if row.position > best.position), None)
    if below and _names_groups(top[best.position], top[below.position], keys):
        return below._replace(matches=best.matches)
    return best


def names_separator(cells: list[str]) -> bool:
    """Whether a row is Excel's `sep=;` line."""
    return len(cells) <= 2 and bool(re.fullmatch("\ufeff?sep=.?", "".join(cells)))


def _matches(cells: list[str], keys: set[str]) -> int:
    return min(2, sum(name_key(cell[:200]) in keys for cell in cells))


def _names_groups(row: list[str], below: list[str], keys: set[str]) -> bool:
    """Whether a row heads groups of columns with merged cells, as `Input,,Output,` does."""
    spread = sum(
        bool(name.strip() and not after.strip() and under.strip())
        for (name, after), under in zip(pairwise([*row, ""]), below[1:], strict=False)
    )
    return spread > 0 and spread + _matches(below, keys) >= 2


def table_rows(records: Records) -> Rows:
    """Rows from records, of which the first is the header."""
    place, header = next(records, ("", []))
    names = [cell.strip() or f"column {number}" for number, cell in enumerate(header, 1)]
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise InputError(f"{place}: two columns are named {twice!r}. Rename one.")
    named = max((number for number, cell in enumerate(header, 1) if cell.strip()), default=0)
    escaped = all(name in names for name in SAVED_COLUMNS)
    filled = _below_header(records, header)
    for place, cells in _unbroken(filled, names[:named]):
        if any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"{place}, after column {names[-1]!r}: {len(cells)} cells under a header of "
                f"{len(names)}. Put quotes around text that holds the separator."
            )
        yield (
            place,
            {
                name: (unescape_cell(cell) if escaped else marked(cell)) if cell else None
                for name, title, cell in zip(names, header, chain(cells, repeat("")), strict=False)
                if title or cell
            },
        )


def _below_header(records: Records, header: list[str]) -> Records:
    """Without blank rows, or the header again where two files were joined."""

    def bare(cells: list[str]) -> list[str]:
        return [cell.strip('\ufeff" ').casefold() for cell in cells if cell.strip()]

    names = bare(header)
    for place, cells in records:
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) == len(names) and bare(filled[:1])[0] in names:
            if bare(filled) == names:
                continue
            if sorted(bare(filled)) == sorted(names):
                raise InputError(f"{place}: a second header, with the columns in another order.")
        if filled and not names_separator(filled):
            yield place, cells


def _unbroken(records: Records, names: list[str]) -> Records:
    """A row may leave off empty cells at its end, unless it looks like a piece of a broken one."""
    among_full_rows = False
    for short, group in groupby(records, lambda record: len(record[1]) < len(names)):
        if not short:
            among_full_rows = True
            yield from group
            continue
        top = list(islice(group, len(names)))
        joined = 1 + sum(len(cells) - 1 for _, cells in top)
        for place, cells in chain(top, group):
            if len(cells) == 1 or (among_full_rows and joined == len(names)):
                raise InputError(
                    f"{place}, column {names[len(cells)]!r}: the row ends before this column. "
                    "Add the missing separator, or put quotes around text with line breaks."
                )
            yield place, cells
