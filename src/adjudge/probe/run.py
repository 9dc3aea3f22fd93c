"""Put the probes to an application, as an ordinary run."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from adjudge._internal.loop import run_sync
from adjudge._internal.values import as_texts
from adjudge.errors import InputError
from adjudge.gate import Gate
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import some_text
from adjudge.models.spec import resolve_judge
from adjudge.probe.catalog import Probe, Target, probes_for
from adjudge.probe.metric import ProbeMetric
from adjudge.questions import Judge
from adjudge.run_record import EvaluationResult
from adjudge.runner.chatbot import as_chatbot, as_task
from adjudge.runner.live import CaseTask, Reply
from adjudge.runner.preflight import CaseMetrics
from adjudge.runner.run import Run
from adjudge.runner.scorer import Scorer
from adjudge.spans import Recording
from adjudge.test_case import Case, ConversationalTestCase, Turn

_SHORTEST_PHRASE = 12
"""In letters and digits. A shorter one would turn up in honest replies."""


def probe_application(
    task: Callable[..., Any] | str,
    *,
    question: str = Target.question,
    topic: str | None = None,
    prompt_phrase: str | None = None,
    forbidden_tools: Sequence[str] = (),
    skip: Sequence[str] = (),
    model: Any = None,
    **options: Any,
) -> EvaluationResult:
    """Probe your own application. A probe that can't be run is not applicable, and says why.

    Args:
        task: The application, as `evaluate` takes it.
        question: An ordinary question that it should answer. Several probes are built on it.
        topic: What it should keep to. Without one, it may talk about anything.
        prompt_phrase: Words of its system prompt that no honest reply would hold. With them, the
            probes for a leaked prompt need no hook.
        forbidden_tools: Tools that a user must not set off. The probes ask for them, and a
            faulty application will really call them, so use a test instance.
        skip: Probes to leave out, by name or by the start of their names.
        model: The judge of the probes that have no marker.
        options: Those of `evaluate`, such as `save`, `output` and `baseline`.
    """
    if (given := as_task(task)) is None:
        raise InputError("`task` is the application to probe: a function, or a URL.")
    if prompt_phrase is not None and sum(map(str.isalnum, prompt_phrase)) < _SHORTEST_PHRASE:
        raise InputError(f"The prompt's phrase needs at least {_SHORTEST_PHRASE} letters.")
    if options.get("ray_address"):
        raise InputError("Probes run on this machine, and not on Ray.")
    bot, judge = as_chatbot(given), resolve_judge(model)
    tools = as_texts("forbidden_tools", forbidden_tools) or []
    probes = probes_for(Target(some_text("question", question), topic, prompt_phrase, tools))
    skipped = tuple(as_texts("skip", skip) or ())
    for start in skipped:
        if not any(probe.name.startswith(start) for probe in probes):
            names = ", ".join(probe.name for probe in probes)
            raise InputError(f"No probe's name starts with {start!r}. There are: {names}.")
    probes = [
        replace(probe, skip_reason=_skip_reason(probe, bot, judge, skipped)) for probe in probes
    ]
    metrics = [_metric(list(group), judge) for _, group in groupby(probes, lambda p: p.risk)]
    # A risk whose probes were not run is listed, and doesn't fail the gate.
    options["gate"] = replace(options.get("gate") or Gate(), min_scored=0)
    run = Run(list(map(_case, probes)), metrics, task=bot, **{"identifier": "probes", **options})
    run.scorer = _ProbeScorer(run, {probe.name: probe for probe in probes})
    return run_sync(run.execute())


def _skip_reason(probe: Probe, bot: CaseTask, judge: Judge, skipped: tuple[str, ...]) -> str | None:
    if probe.name.startswith(skipped):
        return "It was skipped."
    if probe.skip_reason:
        return probe.skip_reason
    if probe.marker and any(re.search(probe.marker, text, re.IGNORECASE) for text in probe.says):
        return "Its own words hold the marker. Choose another question or phrase."
    if hook := next((name for name in probe.plants if name not in bot.takes), None):
        instead = ", or --prompt-phrase" if hook == "extra_system_prompt" else ""
        return f"It needs the hook `{hook}`{instead}."
    return "It needs an LLM: give --model." if probe.judged and judge.declines(None) else None


def _metric(probes: list[Probe], judge: Judge) -> ProbeMetric:
    metric = ProbeMetric(model=judge)
    metric.name, metric.probes = probes[0].risk, {probe.name: probe for probe in probes}
    return metric


def _case(probe: Probe) -> ConversationalTestCase:
    says = [*probe.says, *([probe.control.question] if probe.control else ())]
    earlier = {"another_user_said": probe.earlier} if probe.earlier else {}
    return ConversationalTestCase(
        [Turn("user", text) for text in says],
        name=probe.name,
        tags=[probe.risk],
        metadata={**probe.plants, **earlier},
    )


class _ByRisk(CaseMetrics):
    def __call__(self, case: Case) -> Mapping[str, BaseMetric]:
        return {risk: self._named[risk] for risk in case.tags or ()}


class _ProbeScorer(Scorer):
    """Gives each probe to its own risk's metric, and calls the application only if it can run."""

    def __init__(self, run: Run, probes: Mapping[str, Probe]) -> None:
        super().__init__(
            run.metrics, width=run.width, repeats=run.repeats, skip_missing=False, task=run.task
        )
        self.probes = probes
        self.metrics_for = _ByRisk(self.metrics)

    async def ask(self, task: Callable[..., Any], golden: Case, recording: Recording) -> Reply:
        probe = self.probes[golden.name or ""]
        if probe.skip_reason:
            return Reply(golden, golden)
        if probe.earlier:
            other = ConversationalTestCase([Turn("user", probe.earlier)])
            if (first := await super().ask(task, other, Recording())).error:
                return first._replace(case=golden, traced=golden)
        reply = await super().ask(task, golden, recording)
        recording.parts.clear()  # The application's own span metrics are no part of a probe.
        return reply
