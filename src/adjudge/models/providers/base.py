"""One attempt at any provider: write the request, adapt it to the server, read the response."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, aclosing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from adjudge._internal.call_options import current_options
from adjudge.errors import InputError, JudgeError, describe
from adjudge.images import MLLMImage
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatReply,
    ChatRequest,
    RejectedError,
    TransientError,
    billed,
)
from adjudge.models.providers.abilities import Abilities, memory
from adjudge.models.providers.failures import Failure, failure_in, failure_of
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.remote import Remote
from adjudge.models.providers.schema import portable
from adjudge.usage import Usage

T = TypeVar("T")
Json = dict[str, Any]

CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Provider(Remote):
    """A subclass supplies its wire format and its errors."""

    usual: ClassVar[Abilities] = Abilities()
    """What is assumed until the server says otherwise."""
    error_kinds: ClassVar[Mapping[str, type[JudgeError]]] = {}
    """Words in an error that mean more than its status does."""

    @abstractmethod
    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        """The body of a request that already fits the abilities."""

    @abstractmethod
    def parse(self, data: Json) -> ChatReply:
        """The reply in a response's body."""

    @abstractmethod
    async def post(self, client: Any, body: Json, headers: dict[str, str]) -> Any:
        """The response's body."""

    @abstractmethod
    def events(self, client: Any, body: Json, headers: dict[str, str]) -> AsyncGenerator[Json]:
        """The events of a streamed response."""

    @abstractmethod
    def fold(self, whole: Json, event: Json) -> str:
        """Add an event to what will be a whole response's body, and return its new text."""

    def stream_fields(self, abilities: Abilities) -> Json:
        return {"stream": True}

    def fixed_cap(self, request: ChatRequest) -> int | None:
        fields = (request.parameters, self.generation_kwargs)
        return next((own[name] for own in fields for name in CAP_NAMES if own.get(name)), None)

    def wishes(self, request: ChatRequest) -> ChatRequest:
        """The request, with our wishes giving way to the user's and the caller's own settings."""
        own = request.parameters.keys() | self.generation_kwargs.keys()
        if self.temperature is not None:
            request = replace(request, temperature=self.temperature)
        if not own:
            return request
        return replace(
            request,
            temperature=None if "temperature" in own else request.temperature,
            max_tokens=None if self.fixed_cap(request) else request.max_tokens,
            top_logprobs=0 if own & {"logprobs", "top_logprobs"} else request.top_logprobs,
        )

    def build(self, request: ChatRequest, abilities: Abilities) -> Json:
        """The body to send."""
        request = self.wishes(request)
        if (schema := request.schema) is not None and abilities.format == "schema":
            if strict := portable(schema, lengths=abilities.lengths):
                request = replace(request, schema=strict)
            else:
                an_object = schema.get("type") == "object"
                abilities = replace(abilities, format="json" if an_object else "text")
        return self.write(abilities.fit(request), abilities)

    def reply_to(self, request: ChatRequest, data: Any) -> ChatReply:
        """The reply in a response's body, unless it is no answer to the request."""
        try:
            if data.get("error"):
                raise failure_in(data)
            reply = self.parse(data)
            empty = not reply.text.strip() and reply.finish == "stop"
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise BadReplyError(f"{self.name} gave no chat reply: {data!r:.200}") from error
        if empty and not request.parameters:
            raise billed(BadReplyError(f"{self.name} gave an empty reply."), reply.usage)
        return reply

    async def send(self, request: ChatRequest) -> ChatReply:
        client, headers = await self.connect()
        batch = current_options().batch if self.batched else None

        def post(body: Json, abilities: Abilities) -> Awaitable[Any]:
            return batch(self, body) if batch else self.post(client, body, headers)

        with self._errors():
            data, finish = await self._adapting(request, post)
            return finish(data)

    async def send_stream(self, request: ChatRequest) -> AsyncGenerator[str | ChatReply]:
        from adjudge.models.providers.http import closed_with

        client, headers = await self.connect()

        async def start(body: Json, abilities: Abilities) -> tuple[AsyncGenerator[Json], Any]:
            events = self.events(client, body | self.stream_fields(abilities), headers)
            return events, await anext(events, None)

        whole: Json = {}
        with self._errors(), ExitStack() as streams:
            with closed_with(streams):
                (events, event), finish = await self._adapting(request, start)
            async with aclosing(events):
                while event is not None:
                    if text := self.fold(whole, event):
                        yield text
                    event = await anext(events, None)
            if not whole.get("finished"):
                raise TransientError(f"The stream from {self.name} ended early.")
            reply = finish(whole)
        yield reply

    async def _adapting(
        self, request: ChatRequest, post: Callable[[Json, Abilities], Awaitable[T]]
    ) -> tuple[T, Callable[[Any], ChatReply]]:
        """Post, giving up each wish that is refused. Also returns what reads the body."""
        known = memory(self.address(), self.usual)
        abilities, refusals = known.abilities, 0
        while True:
            try:
                response = await post(self.build(request, abilities), abilities)
                break
            except Exception as error:
                failure = failure_of(error)
                if failure is None:
                    raise
                sent = abilities.fit(self.wishes(request))
                fewer = None if self._known_kind(failure) else abilities.after(failure, sent)
                if fewer is None:
                    raise billed(self.classify(failure), Usage(calls=refusals + 1)) from error
                abilities, refusals = fewer, refusals + 1
        if refusals and abilities.lasting:  # Only what worked is remembered.
            known.abilities = abilities

        def finish(data: Any) -> ChatReply:
            reply = self.reply_to(request, data)
            if abilities is self.usual:
                return reply
            notes = reply.notes + abilities.notes(self.wishes(request), self.usual)
            return replace(reply, notes=notes, usage=reply.usage + Usage(calls=refusals))

        return response, finish

    def _known_kind(self, failure: Failure) -> type[JudgeError] | None:
        return next((kind for words, kind in self.error_kinds.items() if failure.says(words)), None)

    def classify(self, failure: Failure) -> JudgeError:
        kind = self._known_kind(failure) or failure.kind
        said = failure.message.rstrip(".")
        text = f"{self.name} at {self.base_url} answered {failure.status}: {said or 'no reason'}."
        if 300 <= failure.status < 400:
            text += " Redirects are not followed: give the final address as `base_url`."
        elif failure.status in (401, 403) and self._url and self._key is None:
            text += " No key was sent: a `base_url` gets only the key that is given with it."
        error = kind(text)
        if isinstance(error, TransientError):
            error.retry_after = failure.retry_after
        return error

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (JudgeError, InputError):
            raise
        except Exception as error:
            import httpx2

            if failure := failure_of(error):
                raise self.classify(failure) from error
            for cause in (error, error.__cause__):
                if isinstance(cause, httpx2.TransportError):
                    raise TransientError(f"Can't reach {self.base_url}: {cause}.") from error
            if isinstance(error, json.JSONDecodeError | UnicodeDecodeError) or isinstance(
                error.__cause__, json.JSONDecodeError
            ):
                raise BadReplyError(f"{self.base_url} did not answer in JSON.") from error
            kind = AccessError if "google.auth" in type(error).__module__ else RejectedError
            raise kind(f"The call to {self.name} failed: {describe(error)}") from error

    def usage(self, tokens: Tokens | None, model: str) -> Usage:
        """Of one call. `None`: the reply gave no counts."""
        if tokens is None:
            return Usage(calls=1, cost=None)
        cost = self.price(tokens, model)
        if cost is None and model != self.name:
            cost = self.price(tokens)
        return Usage(1, tokens.input, tokens.output, cost)

    def translated(self, request: ChatRequest, names: Mapping[str, str]) -> Json:
        """A caller's OpenAI fields under this provider's names."""
        fields = {
            name: value
            for name, value in request.parameters.items()
            if value is not None and (name in names or not _neutral(name, value))
        }
        if unknown := sorted(fields.keys() - names.keys()):
            raise RejectedError(
                f"{self.name} can't take {', '.join(unknown)}. It takes: {', '.join(names)}."
            )
        if isinstance(fields.get("stop"), str):
            fields["stop"] = [fields["stop"]]
        return {names[name]: value for name, value in fields.items()}


def _neutral(name: str, value: object) -> bool:
    """Whether a field asks for nothing, as many that OpenAI's clients send by default do."""
    usual = (name, value) in (("n", 1), ("response_format", {"type": "text"}))
    return usual or (not value and name != "seed")


def turns(
    request: ChatRequest, write: Callable[[str | MLLMImage], Json]
) -> tuple[list[Json], list[tuple[str, list[Json]]]]:
    """The system messages' parts, and each other message's role and parts."""
    system, others = [], []
    for message in request.messages:
        if message.role == "tool" or message.fields:
            raise RejectedError("Tool calls and named messages need an OpenAI-compatible model.")
        parts = [write(part) for part in message.parts if not isinstance(part, str) or part.strip()]
        if message.role == "system":
            system += parts
        else:
            others.append((str(message.role), parts))
    return system, others
