"""The base of every metric that asks a judge."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from adjudge._internal.values import as_record, to_text
from adjudge.errors import InputError
from adjudge.images import images_in
from adjudge.metrics._core.base import BaseMetric, MetricOptions
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.examples import ExamplePicker, read_examples
from adjudge.metrics._core.layer import Layer, pooled
from adjudge.metrics._core.ledger import Ledger, accounted, current_ledger
from adjudge.metrics._core.options import shared_options
from adjudge.metrics._core.outcome import Outcome, evidence_of, mean_weight, quote_evidence
from adjudge.models.spec import resolve_judge
from adjudge.questions import Answer, Check, Judge, Material, Question, Rate, Task, Write
from adjudge.results import Evidence, Passage

T = TypeVar("T")

MAX_REPEATS = 100


def _get_judge(metric: JudgedMetric) -> Judge:
    if metric._judge is not None:
        return metric._judge
    if metric._default is None:
        metric._default = resolve_judge()
    return metric._default


def _set_judge(metric: JudgedMetric, model: Any) -> None:
    metric._judge = None if model is None else resolve_judge(model)


@shared_options
class JudgeOptions(MetricOptions):
    """The options of every metric that asks a judge.

    Args:
        model: A model's name, or a judge object. By default `ADJUDGE_MODEL`, else `embedded`.
        instructions: Replaces the wording of the metric's main question. It needs an LLM.
        extra_instructions: Added to the metric's wording. It needs an LLM.
        examples: Cases with a `label` of pass or fail, which show your standard. It needs an LLM.
        layer: What `adjudge align` fitted for the embedded judge.
        language: The language of the judge's reasons.
        repeats: Judge this many times, and give the mean.
    """

    model: Any = property(_get_judge, _set_judge)
    instructions: str = ""
    extra_instructions: str | None = None
    examples: Sequence[Any] | None = None
    layer: Layer | None = None
    language: str | None = None
    repeats: int = 1


class JudgedMetric(JudgeOptions, BaseMetric):
    """The base class for metrics that ask a judge.

    Declare the wording as class attributes, and call `judge_each` or `ask` in `assess`.
    """

    verdicts: ClassVar[Mapping[str, str]] = {"yes": "", "no": ""}
    """Each label and its meaning. The first is the good one and the second the plain bad one."""
    left_out: ClassVar[Sequence[str]] = ()
    """Labels that count neither for nor against the score."""
    task: ClassVar[Task | None] = None
    ceiling: ClassVar[float] = 1.0
    """With any bad verdict, `share` is multiplied by this. At 0.5, one fails by default."""

    _judge: Judge | None = None
    """The judge that was named, if one was."""
    _default: Judge | None = None
    _picker: ExamplePicker | None = None

    def check(self) -> None:
        super().check()
        check_repeats(self.repeats)
        if self.examples is not None and self.examples is not getattr(self._picker, "examples", ()):
            examples = read_examples(self.examples, getattr(self, "shown_fields", self.fields))
            self.examples, self._picker = examples or None, ExamplePicker(examples)
        if self.layer is not None:
            self.layer = as_record("layer", self.layer, Layer)
            if self.strict_mode:
                raise InputError("`layer` changes the score, and `strict_mode` ignores the score.")

    def needs(self) -> Iterable[tuple[Judge, Task | None]]:
        if self.layer:
            self.layer.check(self.model.get_model_name())
        return [(self.model, self._task)]

    async def _outcomes(self, case: Any, repeats: int) -> list[Outcome]:
        if self.layer is None:
            return await super()._outcomes(case, repeats)
        with Ledger(case) as ledger:
            outcomes = await super()._outcomes(case, repeats)
        return [self.layer.applied(outcome, pooled(ledger.features)) for outcome in outcomes]

    @property
    def _task(self) -> Task | None:
        """With the user's own instructions, a named task is a free-form question."""
        reworded = self.extra_instructions or self.instructions != type(self).instructions
        return None if reworded or self.examples else self.task

    async def ask(self, question: Question[T]) -> T:
        """Put a question to the judge, with the user's additions and the images that it names."""
        ledger = current_ledger()
        if ledger is None:
            raise RuntimeError("`ask` works only inside `assess`, as `measure` or a run calls it.")
        if self.extra_instructions or self.language or ledger.case.images:
            question = dataclasses.replace(
                question,
                instructions=f"{question.instructions}\n{self.extra_instructions or ''}".strip(),
                language=self.language,
                images=images_in(_texts(question), ledger.case.images),
            )
        if self.examples and self._picker and not isinstance(question, Write):
            question = self._picker.added_to(question, " ".join(_texts(question)))
        answer: Answer[T] = await accounted(question, self.model.answer(question))
        return answer.value

    async def judge_each(
        self,
        passages: Sequence[Passage],
        material: Material,
        *,
        graded: bool = False,
        items: Sequence[str] | None = None,
        instructions: str | None = None,
        verdicts: Mapping[str, str] | None = None,
    ) -> list[Evidence]:
        """Get a verdict on each passage, in one call. With no passages, no call is made.

        Args:
            passages: What is judged.
            material: What the judge reads beside them, by name.
            graded: Ask for each verdict's probability, since the score rests on it.
            items: What the judge reads in the passages' place.
            instructions: Other wording, for a metric that has more than one question.
            verdicts: Other labels, likewise.
        """
        if not passages:
            return []
        question = Check(
            instructions=instructions or self.instructions,
            material=material,
            items=items or [passage.text for passage in passages],
            verdicts=verdicts or self.verdicts,
            neutral=self.left_out,
            task=self._task,
            graded=graded,
            with_features=self.layer is not None,
        )
        good = next(iter(question.verdicts))
        return [
            Evidence(
                *(passage.text, passage.field, passage.index, passage.start, passage.end),
                verdict=verdict.label,
                ok=None if verdict.label in self.left_out else verdict.label == good,
                probability=verdict.probability,
                reason=verdict.reason,
                quote=verdict.quote,
            )
            for passage, verdict in zip(passages, await self.ask(question), strict=True)
        ]

    def share(self, evidence: Sequence[Evidence], of: str, *, empty: Outcome) -> Outcome:
        """Score the share of good verdicts.

        Args:
            evidence: From `judge_each`.
            of: Finishes the reason that begins "3 of 4".
            empty: The outcome if no verdict counts.
        """
        score = mean_weight(evidence)
        if score is None:
            return dataclasses.replace(empty, evidence=evidence)
        counted = [item.ok for item in evidence if item.ok is not None]
        good, total = sum(counted), len(counted)
        score *= self.ceiling if good < total else 1
        count = f"{good}/{total}." if self.language else f"{good} of {total} {of}."
        return Outcome(
            score, f"{count} {quote_evidence(evidence, labelled=not self.language)}", evidence
        )

    async def decide(self, passage: Passage, material: Material) -> Outcome:
        """Score a case on one verdict.

        Args:
            passage: What is judged.
            material: What the judge reads beside it, by name.
        """
        [item] = evidence = await self.judge_each([passage], material, graded=True)
        return Outcome(mean_weight(evidence), item.reason or item.verdict, evidence)

    async def rate(self, passage: Passage, question: Rate) -> Outcome:
        """Score a case on one rating. In strict mode, only the top of the scale passes.

        Args:
            passage: What the evidence points at.
            question: What the judge is asked.
        """
        if self.strict_mode:
            question = dataclasses.replace(question, top_logprobs=0)
        rating, (low, high) = await self.ask(question), question.scale
        ok = round(rating.score, 12) >= (1 if self.strict_mode else self.threshold)
        point = f"{rating.chosen} on a scale of {low} to {high}"
        evidence = [evidence_of(passage, point, ok, rating.reason)]
        return Outcome(rating.score, rating.reason, evidence, {"weighted": rating.weighted})


def material(case: object, *fields: str) -> dict[str, str | list[str]]:
    """These fields of a case, as a judge reads them."""
    values = ((name, getattr(case, name)) for name in fields)
    return {
        name: list(map(to_text, value)) if isinstance(value, list) else to_text(value)
        for name, value in values
    }


def check_repeats(repeats: object) -> None:
    whole_number("repeats", repeats, MAX_REPEATS)


def _texts(question: Question[Any]) -> Iterable[str]:
    for value in (*question.material.values(), getattr(question, "items", ())):
        yield from [value] if isinstance(value, str) else value
