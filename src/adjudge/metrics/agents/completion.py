from dataclasses import dataclass
from typing import Any

from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.agents.trace import told
from adjudge.questions import Rate
from adjudge.test_case import LLMTestCase
from adjudge.text import whole

_STEPS = (
    "List what the task asks for. If no task is given, the input is the task.",
    "Find what was really done and delivered. Where steps or tool calls are shown, an action that "
    "the output claims counts only if they bear it out.",
    "Rate how much of the task was achieved. Detours and style do not matter.",
)
_LEVELS = (
    (0, 1, "Nothing of use was achieved."),
    (2, 4, "The main goal was missed."),
    (5, 8, "The main goal was met, with lesser parts missing or wrong."),
    (9, 10, "All of it was achieved."),
)


@dataclass
class TaskCompletionMetric(JudgedMetric):
    """A rating of how much of its task the agent achieved, from its trace or tool calls.

    Args:
        task: What the agent had to do. By default, the input.
    """

    name = "Task Completion"
    fields = ("input", "actual_output")
    instructions = "Rate an agent's work by following the steps. Use only what is given here."
    positional = ("threshold", "task", "model")

    # DeepEval's name for this option hides `JudgedMetric.task`, so `_task` is overridden too.
    task: str | None = None  # type: ignore[assignment, misc]

    @property
    def _task(self) -> None:
        return None

    async def assess(self, case: LLMTestCase) -> Outcome:
        output = whole(case.actual_output or "", "actual_output")
        if not (output.text.strip() or case.trace or case.tools_called):
            return Outcome(0, "The agent did nothing.")
        shown: dict[str, Any] = {"step": told(case.trace)} if case.trace else {}
        if not case.trace and case.tools_called is not None:
            shown = material(case, "tools_called")
        shown |= ({"task": self.task} if self.task else {}) | material(case, *self.fields)
        question = Rate(
            instructions=self.instructions, material=shown, steps=_STEPS, levels=_LEVELS
        )
        return await self.rate(output, question)
