"""A trace as a judge reads it."""

from collections.abc import Sequence

from adjudge._internal.values import to_text
from adjudge.spans import Span


def in_time(trace: Sequence[Span]) -> list[int]:
    """The places of the application's spans, by their start. Our own measuring is left out."""
    places = [n for n, span in enumerate(trace) if span.kind not in ("metric", "judge")]
    return sorted(places, key=lambda n: trace[n].start)


def told(trace: Sequence[Span]) -> list[str]:
    """Numbered steps with no ids or times, which would make every run miss the cache."""
    spans = [trace[place] for place in in_time(trace)]
    numbers = {span.id: number for number, span in enumerate(spans, 1)}
    entries = (
        {"step": number, "inside_step": numbers.get(span.parent_id or "")}
        | {name: getattr(span, name) for name in ("kind", "name", "input", "output", "error")}
        for number, span in enumerate(spans, 1)
    )
    return [to_text({k: v for k, v in entry.items() if v is not None}) for entry in entries]
