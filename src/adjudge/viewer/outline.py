"""Only what pairing and comparison read of a run, which loads far faster than the whole."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Any, cast

from pydantic import AfterValidator

from adjudge._internal.serialize import from_json
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult
from adjudge.store import StoredRun

Hashed = Annotated[str, AfterValidator(hash)]
"""A long text that is only tested for equality."""


@dataclass(slots=True)
class _Score:
    name: str
    score: float | None
    threshold: float
    error: str | None
    evaluation_model: str | None


@dataclass(slots=True)
class _Case:
    input: str = ""
    expected_output: Hashed | None = None
    context: tuple[Hashed, ...] | None = None
    retrieval_context: tuple[Hashed, ...] | None = None
    turns: tuple[dict[str, Any], ...] = ()


@dataclass(slots=True)
class _Result:
    index: int
    id: str | None
    name: str
    test_case: _Case
    metrics_data: tuple[_Score, ...]

    result_of = TestResult.result_of

    @property
    def retrieval_context(self) -> object:
        return self.test_case.retrieval_context


def outline(stored: StoredRun) -> EvaluationResult:
    results = []
    for text in stored.records():
        result = from_json(_Result, text)
        if result.test_case.turns:  # A conversation works out its own `input`.
            result.test_case.input = from_json(TestResult, text).input
            result.test_case.turns = ()
        results.append(result)
    return replace(stored.run, test_results=cast(list[TestResult], results))
