"""Score, rewrite from the feedback, and score again."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from adjudge._internal.cases import as_case
from adjudge._internal.loop import run_sync
from adjudge._internal.values import as_text
from adjudge.errors import InputError, most_serious
from adjudge.images import MLLMImage
from adjudge.metrics._core.base import BaseMetric, attempt_all, prepare
from adjudge.metrics._core.ledger import Ledger, accounted
from adjudge.metrics._core.registry import create_metric
from adjudge.metrics._core.resolve import as_metric
from adjudge.models.spec import resolve_judge, resolve_llm
from adjudge.questions import Answer, Judge, Write
from adjudge.refine.examples import WORDING, SolvedExamples
from adjudge.refine.history import Refinement, Version, conclude
from adjudge.results import MetricResult
from adjudge.spans import span
from adjudge.test_case import LLMTestCase

MAX_ITERS = 100
_FIRST_CAP = 512
"""Small models run on until stopped. A reply that needs more is asked for again with more."""

_REWRITE = (
    "The draft is an earlier try, and the feedback is a judge's view of it. Write a better one: "
    "mend what the feedback finds, keep what is right, and add nothing that the material does "
    "not support. Reply with the new text alone, with no label, quotation marks or comment."
)


@dataclass(kw_only=True)
class Refiner:
    """The settings of the loop. One refiner serves any number of texts, also at once."""

    metrics: Sequence[Any] = ()
    """Metric objects, or their names."""
    model: Any = None
    """The generator."""
    judge: Any = None
    """For the metrics given by name. By default, the generator."""
    threshold: float | None = None
    """By default, each metric's own."""
    max_iters: int = 3
    instructions: str = "Respond to the input, in its language."
    """What the text should be."""
    examples: Any = None
    """Solved cases, or a file of them. The generator is shown those nearest to each input."""

    def __post_init__(self) -> None:
        if not isinstance(self.max_iters, int) or not 0 <= self.max_iters <= MAX_ITERS:
            raise InputError(f"`max_iters` is a whole number from 0 to {MAX_ITERS}.")
        if self.threshold is not None:
            BaseMetric(threshold=self.threshold)  # Checks it.
        self.model = self.model if isinstance(self.model, Judge) else resolve_llm(self.model)
        self.judge = self.model if self.judge is None else resolve_judge(self.judge)
        given = self.metrics if isinstance(self.metrics, list | tuple) else [self.metrics]
        self.metrics = [self._metric(metric) for metric in given]
        if not self.metrics:
            raise InputError("Give at least one metric.")
        self._solved = None if self.examples is None else SolvedExamples(self.examples)

    def _metric(self, metric: Any) -> BaseMetric:
        if not isinstance(metric, str | Mapping):
            return as_metric(metric)
        shared = {} if self.threshold is None else {"threshold": self.threshold}
        return create_metric(metric, model=self.judge, **shared)

    async def check(self, case: LLMTestCase) -> None:
        """Raise for bad input, before anything is spent."""
        if not case.input.strip():
            raise InputError("The source is empty.")
        drafted = copy.copy(case)
        drafted.actual_output = ""
        for metric in self.metrics:
            metric.check_case(drafted)
        if why := self.model.declines(None):
            raise InputError(f"The generator must be an LLM. {why}")
        await prepare(self.metrics)
        await self.model.prepare()

    async def run(self, case: LLMTestCase, draft: str | None = None) -> Refinement:
        """Refine the draft, written first if there is none. Never raises."""
        versions: list[Version] = []
        failure = None
        examples = self._solved.like(case.input) if self._solved else []
        with Ledger(case) as ledger:
            try:
                for number in range(self.max_iters + 1):
                    with span(f"round {number}", "refinement") as traced:
                        last = versions[-1] if versions else None
                        if last or draft is None:
                            answer = await write(
                                self.model, case, self.instructions, last, examples
                            )
                            text = answer.value
                        else:
                            text = draft
                        if any(text.split() == seen.claim.split() for seen in versions):
                            break
                        version, failure = await self._score(case, text, first=not versions)
                        versions.append(version)
                        traced.update(version.entry())
                    if version.passed or failure:
                        break
            except Exception as error:
                failure = error
        return conclude(versions, ledger.usage, failure)

    async def _score(
        self, case: LLMTestCase, text: str, *, first: bool
    ) -> tuple[Version, Exception | None]:
        case = replace(case, actual_output=text)
        attempts = await attempt_all(self.metrics, case)
        results = tuple(self._at_threshold(attempt.result) for attempt in attempts)
        version = Version("original" if first else "refined", text, results=results)
        if errors := [attempt.error for attempt in attempts if attempt.error]:
            return version, most_serious(errors)
        low = [result for result in results if (result.score or 0) < result.threshold]
        lines = [_feedback(result, named=len(results) > 1) for result in low or results]
        score = min(result.score or 0.0 for result in results)
        return replace(version, score=score, feedback="\n".join(lines), passed=not low), None

    def _at_threshold(self, result: MetricResult) -> MetricResult:
        if self.threshold is None or self.threshold == result.threshold:
            return result
        success = result.success if result.score is None else result.score >= self.threshold
        return replace(result, threshold=self.threshold, success=success)


async def write(
    model: Judge,
    case: LLMTestCase,
    instructions: str,
    last: Version | None = None,
    examples: Sequence[str] = (),
) -> Answer[str]:
    """A first draft, or a rewrite. The generator never sees the expected output."""
    shown: dict[str, str | list[str]] = {"input": case.input}
    if (given := case.retrieval_context or case.context) and given != [case.input]:
        shown = {"context": given, **shown}
    if examples:
        shown = {"example": list(examples), **shown}
        instructions += f"\n\n{WORDING}"
    if last:
        shown |= {"draft": last.claim, "feedback": last.feedback or ""}
        instructions += f"\n\n{_REWRITE}"
    cap = _FIRST_CAP + len(last.claim if last else "")
    question = Write(instructions=instructions, material=shown, images=case.images, max_tokens=cap)
    return await accounted(question, model.answer(question))


def _feedback(result: MetricResult, *, named: bool) -> str:
    if result.score is None:
        return f"{result.name} found nothing to score. {result.reason or ''}".strip()
    if not result.reason:
        return f"{result.name} gave {result.score:.2f}, and {result.threshold:g} is needed."
    return f"{result.name}: {result.reason}" if named else result.reason


def source_case(text: str, images: Sequence[MLLMImage] = ()) -> LLMTestCase:
    """The text is the input and also the context, so that faithfulness can be judged against it."""
    return LLMTestCase(text, context=[text], retrieval_context=[text], images=list(images))


async def a_refine(source: Any, draft: str | None = None, **settings: Any) -> Refinement:
    """`refine`, on the caller's event loop."""
    refiner = Refiner(**settings)
    case = source_case(source) if isinstance(source, str) else as_case(source)
    if not isinstance(case, LLMTestCase):
        raise InputError("The source is a text or an LLMTestCase, not a conversation.")
    await refiner.check(case)
    return await refiner.run(case, case.actual_output if draft is None else as_text("draft", draft))


def refine(source: Any, draft: str | None = None, **settings: Any) -> Refinement:
    """Score a draft, and have a model rewrite it from the feedback until it passes.

    Bad input raises. A model's failure does not: it is the result's `error`.

    Args:
        source: What the draft replies to: a text or a test case.
        draft: The text to improve. By default the case's answer, or else one is written.
        settings: `metrics`, `model` (the generator), `judge`, `threshold`, `max_iters`,
            `instructions` (what the text should be) and `examples` (solved cases).
    """
    return run_sync(a_refine(source, draft, **settings))
