"""A loopback server that stands in for OpenAI, Anthropic and Gemini.

    with StandIn() as server:                  # or the `standin` fixture
        model = LocalModel("m", base_url=server.base_url)

By default it fills the request's JSON schema (the first value of a string enum, the highest of an
integer enum, two items in an array), and says `SENTENCE` if there is no schema. To script it, set
`respond` to a function, sync or async, from a `Request` to one of:

    None                                       the default answer
    "text" or {"some": "json"}                 the model's answer
    Response(finish="length")                  the default answer, cut off half-way
    Response(status=429, headers={"retry-after": "1"})
    Response(status=400, error={"message": "Unsupported", "param": "temperature"})
    Response(hang=True), Response(drip=0.1), Response(disconnect=True), Response(body=b"<html>")

`server.script(a, b)` gives those answers in turn, then the default. A sync function runs on the
server's loop, so it must not block. As a process, for benchmarks (`GET /stats` gives counts):

    python tests/standin.py --port 8000 --latency 0.3 --rate 100
"""

import argparse
import asyncio
import collections
import inspect
import json
import math
import random
import re
import threading
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from standin_wire import Answer, event_bytes

SENTENCE = "The stand-in gives this answer."


def fill(schema, root=None):
    """A value that fits a JSON schema."""
    root = root or schema
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return fill(target, root)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return fill(next((o for o in options if o.get("type") != "null"), options[0]), root)
    if "const" in schema:
        return schema["const"]
    if values := schema.get("enum"):
        return max(values) if all(type(value) is int for value in values) else values[0]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {name: fill(part, root) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        if "prefixItems" in schema:
            return [fill(part, root) for part in schema["prefixItems"]]
        count = min(max(2, schema.get("minItems", 0)), schema.get("maxItems", math.inf))
        return [fill(schema.get("items", {}), root) for _ in range(count)]
    if kind in ("integer", "number"):
        return schema.get("maximum", max(1, schema.get("minimum", 1)))
    return {"boolean": True, "null": None}.get(kind, SENTENCE)


def _short_verdicts(prompt, schema):
    """The good verdict for each item, if a check asks for rows or groups."""
    if not (schema and (asked := re.search(r"from 1 to (\d+)(?: once)?: \{", prompt))):
        return None
    numbers = list(range(1, int(asked[1]) + 1))
    first, *others = schema["properties"]
    if first != "rows":
        return {first: numbers} | {label: [] for label in others}
    good = prompt.rpartition("\nVerdicts:\n")[2].partition(":")[0]
    line = [1] if "context line" in prompt[asked.end() :] else []
    return {"rows": [[number, *line, good] for number in numbers]}


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part)
    elif isinstance(value, dict):
        for name in ("content", "parts", "text"):
            yield from _texts(value.get(name))


@dataclass
class Request:
    path: str
    """With any query."""
    headers: Mapping[str, str]
    """Looked up in any letter case."""
    body: Any
    """Parsed if it is JSON, else bytes."""
    number: int = 0
    """Counts from 0, in order of arrival."""
    method: str = "POST"
    time: float = field(default_factory=time.monotonic)

    @property
    def protocol(self):
        if "enerateContent" in self.path:
            return "gemini"
        claude = self.path.partition("?")[0].endswith(("/messages", "/invoke", "awPredict"))
        return "anthropic" if claude else "openai"

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def prompt(self):
        """The text of all the messages."""
        names = ("system", "systemInstruction", "messages", "contents")
        return "\n".join(_texts([self.body.get(name) for name in names]))

    @property
    def schema(self):
        """The schema that the server is asked to enforce, if any."""
        return (
            self.body.get("response_format", {}).get("json_schema", {}).get("schema")
            or self.body.get("output_config", {}).get("format", {}).get("schema")
            or self.body.get("generationConfig", {}).get("responseJsonSchema")
        )

    def default(self):
        """The answer that the stand-in would give, to change and return."""
        if short := _short_verdicts(self.prompt, self.schema):
            return short
        if self.schema:
            return fill(self.schema)
        return "green, orange" if "two colours" in self.prompt else SENTENCE  # The image probe.


@dataclass
class Response:
    content: Any = None
    """The model's answer: text, or a value to write as JSON. `None` is the default answer."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    error: dict | str | None = None
    """The `error` member of the body, or just its message."""
    body: Any = None
    """The whole body instead, as bytes, text or JSON."""
    finish: str = "stop"
    """`stop`, `length` (which halves a default answer), `content_filter`, or a provider's word."""
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Each is a quarter of the characters unless given."""
    cache_read: int = 0
    cache_write: int = 0
    """How many of the input tokens were read from the provider's cache, and written to it."""
    probabilities: dict | None = None
    """A token's alternatives, as in `{"7": {"7": 0.6, "8": 0.4}}`. Other tokens are certain."""
    logprobs: bool = True
    """Whether to give logprobs when they are asked for."""
    tool_calls: list | None = None
    """In OpenAI's shape, for its protocol only."""
    delay: float = 0
    hang: bool = False
    drip: float = 0
    """Seconds between the bytes of a body, or the events of a stream."""
    disconnect: bool = False
    """Close the connection: at once, or half-way through a stream."""


