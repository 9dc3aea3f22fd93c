from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.transcripts import TranscriptMetric, shown, step_passage
from adjudge.metrics.agents.steps import actions, without_steps
from adjudge.test_case import Case
from adjudge.transcript import transcript_of


class StepEfficiencyMetric(TranscriptMetric, JudgedMetric):
    """The share of the agent's steps that the task needed."""

    name = "Step Efficiency"
    scoring_version = 2
    fields = ("input", "trace|tools_called")
    instructions = (
        "The items are steps that the agent in the log took. Decide whether each was needed, "
        "given what the agent knew by then and any rules in its system prompt. Whether the final "
        "answer is right does not matter here."
    )
    verdicts = {
        "needed": "it moves the task on, or is a sensible retry after an error",
        "wasted": "it repeats an earlier step, fetches what was known, or does not serve the task",
    }

    async def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        steps = list(map(step_passage, actions(transcript)))
        evidence = await self.judge_each(steps, shown(transcript))
        return self.share(evidence, "steps were needed", empty=without_steps(case))
