"""Several answers to one input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from adjudge._internal.cases import as_case
from adjudge._internal.values import as_records, plain
from adjudge.errors import InputError
from adjudge.test_case import LLMTestCase

MAX_CONTESTANTS = 8
TIE = "tie"


@dataclass
class Contestant:
    """One entry in an `ArenaTestCase`.

    Args:
        name: Its name in the results. The judge never sees it.
        test_case: An `LLMTestCase` with its answer.
        hyperparameters: The settings that gave this answer, for your own records.
    """

    name: str
    test_case: Any
    hyperparameters: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.test_case = as_case(self.test_case)
        if not isinstance(self.name, str) or not isinstance(self.test_case, LLMTestCase):
            raise InputError("A contestant has a `name`, which is text, and an LLMTestCase.")


@dataclass
class ArenaTestCase:
    """Several answers to one input, for `ArenaGEval` to choose between.

    Elsewhere it reads as its first contestant's case, with all of them in
    `metadata["contestants"]`.

    Args:
        contestants: From 2 to 8, with the same `input` and `expected_output`.
    """

    contestants: list[Contestant]

    def __post_init__(self) -> None:
        self.contestants = as_records("contestants", self.contestants, Contestant) or []
        names = {contestant.name for contestant in self.contestants} - {TIE}
        if not 2 <= len(names) == len(self.contestants) <= MAX_CONTESTANTS:
            raise InputError(
                f"An arena has 2 to {MAX_CONTESTANTS} contestants, each with its own name "
                f"other than {TIE!r}."
            )
        cases = [contestant.test_case for contestant in self.contestants]
        if len({(case.input, case.expected_output) for case in cases}) > 1:
            raise InputError("Contestants must have the same `input` and `expected_output`.")

    @property
    def images(self) -> list[Any]:
        """The images of all the contestants."""
        return [image for one in self.contestants for image in one.test_case.images]

    @property
    def metadata(self) -> dict[str, Any]:
        """The first contestant's, with all the contestants as plain data."""
        entries = [{**plain(one), "test_case": plain(one.test_case)} for one in self.contestants]
        return {**(self.contestants[0].test_case.metadata or {}), "contestants": entries}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "contestants":
            raise AttributeError(name)
        return getattr(self.contestants[0].test_case, name)
