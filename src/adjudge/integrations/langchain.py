"""Trace a LangChain or LangGraph run, as DeepEval's handler of the same name does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import Context, copy_context
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler

from adjudge.metrics._core.resolve import as_metrics
from adjudge.tracing import configure, export, update_current_trace
from adjudge.tracing.decorator import ObservedCall
from adjudge.tracing.updates import apply_span_defaults
from adjudge.transcript import exchange_fields, find_messages


class CallbackHandler(BaseCallbackHandler):
    """Give it to `invoke` as `config={"callbacks": [CallbackHandler()]}`.

    The outermost chain is an `agent` span, and each model, tool and retriever is a span within it.

    Args:
        trace: The arguments of `update_current_trace`, such as `metrics`.
    """

    run_inline = True  # Or an async run would call it on other threads.
    raise_error = True  # A span that went missing could take its metrics with it.

    def __init__(self, **trace: Any) -> None:
        if export.destination is None:
            configure()
        self._trace = trace
        self._contexts: dict[UUID | None, Context] = {}
        """For each run under way, a context in which its span is the current one."""
        self._calls: dict[UUID, tuple[ObservedCall, list[Any]]] = {}
        """For each run that has a span, that span and the messages that went in."""

    def _start(self, kind: str, serialized: Any, given: Any, run: Mapping[str, Any]) -> None:
        parent = self._contexts.get(run.get("parent_run_id"))
        context = self._contexts[run["run_id"]] = parent.copy() if parent else copy_context()
        if parent is None:
            update_current_trace(**self._trace)
        elif kind == "agent":  # An inner chain only passes values along.
            return
        name = run.get("name") or (serialized or {}).get("name") or kind
        metrics = (run.get("metadata") or {}).get("metrics") if kind == "llm" else None
        call = context.run(ObservedCall, name, kind, as_metrics(metrics or ()))
        messages = (kind in ("agent", "llm") and find_messages(given)) or []
        asked = exchange_fields(messages).get("input", given)
        call.fields["input"] = asked if isinstance(asked, str) else call.capture.text(asked)
        context.run(apply_span_defaults, call)
        context.run(call.__enter__)
        self._calls[run["run_id"]] = call, messages

    def _end(self, value: Any, *, run_id: UUID, **run: Any) -> None:
        self._contexts.pop(run_id, None)
        if run_id not in self._calls:
            return None
        call, sent = self._calls.pop(run_id)
        if isinstance(value, BaseException):
            return call.end(value)
        if call.kind in ("agent", "llm") and (replies := find_messages(value)):
            found = exchange_fields([*sent, *replies])
            call.fields.setdefault("tools_called", found.get("tools_called"))
            value = found.get("actual_output", "")
        call.returned(getattr(value, "content", value))
        return call.end(None)

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        self._start("agent", serialized, inputs, run)

    def on_chat_model_start(self, serialized: Any, messages: Sequence[Any], **run: Any) -> None:
        self._start("llm", serialized, messages[0], run)

    def on_llm_start(self, serialized: Any, prompts: Sequence[str], **run: Any) -> None:
        self._start("llm", serialized, prompts[0], run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        self._start("tool", serialized, run.get("inputs") or input_str, run)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._start("retriever", serialized, query, run)

    def on_llm_end(self, response: Any, **run: Any) -> None:
        first = response.generations[0][0]
        self._end([first.message] if hasattr(first, "message") else first.text, **run)

    def on_retriever_end(self, documents: Sequence[Any], **run: Any) -> None:
        self._end([document.page_content for document in documents], **run)

    on_chain_end = on_tool_end = _end  # type: ignore[assignment]
    on_chain_error = on_llm_error = on_tool_error = on_retriever_error = _end  # type: ignore[assignment]
