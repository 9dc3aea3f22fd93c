"""`Golden` and `ConversationalGolden`, with DeepEval's arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge._internal.cases import as_case
from adjudge._internal.values import as_texts, plain, to_text
from adjudge.errors import InputError
from adjudge.test_case import METADATA_FIELDS, ConversationalTestCase, LLMTestCase, Turn
from adjudge.test_case.turn import metadata_property

GOLDEN_METADATA_FIELDS = ("id", "source_file", *METADATA_FIELDS)


class _GoldenFields:
    """Notes such as `source_file` live in `metadata`."""

    metadata: dict[str, Any] | None
    source_file = metadata_property("source_file")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        notes = {
            name: v for name in GOLDEN_METADATA_FIELDS if (v := kwargs.pop(name, None)) is not None
        }
        super().__init__(*args, **kwargs)
        if notes:
            self.metadata = (self.metadata or {}) | notes


class Golden(_GoldenFields, LLMTestCase):
    """A test case that may still lack its answer.

    Args:
        args: Those of `LLMTestCase`.
        kwargs: The same, and `source_file`, which is kept in `metadata`.
    """


@dataclass(kw_only=True)
class Persona:
    """Who a simulated user is. It becomes the golden's `user_description`.

    Args:
        characteristics: What the user is like, and how they write.
        name: The user's name.
        metadata: Anything else about them.
    """

    characteristics: str
    name: str | None = None
    metadata: Mapping[str, Any] | None = None


class ConversationalGolden(_GoldenFields, ConversationalTestCase):
    """A conversation that has yet to be played.

    Args:
        scenario: The user's situation and what they want. A model plays them from it.
        expected_outcome: How it should end.
        user_description: Who the user is, and how they write.
        user_turns: A script of what the user says.
        persona: DeepEval's other spelling of `user_description`.
        fields: The others of a `ConversationalTestCase`.
    """

    def __init__(
        self,
        scenario: str | None = None,
        expected_outcome: str | None = None,
        user_description: str | None = None,
        *,
        user_turns: Sequence[str] | None = None,
        persona: Persona | None = None,
        **fields: Any,
    ) -> None:
        turns = fields.pop("turns", None) or []
        if script := as_texts("user_turns", user_turns):
            if turns:
                raise InputError("Give `turns` or `user_turns`, not both.")
            turns = [Turn("user", text) for text in script]
        if persona:
            parts = filter(None, (persona.name, persona.characteristics, persona.metadata))
            user_description = "\n".join(map(to_text, parts))
        super().__init__(turns, scenario, expected_outcome, user_description, **fields)

    @property
    def persona(self) -> Persona | None:
        """The `user_description`, in DeepEval's shape."""
        return Persona(characteristics=self.user_description) if self.user_description else None


def as_golden(value: object) -> Golden | ConversationalGolden:
    """A copy of any case, as the golden of its kind."""
    case = as_case(value)
    return (Golden if isinstance(case, LLMTestCase) else ConversationalGolden)(**plain(case))
