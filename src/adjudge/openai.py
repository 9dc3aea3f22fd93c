"""OpenAI's clients, with each completion or response traced as an `llm` span."""

from typing import Any

import openai

from adjudge.compat.clients import trace_calls


class OpenAI(openai.OpenAI):
    """OpenAI's client, with each chat completion and response recorded as a span.

    Args:
        settings: Those of `openai.OpenAI`.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for resource in (self.chat.completions, self.responses):
            trace_calls(resource, "create", "parse")


class AsyncOpenAI(openai.AsyncOpenAI):
    """OpenAI's async client, with each chat completion and response recorded as a span.

    Args:
        settings: Those of `openai.AsyncOpenAI`.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for resource in (self.chat.completions, self.responses):
            trace_calls(resource, "create", "parse", is_async=True)
