"""Find, in a case's texts, the passages that count against it and the words quoted as evidence."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from adjudge.results import Evidence, MetricResult
from adjudge.transcript import TranscriptTurn


@dataclass
class Finding:
    """A passage, and what each metric held against it. It is empty if it is not in the text."""

    number: int
    start: int
    end: int
    verdicts: list[tuple[str, Evidence]]

    def distinct(self) -> dict[Evidence, list[str]]:
        """Each verdict once, with the metrics that gave it."""
        metrics = defaultdict[Evidence, list[str]](list)
        for metric, item in self.verdicts:
            metrics[replace(item, probability=None)].append(metric)
        return metrics


@dataclass(frozen=True)
class Piece:
    text: str
    style: str
    """`bad`, `quoted`, or empty."""
    numbers: list[int]
    """Of the findings that end here."""


class Highlighter:
    """For one case. Findings are numbered in the order in which its texts are shown."""

    def __init__(
        self, results: Sequence[MetricResult], turns: Sequence[TranscriptTurn] = ()
    ) -> None:
        chunks = {turn.id: turn.retrieval_context for turn in turns if turn.index is not None}
        self._against = defaultdict[tuple[str | None, int | None], list[tuple[str, Evidence]]](list)
        for result in results:
            for item in result.offending:
                self._against[_place(item, chunks.get(item.id or "", ()))].append(
                    (result.name, item)
                )
        self._quotes = {item.quote for result in results for item in result.evidence if item.quote}
        self._count = 0

    def faults(self, name: str) -> bool:
        """Whether any passage of this field counts against the case."""
        return any(field == name and items for (field, _), items in self._against.items())

    def split(self, text: str, name: str, index: int | None) -> tuple[list[Piece], list[Finding]]:
        """The pieces join to make the text again."""
        findings = self._findings(text, name, index)
        located = [finding for finding in findings if finding.start < finding.end]
        bad = [(finding.start, finding.end) for finding in located]
        # A verdict on the whole text must not hide the one sentence that is wrong.
        bad = [span for span in bad if span != (0, len(text))] or bad
        quotes = self._quotes if name.endswith("context") else ()
        quoted = [(at, at + len(quote)) for quote in quotes if (at := text.find(quote)) >= 0]
        steps = {"bad": Counter[int](), "quoted": Counter[int]()}
        for style, spans in (("bad", bad), ("quoted", quoted)):
            steps[style].update(start for start, _ in spans)
            steps[style].subtract(end for _, end in spans)
        ending = defaultdict[int, list[int]](list)
        for finding in located:
            ending[finding.end].append(finding.number)
        pieces, depth = [], Counter[str]()
        for start, end in pairwise(sorted({0, len(text), *steps["bad"], *steps["quoted"]})):
            depth.update({style: steps[style][start] for style in steps})
            style = next((style for style in steps if depth[style]), "")
            pieces.append(Piece(text[start:end], style, ending[end]))
        pieces += [Piece("", "", [finding.number]) for finding in findings[len(located) :]]
        return pieces, findings

    def _findings(self, text: str, name: str, index: int | None) -> list[Finding]:
        verdicts = defaultdict[tuple[int, int], list[tuple[str, Evidence]]](list)
        for metric, item in self._against[name, index]:
            start = item.start
            if start is None or start < 0 or not text.startswith(item.text, start):
                start = text.find(item.text)
            found = item.text and start >= 0
            span = (start, start + len(item.text)) if found else (len(text), len(text))
            verdicts[span].append((metric, item))
        spans = enumerate(sorted(verdicts), self._count + 1)
        self._count += len(verdicts)
        return [Finding(number, *span, verdicts[span]) for number, span in spans]


def _place(item: Evidence, chunks: Sequence[str]) -> tuple[str | None, int | None]:
    """A verdict on what a turn retrieved has the turn's id, and no offsets."""
    if item.start is None and item.text:
        for index, chunk in enumerate(chunks):
            if item.text in chunk:
                return f"{item.id}.retrieval_context", index
    return item.field, item.index
