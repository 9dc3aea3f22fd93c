"""The plain chat layer below questions: a request, a reply, and the ways that a call fails."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from adjudge.errors import JudgeError
from adjudge.images import MLLMImage
from adjudge.usage import Usage

Json = dict[str, Any]
OnText = Callable[[str], None]
"""Receives each piece of a reply that is streamed."""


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
    """What the reply needs. Room to think is added when the request is sent.

    This and the three settings above are optional, and dropped if the server rejects them.
    """
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The caller's own fields, in OpenAI's spelling. Never dropped in silence."""
    lasting: bool = False
    """Cache the reply with no expiry, and share it between repeats."""
    judging: bool = False
    """The reply is a verdict or a rating, as opposed to free writing."""
    again: bool = False
    """An earlier reply was invalid or cut off, so ask in the form that is hardest to get wrong."""
    shared: str = ""
    """The start of the prompt, if other checks with the same verdicts may start with it too."""
    cache_shared: bool = False
    """Another request does, so ask the provider to cache it."""

    @property
    def image_count(self) -> int:
        return sum(isinstance(part, MLLMImage) for m in self.messages for part in m.parts)

    @property
    def texts(self) -> list[str]:
        return [part for m in self.messages for part in m.parts if isinstance(part, str)]

    def split_after_shared(self) -> ChatRequest:
        """The same request, with the shared text as a part of its own that can be marked."""
        [text] = self.texts
        parts = [self.shared, text.removeprefix(self.shared)]
        return replace(self, messages=[Message("user", parts)])

    def with_schema_in_prompt(self) -> ChatRequest:
        """The same request, ending with its schema in words for a server that won't enforce it."""
        if self.schema is None:
            return self
        schema = json.dumps(self.schema, ensure_ascii=False, separators=(",", ":"))
        return self.ending_with(
            f"\n\nReply with nothing but one JSON value that fits this JSON schema:\n{schema}"
        )

    def with_schema_if_needed(self) -> ChatRequest:
        """For a model that takes only a prompt. A verdict's prompt already shows its shape."""
        return self if self.judging else self.with_schema_in_prompt()

    def reworded(self, ending: str, words: str, schema: Mapping[str, Any]) -> ChatRequest:
        """The same request of one message, with other words for its ending and another schema."""
        [message] = self.messages
        *parts, last = message.parts
        text = str(last).removesuffix(ending) + words
        reworded = Message(message.role, [*parts, text] if parts else text)
        return replace(self, messages=[reworded], schema=schema)

    def ending_with(self, words: str) -> ChatRequest:
        """The same request, with these words once at the end of the prompt."""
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
    spent: tuple[float | None, float] | None = field(default=None, compare=False)
    """For free writing, the dollars and seconds of the request that gave it. The cache keeps it."""
    read_cache: bool = field(default=False, compare=False)
    """Whether the provider read part of the prompt from its own cache."""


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


class DeadlineError(TransientError):
    """An attempt ran out of time."""


class RejectedError(JudgeError):
    """This judge will never take this request: it is too long, filtered or malformed."""


class TooLongError(RejectedError):
    """The prompt does not fit the model's context, or the account's tokens a minute."""


class AccessError(JudgeError):
    """A bad key, an unknown model, or spent quota."""

    fatal = True


class BudgetError(JudgeError):
    """The user's spend limit is reached. No other judge may be tried."""

    fatal = True


def billed(error: JudgeError, usage: Usage) -> JudgeError:
    """Record what a failed request cost, and return its error."""
    error.usage = usage
    return error
