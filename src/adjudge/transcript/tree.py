"""Walk the spans of a trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from adjudge.spans import Span

JUDGING = ("metric", "judge")
_MEASURING = ("case", *JUDGING)
"""The kinds of span that belong to an evaluation, and not to the application."""


def in_order(spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """The position and depth of each span, under its parent and by its start.

    Spans of an evaluation are left out, with whatever a metric or a judge called. A span whose
    parent is absent is a root.
    """
    judging = _judging(spans)
    own = [n for n, span in enumerate(spans) if span.kind not in _MEASURING and n not in judging]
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


def children_of(spans: Sequence[Span]) -> defaultdict[str | None, list[int]]:
    """The positions of the spans, by their parent's id."""
    children = defaultdict[str | None, list[int]](list)
    for n, span in enumerate(spans):
        children[span.parent_id].append(n)
    return children


def _judging(spans: Sequence[Span]) -> set[int]:
    """The positions of the spans that ran inside a metric or a judge."""
    if not (parents := [span.id for span in spans if span.kind in JUDGING]):
        return set()
    children, inside = children_of(spans), set[int]()
    while parents:
        found = children.pop(parents.pop(), [])
        inside.update(found)
        parents += [spans[n].id for n in found]
    return inside


def outermost(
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


def has_output(kind: str, span: Span) -> bool:
    return span.kind == kind and span.output is not None


def model_calls(spans: Sequence[Span], outside: Sequence[str] = ()) -> list[Span]:
    """The calls to a model, by start. Of two spans around one call, the inner has the messages."""
    wrappers = {span.parent_id for span in spans if span.kind == "llm" and span.input}
    return outermost(spans, lambda span: span.kind == "llm" and span.id not in wrappers, outside)
