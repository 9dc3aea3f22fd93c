import re
from collections.abc import Sequence

from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome, evidence_of, quote_evidence
from adjudge.questions import Task
from adjudge.test_case import LLMTestCase
from adjudge.text import CITATION, cited, sentences

_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)


class CitationsMetric(JudgedMetric):
    """The share of cited sentences whose marks, such as [2], name chunks that support them."""

    name = "Citations"
    fields = ("input", "actual_output", "retrieval_context")
    threshold = 1.0
    task = Task.CITATION
    instructions = (
        "The items are those sentences of the actual output that carry citation marks. Each "
        "passage of the context starts with its mark. Check each item against the passages that "
        "it cites and no others, even if another passage or your own knowledge would back it."
    )
    verdicts = {
        "supported": "together they back all that it claims, and each backs some of it",
        "unsupported": "it claims more than they give, or one of them backs none of it",
        "contradicted": "they say otherwise",
        "no_claim": "it claims no fact, like a list of sources",
    }
    left_out = ("no_claim",)

    async def assess(self, case: LLMTestCase) -> Outcome:
        output, chunks = case.actual_output or "", _by_number(case.retrieval_context or ())
        prose = _CODE_BLOCK.sub(lambda block: " " * len(block[0]), output)
        marked = [s for s in sentences(output, "actual_output") if cited(prose[s.start : s.end])]
        absent = {s: [n for n in cited(s.text) if n not in chunks] for s in marked}
        sound = [sentence for sentence in marked if not absent[sentence]]
        used = sorted({number for sentence in sound for number in cited(sentence.text)})
        shown = {"context": [chunks[n] for n in used], "input": case.input, "actual_output": output}
        judged = iter(await self.judge_each(sound, shown))
        evidence = [
            evidence_of(s, "no_such_chunk", False, f"No chunk has the number {absent[s][0]}.")
            if absent[s]
            else next(judged)
            for s in marked
        ]
        counted = [item.ok for item in evidence if item.ok is not None]
        if not counted:
            return Outcome(None, "No claim carries a citation mark.", evidence)
        reason = f"{sum(counted)} of {len(counted)} cited sentences are backed by their chunks."
        return Outcome(
            sum(counted) / len(counted), f"{reason} {quote_evidence(evidence)}", evidence
        )


def _by_number(chunks: Sequence[str]) -> dict[int, str]:
    """Each chunk, starting with its mark: its own if all have one, or else its place from 1."""
    marks = [CITATION.match(chunk.lstrip()) for chunk in chunks]
    own = [cited(mark[0]) if mark else [] for mark in marks]
    if not all(len(numbers) == 1 for numbers in own):
        return {number: f"[{number}] {chunk}" for number, chunk in enumerate(chunks, 1)}
    found: dict[int, str] = {}
    for [number], chunk in zip(own, chunks, strict=True):
        found[number] = f"{found.get(number, '')}\n{chunk}".strip()
    return found
