"""Which steps of a transcript the agent metrics judge."""

from __future__ import annotations

from collections import defaultdict, deque

from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics._core.transcripts import calls_tools
from adjudge.spans import OMITTED
from adjudge.test_case import Case, LLMTestCase
from adjudge.transcript import Step, Transcript, TranscriptTurn

NO_STEPS = Outcome(
    None,
    "No steps are recorded, so there is nothing to score. If the agent took any, switch on its "
    "framework's OpenTelemetry tracing, return the framework's own result, or `observe` its tools.",
)
RULES = (
    "The system prompt, if there is one, sets the agent's rules. Go by what its steps did and "
    "returned, not by what it says that it did."
)
_WORK = ("tool", "retriever")


def known_calls(case: Case) -> bool:
    """Whether the case lists the agent's calls, so that an empty list shows it made none."""
    holders = [case] if isinstance(case, LLMTestCase) else case.turns
    return any(holder.tools_called is not None for holder in holders)


def without_steps(case: Case) -> Outcome:
    """For a metric that finds fault with steps: a pass, if it is known that there were none."""
    return Outcome(1, "No tool was called.") if known_calls(case) else NO_STEPS


def purpose(case: Case) -> dict[str, str]:
    """What a conversation says of the user's aims."""
    given = {name: getattr(case, name, None) for name in ("scenario", "expected_outcome")}
    return {name: text for name, text in given.items() if text}


def tool_steps(transcript: Transcript) -> list[Step]:
    """Every tool call, whether a span or the case's own list records it."""
    return [step for step in transcript.steps if step.call]


def listed_calls(transcript: Transcript) -> list[Step]:
    """The step of each of `tools_called`, in that order."""
    steps = defaultdict[int, deque[Step]](deque)
    for step in tool_steps(transcript):
        steps[id(step.call)].append(step)
    return [steps[id(call)].popleft() for call in transcript.tools_called]


def actions(transcript: Transcript) -> list[Step]:
    """The steps that the agent itself chose to take."""
    return [step for turn in transcript.turns[transcript.start :] for step in turn_actions(turn)]


def turn_actions(turn: TranscriptTurn) -> list[Step]:
    """Its tool calls and retrievals and, unless a model calls tools, its other innermost steps.

    What runs inside a tool is the tool's doing. A span that is the whole turn is no step.
    """
    steps = [step for step in turn.steps if step.kind not in ("other", OMITTED)]
    outer = {step.parent for step in steps}
    innermost = set() if calls_tools(turn) else {step.number for step in steps} - outer
    found, within = [], set[int | None]()
    for step in turn.steps:
        if step.kind in _WORK or step.parent in within:
            within.add(step.number)
        entry = step.kind == "agent" or (step.kind == "function" and step.depth == 0)
        own = step.number in innermost and not (entry and len(innermost) == 1)
        if step.call or (step.parent not in within and (step.kind in _WORK or own)):
            found.append(step)
    return found
