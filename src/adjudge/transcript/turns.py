"""Fold messages into the turns of a conversation, or into one input and its answer."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adjudge.errors import InputError
from adjudge.test_case import ToolCall, Turn
from adjudge.transcript.content import LoggedMessage


def system_prompt(messages: Sequence[LoggedMessage]) -> str | None:
    """The system messages as one text. Some frameworks repeat theirs with each request."""
    texts = dict.fromkeys(message.text for message in messages if message.role == "system")
    return "\n\n".join(filter(None, texts)) or None


def to_turns(messages: Sequence[LoggedMessage]) -> list[Turn]:
    """The turns of a conversation. Tool calls, their results and the reply make one turn.

    Args:
        messages: From `read_messages`. System messages are left out.
    """
    groups: list[list[LoggedMessage]] = []
    waiting = defaultdict[str | None, deque[ToolCall]](deque)
    calling = False
    for number, message in enumerate(messages, 1):
        if message.role == "tool":
            call = _answered(waiting, message, number)
            call.output, call.error = (
                (None, message.text) if message.failed else (message.text, None)
            )
            groups[-1].append(message)
        elif message.role != "system":
            message = replace(message, calls=[(id, replace(call)) for id, call in message.calls])
            replying = groups and groups[-1][0].role == message.role == "assistant"
            if replying and (calling or message.calls):
                groups[-1].append(message)
            else:
                groups.append([message])
                waiting.pop(None, None)  # Without an id, only the order ties a result to its call.
            for id, call in message.calls:
                waiting[id].append(call)
            calling = bool(message.calls)
    return [_turn(group) for group in groups]


def _answered(
    waiting: dict[str | None, deque[ToolCall]], result: LoggedMessage, number: int
) -> ToolCall:
    """Take the call that a result answers: by its id, else the oldest of its name."""
    id = result.call_id
    if id is None and not waiting.get(id):
        id = next(iter(waiting), None)
    if not (calls := waiting.get(id)):
        raise InputError(f"Message {number}: This tool result matches no earlier call.")
    named = (call for call in calls if call.name == result.name) if result.name else iter(calls)
    call = next(named, calls[0])
    calls.remove(call)
    if not calls:
        del waiting[id]
    return call


def _turn(group: list[LoggedMessage]) -> Turn:
    said = [message for message in group if message.role != "tool"]
    contexts = [message.context for message in group if message.context is not None]
    calls = [
        [*(message.tools_called or ()), *(call for _, call in message.calls)]
        for message in said
        if message.calls or message.tools_called is not None
    ]
    return Turn(
        "user" if group[0].role == "user" else "assistant",
        "\n\n".join(message.text for message in said if message.text),
        [text for context in contexts for text in context] if contexts else None,
        [call for some in calls for call in some] if calls else None,
        {name: value for message in said for name, value in message.metadata.items()} or None,
    )


def last_question(messages: Sequence[LoggedMessage]) -> int:
    """The position of the user's last message, or -1."""
    return max((n for n, message in enumerate(messages) if message.role == "user"), default=-1)


def _replies(messages: Sequence[LoggedMessage]) -> list[str]:
    """The text of each of the assistant's messages since the last question."""
    return [m.text for m in messages[last_question(messages) + 1 :] if m.role == "assistant"]


def final_answer(messages: Sequence[LoggedMessage]) -> str | None:
    """The last reply to the last question, without what was said on the way to it."""
    return replies[-1] if (replies := _replies(messages)) else None


def exchange_fields(messages: Sequence[LoggedMessage]) -> dict[str, Any]:
    """The fields of an `LLMTestCase` for the last exchange in these messages.

    They are `input`, `actual_output`, `interim_outputs`, `tools_called`, `retrieval_context`,
    `system_prompt` and `history`. Those that the messages don't show are left out.

    Args:
        messages: From `read_messages` or `find_messages`.
    """
    turns = to_turns(messages)
    asked = max((n for n, turn in enumerate(turns) if turn.role == "user"), default=-1)
    replies = turns[asked + 1 :]
    fields: dict[str, Any] = {
        "input": turns[asked].content if asked >= 0 else None,
        "actual_output": final_answer(messages),
        "interim_outputs": list(filter(str.strip, _replies(messages)[:-1])) or None,
        "system_prompt": system_prompt(messages),
        "history": turns[: max(asked, 0)] or None,
        "retrieval_context": [
            text for turn in turns[max(asked, 0) :] for text in turn.retrieval_context or ()
        ]
        or None,
    }
    if replies:
        fields["tools_called"] = [call for turn in replies for call in turn.tools_called or ()]
    return {name: value for name, value in fields.items() if value is not None}
