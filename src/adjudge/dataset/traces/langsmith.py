"""LangSmith's runs: a row for each, or each trace's root with its `child_runs`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from adjudge._internal.literals import name_key, parse_object
from adjudge.dataset.traces.grouping import Logged, timing
from adjudge.errors import InputError
from adjudge.transcript.logged import logged_span
from adjudge.transcript.payloads import first, keyed, listed, parsed

MARKS = ("run_type", "child_runs")


def matches(row: dict[str, Any]) -> bool:
    return {"runtype", "inputs"} <= set(map(name_key, row))


def spans(
    row: dict[str, Any], trace_id: str = "", parent_id: str | None = None
) -> Iterator[Logged]:
    run = keyed(row)
    if (id := first(run, "id", "runid")) is None:
        raise InputError("A LangSmith run needs its `id`.")
    parent_id = run.get("parentrunid", parent_id)
    root = str(run.get("dottedorder", "")).partition(".")[0].partition("Z")[2]
    trace_id = str(run.get("traceid") or trace_id or root or parent_id or id)
    extra = parsed(run.get("extra"))
    metadata = (isinstance(extra, dict) and extra.get("metadata")) or {}
    span = logged_span(
        id=str(id),
        parent_id=str(parent_id) if parent_id else None,
        name=str(run.get("name", "")),
        kind=run.get("runtype", "chain"),
        input=parsed(run.get("inputs")) or None,
        output=parsed(run.get("outputs")) or None,
        error=str(run["error"]) if run.get("error") else None,
        attributes={
            "model": parse_object(metadata).get("ls_model_name"),
            "input_tokens": run.get("prompttokens"),
            "output_tokens": run.get("completiontokens"),
        },
        **timing(run.get("starttime"), run.get("endtime")),
    )
    notes = (
        {} if parent_id else {"tags": parsed(run.get("tags")) or None, "label": run.get("label")}
    )
    yield Logged(trace_id, span, notes)
    for child in listed(parsed(run.get("childruns"))):
        yield from spans(parse_object(child), trace_id, span.id)
