"""The plain chat layer below questions: a request, a reply, and the ways that a call fails."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from adjudge.errors import JudgeError
from adjudge.images import MLLMImage
from adjudge.usage import Usage


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str | Sequence[str | MLLMImage]
    fields: Mapping[str, Any] = field(default_factory=dict)
    """OpenAI's other fields of a message: `name`, `tool_calls` and `tool_call_id`."""

    @property
    def parts(self) -> Sequence[str | MLLMImage]:
        return [self.content] if isinstance(self.content, str) else self.content


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatRequest:
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    """A JSON schema for the reply. If a server can't enforce it, it is put in the prompt."""
    top_logprobs: int = 0
    temperature: float | None = None
    max_tokens: int | None = None
    """This and the three above are our wishes: adapted or dropped where a server refuses."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The caller's own fields, in OpenAI's spelling. Never dropped in silence."""
    lasting: bool = False
    """Cache the reply with no expiry, and share it between repeats."""

    @property
    def has_images(self) -> bool:
        return any(isinstance(part, MLLMImage) for m in self.messages for part in m.parts)

    def with_schema_in_prompt(self) -> ChatRequest:
        """The same request, ending with its schema in words for a server that won't enforce it."""
        if self.schema is None:
            return self
        schema = json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"))
        words = f"\n\nReply with nothing but one JSON value that fits this JSON schema:\n{schema}"
        *earlier, last = self.messages
        if last.role != "user":
            return replace(self, messages=[*self.messages, Message("user", words)])
        if isinstance(last.content, str):
            content: str | list[str | MLLMImage] = last.content.removesuffix(words) + words
        else:
            content = [*(part for part in last.content if part != words), words]
        return replace(self, messages=[*earlier, replace(last, content=content)])


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatReply:
    text: str
    model: str
    """As the reply names it, else as it was asked for."""
    finish: Literal["stop", "length", "tool_calls"] = "stop"
    logprobs: Sequence[Mapping[str, Any]] | None = None
    """In OpenAI's shape: `token`, `logprob` and `top_logprobs` for each token."""
    tool_calls: Sequence[Mapping[str, Any]] = ()
    """In OpenAI's shape. Only a caller that passes `tools` gets any."""
    usage: Usage = field(default_factory=Usage)
    notes: tuple[str, ...] = ()


class BadReplyError(JudgeError):
    """The reply is not a valid answer. It is worth asking again."""

    reply: str | None = None
    """The whole text of the last reply, once retries are used up."""


class TruncatedError(BadReplyError):
    """The reply was cut off. It is worth asking again with a larger cap."""


class TransientError(JudgeError):
    """A lost connection, a time-out or a server's fault. It is worth trying again."""

    retry_after: float | None = None


class ThrottledError(TransientError):
    """The endpoint asks for fewer requests."""


class RejectedError(JudgeError):
    """This judge will never take this request: it is too long, filtered or malformed."""


class AccessError(JudgeError):
    """A bad key, an unknown model, or spent quota."""

    fatal = True


class BudgetError(JudgeError):
    """The user's spend limit is reached. No other judge may be tried."""

    fatal = True


def billed(error: JudgeError, usage: Usage) -> JudgeError:
    """A copy of the error that bears this cost. Callers that share an error each need their own."""
    error = copy.copy(error)
    error.usage = usage
    return error
