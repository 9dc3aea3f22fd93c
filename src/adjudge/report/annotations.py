"""What the metrics said of each turn and step of a case, ready to be shown beside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from adjudge.report.payloads import literal
from adjudge.results import Evidence, MetricResult
from adjudge.spans import Span
from adjudge.test_case import Case, ToolCall
from adjudge.transcript import Step, TranscriptTurn, transcript_of

Place = TypeVar("Place", bound=Step | TranscriptTurn)

TONES = {False: "failed", None: "error", True: "passed"}
"""The colour of a verdict on a step, worst first. One that doesn't count is still a warning."""


class Difference(NamedTuple):
    """Each value is JSON, or empty if that side lacks it."""

    path: str
    given: str
    expected: str


@dataclass
class Note:
    """One metric's word on one turn or step."""

    metric: str
    evidence: list[Evidence] = field(default_factory=list)
    score: Mapping[str, Any] | None = None
    """The `status`, `score`, `success` and `reason` of a step that was scored by itself."""
    differences: list[Difference] = field(default_factory=list)
    """The arguments in which a call differs from the one that was expected."""

    @property
    def brief(self) -> bool:
        """Whether a tick says it all."""
        return self.tone == "passed" and not (self.score or self.differences)

    @property
    def tone(self) -> str:
        if self.score and self.score["status"] != "scored":
            return "error" if self.score["status"] == "error" else "not_applicable"
        if self.score:
            return TONES[bool(self.score.get("success"))]
        verdicts = {item.ok for item in self.evidence}
        return next((tone for ok, tone in TONES.items() if ok in verdicts), "passed")


class Annotations:
    """A case's transcript, and the notes on it by id.

    Args:
        case: The case.
        results: Its metrics' results. With none, nothing is noted.
        spans: Those of a live run.
    """

    def __init__(self, case: Case, results: Sequence[MetricResult], spans: Sequence[Span]) -> None:
        self.transcript = transcript_of(case, spans)
        self.steps = [step for turn in self.transcript.turns for step in turn.steps]
        self._expected = {f"expected_tools.{n}": c for n, c in enumerate(case.expected_tools or ())}
        self._by_id = {id: step for step in self.steps for id in (step.call_id, step.id) if id}
        self._notes = defaultdict[str | None, dict[str, Note]](dict)
        self.partners: dict[str, tuple[Step, Note]] = {}
        """For the id of an expected call, the step that made it and the note on that."""
        for result in results:
            self._read(result)
        timed = [step.span for step in self.steps if step.span]
        self._start = min((span.start for span in timed), default=0)
        self._length = max((span.start + span.duration - self._start for span in timed), default=0)
        shown = {id(span) for span in timed}
        every = [*(getattr(case, "trace", None) or ()), *spans]
        self.other_spans = [span for span in every if id(span) not in shown]
        """Such as the judge's own."""

    def _read(self, result: MetricResult) -> None:
        """A user's own metric may keep anything under these keys, so their shape is checked."""
        for item in result.evidence:
            self._note(item.id, result).evidence.append(item)
        scores, pairs = result.details.get("steps"), result.details.get("pairs")
        for entry in scores if isinstance(scores, list) else ():
            match entry:
                case {"id": str(id), "status": str(), "score": int() | float() | None}:
                    self._note(id, result).score = entry
        for expected, id in pairs.items() if isinstance(pairs, Mapping) else ():
            if expected in self._expected and (step := self._by_id.get(str(id))):
                note = self._note(step.id, result)
                note.differences = _differences(step.call, self._expected[expected])
                self.partners[expected] = step, note

    def _note(self, id: str | None, result: MetricResult) -> Note:
        step = self._by_id.get(id or "")
        name = result.name.removeprefix(f"{step.name}: ") if step else result.name
        return self._notes[step.id if step else id].setdefault(result.name, Note(name))

    def notes(self, id: str) -> list[Note]:
        """Those that count against it come first."""
        notes = self._notes.get(id, {}).values()
        return sorted(notes, key=lambda note: (note.tone != "failed", note.tone != "error"))

    def failed(self, id: str) -> bool:
        return any(note.tone == "failed" for note in self.notes(id))

    def tone(self, step: Step) -> str:
        """`failed`, `error` for a step that raised or has a warning, or empty."""
        warned = step.error or any(note.tone == "error" for note in self.notes(step.id))
        return "failed" if self.failed(step.id) else "error" if warned else ""

    def faults(self) -> Iterator[tuple[str, str, str]]:
        """The id, name and tone of each place that a reader should go to, in order."""
        for turn in self.transcript.turns:
            for step in turn.steps:
                if tone := self.tone(step):
                    yield step.id, f"Step {step.number}", tone
            if self.failed(turn.id):
                yield turn.id, f"Turn {turn.number}", "failed"
        for id, call in self._expected.items():
            if self.failed(id):
                yield id, f"Call of {call.name}", "failed"

    def shown(self, places: Sequence[Place], limit: int) -> list[Place]:
        """The first few, and as many again of the later ones that failed or hold a failure."""

        def failed(place: Step | TranscriptTurn) -> bool:
            return self.failed(place.id) or any(map(failed, getattr(place, "steps", ())))

        return [*places[:limit], *list(filter(failed, places[limit:]))[:limit]]

    def extent(self, span: Span) -> tuple[float, float]:
        """Where a span starts and how long it lasts, as shares of the whole trace."""
        length = self._length or 1
        return (span.start - self._start) / length, span.duration / length


def _differences(call: ToolCall | None, expected: ToolCall) -> list[Difference]:
    if call is None or expected.input_parameters is None:
        return []
    return list(_unequal("", call.input_parameters or {}, expected.input_parameters))


def _unequal(path: str, given: Any, expected: Any) -> Iterator[Difference]:
    """Down to the innermost values that differ. `...` stands for an absent one."""
    if isinstance(given, list) and isinstance(expected, list):
        given, expected = dict(enumerate(given)), dict(enumerate(expected))
    if isinstance(given, dict) and isinstance(expected, dict):
        for key in given | expected:
            inner = f"{path}.{key}" if path else str(key)
            yield from _unequal(inner, given.get(key, ...), expected.get(key, ...))
    elif given != expected:
        ours, theirs = ("" if side is ... else literal(side) for side in (given, expected))
        yield Difference(path or "arguments", ours, theirs)
