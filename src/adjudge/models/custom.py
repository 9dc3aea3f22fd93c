"""A user's own object as a judge: a framework's model, or anything that can `generate`."""

from __future__ import annotations

import inspect
import math
from abc import ABC
from collections.abc import Callable
from typing import Any, Self

from adjudge._internal.call_options import current_options
from adjudge._internal.foreign import escape_deepeval_tags, is_from_deepeval
from adjudge._internal.lazy import load
from adjudge._internal.loop import call
from adjudge._internal.values import to_text
from adjudge.errors import InputError
from adjudge.images import MLLMImage
from adjudge.models.calling.limits import Limits
from adjudge.models.chat import ChatReply, ChatRequest, RejectedError
from adjudge.models.llm import LLM
from adjudge.models.prompting.render import as_text
from adjudge.models.prompting.schemas import Schema
from adjudge.models.providers.frameworks import framework_of
from adjudge.models.providers.user_object import UserObject
from adjudge.usage import Usage


class DeepEvalBaseLLM(ABC):  # noqa: B024
    """A base for your own judge. Define `generate`, `a_generate` or both; the rest is optional.

    Args:
        model: The model's name.
        args: Ignored, so that a subclass can pass on its own.
        kwargs: Ignored likewise.
    """

    cache_identity: str | None = None
    """Text that changes whenever the replies could. Without it, nothing is cached."""

    def __init__(self, model: str | None = None, *args: Any, **kwargs: Any) -> None:
        self.name = model
        self.model = self.load_model()

    def load_model(self, *args: Any, **kwargs: Any) -> Any:
        """Return your client, which is kept as `self.model`."""
        return getattr(self, "model", None)

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """Answer a prompt with text or, if you take a `schema`, with an instance of it."""
        raise NotImplementedError

    async def a_generate(self, *args: Any, **kwargs: Any) -> Any:
        """`generate`, for async code."""
        raise NotImplementedError

    def get_model_name(self, *args: Any, **kwargs: Any) -> str:
        """The name that results give as their judge."""
        return getattr(self, "name", None) or type(self).__name__

    def supports_multimodal(self) -> bool | None:
        """Whether it can see images. `None` is for unknown."""
        return None


DeepEvalBaseLLM.register(LLM)


class CustomModel(LLM):
    """Gives a user's object deadlines, retries and limits.

    Args:
        inner: The object.
        **settings: Those of any `LLM`, such as `timeout`.
    """

    def __init__(self, inner: Any, **settings: Any) -> None:
        if isinstance(inner, type):
            raise InputError(f"Pass a judge, not its class: {inner.__name__}().")
        own = isinstance(inner, DeepEvalBaseLLM) or hasattr(inner, "a_generate")
        provider = ((not own and framework_of(inner)) or _Generate)(inner)
        super().__init__(provider, **settings)
        self.inner = inner
        self.vision.sees = provider.declared("supports_multimodal") is True or None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies of a metric share the user's object, which may hold a client or weights."""
        return self


class _Generate(UserObject):
    """An object with `generate` or `a_generate`."""

    def __init__(self, inner: Any) -> None:
        self._methods = [name for name in ("a_generate", "generate") if _defines(inner, name)]
        if not self._methods:
            raise InputError(
                "A judge is a model's name, a model of LangChain, LlamaIndex, DSPy or pydantic-ai, "
                f"or an object with `generate` or `a_generate`. This {type(inner).__name__} is "
                "neither."
            )
        if is_from_deepeval(inner):
            load("adjudge.compat.cases:check_version")()
        super().__init__(inner)
        self._refuses_schema = False
        self._threads: dict[int | None, Limits] = {}

    def model_name(self) -> str:
        return str(self.declared("get_model_name") or "")

    async def ask(self, request: ChatRequest) -> ChatReply:
        returned, cost = await self._generate(request), None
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
            if inspect.iscoroutinefunction(method):
                return await method(prompt, **arguments)
            return await self._on_a_thread(lambda: method(prompt, **arguments))
        except NotImplementedError:
            if name == self._methods[-1]:
                raise
            self._methods = self._methods[-1:]
        except TypeError as error:  # It takes **kwargs, and hands them to something that does not.
            if "schema" not in arguments or "keyword argument 'schema'" not in str(error):
                raise
            self._refuses_schema = True
        return await self._generate(request)

    async def _on_a_thread(self, work: Callable[[], Any]) -> Any:
        """A thread can't be stopped at its deadline, so it counts as in flight until it returns."""
        widths = (limits.max_concurrent for limits in current_options().limits)
        most = min(filter(None, widths), default=None)
        threads = self._threads.setdefault(most, Limits(most))
        permit = await threads.admit(None)

        def run() -> Any:
            try:
                return work()
            finally:
                threads.release(permit, Usage())

        return await call(run)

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
        elif is_from_deepeval(self.inner):
            spell_image = load("adjudge.compat.cases:their_image")
        elif request.image_count and self.declared("supports_multimodal") is not True:
            raise RejectedError("its method has no `images` parameter.")

        def spell(part: str | MLLMImage) -> str:
            if isinstance(part, str):
                return escape_deepeval_tags(part)
            images.append(part)
            return spell_image(part)

        return as_text(request.with_schema_if_needed(), spell), arguments


def as_judge(model: Any, **settings: Any) -> CustomModel:
    """Wrap an object of your own as a judge, to give it settings.

    Args:
        model: An object with `generate` or `a_generate`.
        settings: Those of `LLM`, such as `timeout` and `max_retries`.
    """
    return CustomModel(model, **settings)


def _defines(inner: object, name: str) -> bool:
    method = getattr(inner, name, None)
    return callable(method) and getattr(method, "__func__", None) is not vars(DeepEvalBaseLLM)[name]


def _text(returned: Any, request: ChatRequest) -> str:
    source = getattr(request.schema, "source", None)
    if source is not None and isinstance(returned, source):
        return str(returned.model_dump_json(by_alias=True, round_trip=True))
    if isinstance(content := getattr(returned, "content", None), str):  # A chat message.
        return content
    return "" if returned is None else to_text(returned)
