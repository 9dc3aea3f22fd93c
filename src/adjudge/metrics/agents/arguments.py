from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.transcripts import TranscriptMetric, shown, step_passage
from adjudge.metrics.agents.steps import tool_steps, without_steps
from adjudge.test_case import Case
from adjudge.transcript import transcript_of


class ArgumentCorrectnessMetric(TranscriptMetric, JudgedMetric):
    """The share of tool calls whose arguments are right for what the user asked."""

    name = "Argument Correctness"
    scoring_version = 2
    fields = ("input", "tools_called")
    instructions = (
        "The items are the tool calls of the agent in the log. Decide whether the arguments of "
        "each are right, given what the user had said, earlier results and any rules in the system "
        "prompt. Whether it was the best tool, and whether it succeeded, do not matter here."
    )
    verdicts = {
        "correct": "every value fits what was asked or learned, and none that is needed is missing",
        "incorrect": "a value is wrong, made up or missing",
    }

    async def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        calls = list(map(step_passage, tool_steps(transcript)))
        evidence = await self.judge_each(calls, shown(transcript))
        return self.share(evidence, "calls have the right arguments", empty=without_steps(case))
