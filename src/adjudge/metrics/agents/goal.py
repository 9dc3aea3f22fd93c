from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.transcripts import (
    TranscriptMetric,
    shown,
    spoken,
    turn_items,
    turn_passage,
)
from adjudge.metrics.agents.steps import RULES, purpose
from adjudge.test_case import Case
from adjudge.transcript import transcript_of


class GoalAccuracyMetric(TranscriptMetric, JudgedMetric):
    """Whether each of the user's goals was reached, or declined where the agent's rules say so."""

    name = "Goal Accuracy"
    fields = ("input", "actual_output")
    ceiling = 0.5
    instructions = (
        "The items are the user's turns in the log. Decide what became, by the end, of the goal "
        f"that each sets. A goal belongs to the turn that first states it. {RULES}"
    )
    verdicts = {
        "reached": "it was done or answered correctly, or was declined because the rules forbid it",
        "missed": "some of it was ignored, only promised, or declined with no rule that says so",
        "wrong": "it was done with a wrong value or against the rules, or answered wrongly",
        "no_goal": "it sets no new goal, like thanks or a detail, or the user later withdrew it",
    }
    left_out = ("no_goal",)

    async def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        asked = list(map(turn_passage, spoken(transcript, "user")))
        material = shown(transcript) | purpose(case)
        evidence = await self.judge_each(asked, material, items=turn_items(transcript, asked))
        empty = Outcome(None, "The user set no goal.")
        return self.share(evidence, "goals were reached", empty=empty)
