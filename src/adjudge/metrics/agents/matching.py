"""Pair expected tool calls with real ones, given how alike each pair is."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence

from adjudge._internal.values import native, to_text

Table = Sequence[Sequence[float]]
"""A row for each expected call, and a column for each real one."""
_JSON = (str, int, float, list, tuple, dict, type(None))


def likeness(one: object, other: object) -> float:
    """For two objects, the share of all their keys that agree. Anything else is 1 or 0."""
    one, other = native(one), native(other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        keys = one.keys() | other.keys()
        agreed = sum(likeness(one[key], other[key]) for key in one if key in other)
        return agreed / len(keys) if keys else 1.0
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return float(len(one) == len(other) and all(n == 1 for n in map(likeness, one, other)))
    if isinstance(one, _JSON) != isinstance(other, _JSON):  # A trace holds a date as text.
        return float(json.loads(to_text([one])) == json.loads(to_text([other])))
    return float(isinstance(one, bool) == isinstance(other, bool) and one == other)


def closest_first(table: Table) -> dict[int, int]:
    """Each call is used once, and a near miss never takes the call that another matches fully."""
    cells = [(-like, n, m) for n, row in enumerate(table) for m, like in enumerate(row) if like]
    cells.sort()
    pairs: dict[int, int] = {}
    owners: dict[int, int] = {}
    tried = set[int]()

    def take(cells: Iterable[tuple[float, int, int]]) -> None:
        for _, expected, called in cells:
            if expected not in pairs and called not in owners:
                pairs[expected], owners[called] = called, expected

    def make_room(expected: int) -> bool:
        """Give it a full match, if that call's owner can move on to another."""
        for called, like in enumerate(table[expected]):
            if like >= 1 and called not in tried:
                tried.add(called)
                if called not in owners or make_room(owners[called]):
                    pairs[expected], owners[called] = called, expected
                    return True
        return False

    take(cell for cell in cells if -cell[0] >= 1)
    for expected in range(len(table)):
        if expected not in pairs and make_room(expected):
            tried.clear()
    take(cells)
    return pairs


def in_sequence(table: Table) -> dict[int, int]:
    """The best pairing that keeps both orders: a weighted longest common subsequence."""
    width = len(table[0]) if table else 0
    best = [[0.0] * (width + 1)]
    for row in table:
        above, here = best[-1], [0.0]
        for m, like in enumerate(row):
            here.append(max(above[m + 1], here[m], above[m] + like))
        best.append(here)
    pairs, n, m = {}, len(table), width
    while n and m:
        if best[n][m] == best[n][m - 1]:
            m -= 1
        elif best[n][m] == best[n - 1][m]:
            n -= 1
        else:
            n, m = n - 1, m - 1
            pairs[n] = m
    return pairs
