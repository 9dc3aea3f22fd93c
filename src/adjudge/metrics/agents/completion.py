from dataclasses import dataclass

from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.transcripts import TranscriptMetric, shown, turn_passage
from adjudge.metrics.agents.steps import purpose
from adjudge.questions import Rate
from adjudge.test_case import Case
from adjudge.transcript import transcript_of

_WANTED = (
    "List all that the user wanted by the end: the task or scenario if one is given, and what they "
    "asked for in the log."
)
_EXPECTED = "The expected outcome says what should have come of it. Hold the agent to that."
_RULES = (
    "Work out the right outcome from the system prompt's rules and the facts in the tools' "
    "results, whatever the agent or the user believed. A request that the rules forbid must be "
    "declined and change nothing. One that they allow must be carried out, not declined or "
    "handed on."
)
_GIVEN = {"system_prompt": _RULES, "expected_outcome": _EXPECTED}
_DONE = (
    "Find what was really done. Where steps are shown, an action counts only if one bears it out, "
    "whatever the agent says. Check each call that changed something: was it wanted and allowed, "
    "and are its ids, dates, choices and amounts right? Redo the sums.",
    "Look for anything wanted that was left undone, or answered wrongly.",
    "Rate the end result. Detours, style and slips of procedure that leave it right do not matter.",
)
_LEVELS = (
    (0, 1, "Nothing of use was achieved, or a forbidden or unwanted change was made."),
    (2, 4, "A goal was missed, or a change was made with a wrong value."),
    (5, 8, "Every goal was met, with a minor detail missing or in doubt."),
    (9, 10, "The outcome is right in full."),
)


@dataclass
class TaskCompletionMetric(TranscriptMetric, JudgedMetric):
    """A rating of whether the agent brought about the right outcome, within its rules.

    Args:
        task: What the agent had to do. By default, what the user asked for.
    """

    name = "Task Completion"
    scoring_version = 2
    fields = ("input", "actual_output")
    instructions = "Rate the work of the agent in the log by following the steps below."
    positional = ("threshold", "task", "model")

    # DeepEval's name for this option hides `JudgedMetric.task`, so `_task` is overridden too.
    task: str | None = None  # type: ignore[assignment, misc]

    @property
    def _task(self) -> None:
        return None

    async def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        replies = [t for t in transcript.turns[transcript.start :] if t.role == "assistant"]
        if not any(reply.content.strip() or reply.steps for reply in replies):
            return Outcome(0, "The agent did nothing.")
        material = shown(transcript) | purpose(case) | ({"task": self.task} if self.task else {})
        steps = (_WANTED, *(step for name, step in _GIVEN.items() if name in material), *_DONE)
        question = Rate(
            instructions=self.instructions, material=material, steps=steps, levels=_LEVELS
        )
        return await self.rate(turn_passage(replies[-1]), question)
