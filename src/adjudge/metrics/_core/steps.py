"""Evaluation steps: given by the user, or written from the criteria once and then kept."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any

from adjudge._internal.loop import SharedWork
from adjudge.errors import InputError
from adjudge.questions import Write

_INSTRUCTIONS = """\
Turn the criteria into 3 to 5 short steps that a grader will follow on many different cases. \
The grader sees only the listed fields, so name them and rely on nothing else. \
Cover all that the criteria ask and add no demand of your own. \
Unless the criteria are about wording, spelling, style or format, the steps must compare meaning: \
say that a paraphrase, another order, or the same quantity in another form is just as good, \
and never ask for an exact match. Do not mention a scale or scores."""

_writing = SharedWork[list[str]]()


@cache
def _schema() -> Any:
    from pydantic import BaseModel, field_validator

    class EvaluationSteps(BaseModel):
        steps: list[str]

        @field_validator("steps")
        @classmethod
        def some(cls, steps: list[str]) -> list[str]:
            if not any(step.strip() for step in steps):
                raise ValueError("there are no steps")
            return [step.strip() for step in steps if step.strip()]

    return EvaluationSteps


class Steps:
    """One metric's evaluation steps. Its copies share them."""

    def __init__(self, given: Sequence[str] | None) -> None:
        if isinstance(given, str) or not all(isinstance(s, str) and s.strip() for s in given or ()):
            raise InputError("`evaluation_steps` is a list of sentences.")
        self.given = list(given or ())
        self.written: dict[tuple[str | None, ...], list[str]] = {}

    def known(self, criteria: str | None, fields: Sequence[str]) -> list[str] | None:
        return self.given or self.written.get((criteria, *fields))

    async def get(
        self, criteria: str | None, fields: Sequence[str], ask: Callable[[Write], Awaitable[Any]]
    ) -> list[str]:
        """The steps. However many cases wait for them, the judge is asked once."""
        key = (criteria, *fields)

        async def write() -> list[str]:
            if key not in self.written:
                shown = {"criteria": criteria or "", "fields": ", ".join(fields)}
                question = Write(
                    instructions=_INSTRUCTIONS, material=shown, schema=_schema(), lasting=True
                )
                self.written[key] = (await ask(question)).steps
            return self.written[key]

        return self.known(criteria, fields) or await _writing.run((id(self), key), write)
