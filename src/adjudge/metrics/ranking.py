"""Ranking metrics from document ids. No judge."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log2
from typing import ClassVar

from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase


@dataclass
class RankingMetric(BaseMetric):
    """Looks at the first `k` retrieved ids. A repeated id takes up a rank, and counts once.

    Args:
        k: How many ids to look at. By default, all.
    """

    fields = ("retrieved_ids", "expected_ids")
    title: ClassVar[str]

    k: int | None = None

    def __post_init__(self) -> None:
        self.name = self.title if self.k is None else f"{self.title}@{whole_number('k', self.k)}"

    def from_ranks(self, ranks: list[int], wanted: int) -> float:
        """The score, given at least one hit.

        Args:
            ranks: The ranks of the hits, where 1 is the top.
            wanted: The number of expected ids.
        """
        raise NotImplementedError

    async def assess(self, case: LLMTestCase) -> Outcome:
        expected = {one.strip(): n for n, one in enumerate(case.expected_ids or ()) if one.strip()}
        if not expected:
            return Outcome(None, "No document is expected.")
        retrieved, missing = (case.retrieved_ids or [])[: self.k], dict(expected)
        hits = [missing.pop(one.strip(), None) is not None for one in retrieved]
        ranks = [rank for rank, hit in enumerate(hits, 1) if hit]
        score = self.from_ranks(ranks, len(expected)) if ranks else 0.0
        miss_ok = False if score < 1 else None  # A miss that cost nothing is left out.
        evidence = [
            evidence_of(Passage(one, "retrieved_ids", n), "hit" if hit else "miss", hit or miss_ok)
            for n, (one, hit) in enumerate(zip(retrieved, hits, strict=True))
        ] + [
            evidence_of(Passage(one, "expected_ids", n), "not_found", miss_ok)
            for one, n in missing.items()
        ]
        first = f", the first at rank {ranks[0]}" if ranks else ""
        return Outcome(
            score, f"{len(ranks)} of {len(expected)} documents were found{first}.", evidence
        )


class HitRateMetric(RankingMetric):
    """1 if any expected document was retrieved."""

    title = "Hit Rate"

    def from_ranks(self, ranks: list[int], wanted: int) -> float:
        return 1.0


class MRRMetric(RankingMetric):
    """1 over the rank of the first expected document."""

    title = "MRR"

    def from_ranks(self, ranks: list[int], wanted: int) -> float:
        return 1 / ranks[0]


def _gain(ranks: Iterable[int]) -> float:
    return sum(1 / log2(rank + 1) for rank in ranks)


class NDCGMetric(RankingMetric):
    """The discounted gain of the expected documents, over that of the best possible ranking."""

    title = "nDCG"

    def from_ranks(self, ranks: list[int], wanted: int) -> float:
        return _gain(ranks) / _gain(range(1, min(wanted, self.k or wanted) + 1))
