"""The tool calls in a trace, from the tools' own spans and from the model's messages."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from adjudge._internal.values import as_text
from adjudge.spans import Span
from adjudge.test_case import ToolCall
from adjudge.transcript.content import LoggedMessage
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import parsed
from adjudge.transcript.tool_calls import as_arguments
from adjudge.transcript.tree import in_order, model_calls
from adjudge.transcript.turns import last_question


def tool_call(span: Span) -> ToolCall:
    """The call that a tool's span records."""
    arguments = as_arguments(span.input or None)
    return ToolCall(span.name, output=span.output, input_parameters=arguments, error=span.error)


def tool_spans(spans: Sequence[Span]) -> list[int]:
    """The positions of the tool calls, by start. Two instrumentations may each wrap one call."""
    tools = sorted(n for n, _ in in_order(spans) if spans[n].kind == "tool")
    wrappers = {(spans[n].id, spans[n].name) for n in tools}
    calls = (n for n in tools if (spans[n].parent_id, spans[n].name) not in wrappers)
    return sorted(calls, key=lambda n: spans[n].start)


class _Request(NamedTuple):
    """A call that a model asked for."""

    model: Span
    time: float
    id: str | None
    call: ToolCall


def link_tool_calls(spans: Sequence[Span]) -> list[Span]:
    """Complete a trace's tool spans from the calls in its model's messages.

    A span that lacks its arguments or result gets them, and a call that has no span gets one.
    Spans keep their positions, and new ones come last.

    Args:
        spans: One trace.
    """
    linked, models = list(spans), model_calls(spans)
    if not (requests := _requests(models)):
        return linked
    ids = {request.id for request in requests if request.id}
    results = _results(models, requests)
    waiting = defaultdict[tuple[str, str | None], deque[int]](deque)
    for n in tool_spans(spans):
        own_id = spans[n].attributes.get("tool_call_id")
        waiting[spans[n].name, own_id if own_id in ids else None].append(n)
    runs_tools = bool(waiting) or any(span.kind == "agent" for span in spans)
    for number, (model, time, id, call) in enumerate(requests):
        outcome: dict[str, Any] = {"output": as_text("output", call.output)}
        if result := results.get(id):
            outcome = {"error" if result.failed else "output": result.text}
        arguments = as_text("input", call.input_parameters)
        if found := waiting[call.name, id] or waiting[call.name, None]:
            span = spans[n := found.popleft()]
            if not isinstance(parsed(span.input), dict):
                span = replace(span, input=arguments or span.input)
            linked[n] = replace(span, **outcome) if span.output is span.error is None else span
        elif result or call.output is not None or not runs_tools:
            linked.append(
                Span(
                    id=f"{model.id}-{number}",
                    parent_id=model.parent_id,
                    name=call.name,
                    kind="tool",
                    start=time,
                    input=arguments,
                    attributes={"tool_call_id": id} if id else {},
                    **outcome,
                )
            )
    return linked


def _since_question(text: str | None) -> list[LoggedMessage]:
    messages = messages_in(text) or []
    return messages[last_question(messages) + 1 :]


def _requests(models: list[Span]) -> list[_Request]:
    """In order. A trace may begin at the last call to the model, with the others in its input."""
    requests = [
        _Request(model, model.start - 1e-3, *call)
        for model in models[:1]
        for message in _since_question(model.input)
        for call in message.calls
    ]
    for model in models:
        calls = (call for message in messages_in(model.output) or () for call in message.calls)
        requests += [_Request(model, model.start + model.duration, *call) for call in calls]
    return requests


def _results(models: list[Span], requests: list[_Request]) -> dict[str | None, LoggedMessage]:
    """What the model was told of each call, by the call's id."""
    wanted = dict.fromkeys(request.id for request in requests if request.id)
    results: dict[str | None, LoggedMessage] = {}
    for model in reversed(models):  # The last input usually has them all.
        told = [*(messages_in(model.input) or ()), *(messages_in(model.output) or ())]
        for message in told:
            if message.call_id:
                results.setdefault(message.call_id, message)
        if wanted.keys() <= results.keys():
            return results
    if wanted.keys().isdisjoint(results) and len(wanted) == len(results):
        return dict(zip(wanted, results.values(), strict=True))  # Logged under other ids.
    return results
