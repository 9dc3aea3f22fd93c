"""Read the content of a message: text, tool calls and tool results, in typed parts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from adjudge._internal.literals import name_key
from adjudge._internal.values import as_text
from adjudge.test_case import ToolCall
from adjudge.transcript.payloads import as_data, documents, first, keyed, listed
from adjudge.transcript.tool_calls import CALL_IDS, read_call

CONTENT_KEYS = ("content", "parts", "blocks", "contents", "value")


@dataclass(slots=True)
class LoggedMessage:
    """One message. A tool's result is a message of its own, whatever carried it."""

    role: str
    text: str = ""
    calls: list[tuple[str | None, ToolCall]] = field(default_factory=list)
    """The calls that it asks for, each after its id."""
    call_id: str | None = None
    """For a result, the call that it answers."""
    name: str | None = None
    """For a result, the tool."""
    failed: bool = False
    context: list[str] | None = None
    tools_called: list[ToolCall] | None = None
    """Finished calls, as a `Turn` lists them."""
    metadata: dict[str, Any] = field(default_factory=dict)


def _are_parts(content: Any) -> bool:
    return isinstance(content, list) and all(_part(part)[0] for part in content)


def _part(part: Any) -> tuple[str, dict[str, Any]]:
    """A content part's type and fields. Gemini and Bedrock give the type as the only key."""
    if isinstance(part := as_data(part), str):
        return "text", {"text": part}
    given = keyed(part) if isinstance(part, dict) else {}
    if isinstance(kind := first(given, "partkind", "blocktype", "type"), str):
        return name_key(kind), given
    if given.get("thought"):
        return "thinking", given
    for kind in ("functioncall", "functionresponse", "tooluse", "toolresult"):
        if isinstance(given.get(kind), dict):
            return kind, keyed(given[kind])
    alone = given.keys() - {"thoughtsignature"}
    return (alone.pop() if len(alone) == 1 and alone <= _BARE_PARTS else ""), given


def read_content(role: str, content: Any) -> list[LoggedMessage]:
    """One message for each run of text and calls, and one for each result between them."""
    if isinstance(content, dict) and "parts" in content:
        content = content["parts"]
    if not (content and _are_parts(content)):
        return [LoggedMessage(role, "" if content == [] else as_text("content", content) or "")]
    runs: list[list[LoggedMessage]] = []
    for kind, given in map(_part, content):
        if (piece := _reader(kind)(role, kind, given)) is None:
            continue
        last = runs[-1][-1] if runs else None
        if last and last.role == piece.role != "tool" and not (last.calls and piece.text):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [
        replace(
            run[0],
            text="\n".join(piece.text for piece in run if piece.text),
            calls=[call for piece in run for call in piece.calls],
        )
        if len(run) > 1
        else run[0]
        for run in runs
    ]


def content_text(content: Any) -> str:
    """The text of a content, with a line for each part."""
    return "\n".join(message.text for message in read_content("user", content))


def _said(role: str, kind: str, given: dict[str, Any]) -> LoggedMessage:
    """An image or a file is only named: it is never opened."""
    text = first(given, "text", "refusal", "content")
    if isinstance(text, dict) and "value" in text:  # The Assistants API.
        text = text["value"]
    if text is None and not kind.endswith("text"):
        return LoggedMessage(role, f"[{given.get('type', kind)}]")
    text = content_text(text)
    return LoggedMessage("system" if kind == "systemprompt" else role, text)


def _call(role: str, kind: str, given: dict[str, Any]) -> LoggedMessage:
    context = None
    if first(given, "name", "toolname", "toolcall", "function") is None:  # A hosted tool.
        context = [text for _, text in documents(given.get("results"))] or None
        given = {
            "name": str(given.get("type", kind)).removesuffix("_call"),
            "id": first(given, *CALL_IDS, "id"),
            "arguments": given.get("action")
            or {name: given[name] for name in ("queries", "code") if name in given},
            "output": context or given.get("outputs"),
        }
    return LoggedMessage("assistant", calls=[read_call(given)], context=context)


def tool_results(given: dict[str, Any]) -> list[LoggedMessage]:
    """The results in a tool's message: its content, or one for each part that is a result."""
    whole, content = _result(given), first(given, *CONTENT_KEYS)
    parts = map(_part, content) if _are_parts(content) else ()
    results = [
        _result(part, (*CALL_IDS, "id")) for kind, part in parts if kind.endswith(_RESULT_PARTS)
    ]
    for result in results:
        result.call_id = result.call_id or whole.call_id
    return results or [whole]


def _result(given: dict[str, Any], id_keys: tuple[str, ...] = CALL_IDS) -> LoggedMessage:
    content = first(given, "toolresult", "response", "result", "output", *CONTENT_KEYS)
    # A tool may return a list of records that have a `type` of their own.
    readable = _are_parts(content) and any(
        not isinstance(part, str) and _part(part)[0].endswith("text") for part in content
    )
    id, artifact = first(given, *id_keys), listed(given.get("artifact"))
    found = [each for each in map(as_data, artifact) if isinstance(each, dict)]
    return LoggedMessage(
        "tool",
        content_text(content) if readable else as_text("content", content) or "",
        call_id=None if id is None else str(id),
        name=first(given, "toolname", "name"),
        failed=bool(given.get("iserror"))
        or first(given, "partkind", "status", "outcome") in ("retry-prompt", "error", "failed"),
        context=[each["page_content"] for each in found if "page_content" in each] or None,
    )


def _result_part(role: str, kind: str, given: dict[str, Any]) -> LoggedMessage | None:
    if kind == "retryprompt" and "toolname" not in given:  # About the answer, not about a call.
        return None
    return _result(given, (*CALL_IDS, "id"))


_RESULT_PARTS = (
    *("toolresult", "toolreturn", "retryprompt"),
    *("calloutput", "callresponse", "functionresponse"),
)
_BARE_PARTS = {"text", "image", "document", "inlinedata", "filedata", "reasoningcontent"}
_PARTS: dict[tuple[str, ...], Callable[[str, str, dict[str, Any]], LoggedMessage | None]] = {
    ("thinking", "reasoning", "reasoningcontent", "listtools", "cachepoint"): lambda *_: None,
    _RESULT_PARTS: _result_part,
    ("call", "tooluse"): _call,
}
"""How to read a content part, by the end of its type. Any other part is something said."""


@lru_cache(maxsize=256)
def _reader(kind: str) -> Callable[[str, str, dict[str, Any]], LoggedMessage | None]:
    return next((read for endings, read in _PARTS.items() if kind.endswith(endings)), _said)
