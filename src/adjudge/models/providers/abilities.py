"""Which optional settings a server takes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal, NamedTuple

from adjudge.models.chat import ChatRequest
from adjudge.models.prompting.forms import CheckSchema

ROOM_TO_THINK = 32_000
"""Output tokens. Hidden reasoning counts against the cap, and OpenAI advises 25,000 for it."""
_BYTES_A_TOKEN = 4
_MOST_KEYED_ITEMS = 3
"""Up to here, the schema that can't miss an item costs little more, and there are few of them."""


class Abilities(NamedTuple):
    """A provider starts from what its vendor documents, and the server's rejections correct it."""

    temperature: bool = True
    top_logprobs: int = 20
    format: Literal["schema", "json", "text"] = "schema"
    lengths: bool = False
    """Whether a schema may bound lengths and line numbers, which keeps a small model on track."""
    cap: int | None = ROOM_TO_THINK
    """The output cap to send. `None` is for a server whose own default is the model's most."""
    cap_names: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
    """The names that the output cap may still go by, likeliest first."""
    needs_cap: bool = False
    rejected_cap: float = math.inf
    """The smallest cap that was too large."""
    extras: frozenset[str] = frozenset({"stream_options"})
    """The provider's own optional fields that may be sent, by name."""
    least_cached: int = 0
    """The fewest tokens that its prompt cache keeps. 0 if it has none that lowers the bill."""
    short_replies: bool = True
    """Whether a check may take a short form, in which a very small model would never stop."""
    few_schemas: bool = False
    """Whether it compiles only so many new schemas a minute."""

    def could_cache(self, request: ChatRequest) -> bool:
        """Whether the text that a request may share is long enough for the prompt cache."""
        size = len(request.shared.encode(errors="replace"))
        return 0 < self.least_cached * _BYTES_A_TOKEN <= size

    def takes_short_form(self, request: ChatRequest) -> bool:
        """Whether this is a check to ask for in rows or groups.

        A check that is asked again stays keyed, so that the server enforces a verdict on each item.
        """
        if not isinstance(schema := request.schema, CheckSchema) or self.format != "schema":
            return False
        if self.lengths or request.again or not self.short_replies:
            return False
        long = schema.count > _MOST_KEYED_ITEMS and (schema.prefers_short or self.few_schemas)
        # A prompt cache keeps the schema too, so that must be the same for any number of items.
        return long or self.could_cache(request)

    def in_best_form(self, request: ChatRequest) -> ChatRequest:
        """A check in the form of reply that suits this server. Any other request as it is."""
        if not isinstance(schema := request.schema, CheckSchema) or self.format != "schema":
            return request
        if self.takes_short_form(request):
            return request.reworded(schema.wording, *schema.short)
        return replace(request, schema=schema.bounded) if self.lengths else request

    def fit(self, request: ChatRequest) -> ChatRequest:
        """The request without the settings that the server rejects."""
        if request.temperature is not None and not self.temperature:
            request = replace(request, temperature=None)
        if request.top_logprobs > self.top_logprobs:
            request = replace(request, top_logprobs=self.top_logprobs)
        return request if self.format == "schema" else request.with_schema_in_prompt()
