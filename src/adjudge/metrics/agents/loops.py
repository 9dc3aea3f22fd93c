from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from adjudge.errors import InputError
from adjudge.metrics._core.outcome import Outcome, evidence_of, quote_evidence
from adjudge.metrics._core.transcripts import (
    TranscriptMetric,
    model_text,
    step_passage,
    turn_passage,
)
from adjudge.metrics.agents.steps import actions, turn_actions, without_steps
from adjudge.results import Passage
from adjudge.test_case import Case
from adjudge.transcript import Step, Transcript, transcript_of
from adjudge.transcript.payloads import parsed

_TOKEN = re.compile(r"[A-Za-z]+|\S")
_COMPARED = 300
"""Tokens at the start of two texts. The comparison takes quadratic time."""


class _Count(NamedTuple):
    """How many times something has happened, this time included."""

    place: Passage
    times: int
    verdict: str


@dataclass
class AgentLoopDetectionMetric(TranscriptMetric):
    """Whether the agent avoids going round in circles.

    Args:
        repetition_threshold: How many times the same thing must happen to be a loop.
        similarity_threshold: From 0 to 1, how alike two texts must be to count as the same.
        check_tool_repetition: Look for one call, with the same arguments and result, in one turn.
        check_reasoning_stagnation: Look for the same words in a row, with nothing new done.
        check_call_graph_cycles: Look for a step that runs inside itself with the same input.
    """

    name = "Agent Loop Detection"
    fields = ("trace|tools_called",)
    positional = (
        *("threshold", "repetition_threshold", "similarity_threshold"),
        *("check_tool_repetition", "check_reasoning_stagnation", "check_call_graph_cycles"),
    )

    repetition_threshold: int = 3
    similarity_threshold: float = 0.85
    check_tool_repetition: bool = True
    check_reasoning_stagnation: bool = True
    check_call_graph_cycles: bool = True

    def __post_init__(self) -> None:
        if self.repetition_threshold < 2 or not 0 < self.similarity_threshold <= 1:
            raise InputError(
                "`repetition_threshold` is at least 2, and `similarity_threshold` from 0 to 1."
            )

    def assess(self, case: Case) -> Outcome:
        transcript = transcript_of(case)
        counts = [
            *(self._repeated_calls(transcript) if self.check_tool_repetition else ()),
            *(self._repeated_words(transcript) if self.check_reasoning_stagnation else ()),
            *(_nested(transcript) if self.check_call_graph_cycles else ()),
        ]
        loops = {
            place.id: evidence_of(place, verdict, False, f"{times} times by now")
            for place, times, verdict in counts
            if times >= self.repetition_threshold
        }
        steps = map(step_passage, actions(transcript))
        fine = [evidence_of(s, "no_loop", True) for s in steps if s.id not in loops]
        if not loops:
            return Outcome(1, "No step is in a loop.", fine) if fine else without_steps(case)
        evidence = [*loops.values(), *fine]
        return Outcome(len(fine) / len(evidence) / 2, quote_evidence(evidence), evidence)

    def _alike(self, one: str, other: str) -> bool:
        if one == other:
            return True
        ours, theirs = (_TOKEN.findall(text)[:_COMPARED] for text in (one, other))
        blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        same = sum(len(word) for at, _, size in blocks for word in ours[at : at + size])
        return 2 * same >= self.similarity_threshold * sum(map(len, ours + theirs))

    def _repeated_calls(self, transcript: Transcript) -> Iterator[_Count]:
        for turn in transcript.turns[transcript.start :]:
            latest: dict[tuple[str, str], tuple[str, int]] = {}
            for step in turn_actions(turn):
                if step.input is step.output is step.error is None:  # Only its name was recorded.
                    continue
                result = step.error or step.output or ""
                before, times = latest.get(key := _identity(step), (result, 0))
                latest[key] = result, times + 1 if self._alike(before, result) else 1
                yield _Count(step_passage(step), latest[key][1], "repeated")

    def _repeated_words(self, transcript: Transcript) -> Iterator[_Count]:
        done: set[tuple[str, str]] = set()
        before, times = "", 0
        for said in _events_in_order(transcript):
            if isinstance(said, Step):
                times = times if _identity(said) in done else 0
                done.add(_identity(said))
            elif said[1]:
                before, times = said[1], times + 1 if self._alike(before, said[1]) else 1
                yield _Count(said[0], times, "stuck")


def _events_in_order(transcript: Transcript) -> Iterator[Step | tuple[Passage, str]]:
    """In order, each tool call, and what the model says in each step or else in each turn."""
    for turn in transcript.turns[transcript.start :]:
        for step in turn.steps:
            if step.kind == "llm" and step.leaf:
                yield step_passage(step), model_text(step)
            elif step.call:
                yield step
        if turn.role == "assistant" and not any(step.kind == "llm" for step in turn.steps):
            yield turn_passage(turn), turn.content.strip()


def _nested(transcript: Transcript) -> Iterator[_Count]:
    path: list[tuple[str, str]] = []
    for step in transcript.steps:
        path[step.depth :] = [_identity(step)]
        if step.input:
            yield _Count(step_passage(step), path.count(path[-1]), "cycle")


def _identity(step: Step) -> tuple[str, str]:
    return step.name, json.dumps(parsed(step.input), sort_keys=True, default=str)
