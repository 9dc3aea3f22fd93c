import json
from collections.abc import Mapping
from typing import Any

from adjudge._internal.values import plain
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.options import check_size
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.exact.confined import Confined
from adjudge.metrics.exact.match import all_or_nothing
from adjudge.test_case import LLMTestCase


class JsonCorrectnessMetric(BaseMetric):
    """1 if the output is JSON that fits a JSON schema or a pydantic class."""

    name = "Json Correctness"
    fields = ("actual_output",)

    def __init__(
        self,
        expected_schema: Any,
        model: Any = None,  # DeepEval asks it only to word the reason.
        threshold: float | None = None,
        async_mode: bool = True,
        include_reason: bool = True,
        strict_mode: bool = True,
        **options: Any,
    ) -> None:
        self.expected_schema = expected_schema
        self._confined = Confined("schema")
        if isinstance(expected_schema, Mapping):
            check_size(expected_schema)
            self._problem("")
        elif not hasattr(expected_schema, "model_validate_json"):
            raise InputError("`expected_schema` is a JSON schema as a dict, or a pydantic class.")
        super().__init__(
            threshold, strict_mode=strict_mode, include_reason=include_reason, **options
        )

    def _problem(self, output: str) -> str | None:
        if isinstance(self.expected_schema, Mapping):
            schema = json.dumps(self.expected_schema, default=plain)
            return self._confined(schema, output)
        from pydantic import ValidationError

        from adjudge._internal.serialize import first_problem

        try:
            self.expected_schema.model_validate_json(output)
        except ValidationError as error:
            return first_problem(error)
        return None

    def assess(self, case: LLMTestCase) -> Outcome:
        problem = self._problem(case.actual_output or "")
        return all_or_nothing(case, problem, "The output fits the schema.")
