"""A run reduced to what comparison reads: fingerprints of its cases, and columns of scores."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from adjudge._internal.values import plain
from adjudge.errors import InputError
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.test_case import ENDED, Case, ConversationalTestCase

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_REFERENCE = (
    *("expected_output", "expected_outputs", "context", "expected_tools", "expected_ids"),
    *("expected_outcome", "checks", "history"),
)
_ANSWER = ("actual_output", "retrieval_context", "tools_called", "retrieved_ids", "turns")
_CASE_CELLS, _METRIC_CELLS = 7, 5
_encode = json.JSONEncoder(default=plain, skipkeys=True).encode


def fingerprint(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(_encode(parts).encode()).digest()[:6])


def question_of(case: Case) -> int:
    """The same for inputs that differ only in letter case or white space.

    A simulated user's words change from run to run, so their scenario stands in for them.
    """
    asked = case.input
    if (
        isinstance(case, ConversationalTestCase)
        and case.scenario
        and ENDED in (case.metadata or ())
    ):
        asked = f"{case.scenario} {case.user_description or ''}"
    return fingerprint(asked.casefold().split())


def outline(result: TestResult) -> list[Any]:
    """One flat row of JSON values. The store keeps these, so their form is part of its format."""
    case, metadata = result.test_case, result.test_case.metadata or {}
    given = [getattr(case, name, None) for name in _REFERENCE]
    reference = given if any(given) else getattr(case, "retrieval_context", None)
    row: list[Any] = [
        *(result.index, result.id, bool(result.failure), question_of(case)),
        fingerprint(reference) if reference else None,
        fingerprint(case.input, given, [getattr(case, name, None) for name in _ANSWER]),
        fingerprint(case.tags, {key: value for key, value in metadata.items() if key != "id"}),
    ]
    for data in result.metrics_data:
        row += data.name, data.score, data.threshold, bool(data.error), data.evaluation_model
    return row


@dataclass(frozen=True)
class Scores:
    """One metric, with an entry for each case."""

    present: NDArray[np.bool_]
    score: NDArray[np.float64]
    """NaN where there is none."""
    threshold: NDArray[np.float64]
    error: NDArray[np.bool_]
    model: NDArray[np.object_]

    def take(self, places: NDArray[np.intp]) -> Scores:
        return Scores(*(getattr(self, field.name)[places] for field in fields(self)))


class ScoreTable:
    """The columns of a run. A case's place in them is not always its index.

    Args:
        run: The run. Only its summary is read.
        rows: The `outline` of each result.
        pick: Gives the whole results that have these indexes, in this order.
    """

    def __init__(
        self,
        run: EvaluationResult,
        rows: Sequence[Sequence[Any]],
        pick: Callable[[Iterable[int]], list[TestResult]],
    ) -> None:
        import numpy as np

        self.run, self._pick = run, pick
        columns = [[row[cell] for row in rows] for cell in range(_CASE_CELLS)]
        self.indexes = np.array(columns[0], dtype=np.intp)
        self.ids: list[str | None] = columns[1]
        self.own_failure = np.array(columns[2], dtype=bool)
        """The case fails whatever its scores, as for a blank answer."""
        self.questions, self.references, self.contents, self.labels = columns[3:]
        cells = defaultdict[str, list[Any]](lambda: [None] * (len(rows) * _METRIC_CELLS))
        for place, row in enumerate(rows):
            start = place * _METRIC_CELLS
            for at in range(_CASE_CELLS, len(row), _METRIC_CELLS):
                cells[row[at]][start : start + _METRIC_CELLS] = row[at : at + _METRIC_CELLS]
        kinds = (bool, float, float, bool, object)
        self.metrics = {
            name: Scores(*(np.array(flat[n::_METRIC_CELLS], kind) for n, kind in enumerate(kinds)))
            for name, flat in cells.items()
        }

    @classmethod
    def of(cls, run: EvaluationResult | ScoreTable) -> ScoreTable:
        """The table of a run that holds its results."""
        if isinstance(run, ScoreTable):
            return run
        if len(run.test_results) != run.cases.total:
            raise InputError("This run kept no results to compare. Save it, and use `load_run`.")
        found = {result.index: result for result in run.test_results}
        rows = list(map(outline, run.test_results))
        return cls(run, rows, lambda indexes: [found[index] for index in indexes])

    def __len__(self) -> int:
        return len(self.ids)

    def results(self, places: NDArray[np.intp]) -> list[TestResult]:
        return self._pick(self.indexes[places].tolist())

    def all_results(self) -> Iterator[TestResult]:
        """A few at a time, so that memory stays flat."""
        for start in range(0, len(self), 200):
            yield from self._pick(self.indexes[start : start + 200].tolist())
