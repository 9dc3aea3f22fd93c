from adjudge.metrics.retrieval.base import RankingMetric


class MRRMetric(RankingMetric):
    """1 over the rank of the first expected document."""

    title = "MRR"

    def from_ranks(self, ranks: list[int], wanted: int) -> float:
        return 1 / ranks[0]
