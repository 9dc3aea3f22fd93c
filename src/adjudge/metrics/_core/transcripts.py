"""The base of metrics that take either kind of case, and a transcript as a judge reads it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from adjudge._internal.values import to_text
from adjudge.errors import MissingFieldError
from adjudge.metrics._core.base import BaseMetric
from adjudge.results import Passage
from adjudge.spans import OMITTED
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall
from adjudge.transcript import Step, Transcript, TranscriptTurn
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import parsed

_IN_TURNS = ("input", "actual_output", "tools_called", "trace")


class TranscriptMetric(BaseMetric):
    """Takes a single-turn case or a conversation, whose turns stand for the `fields` they hold."""

    case_type = object

    def check_case(self, case: object) -> None:
        if not isinstance(case, LLMTestCase | ConversationalTestCase):
            raise MissingFieldError(f"{self.__name__} can't score a {type(case).__name__}.")
        self._check_fields(lambda name: _has(case, name))


def _has(case: LLMTestCase | ConversationalTestCase, name: str) -> bool:
    if isinstance(case, ConversationalTestCase):
        return name in _IN_TURNS or getattr(case, name, None) is not None
    if name == "tools_called" and case.tools_called is None:
        kinds = {span.kind for span in case.trace or ()}
        return "tool" in kinds and OMITTED not in kinds
    return getattr(case, name, None) is not None


def signature(call: ToolCall) -> str:
    """Such as `find({"city": "Oslo"})`, or the name alone if the arguments are not known."""
    arguments = call.input_parameters
    return call.name if arguments is None else f"{call.name}({to_text(arguments)})"


def step_passage(step: Step) -> Passage:
    return step.passage(f"Step {step.number}: {signature(step.call) if step.call else step.name}")


def spoken(transcript: Transcript, role: str = "assistant") -> list[TranscriptTurn]:
    """One speaker's turns that are judged and have any text."""
    turns = transcript.turns[transcript.start :]
    return [turn for turn in turns if turn.role == role and turn.content.strip()]


def all_said(transcript: Transcript) -> list[TranscriptTurn]:
    """The assistant's turns that are judged, and what it said on the way to its answer."""
    return [*transcript.interim, *spoken(transcript)]


def turn_passage(turn: TranscriptTurn) -> Passage:
    return turn.passage(turn.content, 0, len(turn.content))


def turn_items(transcript: Transcript, passages: Iterable[Passage]) -> list[str]:
    """What the judge reads of each passage. One from a turn follows that turn's number."""
    numbers = {turn.id: turn.number for turn in (*transcript.turns, *transcript.interim)}
    return [
        f"Turn {numbers[each.id]}: {each.text}" if each.id in numbers else each.text
        for each in passages
    ]


def shown(transcript: Transcript, *, steps: bool = True) -> dict[str, str]:
    """The system prompt, and each turn after the steps that led to it.

    Each is a line of JSON, so that nothing said can pass for a speaker or a tool's result. None
    has an id or a time, which would make every run miss the cache.

    Args:
        transcript: What to show.
        steps: Whether to show the steps.
    """
    entries: list[dict[str, Any]] = []
    for turn in transcript.turns:
        entries += _step_entries(turn) if steps else ()
        said: dict[str, Any] = {"turn": turn.number, "role": turn.role, "content": turn.content}
        if steps and not any(step.kind == "retriever" for step in turn.steps):
            said |= {"retrieved": turn.retrieval_context} if turn.retrieval_context else {}
        entries.append(said)
    rules = {"system_prompt": transcript.system_prompt} if transcript.system_prompt else {}
    return rules | ({"log": "\n".join(map(to_text, entries))} if entries else {})


def leading_to(transcript: Transcript, reply: TranscriptTurn) -> dict[str, str]:
    """What a reply answers, as `input`, after the system prompt and the turns before that."""
    earlier = list(transcript.turns[: reply.number - 1])
    asked = next((turn for turn in reversed(earlier) if turn.role == "user"), None)
    history = Transcript(transcript.system_prompt, [t for t in earlier if t is not asked])
    return shown(history, steps=False) | {"input": asked.content if asked else ""}


def calls_tools(turn: TranscriptTurn) -> bool:
    """Whether a model calls tools in it. Its plain function spans are then a framework's own."""
    return {"llm", "tool"} <= {step.kind for step in turn.steps}


def model_text(step: Step) -> str:
    """What a model said in a step, apart from the calls that it asked for."""
    if (messages := messages_in(step.output)) is None:
        printed = isinstance(data := parsed(step.output), dict) and "messages" in data  # A request.
        return "" if printed else step.output or ""
    return "\n".join(each.text for each in messages if each.role == "assistant").strip()


def _result(step: Step) -> Any:
    """A live span's text is cut short, but its call's is not."""
    cut = step.call and step.call.output is not None and (step.output or "").endswith("…")
    return step.call.output if step.call and cut else step.output


def _step_entries(turn: TranscriptTurn) -> Iterator[dict[str, Any]]:
    """A model's input and a graph's state repeat all that came before, so they are left out."""
    framework = calls_tools(turn)
    listed: dict[int | None, int | None] = {}  # For each step, the nearest that is shown.
    for step in turn.steps:
        texts: dict[str, Any] = {}
        hidden = not step.error
        if step.kind == "llm":
            text = model_text(step)
            texts = {"output": text if text != turn.content.strip() else None}
            hidden &= framework and not texts["output"]
        elif step.call or step.kind in ("retriever", "reranker", "guardrail", OMITTED):
            texts, hidden = {"input": parsed(step.input), "output": parsed(_result(step))}, False
        elif step.kind == "agent":
            texts, hidden = {"output": step.output if step.parent and step.leaf else None}, False
        elif not framework:
            texts = {"input": parsed(step.input) if step.leaf else None}
            texts["output"] = parsed(step.output) if step.leaf or step.parent else None
            hidden = False
        listed[step.number] = listed.get(step.parent) if hidden else step.number
        if not hidden:
            entry: dict[str, Any] = {"step": step.number, "inside_step": listed.get(step.parent)}
            entry |= {"kind": step.kind, "name": step.name, **texts, "error": step.error}
            entry |= {"reasoning": step.call and step.call.reasoning}
            yield {name: value for name, value in entry.items() if value not in (None, "")}
