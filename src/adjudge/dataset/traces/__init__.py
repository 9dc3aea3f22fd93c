"""Files of traces. To add a kind, write a module with `matches` and `spans`, and list it here.

`matches(row)` says whether a file's first row is of that kind, and `spans(row)` yields a `Logged`
for each span in a row.
"""

from __future__ import annotations

from itertools import chain

from adjudge.dataset.cells import Rows
from adjudge.dataset.traces import langfuse, langsmith, otlp
from adjudge.dataset.traces.grouping import by_trace
from adjudge.errors import InputError
from adjudge.test_case import UNREADABLE
from adjudge.transcript import case_from_trace

KINDS = (otlp, langsmith, langfuse)

MARKS = [name for kind in KINDS for name in kind.MARKS]
"""The names that mark a table, or a JSON object, as one of traces."""


def join_traces(rows: Rows) -> Rows:
    """A row for each trace if these are rows of spans, and otherwise the rows as they are.

    A trace that can't be read becomes a case that says why, unless none can be read.
    """
    if (start := next(rows, None)) is None:
        return
    rows = chain([start], rows)
    if (kind := next((kind for kind in KINDS if kind.matches(start[1])), None)) is None:
        yield from rows
        return
    first_error, any_read = None, False
    for place, spans, notes in by_trace(rows, kind.spans):
        try:
            case = case_from_trace(spans)
        except InputError as error:
            first_error = first_error or InputError(f"{place}: {error}")
            yield place, notes | {"input": "", "trace": spans, UNREADABLE: str(error)}
            continue
        if case:
            any_read = True
            fields = {name: value for name, value in vars(case).items() if value is not None}
            fields.pop("images")
            yield place, notes | fields
    if first_error and not any_read:
        raise first_error
