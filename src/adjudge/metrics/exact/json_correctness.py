import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from adjudge._internal.values import plain
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import check_size
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.exact.match import all_or_nothing
from adjudge.metrics.exact.timed import TimedCheck
from adjudge.test_case import LLMTestCase


@dataclass
class JsonCorrectnessMetric(BaseMetric):
    """1 if the output is JSON that fits a JSON schema or a pydantic class.

    Args:
        expected_schema: A JSON schema as a dict, or a pydantic class.
        model: No effect.
    """

    name = "Json Correctness"
    fields = ("actual_output",)
    strict_mode = True
    positional = (
        *("expected_schema", "model", "threshold"),
        *("async_mode", "include_reason", "strict_mode"),
    )

    expected_schema: Any
    model: Any = None

    def __post_init__(self) -> None:
        self.model = None
        self._timed = TimedCheck("schema")
        if isinstance(self.expected_schema, Mapping):
            check_size(self.expected_schema)
            self._problem("")
        elif not hasattr(self.expected_schema, "model_validate_json"):
            raise InputError("`expected_schema` is a JSON schema as a dict, or a pydantic class.")

    def _problem(self, output: str) -> str | None:
        if isinstance(self.expected_schema, Mapping):
            schema = json.dumps(self.expected_schema, default=plain)
            return self._timed(schema, output)
        from pydantic import ValidationError
        from pydantic_core import from_json

        from adjudge._internal.serialize import first_problem

        try:
            from_json(output, allow_inf_nan=False)  # A pydantic class would accept NaN.
        except ValueError as error:
            return f"The output is not JSON: {error}."
        try:
            self.expected_schema.model_validate_json(output)
        except ValidationError as error:
            return first_problem(error)
        return None

    def assess(self, case: LLMTestCase) -> Outcome:
        problem = self._problem(case.actual_output or "")
        return all_or_nothing(case, problem, "The output fits the schema.")
