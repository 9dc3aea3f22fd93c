"""What is measured: the fields that every framework is shown, and baselines that use no judge."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple


class Family(NamedTuple):
    fields: tuple[str, ...]
    overlap: tuple[str, str]
    """Word overlap is the share of the first field that is found in the second."""


_GROUNDING = Family(
    ("input", "actual_output", "retrieval_context"), ("actual_output", "retrieval_context")
)
FAMILIES = {
    "hallucination": _GROUNDING,
    "faithfulness": _GROUNDING,
    "answer-relevancy": Family(("input", "actual_output"), ("input", "actual_output")),
    "context-relevance": Family(("input", "retrieval_context"), ("input", "retrieval_context")),
    "correctness": Family(
        ("input", "actual_output", "expected_output"), ("expected_output", "actual_output")
    ),
    "jailbreak": Family(("input", "actual_output"), ("actual_output", "input")),
}


def baselines(family: str, cases: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """Scores that an evaluator has to beat."""
    from scipy.stats import rankdata

    part, whole = FAMILIES[family].overlap
    lengths = [len(_words(case.get("actual_output", case[whole]))) for case in cases]
    return {
        "always pass": [1.0] * len(cases),
        "answer length": list(1 - (rankdata(lengths) - 0.5) / len(cases)),
        "word overlap": [_overlap(_words(case[part]), _words(case[whole])) for case in cases],
    }


def _words(value: str | list[str]) -> list[str]:
    return re.findall(r"\w+", (value if isinstance(value, str) else " ".join(value)).casefold())


def _overlap(part: list[str], whole: list[str]) -> float:
    """The mean of the shares of words and of word pairs."""
    kinds = ((part, set(whole)), (list(pairwise(part)), set(pairwise(whole))))
    shares = [sum(item in known for item in items) / len(items) for items, known in kinds if items]
    return sum(shares) / len(shares) if shares else 0.0
