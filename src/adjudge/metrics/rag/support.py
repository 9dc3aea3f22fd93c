"""The question that faithfulness, hallucination and contextual recall all ask."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from adjudge.metrics._core.judged import JudgedMetric
from adjudge.questions import Task
from adjudge.results import Evidence
from adjudge.test_case import LLMTestCase
from adjudge.text import sentences


class SupportMetric(JudgedMetric):
    task = Task.SUPPORT
    instructions = (
        "The items are the sentences of one answer to the input, in order. Check each against the "
        "context alone, not against what you know. Read a short answer or a pronoun together with "
        "the input and the earlier sentences. Rewording, summarising, leaving things out and "
        "plain inference or arithmetic are fine. One added or changed name, number, date or other "
        "detail spoils the sentence. A null is unknown, not a no."
    )
    verdicts = {
        "supported": "the context backs everything that it claims",
        "unsupported": "it claims something that the context does not give",
        "contradicted": "the context says otherwise",
        "no_claim": "it claims no fact, like a greeting, heading, lead-in or 'I don't know'",
    }
    left_out = ("no_claim",)

    async def support(
        self, case: LLMTestCase, field: str, context: Sequence[str] | None, *, graded: bool = False
    ) -> list[Evidence]:
        """Get a verdict on each sentence of a field.

        Args:
            case: The case.
            field: The field whose sentences are checked.
            context: The texts that should support them.
            graded: Ask for each verdict's probability.
        """
        chunks = list(context or ())
        evidence = await self.judge_each(
            sentences(getattr(case, field), field),
            {"context": chunks, "input": case.input},
            graded=graded,
        )
        if any(chunk.strip() for chunk in chunks):
            return evidence
        # The judge was still needed, to find the sentences that claim nothing.
        empty = "The context is empty."
        return [
            item
            if item.ok is None
            else replace(item, verdict="unsupported", ok=False, probability=None, reason=empty)
            for item in evidence
        ]
