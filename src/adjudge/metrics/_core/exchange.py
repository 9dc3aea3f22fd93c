"""Let a single-turn metric score a conversation that is one question and its answer."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from adjudge.metrics._core.outcome import Outcome
from adjudge.test_case import ConversationalTestCase, LLMTestCase, Turn

_PLACES: dict[str | None, dict[str, Any]] = {
    "input": {"field": "turns", "index": 0},
    "actual_output": {"field": "turns", "index": 1},
    "tools_called": {"field": "turns.1.tools_called"},
    "retrieval_context": {"field": "turns.1.retrieval_context"},
    "expected_output": {"field": "expected_outcome"},
}


def as_exchange(case: Any) -> Any:
    """Such a conversation as an `LLMTestCase`, and any other case as it is."""
    if not isinstance(case, ConversationalTestCase):
        return case
    if [turn.role for turn in case.turns] != ["user", "assistant"]:
        return case
    return exchange_at(case, 1)


def exchange_at(case: ConversationalTestCase, index: int) -> LLMTestCase:
    """One of the assistant's turns as a case, with the user's turn before it as the input."""
    reply = case.turns[index]
    at = next((n for n in reversed(range(index)) if case.turns[n].role == "user"), None)
    asked = Turn("user", "") if at is None else case.turns[at]
    return LLMTestCase(
        asked.content,
        reply.content,
        case.expected_outcome,
        case.context,
        asked.retrieval_context if reply.retrieval_context is None else reply.retrieval_context,
        reply.tools_called or [],
        case.expected_tools,
        system_prompt=case.system_prompt,
        history=case.turns[: at or 0] or None,
        checks=case.checks,
        name=case.name,
        tags=case.tags,
        metadata=case.metadata,
        images=case.images,
    )


def on_turns(outcome: Outcome) -> Outcome:
    """With its evidence pointing into the conversation that the exchange was made from."""
    evidence = [replace(item, **_PLACES.get(item.field, {})) for item in outcome.evidence]
    return replace(outcome, evidence=evidence)
