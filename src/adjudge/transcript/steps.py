"""The transcript of a case: its turns and steps, numbered once for judges and for pages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from adjudge._internal.values import as_text
from adjudge.results import Passage
from adjudge.spans import Span
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase, ToolCall, Turn
from adjudge.transcript.tool_spans import tool_call, tool_spans
from adjudge.transcript.tree import in_order


@dataclass(frozen=True, slots=True, kw_only=True)
class _Located:
    """A part of a transcript that evidence can point at.

    Attributes:
        field: The field of the case that holds it.
        index: Its position in that field, if that is a list.
        number: From 1. Turns and steps are each counted through the whole transcript.
    """

    field: str
    index: int | None
    number: int

    @property
    def id(self) -> str:
        """Its path in the case, such as `turns.3`, `turns.3.tools_called.0` or `trace.7`."""
        return self.field if self.index is None else f"{self.field}.{self.index}"

    def passage(self, text: str, start: int | None = None, end: int | None = None) -> Passage:
        """A passage with this `id`, so that a verdict on it can be shown here.

        Args:
            text: What the judge and the reader see of it.
            start: Where the text begins in a turn's content, if it is a piece of that.
            end: Where it ends.
        """
        return Passage(text, self.field, self.index, start, end)


@dataclass(frozen=True, slots=True, kw_only=True)
class Step(_Located):
    """Something that the application did on the way to a reply: a span or a tool call.

    Attributes:
        kind: Such as `tool`, `retriever` or `llm`.
        name: The name of the tool or span.
        input: Its arguments, as text.
        output: Its result, as text.
        error: Why it failed, if it did.
        depth: How many steps it ran inside.
        parent: The number of the step that this one ran inside.
        leaf: Whether no step ran inside this one.
        span: The span that it comes from, if any.
        call: The tool call that it is, if any.
        call_id: The call's own path, such as `tools_called.2`. It differs from `id` for a span.
    """

    kind: str
    name: str
    input: str | None
    output: str | None
    error: str | None
    depth: int = 0
    parent: int | None = None
    leaf: bool = True
    span: Span | None = None
    call: ToolCall | None = None
    call_id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TranscriptTurn(_Located):
    """What one speaker said and, for the assistant, the steps that led to it.

    Attributes:
        role: "user" or "assistant".
        content: What was said.
        steps: The steps, each before those that ran inside it.
        tools_called: The tool calls among them.
        retrieval_context: The chunks that were retrieved.
    """

    role: str
    content: str
    steps: Sequence[Step] = ()
    tools_called: Sequence[ToolCall] = ()
    retrieval_context: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Transcript:
    """A case of either kind as turns and steps.

    Attributes:
        system_prompt: The application's instructions, if known.
        turns: What was said, in order.
        start: How many turns at the front are a single-turn case's `history`: shown, but not
            judged.
        interim: A single-turn case's `interim_outputs`. Each has the number of the answer's turn.
    """

    system_prompt: str | None
    turns: Sequence[TranscriptTurn]
    start: int = 0
    interim: Sequence[TranscriptTurn] = ()

    @property
    def steps(self) -> list[Step]:
        """The steps of the turns that are judged, in order."""
        return [step for turn in self.turns[self.start :] for step in turn.steps]

    @property
    def tools_called(self) -> list[ToolCall]:
        """The tool calls of the turns that are judged, in order."""
        return [call for turn in self.turns[self.start :] for call in turn.tools_called]

    @property
    def retrieval_context(self) -> list[str]:
        """What was retrieved for the turns that are judged, in order."""
        return [text for turn in self.turns[self.start :] for text in turn.retrieval_context]

    @property
    def answer(self) -> str | None:
        """The assistant's last turn."""
        replies = [turn for turn in self.turns[self.start :] if turn.role == "assistant"]
        return replies[-1].content if replies else None


