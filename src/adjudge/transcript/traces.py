"""Derive a case from a trace: its input, answer, tool calls and retrieved context."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from adjudge._internal.literals import name_key
from adjudge._internal.values import to_text
from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.test_case import LLMTestCase
from adjudge.transcript.content import LoggedMessage
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import documents, first, keyed, parsed
from adjudge.transcript.tool_spans import link_tool_calls, tool_call, tool_spans
from adjudge.transcript.tree import has_output, in_order, model_calls, outermost
from adjudge.transcript.turns import (
    exchange_fields,
    final_answer,
    last_question,
    system_prompt,
    to_turns,
)

_PRINTED_OBJECT = re.compile(r"[A-Z]\w*\(\w+=|<[\w. ]*object\b")
"""Some instrumentation logs a result's `repr`, cut short. The answer is then in a step inside."""
ANSWERING = ("agent", "function", "llm")
"""The kinds of span whose output may be the answer."""
_QUESTIONS = (
    *("input", "question", "query", "querystr", "userinput", "usermessage", "usermsg"),
    *("userquery", "prompt", "message", "text", "task"),
)
_ANSWERS = (
    *("answer", "finalanswer", "finaloutput", "structuredresponse", "output", "response"),
    *("result", "reply", "generation", "completion", "text", "content"),
)
_SOURCES = (
    *("context", "contexts", "retrievalcontext"),
    *("sourcedocuments", "sourcenodes", "documents"),
)


def trace_fields(spans: Sequence[Span]) -> dict[str, Any]:
    """The fields of an `LLMTestCase` that a trace shows. Those that it doesn't are left out.

    They are `input`, `actual_output`, `interim_outputs`, `tools_called`, `retrieval_context`,
    `retrieved_ids`, `system_prompt`, `history` and `trace`. A run that ended in an error has an
    empty answer.

    Args:
        spans: One trace, in any order.
    """
    spans = link_tool_calls(spans)
    models = model_calls(spans, outside=("tool", "guardrail"))
    prompts = [*islice(_prompts(models), 1), *islice(_prompts(models[1:][::-1]), 1)]
    question = _question(spans, prompts)
    last = _final_span(spans)
    fields = {
        "input": question,
        "actual_output": last and _answer(last),
        "interim_outputs": _said_with_calls(models) or None,
        "system_prompt": next(filter(None, map(system_prompt, reversed(prompts))), None),
        "trace": spans,
        **_retrieved(spans),
    }
    calls = [tool_call(spans[n]) for n in tool_spans(spans)]
    if calls or any(has_output("llm", span) for span in spans):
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
    if all(spans[n].kind in ("other", "embedding") for n, _ in in_order(spans)):
        return None
    fields = trace_fields(spans) | fields
    if "input" not in fields:
        if "actual_output" not in fields and all(s.kind not in ("llm", "agent") for s in spans):
            return None
        raise InputError(
            "No span records what the user asked. Switch on your instrumentation's capture of "
            "content, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT."
        )
    if any(span.kind in ANSWERING for span in spans):
        fields.setdefault("actual_output", "")  # It was asked, and gave nothing back.
    return LLMTestCase(**fields)


def _prompts(models: list[Span]) -> Iterator[list[LoggedMessage]]:
    return filter(None, (messages_in(span.input) for span in models))


def _said_with_calls(models: list[Span]) -> list[str]:
    """A model's other output may be for the application alone, as a classifier's is."""
    return [each.text for each in _replies_with("tool_calls", models) if each.text.strip()]


def _replies_with(key: str, spans: Sequence[Span]) -> Iterator[LoggedMessage]:
    """The messages of each model's output that has this key. The others are not parsed."""
    for span in spans:
        if span.kind == "llm" and f'"{key}"' in (span.output or ""):
            yield from messages_in(span.output) or ()


def _question(spans: Sequence[Span], prompts: list[list[LoggedMessage]]) -> str | None:
    """What the first step was given or, where that has no plain reading, what the model was."""
    entries = outermost(spans, lambda span: span.kind in ANSWERING and span.input, ("tool",))
    given = parsed(entries[0].input) if entries else None
    if (text := question_in(given)) is not None:
        return text
    if prompts and (text := _asked(prompts[0])) is not None:
        return text
    searches = outermost(spans, lambda span: span.kind == "retriever" and span.input)
    if given is None and searches:
        return question_in(parsed(searches[0].input))
    return None if given is None else to_text(given)


def _asked(messages: list[LoggedMessage]) -> str | None:
    return messages[asked].text if (asked := last_question(messages)) >= 0 else None


def _final_span(spans: Sequence[Span]) -> Span | None:
    """The span whose result, or failure, the user got."""

    def ends(span: Span) -> bool:
        if span.error and span.kind == "other":  # Such as the request that the user made.
            return span.parent_id is None
        readable = span.output is not None and not _PRINTED_OBJECT.match(span.output)
        return span.kind in ANSWERING and (readable or span.error is not None)

    found = outermost(spans, ends, ("tool", "retriever", "guardrail"))
    return max(reversed(found), key=lambda span: span.start + span.duration, default=None)


def _in_result(last: Span) -> dict[str, Any]:
    """What the result itself tells of the steps. An export may have only the root span."""
    result, fields = parsed(last.output), {}
    if last.kind != "llm" and len(messages := messages_in(result) or []) > 1:
        with suppress(InputError):
            fields = exchange_fields(messages)
    return fields | sources_in(result)


def sources_in(result: Any) -> dict[str, Any]:
    """The `retrieval_context` that a chain's or a graph's result lists, if it lists one."""
    found = first(keyed(result), *_SOURCES) if isinstance(result, Mapping) else None
    if found or isinstance(found, list):
        return {"retrieval_context": [text for _, text in documents(found)]}
    return {}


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
    if isinstance(value, dict) and any(name_key(str(name)) in _ANSWERS for name in value):
        return ""  # The answer is there, and null.
    return value if isinstance(value, str) else None


def _retrieved(spans: Sequence[Span]) -> dict[str, Any]:
    """Each document once, in order. A reranker's choice stands for what it was given."""
    for kind in ("reranker", "retriever"):
        if found := outermost(spans, partial(has_output, kind)):
            texts = (text for span in found for _, text in documents(span.output))
            ids = [id for span in found for id in span.attributes.get("document_ids", ())]
            return {
                "retrieval_context": list(dict.fromkeys(texts)),
                "retrieved_ids": list(dict.fromkeys(ids)) or None,
            }
    hosted = [text for each in _replies_with("context", spans) for text in each.context or ()]
    return {"retrieval_context": list(dict.fromkeys(hosted)) or None}
