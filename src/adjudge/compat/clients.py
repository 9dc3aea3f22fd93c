"""Trace the calls that an application makes through a provider's own SDK."""

from __future__ import annotations

import functools
from typing import Any

from adjudge.tracing import observe, update_current_span
from adjudge.transcript import exchange_fields, find_messages

_SPAN_FIELDS = ("input", "actual_output", "tools_called")


def trace_calls(resource: Any, *names: str, is_async: bool = False) -> None:
    """Make each call of these methods, on this one client, an `llm` span."""
    for name in names:
        method = getattr(resource, name)
        setattr(resource, name, functools.wraps(method)(_traced(method, is_async)))


def _traced(method: Any, is_async: bool) -> Any:
    def call(**request: Any) -> Any:
        _describe(request)
        return _describe(request, method(**request))

    async def a_call(**request: Any) -> Any:
        _describe(request)
        return _describe(request, await method(**request))

    return observe(name="LLM Generation", type="llm")(a_call if is_async else call)


def _describe(request: dict[str, Any], response: Any = None) -> Any:
    """Give the span the last user message, the reply and its tool calls. Returns `response`."""
    prompt = request.get("messages", request.get("input"))
    sent = find_messages(
        [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    )
    fields = exchange_fields([*(sent or ()), *(find_messages(response) or ())])
    given = {name: fields.get(name) for name in _SPAN_FIELDS}
    if response is not None:  # A stream is the caller's to read, so its text is not known.
        given["actual_output"] = given["actual_output"] or ""
    update_current_span(metadata={"model": request.get("model")}, **given)
    return response
