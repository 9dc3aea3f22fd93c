"""Langfuse's exports: a row for each observation, or for each trace with or without them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from adjudge._internal.literals import name_key, parse_object
from adjudge.dataset.traces.grouping import Logged, timing
from adjudge.errors import InputError
from adjudge.transcript.logged import logged_span
from adjudge.transcript.payloads import first, keyed, listed, parsed

MARKS = ("observations", "traceId", "trace")

_OF_A_TRACE = ({"observations"}, {"htmlpath"}, {"bookmarked"}, {"sessionid", "userid", "release"})
_READ = {"id", "name", "input", "output", "observations", "trace"}


def matches(row: dict[str, Any]) -> bool:
    names = set(map(name_key, row))
    if {"trace", "observations"} <= names or {"id", "traceid", "type", "starttime"} <= names:
        return True
    return {"id", "timestamp", "input", "output"} <= names and any(
        map(names.issuperset, _OF_A_TRACE)
    )


def spans(row: dict[str, Any]) -> Iterator[Logged]:
    given = keyed(row)
    if "traceid" in given and "type" in given:
        yield _observation(given, None)
        return
    row = parse_object(given.get("trace", row))
    trace = keyed(row)
    if "id" not in trace:
        raise InputError("A Langfuse trace needs its `id`.")
    id = str(trace["id"])
    listing = parsed(first(given, "observations") or trace.get("observations"))
    steps = [
        _observation({"traceid": id} | keyed(each), f"trace-{id}")
        for each in listed(listing)
        if isinstance(each, dict)  # A list of traces gives only their ids.
    ]
    input, output = _decoded(trace.get("input")), _decoded(trace.get("output"))
    start = timing(trace.get("timestamp"), None)["start"]
    end = max((step.span.start + step.span.duration for step in steps), default=start)
    root = logged_span(
        id=f"trace-{id}",
        name=str(trace.get("name", "trace")),
        kind="span",
        input=input,
        output=output,
        attributes={},
        start=start,
        duration=max(0.0, end - start) if start else 0.0,
    )
    notes = {name: value for name, value in row.items() if name_key(name) not in _READ}
    yield Logged(id, root, notes)
    yield from steps


def _observation(given: dict[str, Any], root: str | None) -> Logged:
    if "id" not in given:
        raise InputError("A Langfuse observation needs its `id`.")
    usage = parsed(first(given, "usagedetails", "usage"))
    usage = usage if isinstance(usage, dict) else {}
    failed = str(given.get("level")).upper() == "ERROR"
    span = logged_span(
        id=str(given["id"]),
        parent_id=str(given.get("parentobservationid", "")) or root,
        name=str(given.get("name", "")),
        kind=given.get("type", "span"),
        input=_decoded(given.get("input")),
        output=_decoded(given.get("output")),
        error=str(given.get("statusmessage") or "Error") if failed else None,
        attributes={
            "model": first(given, "model", "providedmodelname"),
            "input_tokens": usage.get("input"),
            "output_tokens": usage.get("output"),
        },
        **timing(given.get("starttime"), given.get("endtime")),
    )
    notes = {"session_id": given.get("sessionid"), "tags": parsed(given.get("tags"))}
    return Logged(str(given["traceid"]), span, {name: v for name, v in notes.items() if v})


def _decoded(value: Any) -> Any:
    """Exports write an input or output as JSON, so a plain text comes in quotes."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return None if value in ("", "null") else value
