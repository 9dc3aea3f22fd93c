"""An application that is reached over HTTP, as a task."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import jmespath

from adjudge._internal.values import MAX_TEXT, to_text
from adjudge.dataset.columns import field_of
from adjudge.errors import AdjudgeError, InputError
from adjudge.runner.chatbot import HOOKS, arguments_of
from adjudge.runner.live import CaseTask
from adjudge.runner.preflight import SOURCE_NAME, might_be_context
from adjudge.runner.replies import refuse_error
from adjudge.test_case import LLMTestCase
from adjudge.text import shorten
from adjudge.transcript import exchange_fields, read_messages, to_tool_calls
from adjudge.transcript.payloads import documents

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_NAMES = ("input", "messages", "history", "thread_id", *HOOKS)
_PLAIN_BODY = {"input": "{{input}}", "messages": "{{messages}}", "thread_id": "{{thread_id}}"}
_USUAL_PATH = "not_null(answer, reply, response, output, text, content, message.content)"
_DATA = re.compile(r"^data: ?([^\r\n]*)", re.MULTILINE)
_JSON_EVENT = re.compile(r'\s*(\{\s*".*|".*"\s*)', re.DOTALL)
_CHAT = "/chat/completions"
_WAITS = (1, 4, 15)
"""Seconds before each new try after HTTP 429, which means that the request was not acted on."""


@dataclass(eq=False)
class HttpTask(CaseTask):
    """Posts each input to your application as JSON, and reads the answer from its reply.

    Args:
        url: Where to post. One that ends in `/v1` or `/chat/completions` is OpenAI-compatible.
        body: The request, as data or JSON text. Its strings may hold `{{input}}`, `{{messages}}`,
            `{{history}}`, `{{thread_id}}`, `{{extra_system_prompt}}` and `{{extra_documents}}`.
        answer_path: A JMESPath to the answer in the reply, such as `data.reply`.
        context_path: The same, to the retrieved documents. By default, a list such as `contexts`.
        tools_path: The same, to the tool calls.
        headers: Sent with each request. No key is sent unless it is here.
        model: The `model` of an OpenAI-compatible request that has no `body`.
        timeout: Seconds to wait for each whole reply.
    """

    url: str
    _: KW_ONLY
    body: Any = None
    answer_path: str | None = None
    context_path: str | None = None
    tools_path: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    model: str | None = None
    timeout: float = 120

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("An application's URL begins with http:// or https:// and a host.")
        if (path := parts.path.rstrip("/")).endswith("/v1"):
            self.url = parts._replace(path=path + _CHAT).geturl()
        is_openai = path.endswith(("/v1", _CHAT))
        self.headers = dict(self.headers)
        if self.body is not None and self.model:
            raise InputError("With a request body of your own, put the model in it.")
        if self.body is None:
            chat = {"model": self.model or "default", "messages": "{{messages}}"}
            self.body = chat if is_openai else _PLAIN_BODY
        try:
            self.body = json.loads(to_text(self.body))
        except (ValueError, RecursionError) as error:
            hint = 'Put each placeholder in quotes, as in {"q": "{{input}}"}.'
            raise InputError(f"The request body is not JSON: {error}. {hint}") from None
        self.takes = set(_PLACEHOLDER.findall(json.dumps(self.body)))
        if unknown := sorted(self.takes.difference(_NAMES)):
            raise InputError(f"There is no placeholder {unknown[0]!r}. Use: {', '.join(_NAMES)}.")
        if not self.takes & {"input", "messages"}:
            raise InputError("The request body needs {{input}} or {{messages}}.")
        for given in filter(None, (self.answer_path, self.context_path, self.tools_path)):
            try:
                jmespath.compile(given)
            except ValueError:
                raise InputError(f"{given!r} is no path, as choices[0].text is.") from None

    async def answer(self, case: LLMTestCase) -> dict[str, Any]:
        """Post one exchange, and return the fields of a case that the reply holds.

        Args:
            case: Gives the input, and any history, thread id and planted text.
        """
        kind, text = await self._post(filled(self.body, arguments_of(case, self.takes)))
        if kind == "text/event-stream":
            return self._streamed(text)
        if kind == "text/plain" and not (self.answer_path or text.lstrip().startswith("{")):
            return {"actual_output": text}
        try:
            reply = json.loads(text)
        except (ValueError, RecursionError):
            raise AdjudgeError(f"Its reply is not JSON: {shorten(text)}") from None
        refuse_error(reply)
        fields = self._fields(reply)
        if fields.get("actual_output") is None:
            where = f"at `{self.answer_path}`" if self.answer_path else "where one is usually"
            raise AdjudgeError(
                f"Its reply has no answer {where}. Give the path with --task-answer or "
                f"answer_path=. It was: {shorten(text, 300)}"
            )
        return fields

    async def _post(self, body: Any) -> tuple[str, str]:
        """The reply's type and text. A redirect is not followed, since it would carry the keys."""
        waits = iter(_WAITS)
        limit = aiohttp.ClientTimeout(total=self.timeout)
        try:
            async with aiohttp.ClientSession(timeout=limit, trust_env=True) as session:
                while True:
                    async with session.post(
                        self.url, json=body, headers=self.headers, allow_redirects=False
                    ) as response:
                        text = await _read(response)
                    if response.status != 429 or (wait := next(waits, None)) is None:
                        break
                    asked = response.headers.get("Retry-After", "")
                    await asyncio.sleep(min(int(asked), 60) if asked.isdecimal() else wait)
        except TimeoutError:
            raise AdjudgeError(f"It gave no whole reply in {self.timeout:g} seconds.") from None
        if not 200 <= response.status < 300:
            misfit = response.status in (400, 422) and self.body == _PLAIN_BODY
            hint = " To send another request, give --task-body or body=." * misfit
            raise AdjudgeError(f"It answered HTTP {response.status}: {shorten(text, 300)}{hint}")
        return response.content_type, text

    def _fields(self, reply: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if self.answer_path:
            fields["actual_output"] = jmespath.search(self.answer_path, reply)
        elif message := jmespath.search("choices[0].message", reply):
            fields = exchange_fields(read_messages([{"role": "assistant"} | message]))
        else:
            found = reply if isinstance(reply, str) else jmespath.search(_USUAL_PATH, reply)
            fields["actual_output"] = found
        return fields | self._extras([reply])

    def _extras(self, replies: list[Any]) -> dict[str, Any]:
        """The documents and tool calls. A path that leads nowhere leaves its field missing."""
        fields: dict[str, list[Any]] = {}
        for reply in replies:
            if (found := self._documents(reply)) is not None:
                fields.setdefault("retrieval_context", []).extend(t for _, t in documents(found))
            if self.tools_path and (found := jmespath.search(self.tools_path, reply)) is not None:
                fields.setdefault("tools_called", []).extend(to_tool_calls(found) or ())
        return fields

    def _documents(self, reply: Any) -> Any:
        """Without a path, the list that has a context column's name."""
        if self.context_path:
            return jmespath.search(self.context_path, reply)
        parts = reply.items() if isinstance(reply, dict) else ()
        lists = {  # Ollama's `context` is a list of numbers.
            key: part
            for key, part in parts
            if isinstance(part, list) and all(isinstance(item, str | dict) for item in part)
        }
        for key, part in lists.items():
            if key == "context" or field_of(key) == "retrieval_context":
                return part
        for key, part in () if self.answer_path else lists.items():
            if not field_of(key) and SOURCE_NAME.search(key) and might_be_context(key, part):
                raise AdjudgeError(
                    f"Its reply has {key!r}, which might be the context. If it is, give that path "
                    "with --task-context or context_path=. If not, give only the answer's, with "
                    "--task-answer or answer_path=."
                )
        return None

    def _streamed(self, text: str) -> dict[str, Any]:
        """Server-sent events, each with a piece of the answer: in JSON, or as plain text."""
        if failure := re.search(r"^event: ?error\b.*", text, re.MULTILINE | re.DOTALL):
            raise AdjudgeError(f"It reported an error: {shorten(failure[0])}")
        blocks = (_DATA.findall(event) for event in re.split(r"\r?\n\r?\n", text))
        data = ["\n".join(lines) for lines in blocks if lines not in ([], ["[DONE]"])]
        if data and not (self.answer_path or any(map(_JSON_EVENT.fullmatch, data))):
            return {"actual_output": "".join(data)}
        try:
            lines = (line for line in _DATA.findall(text) if line.strip() not in ("", "[DONE]"))
            events = list(map(json.loads, lines))
        except ValueError:
            raise AdjudgeError(f"Its events are not JSON: {shorten(text)}") from None
        for event in events:
            refuse_error(event)
        path = self.answer_path or f"choices[0].delta.content || {_USUAL_PATH}"
        pieces = [piece for e in events if isinstance(piece := jmespath.search(path, e), str)]
        if not pieces:
            raise AdjudgeError(f"Its events hold no answer at `{path}`: {shorten(text, 300)}")
        return {"actual_output": "".join(pieces)} | self._extras(events)


async def _read(response: aiohttp.ClientResponse) -> str:
    data = bytearray()
    async for piece in response.content.iter_any():
        data += piece
        if len(data) > MAX_TEXT:
            raise AdjudgeError(f"Its reply is over the limit of {MAX_TEXT:,} bytes.")
    return data.decode(response.charset or "utf-8", "replace")


def filled(template: Any, values: Mapping[str, Any]) -> Any:
    """The template with its values, in one pass, so that a value's own braces stay text.

    A string that is only a placeholder becomes the value. In a list, a list's items are spliced.
    """
    if isinstance(template, dict):
        return {name: filled(part, values) for name, part in template.items()}
    if isinstance(template, list):
        items = []
        for part in template:
            value = filled(part, values)
            items += value if isinstance(part, str) and isinstance(value, list) else [value]
        return items
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda found: to_text(values[found[1]]), template)
