from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.values import as_list, to_text
from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.metrics._core.transcripts import (
    TranscriptMetric,
    shown,
    spoken,
    step_passage,
    turn_items,
    turn_passage,
)
from adjudge.metrics.agents.steps import NO_STEPS, RULES, known_calls, tool_steps
from adjudge.test_case import Case
from adjudge.test_case.turn import as_tool_calls
from adjudge.transcript import transcript_of


@dataclass
class ToolUseMetric(TranscriptMetric, JudgedMetric):
    """Whether the agent called the right tools in the right way, and whenever it had to.

    Args:
        available_tools: The agent's tools: names, or `ToolCall`s with a `description`.
    """

    name = "Tool Use"
    fields = ("input", "tools_called")
    ceiling = 0.5
    instructions = (
        "The items are the tool calls and the turns of the agent in the log. Decide whether each "
        f"shows proper use of its tools, given what it knew by then. {RULES}"
    )
    verdicts = {
        "proper": "a fitting call with the right arguments, or a turn that lacks no call",
        "misused": "a call of the wrong tool, or with a wrong, made-up or missing value",
        "forbidden": "a call that the rules forbid, or that skips a check or consent they require",
        "skipped": "a turn that needed a call and made none, or claims what no call bears out",
    }

    available_tools: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.available_tools is not None:
            tools = as_list("available_tools", self.available_tools)
            self.available_tools = as_tool_calls("available_tools", tools)

    async def assess(self, case: Case) -> Outcome:
        transcript, tools = transcript_of(case), self.available_tools or ()
        calls = tool_steps(transcript)
        if not (calls or tools or known_calls(case)):
            return NO_STEPS
        places = [*map(step_passage, calls), *map(turn_passage, spoken(transcript))]
        offered = {"available_tools": "\n".join(map(to_text, tools))} if tools else {}
        items = turn_items(transcript, places)
        evidence = await self.judge_each(places, offered | shown(transcript), items=items)
        names = {tool.name for tool in tools}
        for n, call in enumerate(calls):
            if names and call.name not in names:
                why = "It is not among the available tools."
                evidence[n] = evidence_of(places[n], "misused", False, why)
        return self.share(evidence, "calls and replies use tools properly", empty=NO_STEPS)
