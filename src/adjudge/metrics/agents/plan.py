"""Metrics on the plans that an agent states, in its own words or in a tool for planning."""

from typing import ClassVar

from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.transcripts import (
    TranscriptMetric,
    all_said,
    model_text,
    shown,
    step_passage,
    turn_items,
    turn_passage,
)
from adjudge.metrics.agents.steps import NO_STEPS, RULES, actions, known_calls
from adjudge.test_case import Case
from adjudge.transcript import transcript_of

_PLANS = (
    "The items are steps and turns of the agent in the log. Some may state a plan: what the agent "
    "is going to do, and not what it has done or what it advises the user to do. "
)
_NO_PLAN = {"no_plan": "it states no plan, or only repeats an earlier one"}


class PlanMetric(TranscriptMetric, JudgedMetric):
    """One verdict on each place where a plan may stand."""

    fields = ("input", "trace|tools_called")
    left_out = ("no_plan",)
    ceiling = 0.5
    counted: ClassVar[str]

    async def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        done = {step.number for step in actions(transcript)}
        if not (done or known_calls(case)):
            return NO_STEPS
        replies = all_said(transcript)
        said = {"", *(turn.content.strip() for turn in replies)}
        places = [
            step_passage(step)
            for step in transcript.steps
            if step.number in done or (step.kind == "llm" and model_text(step) not in said)
        ]
        places += map(turn_passage, replies)
        items = turn_items(transcript, places)
        evidence = await self.judge_each(places, shown(transcript), items=items)
        plans = [item for item in evidence if item.ok is not None]
        return self.share(plans, self.counted, empty=Outcome(None, "The agent stated no plan."))


class PlanQualityMetric(PlanMetric):
    """Whether every plan that the agent stated would do the task."""

    name = "Plan Quality"
    counted = "plans are sound"
    instructions = _PLANS + (
        "Decide whether each plan was sound, given what the agent knew by then and any rules in "
        "its system prompt. Whether it was carried out does not matter here."
    )
    verdicts = {
        "sound": "it covers the task in a workable order, with nothing needless",
        "flawed": "it omits part of the task, can't work, breaks a rule or adds needless work",
        **_NO_PLAN,
    }


class PlanAdherenceMetric(PlanMetric):
    """Whether the agent carried out every plan that it stated."""

    name = "Plan Adherence"
    counted = "plans were followed"
    instructions = _PLANS + (
        f"Decide whether the agent carried out each plan, good or not. {RULES} In your reason, "
        "name any step that departs from it."
    )
    verdicts = {
        "followed": "all of it was done in order, or a result or the user forced the change",
        "departed": "part of it was dropped or reordered, or something else was done, for no cause",
        **_NO_PLAN,
    }
