"""Whatever a user gives as `test_cases`, as cases."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeGuard

from adjudge._internal.cases import as_case
from adjudge._internal.values import from_pandas, native
from adjudge.errors import InputError
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase

_ARGUMENTS = {*LLMTestCase.__dataclass_fields__, *ConversationalTestCase.__dataclass_fields__}


class Converted:
    """The user's cases as checked copies, without reading them ahead."""

    def __init__(self, source: Iterable[Any]) -> None:
        self.source = source
        self.once = isinstance(source, Iterator)

    def __iter__(self) -> Iterator[Case]:
        for index, value in enumerate(self.source):
            try:
                is_row = isinstance(value, Mapping) and not value.keys() <= _ARGUMENTS
                yield as_case(_row_case(value) if is_row else value)
            except InputError as error:
                raise InputError(f"Test case {index}: {error}") from None


class WithBlanks:
    """A file's cases. If any row has an answer, an empty answer cell is a blank answer.

    Args:
        file: The cases.
        contexts: Whether an empty context cell means that nothing was retrieved.
    """

    def __init__(self, file: Any, contexts: bool = False) -> None:
        self.file, self._contexts = file, contexts

    @cached_property
    def _answered(self) -> bool:
        return _any_answered(self.file)

    def located(self) -> Iterator[tuple[str, Case]]:
        for place, case in self.file.located():
            if _lacks_answer(case) and self._answered:
                case.actual_output = ""
            if self._contexts and isinstance(case, LLMTestCase):
                case.retrieval_context = case.retrieval_context or []
            yield place, case

    def __iter__(self) -> Iterator[Case]:
        return (case for _, case in self.located())


def frame_cases(frame: Any) -> list[Case]:
    """A pandas frame's cases, with blank answers as in a file."""
    rows = from_pandas(frame, "records")
    cases = [_row_case(row, f"Test case {index}") for index, row in enumerate(rows)]
    for case in filter(_lacks_answer, cases) if _any_answered(cases) else ():
        case.actual_output = ""
    return cases


def _any_answered(cases: Iterable[Case]) -> bool:
    return any(getattr(case, "actual_output", None) for case in cases)


def _lacks_answer(case: Case) -> TypeGuard[LLMTestCase]:
    return isinstance(case, LLMTestCase) and case.actual_output is None


def _row_case(row: Mapping[Any, Any], place: str = "") -> Case:
    from adjudge.dataset import to_case

    return to_case({str(name): native(cell) for name, cell in row.items()}, place=place)
