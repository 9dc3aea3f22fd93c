"""A model behind an HTTP API. Each API supplies only its wire format."""

from __future__ import annotations

import importlib
import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

from adjudge._internal.secrets import is_secret
from adjudge.errors import InputError, JudgeError, describe
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    ChatReply,
    ChatRequest,
    Json,
    OnText,
    RejectedError,
    TransientError,
    billed,
)
from adjudge.models.providers import sdk
from adjudge.models.providers.abilities import Abilities
from adjudge.models.providers.base import Provider
from adjudge.models.providers.connection import Connection, Key, checked_key, digest
from adjudge.models.providers.failures import Failure, failure_in, failure_of
from adjudge.models.providers.prices import Tokens, list_price
from adjudge.models.providers.registry import Service
from adjudge.models.providers.schema import portable

CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class RemoteProvider(Provider):
    """It holds settings only, so it is cheap to make. `LLM` describes its arguments."""

    sdk: ClassVar[str]
    """The SDK's module."""
    path: str

    def __init__(
        self,
        service: Service,
        model: str,
        *,
        api_key: Key | None = None,
        base_url: str | None = None,
        temperature: float | None = None,
        generation_kwargs: Mapping[str, Any] | None = None,
        default_headers: Mapping[str, str] | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise InputError(
                f"{model} takes no `{min(unknown)}`. Fields of the request go in "
                "`generation_kwargs`."
            )
        super().__init__(model)
        self.vendor = service.vendor
        self.connection = Connection(service, model, api_key, base_url, default_headers)
        self.assumed = Abilities(**service.abilities)
        self.generation_kwargs = dict(generation_kwargs or {})
        self.temperature = self.generation_kwargs.pop("temperature", temperature)
        if not self.generation_kwargs.keys().isdisjoint({"model", "messages", "stream"}):
            raise InputError("`generation_kwargs` can't set `model`, `messages` or `stream`.")

    # What each API supplies.

    @abstractmethod
    def write(self, request: ChatRequest, abilities: Abilities) -> Json:
        """The body of a request that already fits the abilities."""

    @abstractmethod
    def parse(self, data: Json) -> ChatReply:
        """The reply in a response's body."""

    @abstractmethod
    def fold(self, whole: Json, event: Json) -> str:
        """Add a stream's event to what will be a whole response's body, and return its new text."""

    @abstractmethod
    def make_client(self, http: Any, key: str | None) -> Any:
        """The SDK's client, on this `httpx2.AsyncClient`, with no retries."""

    # What some of them change.

    @property
    def base_url(self) -> str:
        return self.connection.url()

    def client_settings(self) -> Any:
        """Whatever `make_client` depends on besides the URL. It must be hashable."""
        return None

    def client_id(self, key: str | None) -> Any:
        """Providers with the same one share a client. Most send the key with each request."""
        return type(self), self.base_url, self.client_settings()

    def headers(self, key: str | None) -> dict[str, str]:
        """The headers that carry the key and the account."""
        return {"Authorization": f"Bearer {key}"} if key else {}

    async def post(self, client: Any, body: Json, headers: Json) -> Any:
        return await sdk.post(client, self.path, body, headers)

    def events(self, client: Any, body: Json, headers: Json) -> AsyncGenerator[Json]:
        return sdk.events(client, self.path, body, headers)

    def stream_fields(self, abilities: Abilities) -> Json:
        return {"stream": True}

    # One request.

    async def send(
        self, request: ChatRequest, abilities: Abilities, on_text: OnText | None
    ) -> ChatReply:
        try:
            body = self.build(request, abilities)
            client, headers = await self.connect()
            if on_text is None:
                return self.read(request, await self.post(client, body, headers))
            whole: Json = {}
            body |= self.stream_fields(abilities)
            async with aclosing(self.events(client, body, headers)) as events:
                async for event in events:
                    if text := self.fold(whole, event):
                        on_text(text)
            if not whole.get("finished"):
                raise TransientError(f"The stream from {self.name} ended early.")
            return self.read(request, whole)
        except (JudgeError, InputError, Failure):
            raise
        except Exception as error:
            raise failure_of(error) or self._explained(error) from error

    def build(self, request: ChatRequest, abilities: Abilities) -> Json:
        """The body to send."""
        request = abilities.in_best_form(self.with_own_settings(request))
        if (schema := request.schema) is not None and abilities.format == "schema":
            if strict := portable(schema, lengths=abilities.lengths):
                request = replace(request, schema=strict)
            else:
                an_object = schema.get("type") == "object"
                abilities = abilities._replace(format="json" if an_object else "text")
        return self.write(abilities.fit(request), abilities)

    async def connect(self) -> tuple[Any, Json]:
        """This loop's SDK client, and the headers that each request through it must carry."""
        from adjudge.models.providers.http import client_for

        def make(http: Any) -> tuple[Any, Json]:
            client = self.make_client(http, key)
            return client, sdk.isolating_headers(client)

        key = await self.connection.current_key()
        client, isolating = await client_for(self.client_id(key), make)
        return client, sdk.merged(isolating, self.headers(key), self.connection.headers)

    def read(self, request: ChatRequest, data: Any) -> ChatReply:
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

    def describe(self, failure: Failure) -> str:
        said, connection = failure.message.rstrip("."), self.connection
        text = f"{self.name} at {self.base_url} answered {failure.status}: {said or 'no reason'}."
        if 300 <= failure.status < 400:
            return f"{text} Redirects are not followed: give the final address as `base_url`."
        if failure.status in (401, 403) and connection.given_url and connection.given_key is None:
            return f"{text} No key was sent: a `base_url` gets only the key that is given with it."
        return text

    def _explained(self, error: Exception) -> JudgeError:
        """An SDK's error that holds no response."""
        import httpx2

        causes = (error, error.__cause__)
        if lost := next((c for c in causes if isinstance(c, httpx2.TransportError)), None):
            return TransientError(f"Can't reach {self.base_url}: {lost}.")
        if any(isinstance(c, json.JSONDecodeError | UnicodeDecodeError) for c in causes):
            return BadReplyError(f"{self.base_url} did not answer in JSON.")
        no_access = "google.auth" in type(error).__module__ or "credential" in str(error).lower()
        kind = AccessError if no_access else RejectedError
        return kind(f"The call to {self.name} failed: {describe(error)}")

    # The rest of a `Provider`.

    async def prepare(self) -> None:
        self.identity()
        if isinstance(key := self.connection.key(), str):
            checked_key(key)

    def load(self) -> None:
        _load(self.sdk, None if self.token_prices else self.vendor)

    def identity(self) -> str:
        routing = {k: v for k, v in self.connection.headers.items() if not is_secret(k)}
        settings = (self.temperature, self.generation_kwargs, routing, self.client_settings())
        return f"{self.sdk} {self.base_url} {self.name} {settings}"

    def address(self) -> str:
        """Limits and permissions go with the key, so one caller's troubles stay their own."""
        key = self.connection.key()
        secrets = None if callable(key) else key, *self.connection.headers.items()
        return digest((self.base_url, self.name, self.client_settings(), secrets))

    def abilities(self, request: ChatRequest) -> Abilities:
        return self.assumed

    def with_own_settings(self, request: ChatRequest) -> ChatRequest:
        own = request.parameters.keys() | self.generation_kwargs.keys()
        if self.temperature is not None:
            request = replace(request, temperature=self.temperature)
        if not own:
            return request
        return replace(
            request,
            temperature=None if "temperature" in own else request.temperature,
            max_tokens=None if self.own_cap(request) else request.max_tokens,
            top_logprobs=0 if own & {"logprobs", "top_logprobs"} else request.top_logprobs,
        )

    def own_cap(self, request: ChatRequest) -> int | None:
        fields = (request.parameters, self.generation_kwargs)
        return next((own[name] for own in fields for name in CAP_NAMES if own.get(name)), None)


@cache
def _load(sdk: str, vendor: str | None) -> None:
    importlib.import_module(sdk)
    importlib.import_module("adjudge.models.providers.http")
    if vendor:
        list_price(vendor, "", Tokens(0, 0))