class StandIn:
    """Serves on a thread while it is entered. Every attribute may be changed at any time."""

    def __init__(self, respond=None, *, latency=0.0, rate=None, port=0, record=True):
        self.respond = respond
        self.latency = latency
        """Seconds before each answer."""
        self.rate = rate
        """Requests allowed in any one second. Others get a 429 with `rate_headers`."""
        self.rate_headers = {}
        self.requests = []
        self.statuses = collections.Counter()
        self.count = self.concurrency = self.peak_concurrency = self.prompt_characters = 0
        self.port, self._record = port, record
        self._admitted = collections.deque()
        self._failure = None

    @property
    def url(self):
        """The origin: the `base_url` of Anthropic and Gemini, and Azure's endpoint."""
        return f"http://127.0.0.1:{self.port}"

    @property
    def base_url(self):
        return f"{self.url}/v1"

    def script(self, *answers):
        """Give these answers in turn, then the default."""
        waiting = iter(answers)
        self.respond = lambda request: next(waiting, None)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._failure:
            raise AssertionError(f"The stand-in failed:\n{self._failure}")

    async def _start(self):
        self._server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._listener = await self._loop.create_server(
            self._server, "127.0.0.1", self.port, backlog=4096
        )
        self.port = self._listener.sockets[0].getsockname()[1]

    async def _stop(self):
        self._listener.close()
        for connection in self._server.connections:
            connection.force_close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _over_rate(self, now):
        while self._admitted and self._admitted[0] <= now - 1:
            self._admitted.popleft()
        if len(self._admitted) >= self.rate:
            return True
        self._admitted.append(now)
        return False

    async def _handle(self, http):
        if http.path == "/stats":
            names = ("count", "statuses", "peak_concurrency", "prompt_characters")
            return web.json_response({name: getattr(self, name) for name in names})
        body = await http.content.read()
        if body and http.content_type == "application/json":
            body = json.loads(body)
        request = Request(http.path_qs, http.headers, body, self.count, http.method)
        self.count += 1
        if isinstance(body, dict):
            self.prompt_characters += len(request.prompt)
        if self._record:
            self.requests.append(request)
        self.concurrency += 1
        self.peak_concurrency = max(self.peak_concurrency, self.concurrency)
        try:
            response = await self._decide(request)
            self.statuses[response.status] += 1
            return await self._write(http, request, response)
        except ConnectionError:
            return web.Response()
        except Exception:
            self._failure = traceback.format_exc()
            return web.Response(status=418, text=self._failure)
        finally:
            self.concurrency -= 1

    async def _decide(self, request):
        if self.rate is not None and self._over_rate(request.time):
            return Response(status=429, headers=self.rate_headers, error="Rate limit reached.")
        response = self.respond and self.respond(request)
        if inspect.isawaitable(response):
            response = await response
        if not isinstance(response, Response):
            response = Response(response)
        if wait := math.inf if response.hang else self.latency + response.delay:
            await asyncio.sleep(min(wait, 3600))
        return response

    async def _write(self, http, request, response):
        body, status, stream = response.body, response.status, False
        if body is None and (response.error or status != 200):
            error = response.error or f"The stand-in answers {status}."
            body = {"error": {"message": error} if isinstance(error, str) else error}
        elif body is None and not isinstance(request.body, dict):
            body, status = {"error": {"message": "Not found."}}, 404
        elif body is None:
            stream = request.body.get("stream") or "streamGenerateContent" in request.path
            body = getattr(Answer(request, response), request.protocol)(stream)
        if stream:
            kind, pieces = "text/event-stream", [event_bytes(event) for event in body]
        else:
            kind = "application/json" if isinstance(body, dict | list) else "text/html"
            body = json.dumps(body) if kind == "application/json" else body
            body = body.encode() if isinstance(body, str) else body
            pieces = [bytes([byte]) for byte in body] if response.drip else []
        headers = {"content-type": kind, **{k.lower(): v for k, v in response.headers.items()}}
        if not pieces and not response.disconnect:
            return web.Response(body=body, status=status, headers=headers)
        out = web.StreamResponse(status=status, headers=headers)
        for piece in pieces[: len(pieces) // 2] if response.disconnect else pieces:
            await out.prepare(http)
            await out.write(piece)
            await asyncio.sleep(response.drip)
        if response.disconnect:
            http.transport.close()
        return out


def faulty(throttled=0.0, failed=0.0, truncated=0.0, seed=0):
    """A `respond` function that gives these shares of 429s, 500s and cut-off answers at random."""
    chance = random.Random(seed)
    outcomes = [Response(status=429), Response(status=500), Response(finish="length"), None]
    shares = [throttled, failed, truncated, 1 - throttled - failed - truncated]
    return lambda request: chance.choices(outcomes, shares)[0]


def main():
    parser = argparse.ArgumentParser(description="Stand in for a judge. Prints its base URL.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="seconds before each answer")
    parser.add_argument("--rate", type=int, help="requests allowed a second")
    parser.add_argument("--retry-after", help="the header to send when over the rate")
    parser.add_argument("--no-logprobs", action="store_true", help="never give logprobs")
    for share in ("throttled", "failed", "truncated"):
        parser.add_argument(f"--{share}", type=float, default=0, help="a share of the requests")
    options = parser.parse_args()
    fault = faulty(options.throttled, options.failed, options.truncated)
    server = StandIn(
        lambda request: fault(request) or Response(logprobs=not options.no_logprobs),
        latency=options.latency,
        rate=options.rate,
        port=options.port,
        record=False,
    )
    if options.retry_after:
        server.rate_headers = {"retry-after": options.retry_after}
    with server:
        print(server.base_url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
