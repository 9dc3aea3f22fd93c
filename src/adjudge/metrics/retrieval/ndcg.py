from collections.abc import Iterable
from math import log2

from adjudge.metrics.retrieval.base import RankingMetric


def _gain(ranks: Iterable[int]) -> float:
    return sum(1 / log2(rank + 1) for rank in ranks)


class NDCGMetric(RankingMetric):
    """The discounted gain of the expected documents, over that of the best possible ranking."""

    title = "nDCG"

    def from_ranks(self, ranks: list[int], wanted: int) -> float:
        return _gain(ranks) / _gain(range(1, min(wanted, self.k or wanted) + 1))
