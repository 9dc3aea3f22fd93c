"""A loopback proxy for the judge, which treats every framework alike and counts its calls."""

from __future__ import annotations

import json
import secrets
import time
from collections import Counter
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Self

from aiohttp import web

from adjudge._internal.call_options import current_options, using
from adjudge.bench.frameworks import RowResult
from adjudge.errors import JudgeError, describe
from adjudge.models.calling.reply_store import store
from adjudge.models.chat import AccessError, ChatRequest, Json
from adjudge.models.llm import LLM
from adjudge.models.providers.chat_completions import ChatCompletions
from adjudge.models.providers.connection import digest
from adjudge.models.providers.prices import Tokens
from adjudge.models.wire import ChatBody, completion
from adjudge.usage import Usage

_SAMPLING = (
    *("temperature", "top_p", "top_k", "min_p"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)


@dataclass
class RowCalls:
    """The calls that one framework makes for one row, at a URL of its own."""

    url: str
    owner: tuple[str, ...]
    usage: Usage = field(default_factory=Usage)
    times: list[float] = field(default_factory=list)
    asked: Counter[str] = field(default_factory=Counter)
    failed: dict[str, str] = field(default_factory=dict)

    def checked(self, result: RowResult) -> RowResult:
        """The result with its usage and time, or an error if a call failed for good."""
        if self.failed:
            return RowResult(error=next(iter(self.failed.values())), usage=self.usage)
        timed = self.times and not self.usage.cached_calls
        seconds = max(self.times) - min(self.times) if timed else None
        return replace(result, seconds=seconds, usage=self.usage)


class Meter:
    alias = "gpt-4o"
    """What frameworks are told the judge is. Some use schemas and logprobs only on known names."""

    def __init__(self, judge: LLM, embedder: LLM | None = None) -> None:
        self.judge, self.embedder, self.cache = judge, embedder, current_options().cache
        self.fatal: JudgeError | None = None
        self.seen: dict[str, set[str]] = {"models": set(), "notes": set(), "refused": set()}
        self._rows: dict[str, RowCalls] = {}

    async def __aenter__(self) -> Self:
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def open(self, *owner: str) -> RowCalls:
        key = secrets.token_hex(12)
        self._rows[key] = RowCalls(f"{self.url}/{key}/v1", owner)
        return self._rows[key]

    def summary(self) -> Json:
        """The models that answered, how requests had to change, and hosts that peers asked for."""
        return {"alias": self.alias} | {name: sorted(items) for name, items in self.seen.items()}

    async def _handle(self, http: web.BaseRequest) -> web.Response:
        key, _, route = http.path.lstrip("/").partition("/v1/")
        if (row := self._rows.get(key)) is None:
            self.seen["refused"].add(http.host)
            return _refusal(403, "The meter forwards nothing.")
        row.times.append(time.perf_counter())
        body = await http.content.read()
        asked = digest((route, body))
        try:
            if self.fatal:
                return _refusal(400, str(self.fatal))
            row.asked[asked] += 1
            # A row that asks again gets a new reply, and never shares one with another row.
            reply, usage = await self._cached(route, body, (row.owner, asked, row.asked[asked]))
            row.failed.pop(asked, None)
            row.usage += usage
            return web.json_response(reply)
        except Exception as error:
            row.failed[asked] = describe(error)
            if isinstance(error, JudgeError):
                row.usage += replace(error.usage, calls=1)
                self.fatal = self.fatal or (error if error.fatal else None)
            return _refusal(400, describe(error))  # Not a status to retry: that has been done.
        finally:
            row.times.append(time.perf_counter())

    async def _cached(self, route: str, body: bytes, slot: object) -> tuple[Json, Usage]:
        """A stored reply keeps its price, so a resumed run has the totals of an unbroken one."""
        model, ask = (
            (self.embedder, self._embed) if route == "embeddings" else (self.judge, self._chat)
        )
        provider = getattr(model, "provider", None)  # A chain of judges has none.
        identity = provider.identity() if provider and self.cache else None
        key = bytes.fromhex(digest(("meter", identity, slot)))
        if stored := identity and store.get(key):
            reply, price, notes = json.loads(stored)
        else:
            with using(cache=False):
                reply, usage, notes = await ask(json.loads(body))
            price = astuple(usage)
            if identity:
                store.put(key, json.dumps([reply, price, notes]), lasting=False)
        self.seen["models"].update(filter(None, [reply.get("model")]))
        self.seen["notes"].update(notes)
        return reply, replace(Usage(*price), calls=1, cached_calls=int(bool(stored)))

    async def _chat(self, body: Json) -> tuple[Json, Usage, tuple[str, ...]]:
        reply = await self.judge.chat(self._as_optional(ChatBody.model_validate(body).request()))
        return completion(reply), reply.usage, reply.notes

    def _as_optional(self, request: ChatRequest) -> ChatRequest:
        """Make the settings that a judge may refuse optional, as they are for adjudge."""
        own: dict[str, Any] = dict(request.parameters)
        for name in _SAMPLING:
            own.pop(name, None)
        cap = max(own.pop("max_tokens", 0), own.pop("max_completion_tokens", 0))
        top = own.pop("top_logprobs", 0) or int(own.get("logprobs", 0))
        own.pop("logprobs", None)
        schema, form = None, own.get("response_format", {})
        native = isinstance(getattr(self.judge, "provider", None), ChatCompletions)
        if "json_schema" in form or (form and not native):
            schema = own.pop("response_format").get("json_schema", {}).get("schema")
            schema = schema or {"type": "object"}
        return ChatRequest(
            messages=request.messages,
            schema=schema,
            top_logprobs=top,
            temperature=0,
            max_tokens=cap or None,
            parameters=own,
        )

    async def _embed(self, body: Json) -> tuple[Json, Usage, tuple[str, ...]]:
        import openai

        if not (self.embedder and isinstance(provider := self.embedder.provider, ChatCompletions)):
            raise JudgeError("There is no --embedding-model.")
        client, headers = await provider.connect()
        options = {"headers": headers, "max_retries": 5, "timeout": self.embedder.timeout}
        body["model"] = name = self.embedder.name
        try:
            reply = await client.post("/embeddings", cast_to=object, body=body, options=options)
        except openai.APIStatusError as error:  # Its message may quote the key.
            kind = AccessError if error.status_code in (401, 403, 404) else JudgeError
            raise kind(f"The embedding model {name} answered {error.status_code}.") from None
        read = (reply.get("usage") or {}).get("prompt_tokens", 0)
        return reply, Usage(1, read, 0, provider.price(Tokens(read, 0))), ()


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message}}, status=status)
