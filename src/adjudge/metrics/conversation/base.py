"""What the conversation metrics share: the transcript, and a verdict on each turn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from adjudge._internal.values import to_text
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.questions import Material
from adjudge.results import Evidence, Passage
from adjudge.test_case import ConversationalTestCase, Turn

REPLIES = "The items are the assistant's turns in the conversation. "


class BaseConversationalMetric(BaseMetric):
    """The base class for metrics that score a whole conversation.

    Each of its `fields` must be on the conversation, or on at least one turn.
    """

    case_type = ConversationalTestCase
    fields: Sequence[str] = ("turns",)

    def check_case(self, case: object) -> None:
        if isinstance(case, ConversationalTestCase):
            parts = (case, *case.turns)
            self._check_fields(lambda name: any(getattr(p, name, None) is not None for p in parts))
        else:
            super().check_case(case)


def turn_lines(turns: Sequence[Turn], extras: Sequence[str] = (), start: int = 0) -> list[str]:
    """Each turn as JSON, so that nothing said in one can pass for a speaker or a source."""
    return [
        to_text(
            {"turn": number, "role": turn.role, "content": turn.content}
            | {name: getattr(turn, name) for name in extras if getattr(turn, name, None)}
        )
        for number, turn in enumerate(turns, start + 1)
    ]


class TurnMetric(BaseConversationalMetric, JudgedMetric):
    """The share of one speaker's turns that get the good verdict."""

    speaker: ClassVar[str] = "assistant"
    extras: ClassVar[Sequence[str]] = ("tools_called",)
    """What the judge sees of a turn, beside its role and content."""
    counted: ClassVar[str]
    """Finishes the words "3 of 4"."""
    sees_system_prompt: ClassVar[bool] = True

    def background(self, case: ConversationalTestCase) -> Material:
        """What the judge reads beside the turns."""
        return {}

    def passages(self, case: ConversationalTestCase, indexes: Sequence[int]) -> list[Passage]:
        """What is judged of some turns. By default, each one's whole text.

        Args:
            case: The conversation.
            indexes: The turns' positions.
        """
        texts = ((index, case.turns[index].content) for index in indexes)
        return [
            Passage(text, "turns", index, 0, len(text)) for index, text in texts if text.strip()
        ]

    def windows(self, spoken: list[int], end: int) -> Iterator[tuple[int, int, list[int]]]:
        """For each call, the range of turns that it shows and the turns that it judges.

        Args:
            spoken: The positions of the turns to judge.
            end: The number of turns.
        """
        yield 0, end, spoken

    async def judge_turns(self, case: ConversationalTestCase) -> list[Evidence]:
        """Get a verdict on each passage of the speaker's turns."""
        spoken = [index for index, turn in enumerate(case.turns) if turn.role == self.speaker]
        has_rules = self.sees_system_prompt and case.system_prompt
        rules = material(case, "system_prompt") if has_rules else {}
        evidence = []
        for start, end, judged in self.windows(spoken, len(case.turns)):
            passages = self.passages(case, judged)
            shown = {"turn": turn_lines(case.turns[start:end], self.extras, start)}
            items = [f"Turn {(each.index or 0) + 1}: {each.text}" for each in passages]
            evidence += await self.judge_each(
                passages, {**rules, **shown, **self.background(case)}, items=items
            )
        return evidence

    async def assess(self, case: ConversationalTestCase) -> Outcome:
        empty = Outcome(None, f"No turn of the {self.speaker} has anything to judge.")
        return self.share(await self.judge_turns(case), self.counted, empty=empty)


@dataclass
class WindowedMetric(TurnMetric):
    """With a `window_size`, a reply is judged on only that many exchanges, its own included.

    Args:
        window_size: How many exchanges the judge sees. By default, all.
    """

    window_size: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.window_size is not None:
            whole_number("window_size", self.window_size)

    def windows(self, spoken: list[int], end: int) -> Iterator[tuple[int, int, list[int]]]:
        size = self.window_size or len(spoken)
        if first := spoken[:size]:
            yield 0, first[-1] + 1, first
        for before, reply in zip(spoken, spoken[size:], strict=False):
            yield before + 1, reply + 1, [reply]
