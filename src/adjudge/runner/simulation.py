"""Play a conversation between a scripted or simulated user and the application."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from adjudge.errors import AdjudgeError, InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.ledger import Ledger
from adjudge.models.spec import resolve_llm
from adjudge.questions import Judge
from adjudge.runner.chatbot import as_chatbot
from adjudge.runner.live import (
    TASK,
    Reply,
    as_if_answered,
    ask_application,
    timed,
    without_stale_notes,
)
from adjudge.runner.verdicts import is_blank
from adjudge.spans import Recording, ScoredSpan
from adjudge.test_case import ENDED, Case, ConversationalTestCase, LLMTestCase, Turn
from adjudge.transcript.steps import interim_outputs
from adjudge.usage import Usage

MAX_TURNS = 10
BLANK_REPLY = "blank reply"
_NOTHING_TO_PLAY = "There is neither a scenario nor a user's turn to play."


Speaker = Callable[[list[Turn], str], Awaitable[Turn | str]]
"""From the turns so far and the thread's id, the user's next turn or why there is none."""


def script_of(golden: ConversationalTestCase) -> list[Turn]:
    return [turn for turn in golden.turns if turn.role == "user"]


def is_simulated(golden: ConversationalTestCase) -> bool:
    """Whether a model plays the user: there is a scenario, and at most an opening line."""
    return bool((golden.scenario or "").strip()) and len(script_of(golden)) <= 1


@dataclass
class Users:
    """Plays the user of each conversation in a run.

    Args:
        model: The LLM that plays them. By default, the first among the judges of `metrics`.
        max_turns: The most that a simulated user says. A script is never cut short.
        metrics: The run's.
    """

    model: Any = None
    max_turns: int = MAX_TURNS
    metrics: Sequence[BaseMetric] = ()

    def __post_init__(self) -> None:
        whole_number("max_turns", self.max_turns, 1000)
        self.needs_llm = False
        """Whether `with_placeholders` has met a scenario."""
        if self.model is not None:
            self.model = resolve_llm(self.model)

    def llm(self) -> Judge:
        """The model that plays the users."""
        if self.model is None:
            judges = (judge for metric in self.metrics for judge, _ in metric.needs())
            try:
                self.model = resolve_llm(next((j for j in judges if not j.declines(None)), None))
            except InputError as error:
                raise InputError(f"Nobody can play the user (`user_model`). {error}") from None
        judge: Judge = self.model
        return judge

    def with_placeholders(self, cases: Iterable[tuple[str, Case]]) -> Iterator[tuple[str, Case]]:
        """For preflight: each case with a stand-in for whatever the task and the user supply."""
        for place, case in cases:
            if isinstance(case, LLMTestCase):
                yield place, as_if_answered(case)
                continue
            self.needs_llm |= is_simulated(case)
            if not (exchanges := 2 if is_simulated(case) else len(script_of(case))):
                raise InputError(f"{place}: {_NOTHING_TO_PLAY}")
            exchange = [Turn("user", ""), Turn("assistant", "", [], [])]
            yield place, with_turns(case, exchange * exchanges)

    async def play(
        self,
        task: Callable[..., Any],
        golden: ConversationalTestCase,
        recording: Recording,
        stopped: str | None,
    ) -> Reply:
        """Play a golden. Of its assistant's turns, only a greeting is kept: the rest are stale."""
        first = next((n for n, turn in enumerate(golden.turns) if turn.role == "user"), None)
        start = with_turns(golden, golden.turns[:first])
        if stopped:
            return Reply(golden, golden, error=AdjudgeError(stopped))
        if first is None and not is_simulated(golden):
            return Reply(golden, golden, error=InputError(_NOTHING_TO_PLAY))
        return await converse(task, start, partial(self._speak, golden), recording)

    async def _speak(
        self, golden: ConversationalTestCase, turns: list[Turn], thread_id: str
    ) -> Turn | str:
        script, said = script_of(golden), sum(turn.role == "user" for turn in turns)
        if said < len(script):
            return script[said]
        if not is_simulated(golden):
            return "end of script"
        if said >= self.max_turns:
            return "turn limit"
        from adjudge.runner.simulated_user import next_turn  # It imports pydantic.

        return await next_turn(self.llm(), golden, turns, may_end=said > 0)


async def converse(
    task: Callable[..., Any], start: ConversationalTestCase, speak: Speaker, recording: Recording
) -> Reply:
    """Go on from a conversation's turns until the user ends it. A failure keeps what was said.

    Args:
        task: The application.
        start: The conversation so far.
        speak: The user.
        recording: Gets the application's spans.
    """
    bot, turns, thread_id = as_chatbot(task, "turns"), list(start.turns), str(uuid.uuid4())
    given = {**(start.metadata or {}), "thread_id": thread_id}
    shared = {name: getattr(start, name) for name in ("context", "system_prompt", "images")}
    latency, error, culprit = 0.0, None, TASK
    usage = Usage()
    while True:
        with Ledger(start) as ledger:
            try:
                said = await speak(turns, thread_id)
            except Exception as raised:
                said, error, culprit = "error", raised, "The simulated user"
        usage += ledger.usage
        if isinstance(said, str):
            break
        asked = LLMTestCase(said.content, metadata=given, **shared)
        asked.history = list(turns)  # As an argument, each turn would be validated again.
        turns.append(said)
        reply = await _exchange(bot, asked, recording)
        latency += reply.latency or 0
        if error := reply.error:
            said = "error"
            break
        shared["system_prompt"] = reply.case.system_prompt  # Its trace may have shown it.
        turns.append(turn := _turn_of(reply.case, given))
        if is_blank(turn.content) and not turn.tools_called:  # So that it fails the case.
            said = BLANK_REPLY
            break
    case = with_turns(start, turns)
    case.system_prompt = shared["system_prompt"]
    case.metadata = {**(without_stale_notes(start) or {}), ENDED: said}
    return Reply(case, timed(case, latency), latency, error, culprit, usage)


async def _exchange(bot: Callable[..., Any], asked: LLMTestCase, recording: Recording) -> Reply:
    """Each has a recording of its own, so that one turn's tool calls aren't taken for another's."""
    with Recording() as own:
        reply = await ask_application(bot, asked, own, None)
    recording.spans += own.spans
    recording.parts += [ScoredSpan("trace", own.metrics, reply.traced), *own.parts]
    return reply


def _turn_of(case: Any, given: dict[str, Any]) -> Turn:
    metadata = {name: value for name, value in (case.metadata or {}).items() if name not in given}
    text = "\n\n".join(filter(None, [*interim_outputs(case).values(), case.actual_output]))
    return Turn("assistant", text, case.retrieval_context, case.tools_called, metadata or None)


def with_turns(case: ConversationalTestCase, turns: list[Turn]) -> ConversationalTestCase:
    case = copy.copy(case)
    case.turns = turns
    return case
