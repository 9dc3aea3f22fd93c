"""Pair expected tool calls with real ones, given how alike each pair is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from adjudge._internal.values import native

Table = Sequence[Sequence[float]]
"""A row for each expected call, and a column for each real one."""


def likeness(one: object, other: object) -> float:
    """For two objects, the share of all their keys that agree. Anything else is 1 or 0."""
    one, other = native(one), native(other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        keys = one.keys() | other.keys()
        agreed = sum(likeness(one[key], other[key]) for key in one if key in other)
        return agreed / len(keys) if keys else 1.0
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return float(len(one) == len(other) and all(n == 1 for n in map(likeness, one, other)))
    return float(isinstance(one, bool) == isinstance(other, bool) and one == other)


def closest_first(table: Table) -> dict[int, int]:
    """Each call is used once, and a near miss never takes the call that another matches fully."""
    cells = [(-like, n, m) for n, row in enumerate(table) for m, like in enumerate(row) if like]
    pairs: dict[int, int] = {}
    taken = set()
    for _, expected, called in sorted(cells):
        if expected not in pairs and called not in taken:
            pairs[expected] = called
            taken.add(called)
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
