"""What a model is asked when it plays a user. One call gives a turn, or ends the conversation."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from adjudge.metrics._core.ledger import accounted
from adjudge.questions import Judge, Write
from adjudge.test_case import ConversationalTestCase, Turn

_ROLE = (
    "Play the user in the scenario, who is chatting with an assistant. Write only that user's "
    "next `message`, as they would type it: short, in their own manner and the scenario's "
    "language, one thing at a time. Answer what they are asked, making up any detail that the "
    "scenario leaves open. Never speak as the assistant."
)
_ENDING = (
    " First set `status`: `goal_met` if the assistant's replies have already brought about the "
    "goal, `gave_up` if this user would now leave without it, and otherwise `continue`. The goal "
    "is only for that decision, so never hint at its facts. Unless they continue, leave `message` "
    "empty."
)
_quoted = json.JSONEncoder(ensure_ascii=False).encode
# Where a server enforces this bound, it stops a small model that is repeating itself.
_Message = Annotated[str, Field(json_schema_extra={"maxLength": 800})]


class Opening(BaseModel):
    message: _Message

    @model_validator(mode="after")
    def _has_words(self) -> Self:
        if not self.message.strip():
            raise ValueError("the user's message is empty")
        return self


class NextTurn(BaseModel):
    status: Literal["goal_met", "gave_up", "continue"]
    message: _Message

    @model_validator(mode="after")
    def _has_words(self) -> Self:
        if self.status == "continue":
            Opening(message=self.message)
        return self


async def next_turn(
    model: Judge,
    golden: ConversationalTestCase,
    turns: Sequence[Turn],
    *,
    may_end: bool,
    language: str | None = None,
) -> Turn | str:
    """The user's next turn, or why there is none: `goal met` or `gave up`.

    The user sees what was said, and never the context, the tool calls or the system prompt.
    """
    shown: dict[str, str | list[str] | None] = {
        "scenario": golden.scenario,
        "user": golden.user_description,
        "goal": (may_end and (golden.expected_outcome or "The user has what they came for."))
        or None,
        "turn": [
            f'{{"role": "{turn.role}", "content": {_quoted(turn.content)}}}' for turn in turns
        ],
    }
    question = Write(
        instructions=_ROLE + _ENDING * may_end,
        material={name: value for name, value in shown.items() if value},
        schema=NextTurn if may_end else Opening,
        language=language,
        max_tokens=2048,
    )
    said = (await accounted(question, model.answer(question))).value
    if may_end and said.status != "continue":
        return str(said.status).replace("_", " ")
    return Turn("user", said.message.strip())
