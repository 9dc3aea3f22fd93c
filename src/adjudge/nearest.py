"""Find the solved examples that are most like a new text."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest

from adjudge.retrieval import terms

_RAREST = 60
"""How many of a text's terms are looked up. The common ones cost the most and tell the least."""


class Nearest:
    """Ranks texts by the words that they share with another, rare words counting most.

    Args:
        texts: What to search.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        found = [terms(text) for text in texts]
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for position, held in enumerate(found):
            for term in held:
                self._holders[term].append(position)
        self._weights = {
            term: math.log(1 + len(found) / len(holders)) ** 2
            for term, holders in self._holders.items()
        }
        self._lengths = [math.sqrt(math.fsum(map(self._weights.__getitem__, t))) for t in found]

    def ranked(self, text: str) -> Iterator[int]:
        """Every position, nearest first. Texts that share no word come last, in order."""
        known = sorted(terms(text) & self._weights.keys())
        scores: defaultdict[int, float] = defaultdict(float)
        for term in nlargest(_RAREST, known, key=self._weights.__getitem__):
            for position in self._holders[term]:
                scores[position] += self._weights[term] / self._lengths[position]
        yield from sorted(scores, key=lambda position: (-scores[position], position))
        yield from (position for position in range(len(self._lengths)) if position not in scores)
