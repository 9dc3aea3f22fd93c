"""Solved examples that show the generator a team's style."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import islice
from typing import Any

from adjudge._internal.cases import as_case
from adjudge._internal.values import to_text
from adjudge.dataset import CaseFile
from adjudge.dataset.columns import to_case
from adjudge.errors import InputError
from adjudge.nearest import Nearest
from adjudge.text import shorten

SHOWN = 10
_INPUT, _OUTPUT = 400, 2000
"""The most characters shown of one example. The style is in its output."""

WORDING = (
    "Each example is another input, with the output that the team wrote for it. Write the one "
    "that the same team would write for this input. Match their length, their openings and "
    "turns of phrase, and what they keep and leave out, even where that departs from the style "
    "asked for above. Take no fact from an example that this input does not bear out."
)


class SolvedExamples:
    """Inputs with the outputs that were wanted for them.

    Args:
        source: A file's path, or cases or dicts, with `input` and `expected_output`.
    """

    def __init__(self, source: Any) -> None:
        given = CaseFile(source) if isinstance(source, str | os.PathLike) else source
        rows = (to_case(row) if isinstance(row, Mapping) else as_case(row) for row in given)
        pairs = ((case.input, getattr(case, "expected_output", None) or "") for case in rows)
        self._pairs = list(dict.fromkeys(pair for pair in pairs if all(map(str.strip, pair))))
        if not self._pairs:
            raise InputError(
                "No example has both an `input` (or `post`) and an `expected_output` "
                "(or `normalized claim`)."
            )
        self._nearest = Nearest([text for text, _ in self._pairs])

    def like(self, text: str) -> list[str]:
        """The nearest, as JSON. The text's own solution is left out: it may be its reference."""
        words = text.casefold().split()
        ranked = (self._pairs[position] for position in self._nearest.ranked(text))
        others = (pair for pair in ranked if pair[0].casefold().split() != words)
        return [
            to_text({"input": shorten(given, _INPUT), "output": shorten(wanted, _OUTPUT)})
            for given, wanted in islice(others, SHOWN)
        ]
