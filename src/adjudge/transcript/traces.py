"""Derive a case from a trace: its input, answer, tool calls and retrieved context."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from adjudge._internal.values import as_text, to_text
from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.test_case import LLMTestCase, ToolCall
from adjudge.transcript.content import Message
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import documents, first, keyed, parsed
from adjudge.transcript.tool_calls import as_arguments
from adjudge.transcript.turns import (
    exchange_fields,
    final_answer,
    last_question,
    system_prompt,
    to_turns,
)

MEASURING = ("case", "metric", "judge")
"""The kinds of span that belong to an evaluation, and not to the application."""

_SPEAKING = ("agent", "function", "llm")
_QUESTIONS = (
    *("input", "question", "query", "querystr", "userinput", "usermessage", "usermsg"),
    *("userquery", "prompt", "message", "text", "task"),
)
_ANSWERS = (
    *("answer", "finalanswer", "finaloutput", "structuredresponse", "output", "response"),
    *("result", "reply", "generation", "completion", "text", "content"),
)
_SOURCES = (
    "retrievalcontext",
    "context",
    "contexts",
    "sourcedocuments",
    "sourcenodes",
    "documents",
)


def in_order(spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """The position and depth of each span, under its parent and by its start.

    Spans of an evaluation are left out. A span whose parent is absent is a root.
    """
    own = [n for n, span in enumerate(spans) if span.kind not in MEASURING]
    known = {spans[n].id for n in own}
    children = defaultdict[str | None, list[int]](list)
    for n in sorted(own, key=lambda n: spans[n].start):
        children[spans[n].parent_id if spans[n].parent_id in known else None].append(n)
    while children:  # More than once only if parents form a ring.
        roots = children.pop(None if None in children else next(iter(children)))
        stack = [(n, 0) for n in reversed(roots)]
        while stack:
            n, depth = stack.pop()
            yield n, depth
            stack += [(child, depth + 1) for child in reversed(children.pop(spans[n].id, []))]


def _outermost(
    spans: Sequence[Span], wanted: Callable[[Span], object], closed: Sequence[str] = ()
) -> list[Span]:
    """The wanted spans that lie inside no other, nor inside one of a closed kind, by start."""
    found, inside = [], None
    for n, depth in in_order(spans):
        if inside is None or depth <= inside:
            taken = wanted(spans[n])
            inside = depth if taken or spans[n].kind in closed else None
            found += [spans[n]] if taken else []
    return sorted(found, key=lambda span: span.start)


def _has_output(kind: str, span: Span) -> bool:
    return span.kind == kind and span.output is not None


def tool_call(span: Span) -> ToolCall:
    """The call that a tool's span records."""
    arguments = as_arguments(span.input or None)
    return ToolCall(span.name, output=span.output, input_parameters=arguments, error=span.error)


def tool_spans(spans: Sequence[Span]) -> list[int]:
    """The positions of the tool calls, by start. Two instrumentations may each wrap one call."""
    tools = [n for n, span in enumerate(spans) if span.kind == "tool"]
    wrappers = {(spans[n].id, spans[n].name) for n in tools}
    calls = (n for n in tools if (spans[n].parent_id, spans[n].name) not in wrappers)
    return sorted(calls, key=lambda n: spans[n].start)


def link_tool_calls(spans: Sequence[Span]) -> list[Span]:
    """Complete a trace's tool spans from the calls in its model's messages.

    A span that lacks its arguments or result gets them, and a call that has no span gets one.
    Spans keep their positions, and new ones come last.

    Args:
        spans: One trace.
    """
    linked = list(spans)
    requests: list[tuple[Span, str | None, ToolCall]] = []
    models = _outermost(spans, partial(_has_output, "llm"))
    for model in models:
        for message in messages_in(model.output) or ():
            requests += [(model, id, call) for id, call in message.calls]
    if not requests:
        return linked
    results = {
        message.call_id: message
        for model in spans
        if model.kind == "llm"
        for message in [*(messages_in(model.input) or ()), *(messages_in(model.output) or ())]
        if message.call_id
    }
    ids = {id for _, id, _ in requests if id}
    waiting = defaultdict[tuple[str, str | None], deque[int]](deque)
    for n in tool_spans(spans):
        own_id = spans[n].attributes.get("tool_call_id")
        waiting[spans[n].name, own_id if own_id in ids else None].append(n)
    runs_tools = bool(waiting) or any(span.kind == "agent" for span in spans)
    for number, (model, id, call) in enumerate(requests):
        result = results.get(id) if id else None
        outcome: dict[str, Any] = {"output": as_text("output", call.output)}
        if result:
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
                    start=model.start + model.duration,
                    input=arguments,
                    attributes={"tool_call_id": id} if id else {},
                    **outcome,
                )
            )
    return linked


