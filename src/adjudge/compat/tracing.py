"""DeepEval's blocks that give metrics and fields to a trace, or to spans that they don't open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from adjudge.tracing.updates import span_defaults, update_current_trace


@dataclass(kw_only=True)
class AgentSpanContext:
    """Metrics and case fields for every agent span in a `trace` block.

    Args:
        metrics: The metrics that score each such span.
        expected_output: The reference for its output.
        expected_tools: The calls that it should make.
        context: Texts that are known to be true.
        retrieval_context: The chunks that it was given.
    """

    metrics: Sequence[Any] | None = None
    expected_output: str | None = None
    expected_tools: Sequence[Any] | None = None
    context: Sequence[str] | None = None
    retrieval_context: Sequence[str] | None = None


@dataclass(kw_only=True)
class LlmSpanContext(AgentSpanContext):
    """The same, for every LLM span.

    Args:
        prompt: DeepEval's `Prompt`. No metric reads it.
    """

    prompt: Any = None


@contextmanager
def trace(
    llm_span_context: LlmSpanContext | None = None,
    agent_span_context: AgentSpanContext | None = None,
    **fields: Any,
) -> Iterator[None]:
    """Describe the work in a block.

    Args:
        llm_span_context: For each LLM span in the block.
        agent_span_context: For each agent span in the block.
        fields: The arguments of `update_current_trace`.
    """
    update_current_trace(**fields)
    with ExitStack() as stack:
        for kind, context in (("llm", llm_span_context), ("agent", agent_span_context)):
            if context:
                stack.enter_context(span_defaults(kind, vars(context)))
        yield


def _next_span(kind: str | None, /, **settings: Any) -> AbstractContextManager[None]:
    """Give the arguments of `update_current_span`, or attributes, to the block's first span."""
    return span_defaults(kind, settings, once=True)


next_span = partial(_next_span, None)
next_agent_span = partial(_next_span, "agent")
next_llm_span = partial(_next_span, "llm")
next_retriever_span = partial(_next_span, "retriever")
next_tool_span = partial(_next_span, "tool")
