from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.values import to_text
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.outcome import Outcome, findings, ruling
from adjudge.metrics.agents.matching import closest_first, in_sequence, likeness
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase, ToolCall, ToolCallParams

MAX_PAIRS = 250_000


def signature(call: ToolCall) -> str:
    return f"{call.name}({to_text(call.input_parameters or {})})"


@dataclass
class ToolCorrectnessMetric(BaseMetric):
    """The share of the expected tool calls that were made.

    Args:
        evaluation_params: What must agree besides the name: `input_parameters`, `output` or both.
        should_exact_match: Score 1 for exactly the expected calls, in order, and 0 otherwise.
        should_consider_ordering: Count only the calls that keep the expected order.
        available_tools: Refused, since weighing the choice of tools needs a judge.
        model: No effect.
    """

    name = "Tool Correctness"
    fields = ("tools_called", "expected_tools")
    positional = ("available_tools", "threshold", "evaluation_params", "model")

    evaluation_params: Sequence[ToolCallParams] = ()
    should_exact_match: bool = False
    should_consider_ordering: bool = False
    available_tools: Sequence[Any] | None = None
    model: Any = None

    def __post_init__(self) -> None:
        if self.available_tools:
            raise InputError(
                "Tool Correctness asks no judge, so it can't weigh `available_tools`. "
                "To judge the choice of tools, use GEval on `tools_called`."
            )
        self.available_tools = self.model = None
        params: list[Any] = [getattr(one, "value", one) for one in self.evaluation_params or ()]
        if not all(param in list(ToolCallParams) for param in params):
            raise InputError(f"`evaluation_params` is a list of: {', '.join(ToolCallParams)}.")
        self.evaluation_params = params

    def _likeness(self, expected: ToolCall, called: ToolCall) -> float:
        if expected.name != called.name:
            return 0.0
        if "output" in self.evaluation_params and likeness(expected.output, called.output) < 1:
            return 0.0
        if "input_parameters" in self.evaluation_params:
            return likeness(expected.input_parameters or {}, called.input_parameters or {})
        return 1.0

    def assess(self, case: LLMTestCase) -> Outcome:
        expected, called = case.expected_tools or [], case.tools_called or []
        if len(expected) * len(called) > MAX_PAIRS:
            raise InputError(f"Tool Correctness compares at most {MAX_PAIRS:,} pairs of calls.")
        table = [[self._likeness(one, other) for other in called] for one in expected]
        ordered = self.should_consider_ordering or self.should_exact_match
        pairs = in_sequence(table) if ordered else closest_first(table)
        made = [table[n][pairs[n]] if n in pairs else 0.0 for n in range(len(expected))]
        evidence = []
        for n, (call, like) in enumerate(zip(expected, made, strict=True)):
            verdict = "called" if like == 1 else "other_arguments" if like else "missing"
            instead = f"got {signature(called[pairs[n]])}" if 0 < like < 1 else ""
            if ordered and not like and any(table[n]):
                instead = "no such call is left at its place in the order"
            passage = Passage(signature(call), "expected_tools", n)
            evidence.append(ruling(passage, verdict, like == 1, instead))
        all_or_nothing = self.should_exact_match or not expected
        for m in sorted(set(range(len(called))) - set(pairs.values())):
            passage = Passage(signature(called[m]), "tools_called", m)
            evidence.append(ruling(passage, "unexpected", False if all_or_nothing else None))
        perfect = all(item.ok for item in evidence)
        score = float(perfect) if all_or_nothing else sum(made) / len(made)
        reason = f"{made.count(1)} of {len(made)} expected calls were made. {findings(evidence)}"
        return Outcome(score, reason.strip(), evidence)
