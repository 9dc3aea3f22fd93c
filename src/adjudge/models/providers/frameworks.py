"""A model object of LangChain, LlamaIndex, DSPy or pydantic-ai, called through its own API."""

from __future__ import annotations

import base64
from abc import abstractmethod
from typing import Any, NamedTuple

from adjudge.images import MLLMImage
from adjudge.models.chat import ChatReply, ChatRequest, Json, RejectedError
from adjudge.models.prompting.render import as_text
from adjudge.models.providers.chat_completions import content_part
from adjudge.models.providers.prices import Tokens
from adjudge.models.providers.user_object import UserObject

_CUT_OFF = ("length", "max_tokens", "max_output_tokens")


class _Returned(NamedTuple):
    text: str
    model: str | None = None
    finish: object = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Framework(UserObject):
    """The object keeps its own settings, such as its temperature and output cap."""

    vendor = ""

    @abstractmethod
    async def complete(self, parts: list[str | MLLMImage]) -> _Returned:
        """Send one user message."""

    async def ask(self, request: ChatRequest) -> ChatReply:
        request = request.with_schema_if_needed()
        parts = [part for message in request.messages for part in message.parts]
        text, model, finish, read, written = await self.complete(
            parts if request.image_count else [as_text(request)]
        )
        model = model or self.name
        return ChatReply(
            text=text,
            model=model,
            finish="length" if str(finish).lower() in _CUT_OFF else "stop",
            usage=self.usage(Tokens(read, written or 0) if read else None, model),
        )


class LangChain(_Framework):
    """A chat model, a text model, or a runnable that wraps one, as `bind` makes."""

    def model_name(self) -> Any:
        return getattr(self.inner, "model_name", None) or getattr(self.inner, "model", None)

    async def complete(self, parts: list[str | MLLMImage]) -> _Returned:
        content = [content_part(part) for part in parts]
        plain = len(parts) == 1 and isinstance(parts[0], str)
        reply = await self.inner.ainvoke(
            parts[0] if plain else [{"role": "user", "content": content}]
        )
        if isinstance(reply, str):
            return _Returned(reply)
        about, usage = reply.response_metadata, reply.usage_metadata or {}
        return _Returned(
            str(reply.text),
            about.get("model_name") or about.get("model"),
            about.get("finish_reason") or about.get("stop_reason") or about.get("done_reason"),
            usage.get("input_tokens"),
            usage.get("output_tokens"),
        )


class LlamaIndex(_Framework):
    def model_name(self) -> Any:
        return getattr(self.inner, "model", None) or self.inner.metadata.model_name

    async def complete(self, parts: list[str | MLLMImage]) -> _Returned:
        from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock

        def block(part: str | MLLMImage) -> Any:
            if isinstance(part, str):
                return TextBlock(text=part)
            if (data := part.data()) is None:
                return ImageBlock(url=part.url)
            return ImageBlock(image=base64.b64decode(data), image_mimetype=part.mimeType)

        reply = await self.inner.achat([ChatMessage(role="user", blocks=list(map(block, parts)))])
        counts: Json = reply.additional_kwargs
        [choice, *_] = getattr(reply.raw, "choices", None) or [None]
        return _Returned(
            reply.message.content or "",
            getattr(reply.raw, "model", None),
            getattr(choice, "finish_reason", None),
            counts.get("prompt_tokens"),
            counts.get("completion_tokens"),
        )


class DSPy(_Framework):
    def model_name(self) -> Any:
        return self.inner.model

    async def complete(self, parts: list[str | MLLMImage]) -> _Returned:
        if not all(isinstance(part, str) for part in parts):
            raise RejectedError("a DSPy model is sent text only.")
        lm = self.inner.copy()  # With a history of its own, which is where DSPy reports usage.
        # DSPy's cache would answer a retry or a repeat with the first reply.
        [output, *_] = await lm.acall(parts[0], cache=False)
        text = (output.get("text") if isinstance(output, dict) else output) or ""
        if not lm.history:
            return _Returned(text)
        reply = lm.history[-1]["response"]
        usage = reply.usage
        return _Returned(
            text, reply.model, reply.finish_reason, usage.input_tokens, usage.output_tokens
        )


class PydanticAI(_Framework):
    def model_name(self) -> Any:
        return self.inner.model_name

    async def complete(self, parts: list[str | MLLMImage]) -> _Returned:
        from pydantic_ai import BinaryContent, ImageUrl, ModelRequest, UserPromptPart
        from pydantic_ai.direct import model_request

        def item(part: str | MLLMImage) -> Any:
            if isinstance(part, str):
                return part
            if (data := part.data()) is None:
                return ImageUrl(part.url or "")
            return BinaryContent(base64.b64decode(data), media_type=part.mimeType or "")

        prompt = ModelRequest(parts=[UserPromptPart(list(map(item, parts)))])
        reply = await model_request(self.inner, [prompt])
        counts = reply.usage.input_tokens, reply.usage.output_tokens
        return _Returned(reply.text or "", reply.model_name, reply.finish_reason, *counts)


_BASE_CLASSES: dict[tuple[str, str], type[_Framework]] = {
    ("langchain_core", "Runnable"): LangChain,
    ("llama_index", "BaseLLM"): LlamaIndex,
    ("dspy", "BaseLM"): DSPy,
    ("pydantic_ai", "Model"): PydanticAI,
}


def framework_of(model: object) -> type[UserObject] | None:
    """The provider for this object, if it is a framework's model. No framework is imported."""
    bases = ((base.__module__.partition(".")[0], base.__name__) for base in type(model).__mro__)
    return next((_BASE_CLASSES[base] for base in bases if base in _BASE_CLASSES), None)
