"""How an application uses Model Context Protocol servers."""

from typing import Any

from adjudge._internal.values import to_text
from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.metrics.conversation.base import BaseConversationalMetric
from adjudge.questions import Material, Rate
from adjudge.results import Passage
from adjudge.test_case import ConversationalTestCase, LLMTestCase
from adjudge.test_case.turn import MCP_CALLS
from adjudge.text import whole


def _calls(holder: object) -> dict[str, Any]:
    """The calls of a case or a turn. An application may record MCP tools as ordinary ones."""
    names = (*MCP_CALLS, "tools_called")
    return {name: calls for name in names if (calls := getattr(holder, name))}


class MCPUseMetric(JudgedMetric):
    """A rating of whether the right MCP tools, resources and prompts were called, and rightly."""

    name = "MCP Use"
    fields = ("input", "actual_output", "mcp_servers")
    instructions = "Rate an application's use of its MCP servers by following the steps."
    steps: tuple[str, ...] = (
        "From what the servers offer, work out which calls the user's requests needed, if any.",
        "Compare the calls that were made: look for needed calls that are missing, calls that "
        "serve no request, and calls to something that no server offers.",
        "Check each call's arguments against its schema, the user's words and earlier results.",
        "A missing or wrong call, or a wrong argument, rates below 5. The replies' style does "
        "not matter.",
    )

    async def assess(self, case: LLMTestCase) -> Outcome:
        if not (case.actual_output or "").strip() and not _calls(case):
            return Outcome(0, "The application did nothing.")
        shown = {**material(case, *self.fields), "calls": to_text(_calls(case))}
        return await self._rated(whole(case.actual_output or "", "actual_output"), shown)

    async def _rated(self, passage: Passage, shown: Material) -> Outcome:
        question = Rate(instructions=self.instructions, material=shown, steps=self.steps)
        return await self.rate(passage, question)


class MultiTurnMCPUseMetric(MCPUseMetric, BaseConversationalMetric):
    """The same rating of MCP use, for a whole conversation."""

    name = "Multi-Turn MCP Use"
    fields = ("turns", "mcp_servers")  # type: ignore[assignment]

    async def assess(self, case: ConversationalTestCase) -> Outcome:  # type: ignore[override]
        replies = [turn for turn in case.turns if turn.role == "assistant"]
        if not any(turn.content.strip() or _calls(turn) for turn in replies):
            return Outcome(0, "The application did nothing.")
        turns = [
            {"role": turn.role, "content": turn.content, **_calls(turn)} for turn in case.turns
        ]
        shown = {**material(case, "mcp_servers"), "turn": list(map(to_text, turns))}
        return await self._rated(Passage(""), shown)


class MCPTaskCompletionMetric(MultiTurnMCPUseMetric):
    """A rating of how much of what the user asked for was done, by the results of MCP calls."""

    name = "MCP Task Completion"
    instructions = "Rate an assistant's work in the conversation by following the steps."
    steps = (
        "List what the user asks for, less what they later withdraw.",
        "Find what was really done. An action or fact that a reply claims counts only if a "
        "call's result bears it out, or it needed no call.",
        "Rate how much was achieved. If the main request is unmet, rate below 5.",
    )
