from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.values import to_text
from adjudge.errors import InputError
from adjudge.metrics._core.outcome import Outcome, evidence_of, quote_evidence
from adjudge.metrics._core.transcripts import TranscriptMetric, signature, step_passage
from adjudge.metrics.agents.matching import closest_first, in_sequence, likeness
from adjudge.metrics.agents.steps import listed_calls
from adjudge.results import Evidence, Passage
from adjudge.test_case import Case, ToolCall, ToolCallParams
from adjudge.transcript import Step, transcript_of

MAX_PAIRS = 250_000
_TIE = 1e-9


@dataclass
class ToolCorrectnessMetric(TranscriptMetric):
    """The share of the expected tool calls that were made. By default, all must be.

    Args:
        evaluation_params: What must agree besides the name: `input_parameters`, `output`, both or
            neither. By default, each argument that the expected call gives.
        should_exact_match: Score 1 for exactly the expected calls, in order, and 0 otherwise.
        should_consider_ordering: Count only the calls that keep the expected order.
        available_tools: Refused, since weighing the choice of tools needs a judge.
        model: No effect.
    """

    name = "Tool Correctness"
    threshold = 1.0
    fields = ("tools_called", "expected_tools")
    positional = ("available_tools", "threshold", "evaluation_params", "model")

    evaluation_params: Sequence[ToolCallParams] | None = None
    should_exact_match: bool = False
    should_consider_ordering: bool = False
    available_tools: Sequence[Any] | None = None
    model: Any = None

    def __post_init__(self) -> None:
        if self.available_tools:
            raise InputError(
                "Tool Correctness asks no judge, so it can't weigh `available_tools`. "
                "To judge the choice of tools, use ToolUseMetric."
            )
        self.available_tools = self.model = None
        if self.evaluation_params is None:
            return
        params: list[Any] = [getattr(one, "value", one) for one in self.evaluation_params]
        if not all(param in list(ToolCallParams) for param in params):
            raise InputError(f"`evaluation_params` is a list of: {', '.join(ToolCallParams)}.")
        self.evaluation_params = params

    def _likeness(self, expected: ToolCall, called: ToolCall) -> float:
        if expected.name != called.name:
            return 0.0
        if self.evaluation_params is None:
            return float(_has_given_arguments(expected, called))
        if "output" in self.evaluation_params and likeness(expected.output, called.output) < 1:
            return 0.0
        if "input_parameters" in self.evaluation_params:
            return _arguments(expected, called)
        return 1.0

    def _paired(self, expected: ToolCall, step: Step, like: float) -> Evidence:
        """The verdict on the real call that stands for an expected one."""
        assert step.call
        passage, wanted = step_passage(step), f"expected {signature(expected)}"
        if like == 1:
            note = f"{wanted}, but `evaluation_params` leaves arguments out"
            same = _has_given_arguments(expected, step.call)
            return evidence_of(passage, "called", True, "" if same else note)
        params = self.evaluation_params or [ToolCallParams.INPUT_PARAMETERS]
        if "input_parameters" not in params or _arguments(expected, step.call) == 1:
            return evidence_of(
                passage, "other_output", False, f"expected {to_text(expected.output)}"
            )
        return evidence_of(passage, "other_arguments", False, wanted)

    def assess(self, case: Case) -> Outcome:
        transcript, expected = transcript_of(case), case.expected_tools or []
        called, steps = transcript.tools_called, listed_calls(transcript)
        if len(expected) * len(called) > MAX_PAIRS:
            raise InputError(f"Tool Correctness compares at most {MAX_PAIRS:,} pairs of calls.")
        table = [[self._likeness(one, other) for other in called] for one in expected]
        # Among calls that count the same, the one with the closest arguments is paired.
        ranked = [
            [like + _TIE * _closeness(one, other) for like, other in zip(row, called, strict=True)]
            for one, row in zip(expected, table, strict=True)
        ]
        ordered = self.should_consider_ordering or self.should_exact_match
        pairs = in_sequence(ranked) if ordered else closest_first(ranked)
        made = [table[n][pairs[n]] if n in pairs else 0.0 for n in range(len(expected))]
        evidence = []
        for n, call in enumerate(expected):
            if n in pairs:
                evidence.append(self._paired(call, steps[pairs[n]], made[n]))
            else:
                late = ordered and any(table[n])
                note = "no such call is left at its place in the order" if late else ""
                passage = Passage(signature(call), "expected_tools", n)
                evidence.append(evidence_of(passage, "missing", False, note))
        all_or_nothing = self.should_exact_match or not expected
        for m in sorted(set(range(len(called))) - set(pairs.values())):
            extra = step_passage(steps[m])
            evidence.append(evidence_of(extra, "unexpected", False if all_or_nothing else None))
        perfect = all(item.ok for item in evidence)
        score = float(perfect) if all_or_nothing else sum(made) / len(made)
        reason = (
            f"{made.count(1)} of {len(made)} expected calls were made. {quote_evidence(evidence)}"
        )
        paired = {f"expected_tools.{n}": steps[m].id for n, m in sorted(pairs.items())}
        return Outcome(score, reason.strip(), evidence, {"pairs": paired})


def _closeness(expected: ToolCall, called: ToolCall) -> float:
    """Above 0 for any call of the expected tool, so that wrong arguments are shown as such."""
    return 1 + _arguments(expected, called) if expected.name == called.name else 0


def _has_given_arguments(expected: ToolCall, called: ToolCall) -> bool:
    """Whether the call has each argument that the expected one gives. It may have others."""
    wanted, made = _both_arguments(expected, called)
    if isinstance(wanted, Mapping) and isinstance(made, Mapping):
        made = {name: made.get(name) for name in wanted}
    return likeness(wanted, made) == 1


def _arguments(expected: ToolCall, called: ToolCall) -> float:
    return likeness(*_both_arguments(expected, called))


def _both_arguments(expected: ToolCall, called: ToolCall) -> tuple[Any, Any]:
    """Those expected and those given. A default counts as given only if it is expected."""
    wanted, made = expected.input_parameters or {}, called.input_parameters or {}
    if called.defaults and isinstance(made, dict):
        made = {name: value for name, value in called.defaults.items() if name in wanted} | made
    return wanted, made
