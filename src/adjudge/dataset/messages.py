"""Fill in a case from the messages in a row: in its own column, or as the input or the answer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adjudge._internal.literals import parse_cell
from adjudge._internal.values import as_texts
from adjudge.dataset.fields import read_field
from adjudge.errors import InputError
from adjudge.transcript import exchange_fields, to_turns
from adjudge.transcript.content import LoggedMessage
from adjudge.transcript.logged import messages_in
from adjudge.transcript.payloads import listed
from adjudge.transcript.turns import last_question, system_prompt

MessagesByField = Mapping[str, list[LoggedMessage]]
"""The messages in the row's `input` and `actual_output`, where those hold any."""


def is_conversation(cells: Mapping[str, Any], logged: MessagesByField) -> bool:
    """Whether the row has turns, and no single input and answer."""
    if "turns" in cells:
        return not ("input" in cells and "actual_output" in cells)
    asked = logged.get("input")
    return bool(asked and asked[-1].role in ("assistant", "tool") and "actual_output" not in cells)


def scripted(user_turns: Any, turns: Any) -> Any:
    """A row's messages: its own, or those of its script, which is a list or has a turn a line."""
    if user_turns is None:
        return turns or []
    if parse_cell(turns):
        raise InputError("A row has `turns` or `user_turns`, not both.")
    if isinstance(script := parse_cell(user_turns), str):
        script = filter(str.strip, script.splitlines())
    return [("user", text) for text in as_texts("user_turns", script) or ()]


def add_conversation(
    values: dict[str, Any], cells: Mapping[str, Any], logged: MessagesByField, verbatim: bool
) -> list[str]:
    """Set the turns and the system prompt. Returns the fields whose cells this took in."""
    taken = [] if "turns" in values else ["input"]
    messages = values["turns"] if "turns" in values else logged["input"]
    if "actual_output" in cells and messages and messages[-1].role in ("user", "tool"):
        taken.append("actual_output")
        messages = [*messages, *_reply(cells, logged)]
    turns = values["turns"] = to_turns(messages)
    if verbatim and system_prompt(messages) is None:
        return taken
    system = system_prompt(messages) or values.get("system_prompt")
    values["system_prompt"] = values.get("system_prompt") or system
    role = values.get("chatbot_role")
    values["chatbot_role"] = f"{role}\n\n{system}" if role and system else system or role
    if "expected_output" in cells and "expected_outcome" not in values:
        references = read_field("expected_output", cells["expected_output"], verbatim=False)
        taken.append("expected_output")
        values["expected_outcome"] = "\nor: ".join(map(str, listed(references))) or None
    if turns and turns[-1].role == "assistant":
        for field in ("retrieval_context", "tools_called"):
            if field in cells and not any(getattr(turn, field) for turn in turns):
                setattr(turns[-1], field, read_field(field, cells[field], verbatim=False))
                taken.append(field)
    return taken


def add_exchange(values: dict[str, Any], cells: Mapping[str, Any], logged: MessagesByField) -> None:
    """Put texts in place of messages, and set the fields that have no column of their own."""
    if logged:
        messages = logged.get("input") or [LoggedMessage("user", values["input"])]
        reply = _reply(cells, logged)
        reply = reply[last_question(reply) + 1 :]  # A graph's final state repeats its input.
        found = exchange_fields([*messages, *reply])
        if "input" not in found:
            raise InputError("The input has messages, but none from the user.")
        values["input"] = found["input"]
        if "actual_output" in logged:
            values["actual_output"] = found.get("actual_output", "")
        elif not found.get("tools_called"):  # A plain answer doesn't show that none was called.
            found.pop("tools_called", None)
    elif "turns" in cells and (turns := messages_in(cells["turns"])):
        found = exchange_fields(turns)
    else:
        return
    for field, value in found.items():
        if values.get(field) is None:
            values[field] = value


def _reply(cells: Mapping[str, Any], logged: MessagesByField) -> list[LoggedMessage]:
    if "actual_output" in logged or "actual_output" not in cells:
        return logged.get("actual_output", [])
    text = read_field("actual_output", cells["actual_output"], verbatim=True)
    return [LoggedMessage("assistant", text)]
