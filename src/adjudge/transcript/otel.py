"""OpenTelemetry spans in the GenAI, OpenInference and OpenLLMetry conventions, as `Span`s."""

from __future__ import annotations

import base64
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from adjudge.errors import InputError
from adjudge.spans import Span
from adjudge.transcript.logged import logged_span
from adjudge.transcript.payloads import first, keyed, listed, parsed

# Each tuple gives the attributes that may hold one thing, the best first.
_KIND = (
    *("adjudge.kind", "openinference.span.kind", "langfuse.observation.type"),
    *("gen_ai.operation.name", "llm.request.type", "traceloop.span.kind"),
)
_TOOL = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_ASKED = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt")
_REPLIED = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_INPUT = (
    *("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.retrieval.query.text"),
    *("input.value", "traceloop.entity.input", "langfuse.observation.input", "adjudge.input"),
)
_OUTPUT = (
    *("gen_ai.tool.call.result", "tool_response", "final_result", "gen_ai.retrieval.documents"),
    *("retrieval.documents", "reranker.output_documents"),
    *("output.value", "traceloop.entity.output", "langfuse.observation.output", "adjudge.output"),
)
_KEPT_ATTRIBUTES = {
    "model": (
        *("gen_ai.response.model", "gen_ai.request.model"),
        *("llm.model_name", "langfuse.observation.model.name"),
    ),
    "input_tokens": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ),
    "output_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "llm.token_count.completion",
    ),
    "session_id": ("gen_ai.conversation.id", "session.id"),
    "tool_call_id": ("gen_ai.tool.call.id", "tool.id"),
}
"""The only attributes that are kept. Others may hold headers and keys."""

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_INDEXED = re.compile(r"\.(\d{1,6})\.")
_FLAT_LISTS = (*_ASKED, *_REPLIED, "retrieval.documents", "reranker.output_documents")
_ITEM_NAMES = ("message.", "message_content.", "tool_call.", "document.", "function.")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


def otel_span(
    attributes: Mapping[str, Any],
    events: Iterable[tuple[str, Mapping[str, Any]]],
    *,
    name: str,
    error: str | None,
    **fields: Any,
) -> Span:
    """Read a span's kind, input and output from its attributes and events.

    Args:
        attributes: The span's, as plain values.
        events: The name and attributes of each.
        name: The span's. A tool's span is named after the tool instead.
        error: The status's message, which may be empty, or `None` if the span did not fail.
        **fields: The `id`, `parent_id`, `start` and `duration` of the `Span`.
    """
    given = dict(attributes)
    for event, values in events:
        if event == "exception":
            if error == "":
                error = ": ".join(
                    str(values.get(f"exception.{k}", "")) for k in ("type", "message")
                )
        elif speaker := _MESSAGE_EVENT.fullmatch(event):
            said = {"role": speaker[1], "tool_call_id": values.get("id"), **values}
            given["gen_ai.prompt"] = [*listed(given.get("gen_ai.prompt")), said]
        elif event == "gen_ai.choice":
            said = parsed(values.get("message", values))
            said = said if isinstance(said, dict) else {"content": said}
            given.setdefault("gen_ai.completion", [{"role": "assistant", **said}])
        elif event.startswith("gen_ai."):
            given = dict(values) | given
    given = _with_lists(given)
    asked, replied = first(given, *_ASKED), first(given, *_REPLIED)
    kind = first(given, *_KIND) or ("llm" if asked or replied else None)
    input, output = first(given, *_INPUT), first(given, *_OUTPUT)
    if asked is not None and (input is None or str(kind).lower() == "llm"):
        input = _messages(asked, "user")
        if system := given.get("gen_ai.system_instructions"):
            input = [{"role": "system", "content": parsed(system)}, *input]
    if replied is not None and (output is None or str(kind).lower() == "llm"):
        output = replied if str(kind) == "invoke_agent" else _reply(replied, parsed(output))
    if str(kind).lower().endswith("tool"):
        name = str(first(given, *_TOOL) or name.removeprefix("execute_tool "))
    return logged_span(
        kind=kind or (None if input is None and output is None else "function"),
        name=name,
        input=input,
        output=output,
        error=None if error is None else error or str(given.get("error.type", "Error")),
        attributes={fact: first(given, *names) for fact, names in _KEPT_ATTRIBUTES.items()},
        **fields,
    )


def _messages(value: Any, role: str) -> list[Any]:
    """Older instrumentation logs a bare text, or leaves out a message's role or content."""
    return [
        {"role": role, "content": None} | item if isinstance(item, dict) else (role, item)
        for item in listed(parsed(value))
    ]


