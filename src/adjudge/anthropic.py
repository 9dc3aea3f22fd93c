"""Anthropic's clients, with each message traced as an `llm` span."""

from typing import Any

import anthropic

from adjudge.compat.clients import trace_calls


class Anthropic(anthropic.Anthropic):
    """Anthropic's client, with each `messages.create` call recorded as a span.

    Args:
        settings: Those of `anthropic.Anthropic`.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        trace_calls(self.messages, "create")


class AsyncAnthropic(anthropic.AsyncAnthropic):
    """Anthropic's async client, with each `messages.create` call recorded as a span.

    Args:
        settings: Those of `anthropic.AsyncAnthropic`.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        trace_calls(self.messages, "create", is_async=True)