def trace_fields(spans: Sequence[Span]) -> dict[str, Any]:
    """The fields of an `LLMTestCase` that a trace shows. Those that it doesn't are left out.

    They are `input`, `actual_output`, `tools_called`, `retrieval_context`, `retrieved_ids`,
    `system_prompt`, `history` and `trace`. A run that ended in an error has an empty answer.

    Args:
        spans: One trace, in any order.
    """
    spans = link_tool_calls(spans)
    models = _outermost(
        spans, lambda span: span.kind == "llm" and span.input, ("tool", "guardrail")
    )
    prompts = [found for span in models[:1] + models[1:][-1:] if (found := messages_in(span.input))]
    question = _question(spans, prompts)
    last = _last_word(spans)
    fields = {
        "input": question,
        "actual_output": last and _answer(last),
        "system_prompt": next(filter(None, map(system_prompt, reversed(prompts))), None),
        "trace": spans,
        **_retrieved(spans),
    }
    calls = [tool_call(spans[n]) for n in tool_spans(spans)]
    if calls or any(_has_output("llm", span) for span in spans):
        fields["tools_called"] = calls
    for messages in prompts:
        if (asked := last_question(messages)) > 0 and messages[asked].text == question:
            with suppress(InputError):  # A trimmed history may begin with a result.
                fields["history"] = to_turns(messages[:asked]) or None
    fields = {name: value for name, value in fields.items() if value is not None}
    return (_in_result(last) if last else {}) | fields


def case_from_trace(spans: Sequence[Span], **fields: Any) -> LLMTestCase | None:
    """The case that a trace records, or `None` for one with no work of a model or a tool.

    Raises `InputError` for a trace that was recorded without its content.

    Args:
        spans: One trace, in any order.
        **fields: Fields to set besides, such as `metadata`.
    """
    if all(span.kind in (*MEASURING, "other", "embedding") for span in spans):
        return None
    fields = trace_fields(spans) | fields
    if "input" not in fields:
        if all(span.kind not in ("llm", "agent") for span in spans):
            return None
        raise InputError(
            "No span records what the user asked. Switch on your instrumentation's capture of "
            "content, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT."
        )
    if any(span.kind in _SPEAKING for span in spans):
        fields.setdefault("actual_output", "")  # It was asked, and gave nothing back.
    return LLMTestCase(**fields)


def _question(spans: Sequence[Span], prompts: list[list[Message]]) -> str | None:
    """What the first step was given or, where that has no plain reading, what the model was."""
    entries = _outermost(spans, lambda span: span.kind in _SPEAKING and span.input, ("tool",))
    given = parsed(entries[0].input) if entries else None
    if (text := question_in(given)) is not None:
        return text
    if prompts and (text := _asked(prompts[0])) is not None:
        return text
    searches = _outermost(spans, lambda span: span.kind == "retriever" and span.input)
    if given is None and searches:
        return question_in(parsed(searches[0].input))
    return None if given is None else to_text(given)


def _asked(messages: list[Message]) -> str | None:
    return messages[asked].text if (asked := last_question(messages)) >= 0 else None


def _last_word(spans: Sequence[Span]) -> Span | None:
    """The span whose result, or failure, the user got."""

    def ends(span: Span) -> bool:
        if span.error and span.kind == "other":  # Such as the request that the user made.
            return span.parent_id is None
        return span.kind in _SPEAKING and (span.output is not None or span.error is not None)

    found = _outermost(spans, ends, ("tool", "retriever", "guardrail"))
    return max(reversed(found), key=lambda span: span.start + span.duration, default=None)


def _in_result(last: Span) -> dict[str, Any]:
    """What the result itself tells of the steps. An export may have only the root span."""
    result, fields = parsed(last.output), {}
    if last.kind != "llm" and len(messages := messages_in(result) or []) > 1:
        with suppress(InputError):
            fields = exchange_fields(messages)
    if isinstance(result, dict) and (found := first(keyed(result), *_SOURCES)):
        fields["retrieval_context"] = [text for _, text in documents(found)]
    return fields


def _answer(last: Span) -> str | None:
    if last.error:
        return ""
    text = answer_in(parsed(last.output))
    return last.output if text is None else text


def question_in(value: Any) -> str | None:
    """The user's words in a step's input: a text, a named argument or the last user message."""
    if messages := messages_in(value):
        return _asked(messages)
    if isinstance(value, dict):
        named = [first(keyed(value), *_QUESTIONS), *(value.values() if len(value) == 1 else ())]
        return next((text for text in map(question_in, named) if text is not None), None)
    return value if isinstance(value, str) else None


def answer_in(value: Any) -> str | None:
    """The answer in a step's output: a text, a named result or the last reply."""
    named = first(keyed(value), *_ANSWERS) if isinstance(value, dict) else None
    if (named is None or "messages" not in value) and (messages := messages_in(value)):
        return final_answer(messages) or ""
    if named is not None:
        text = answer_in(named)
        return to_text(named) if text is None else text
    return value if isinstance(value, str) else None


def _retrieved(spans: Sequence[Span]) -> dict[str, Any]:
    """Each document once, in order. A reranker's choice stands for what it was given."""
    for kind in ("reranker", "retriever"):
        if found := _outermost(spans, partial(_has_output, kind)):
            texts = (text for span in found for _, text in documents(span.output))
            ids = [id for span in found for id in span.attributes.get("document_ids", ())]
            return {
                "retrieval_context": list(dict.fromkeys(texts)),
                "retrieved_ids": list(dict.fromkeys(ids)) or None,
            }
    replies = (messages_in(span.output) or () for span in spans if span.kind == "llm")
    hosted = [text for messages in replies for each in messages for text in each.context or ()]
    return {"retrieval_context": list(dict.fromkeys(hosted)) or None}
