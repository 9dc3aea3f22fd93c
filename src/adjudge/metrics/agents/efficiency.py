from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.agents.trace import in_time, told
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase


class StepEfficiencyMetric(JudgedMetric):
    """The share of the steps in the trace that the task needed."""

    name = "Step Efficiency"
    fields = ("input", "trace")
    instructions = (
        "The items name steps that an agent took for the input. Decide whether each was needed, "
        "given what the agent knew by then. Whether the final answer is right does not matter here."
    )
    verdicts = {
        "needed": "it moves the task on, or is a sensible retry after an error",
        "wasted": "it repeats an earlier step, fetches what was known, or does not serve the task",
    }

    async def assess(self, case: LLMTestCase) -> Outcome:
        trace = case.trace or []
        places = in_time(trace)
        wrappers = {trace[place].parent_id for place in places}
        steps = {n: place for n, place in enumerate(places, 1) if trace[place].id not in wrappers}
        passages = [Passage(f"Step {n}: {trace[at].name}", "trace", at) for n, at in steps.items()]
        evidence = await self.judge_each(passages, {"step": told(trace), "input": case.input})
        return self.share(evidence, "steps were needed", empty=Outcome(None, "The trace is empty."))
