from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal, get_args

from adjudge.errors import InputError
from adjudge.metrics.overlap.base import OverlapMetric, words

Variant = Literal["rouge1", "rouge2", "rougeL"]

MAX_WORD_PAIRS = 9_000_000
"""ROUGE-L fills a table with a cell for each pair of words."""


@dataclass
class RougeMetric(OverlapMetric):
    """The ROUGE F1 score against the expected output.

    Args:
        variant: `rougeL`, `rouge1` or `rouge2`.
    """

    library = "rouge_score"

    variant: Variant = "rougeL"

    def __post_init__(self) -> None:
        if self.variant not in get_args(Variant):
            raise InputError(f"`variant` is one of {', '.join(get_args(Variant))}.")
        self.name = f"ROUGE-{self.variant[-1]}"
        self.scoring_version = 2 if self.variant == "rouge2" else 1

    def overlap(self, output: str, expected: str) -> float:
        from rouge_score.rouge_scorer import RougeScorer

        wanted, given = words(expected), words(output)
        if self.variant == "rougeL" and len(wanted) * len(given) > MAX_WORD_PAIRS:
            raise InputError(
                f"ROUGE-L compares at most {MAX_WORD_PAIRS:,} pairs of words, and these texts "
                f"have {len(given):,} and {len(wanted):,} words. Use variant='rouge2'."
            )
        # One word has no pair to match, so even the right answer would score 0.
        variant = "rouge1" if self.variant == "rouge2" and len(wanted) == 1 else self.variant
        scorer = RougeScorer([variant], tokenizer=SimpleNamespace(tokenize=list))
        return float(scorer.score(wanted, given)[variant].fmeasure)
