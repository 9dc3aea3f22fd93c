"""A user's own object as a judge: anything with `generate` or `a_generate`."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any, Self

from adjudge._internal.foreign import defused, is_from_deepeval
from adjudge._internal.lazy import load
from adjudge._internal.loop import call
from adjudge._internal.values import to_text
from adjudge.errors import AdjudgeError, InputError, JudgeError, describe
from adjudge.images import MLLMImage
from adjudge.models.chat import (
    BadReplyError,
    ChatReply,
    ChatRequest,
    RejectedError,
    TransientError,
)
from adjudge.models.endpoint import Endpoint
from adjudge.models.prompting.render import as_text
from adjudge.models.prompting.schemas import Schema
from adjudge.models.providers.failures import Failure
from adjudge.usage import Usage


class DeepEvalBaseLLM:
    """A base for your own judge. Define `generate`, `a_generate` or both; the rest is optional."""

    cache_identity: str | None = None
    """Text that changes whenever the replies could. Without it, nothing is cached."""

    def __init__(self, model: str | None = None, *args: Any, **kwargs: Any) -> None:
        self.name = model
        self.model = self.load_model()

    def load_model(self, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, "model", None)

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    async def a_generate(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def get_model_name(self, *args: Any, **kwargs: Any) -> str:
        return getattr(self, "name", None) or type(self).__name__

    def supports_multimodal(self) -> bool | None:
        return None


class CustomModel(Endpoint):
    """Gives a user's object deadlines, retries and limits. `settings` are those of any model."""

    def __init__(self, inner: Any, **settings: Any) -> None:
        if isinstance(inner, type):
            raise InputError(f"Pass a judge, not its class: {inner.__name__}().")
        self._methods = [name for name in ("a_generate", "generate") if _defines(inner, name)]
        if not self._methods:
            raise InputError(
                "A judge is a model's name, or an object with `generate` or `a_generate`. "
                f"This {type(inner).__name__} has neither."
            )
        super().__init__(
            str(_declared(inner, "get_model_name") or type(inner).__name__), **settings
        )
        self.inner = inner
        self._from_deepeval = is_from_deepeval(inner)
        if self._from_deepeval:
            load("adjudge.compat.cases:check_version")()
        self._refuses_schema = False
        self.sees_images = _declared(inner, "supports_multimodal") is True or None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies of a metric share the user's object, which may hold a client or weights."""
        return self

    def identity(self) -> str | None:
        declared = _declared(self.inner, "cache_identity")
        if declared is not None and not isinstance(declared, str):
            raise InputError(f"`cache_identity` must be text, not {type(declared).__name__}.")
        return f"custom {declared}" if declared else None

    async def send(self, request: ChatRequest) -> ChatReply:
        if request.parameters:
            raise RejectedError(f"{self.name} takes a prompt, not {', '.join(request.parameters)}.")
        if any(message.role == "tool" or message.fields for message in request.messages):
            raise RejectedError(f"{self.name} takes a prompt, not tool calls or named messages.")
        try:
            returned = await self._generate(request)
        except Exception as error:
            failure = _classified(error)(f"{self.name} failed: {describe(error)}")
            failure.usage = error.usage if isinstance(error, JudgeError) else Usage(1, cost=None)
            raise failure from error
        cost = None
        if isinstance(returned, tuple) and len(returned) == 2:
            returned, cost = returned
        known = isinstance(cost, int | float) and math.isfinite(cost) and cost >= 0
        usage = Usage(calls=1, cost=cost if known else None)
        return ChatReply(text=_text(returned, request), model=self.name, usage=usage)

    async def _generate(self, request: ChatRequest) -> Any:
        name = self._methods[0]
        method = getattr(self.inner, name)
        prompt, arguments = self._arguments(request, inspect.signature(method))
        try:
            return await call(method, prompt, **arguments)
        except NotImplementedError:
            if name == self._methods[-1]:
                raise
            self._methods = self._methods[-1:]
        except TypeError as error:  # It takes **kwargs, and hands them to something that does not.
            if "schema" not in arguments or "keyword argument 'schema'" not in str(error):
                raise
            self._refuses_schema = True
        return await self._generate(request)

    def _arguments(
        self, request: ChatRequest, signature: inspect.Signature
    ) -> tuple[str, dict[str, Any]]:
        named = signature.parameters
        open_ended = any(each.kind is each.VAR_KEYWORD for each in named.values())
        schema = request.schema if isinstance(request.schema, Schema) else None
        arguments: dict[str, Any] = {}
        if not self._refuses_schema:
            if schema and ("schema" in named or open_ended):
                arguments["schema"] = schema.as_class()
            elif "schema" in named and named["schema"].default is signature.empty:
                arguments["schema"] = None
        images: list[MLLMImage] = []
        spell_image: Callable[[MLLMImage], str] = str
        if "images" in named:
            arguments["images"] = images
        elif self._from_deepeval:
            spell_image = load("adjudge.compat.cases:their_image")
        elif request.has_images and not self.sees_images:
            raise RejectedError("its method has no `images` parameter.")

        def spell(part: str | MLLMImage) -> str:
            if isinstance(part, str):
                return defused(part)
            images.append(part)
            return spell_image(part)

        if schema is None or schema.source:  # It may ignore the argument.
            request = request.with_schema_in_prompt()
        return as_text(request, spell), arguments


def as_judge(model: Any, **settings: Any) -> CustomModel:
    return CustomModel(model, **settings)


def _defines(inner: object, name: str) -> bool:
    method = getattr(inner, name, None)
    return callable(method) and getattr(method, "__func__", None) is not vars(DeepEvalBaseLLM)[name]


def _declared(inner: object, name: str) -> Any:
    """An attribute or a method's value. An inherited method may rely on an `__init__` never run."""
    try:
        value = getattr(inner, name)
        return value() if callable(value) else value
    except (AttributeError, NotImplementedError):
        return None


def _text(returned: Any, request: ChatRequest) -> str:
    source = getattr(request.schema, "source", None)
    if source is not None and isinstance(returned, source):
        return str(returned.model_dump_json(by_alias=True, round_trip=True))
    if isinstance(content := getattr(returned, "content", None), str):  # A chat message.
        return content
    return "" if returned is None else to_text(returned)


def _classified(error: Exception) -> type[JudgeError]:
    """Only what is plainly passing is tried again: a bug in the user's code is not."""
    if isinstance(error, AdjudgeError):
        return type(error) if isinstance(error, JudgeError) else JudgeError
    if isinstance(status := getattr(error, "status_code", None), int):
        return Failure(status, None).kind
    if isinstance(error, TimeoutError | ConnectionError):
        return TransientError
    unparsed = type(error).__name__ in ("ValidationError", "JSONDecodeError")
    return BadReplyError if unparsed else JudgeError
