"""Match the cases of two runs."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from adjudge.results import TestResult


class Pairing(NamedTuple):
    pairs: list[tuple[TestResult, TestResult]]
    only_before: list[TestResult]
    only_after: list[TestResult]


def _question(result: TestResult) -> Hashable:
    """What tells apart two cases that share an input, whatever the application did."""
    case = result.test_case
    return case.input, getattr(case, "expected_output", None), tuple(case.context or ())


_KEYS: Sequence[Callable[[TestResult], Hashable]] = (
    lambda result: result.id and (result.id, result.test_case.input),
    lambda result: (_question(result), tuple(getattr(result, "retrieval_context", None) or ())),
    _question,
    lambda result: result.test_case.input,
    lambda result: result.id,
)


def pair_cases(before: Sequence[TestResult], after: Sequence[TestResult]) -> Pairing:
    """By id and input, then by input, then by id alone. Equal cases pair in order.

    A bare id comes last, so that ids which are only row numbers can't mispair a shifted file.
    """
    pairs = []
    for key in _KEYS:
        waiting = defaultdict[Hashable, deque[TestResult]](deque)
        for old in before:
            waiting[key(old)].append(old)
        unpaired = []
        for new in after:
            if (value := key(new)) and waiting.get(value):
                pairs.append((waiting[value].popleft(), new))
            else:
                unpaired.append(new)
        before = sorted((old for rest in waiting.values() for old in rest), key=lambda r: r.index)
        after = unpaired
    return Pairing(sorted(pairs, key=lambda pair: pair[1].index), list(before), list(after))