def _reply(replied: Any, response: Any) -> list[Any]:
    """Several messages are a model's choices, unless they are the items of one response."""
    messages = _messages(replied, "assistant")
    whole = isinstance(response, dict) and response.get("object") == "response"
    return messages if whole else messages[:1]


def _with_lists(flat: dict[str, Any]) -> dict[str, Any]:
    """Rebuild the lists that were flattened into keys such as `llm.input_messages.0.role`."""
    values: dict[str, Any] = {}
    lists: dict[str, dict[int, dict[str, Any]]] = {}
    for key, value in flat.items():
        name, *rest = _INDEXED.split(key, 1)
        if rest:
            lists.setdefault(name, {}).setdefault(int(rest[0]), {})[_bare(rest[1])] = value
        else:
            values[key] = value
    for name, items in lists.items():
        if name in _FLAT_LISTS or name in ("tool_calls", "contents"):
            values.setdefault(name, [_with_lists(items[n]) for n in sorted(items)])
    return values


def _bare(key: str) -> str:
    for prefix in _ITEM_NAMES:
        key = key.removeprefix(prefix)
    return key


def from_sdk_span(span: Any) -> Span:
    """Convert a span of the OpenTelemetry SDK. One that is still open ends now.

    Args:
        span: A `ReadableSpan`, as a span processor or an exporter receives it.
    """
    failed = span.status.status_code.name == "ERROR"
    return otel_span(
        span.attributes or {},
        ((event.name, event.attributes or {}) for event in span.events),
        name=span.name,
        error=(span.status.description or "") if failed else None,
        id=f"{span.context.span_id:016x}",
        parent_id=f"{span.parent.span_id:016x}" if span.parent else None,
        start=span.start_time / 1e9,
        duration=((span.end_time or time.time_ns()) - span.start_time) / 1e9,
    )


def otlp_spans(request: Mapping[str, Any]) -> Iterator[tuple[str, Span]]:
    """Yield each span of an OTLP export request after the id of its trace. Ids come out in hex.

    Args:
        request: OTLP JSON, with ids in hex or, as protobuf's `MessageToDict` writes them, base64.
    """
    for trace_id, span in otlp_records(request):
        yield trace_id, otlp_span(span)


def otlp_records(request: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each span as it was sent, after the id of its trace."""
    try:
        for resource in first(keyed(request), "resourcespans", "batches") or ():
            for scope in first(keyed(resource), "scopespans", "instrumentationlibraryspans") or ():
                for span in scope.get("spans") or ():
                    yield _hex(keyed(span)["traceid"]), span
    except _MALFORMED as error:
        raise _invalid(error) from None


def otlp_span(record: Mapping[str, Any]) -> Span:
    """Convert one span from `otlp_records`."""
    try:
        span = keyed(record)
        status = span.get("status", {})
        start, end = (int(span.get(f"{edge}timeunixnano", 0)) for edge in ("start", "end"))
        failed = status.get("code") in (2, "STATUS_CODE_ERROR")
        return otel_span(
            _pairs(span.get("attributes")),
            [(e.get("name", ""), _pairs(e.get("attributes"))) for e in span.get("events", ())],
            name=str(span.get("name", "")),
            error=str(status.get("message", "")) if failed else None,
            id=_hex(span["spanid"]),
            parent_id=_hex(span.get("parentspanid", "")) or None,
            start=start / 1e9,
            duration=max(0, end - start) / 1e9,
        )
    except InputError:
        raise
    except _MALFORMED as error:
        raise _invalid(error) from None


def _invalid(error: Exception) -> InputError:
    cause = f"`{error.args[0]}` is missing" if isinstance(error, KeyError) else str(error)[:200]
    return InputError(f"Not valid OTLP JSON: {cause}.")


def _hex(id: str) -> str:
    """Base64 of 8 or 16 bytes ends in `=`, so the two spellings can't be confused."""
    return base64.b64decode(id, b"-_").hex() if id.endswith("=") else id.lower()


def _pairs(attributes: Any) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in attributes or ()}


def _value(value: Mapping[str, Any]) -> Any:
    kind, item = next(iter(value.items()), ("", None))
    if kind.startswith("array"):
        return [_value(each) for each in (item or {}).get("values", ())]
    if kind.startswith("kvlist"):
        return _pairs((item or {}).get("values"))
    return int(item or 0) if kind.startswith("int") else item