def transcript_of(case: Case, spans: Sequence[Span] = ()) -> Transcript:
    """Number the turns and steps of a case.

    Args:
        case: A conversation, or a single-turn case with or without a trace.
        spans: The spans of a live run (`TestResult.spans`), for a case with no trace of its own.
    """
    numbers = count(1)
    if isinstance(case, ConversationalTestCase):
        turns = list(_turns("turns", case.turns, numbers))
        return Transcript(case.system_prompt or case.chatbot_role, turns)
    turns = list(_turns("history", case.history or (), numbers))
    start = len(turns)
    turns.append(
        TranscriptTurn(field="input", index=None, number=start + 1, role="user", content=case.input)
    )
    steps = _steps(case, case.trace or spans, numbers)
    if steps or case.actual_output is not None:
        traced = [step.call for step in steps if step.call]
        reply = TranscriptTurn(
            field="actual_output",
            index=None,
            number=start + 2,
            role="assistant",
            content=case.actual_output or "",
            steps=steps,
            tools_called=traced if case.tools_called is None else case.tools_called,
            retrieval_context=case.retrieval_context or (),
        )
        turns.append(reply)
    interim = [
        TranscriptTurn(
            field="interim_outputs", index=index, number=start + 2, role="assistant", content=text
        )
        for index, text in interim_outputs(case).items()
    ]
    return Transcript(case.system_prompt, turns, start, interim)


def interim_outputs(case: LLMTestCase) -> dict[int, str]:
    """By index, those that the answer doesn't repeat, as a streamed answer does."""
    texts = enumerate(case.interim_outputs or ())
    return {index: text for index, text in texts if text.strip() not in (case.actual_output or "")}


def _turns(field: str, turns: Sequence[Turn], numbers: Iterator[int]) -> Iterator[TranscriptTurn]:
    for index, turn in enumerate(turns):
        calls, path = turn.tools_called or (), f"{field}.{index}.tools_called"
        yield TranscriptTurn(
            field=field,
            index=index,
            number=index + 1,
            role=turn.role,
            content=turn.content,
            steps=[_call_step(path, n, call, next(numbers)) for n, call in enumerate(calls)],
            tools_called=calls,
            retrieval_context=turn.retrieval_context or (),
        )


def _call_step(field: str, index: int, call: ToolCall, number: int) -> Step:
    return Step(
        field=field,
        index=index,
        number=number,
        kind="tool",
        name=call.name,
        input=as_text("input_parameters", call.input_parameters),
        output=as_text("output", call.output),
        error=call.error,
        call=call,
        call_id=f"{field}.{index}",
    )


def _steps(case: LLMTestCase, spans: Sequence[Span], numbers: Iterator[int]) -> list[Step]:
    """The spans, and after them any of the case's tool calls that no span records."""
    calls = case.tools_called or []
    unseen: dict[str, list[int]] = {}
    for index in reversed(range(len(calls))):
        unseen.setdefault(calls[index].name, []).append(index)
    tools = {
        n: left.pop() if (left := unseen.get(spans[n].name)) else None for n in tool_spans(spans)
    }
    order = list(in_order(spans))
    steps: list[Step] = []
    around: list[int] = []
    for (n, depth), (_, following) in zip(order, [*order[1:], (0, 0)], strict=False):
        span, listed = spans[n], tools.get(n)
        del around[depth:]
        step = Step(
            field="trace",
            index=n,
            number=next(numbers),
            kind=span.kind,
            name=span.name,
            input=span.input,
            output=span.output,
            error=span.error,
            depth=depth,
            parent=around[-1] if around else None,
            leaf=following <= depth,
            span=span,
            call=calls[listed] if listed is not None else tool_call(span) if n in tools else None,
            call_id=None if listed is None else f"tools_called.{listed}",
        )
        steps.append(step)
        around.append(step.number)
    rest = sorted(index for left in unseen.values() for index in left)
    return steps + [_call_step("tools_called", n, calls[n], next(numbers)) for n in rest]
