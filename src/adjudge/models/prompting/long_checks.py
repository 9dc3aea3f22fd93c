"""Splits a check that is too long for one request, at a cost in proportion to its size."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from adjudge._internal.call_options import current_options
from adjudge._internal.loop import in_thread
from adjudge.errors import JudgeError, most_serious
from adjudge.models.chat import TooLongError
from adjudge.questions import Answer, Check
from adjudge.usage import Usage

if TYPE_CHECKING:
    from adjudge.retrieval import Context

Ask = Callable[[Check], Awaitable[Answer[Any]]]

MAX_ITEMS = 40
"""In one request. Beyond this, judges lose their place and schemas meet providers' limits."""
MAX_COPIES = 4
"""How many times over the parts of a check may repeat its material, or their items' length."""
EXCERPTED = (
    "The text was too long to show whole, so each item was judged on the passages that bear on it."
)

_PARTS_AT_ONCE = 32
"""Bounds the prompts in memory, and the requests that are paid for after one has failed."""
_LEAST_PER_ITEM, _MOST_PER_ITEM = 400, 4000
"""Characters of passages for one item: from one whole line, to as many as still add evidence."""
_CONTEXTS = ("context", "retrieval_context")
"""Material that is evidence for the items. A judge too small for any other can't do the check."""


async def answer_in_parts(check: Check, ask: Ask) -> Answer[Any]:
    """Answer a check in as many requests as it needs.

    Args:
        check: The whole check.
        ask: Answers a check in one request, or raises `TooLongError`.
    """
    parts = _Parts(check, ask)
    if 0 < len(check.items) <= MAX_ITEMS:
        return await parts.answer(check.items, None)
    waiting = enumerate(parts.planned())
    outcomes: dict[int, Answer[Any] | Exception] = {}

    async def work() -> None:
        for number, (items, budget) in waiting:
            if parts.failed:
                return
            try:
                outcomes[number] = await parts.answer(items, budget)
            except Exception as error:
                outcomes[number], parts.failed = error, True

    await asyncio.gather(*(work() for _ in range(_PARTS_AT_ONCE)))
    return _joined([outcomes[number] for number in sorted(outcomes)])


class _Parts:
    """The parts of one check. Each has some of the items, and the material or an excerpt of it."""

    def __init__(self, check: Check, ask: Ask) -> None:
        self.failed = False
        self._check, self._ask = check, ask
        self._contexts: dict[str, Context] = {}
        self._selecting = asyncio.Lock()

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {name: _size(value) for name, value in self._check.material.items()}

    def planned(self) -> Iterator[tuple[Sequence[str], dict[str, int]]]:
        """Each part's items, and how many characters of each over-long field it may show."""
        items = self._check.items
        count = -(-len(items) // MAX_ITEMS)
        for number in range(count):
            part = items[len(items) * number // count : len(items) * (number + 1) // count]
            least = max(MAX_COPIES * _size(part), _LEAST_PER_ITEM * len(part))
            shares = {name: MAX_COPIES * size // count for name, size in self._sizes.items()}
            budgets = {name: max(share, least) for name, share in shares.items()}
            yield part, {name: most for name, most in budgets.items() if most < self._sizes[name]}

    async def answer(self, items: Sequence[str], budgets: dict[str, int] | None) -> Answer[Any]:
        """Answer one part. While the judge finds it too long, halve it."""
        part = self._check if items is self._check.items else replace(self._check, items=items)
        if budgets:
            async with self._selecting:  # Off the loop, since a long text takes seconds to index.
                excerpts = await in_thread(self._excerpts, items, budgets)
            part = replace(part, material={**part.material, **excerpts})
        try:
            answer = await self._ask(part)
        except TooLongError as error:
            # The next judge of a chain may be able to read it whole.
            if current_options().has_fallback or not (
                smaller := self._smaller(part, budgets or {})
            ):
                raise
            outcomes: list[Answer[Any] | Exception] = [Answer([], "", error.usage)]
            try:
                for fewer_items, lower_budgets in smaller:
                    outcomes += [await self.answer(fewer_items, lower_budgets)]
            except JudgeError as failure:
                outcomes.append(failure)
            return _joined(outcomes)
        return replace(answer, notes=(*answer.notes, EXCERPTED)) if budgets else answer

    def _smaller(
        self, part: Check, budgets: dict[str, int]
    ) -> list[tuple[Sequence[str], dict[str, int]]]:
        """Parts to ask in place of one that is too long, or none if nothing would help."""
        items, sizes = part.items, {name: _size(value) for name, value in part.material.items()}
        name = next((name for name in _CONTEXTS if name in sizes), "")
        context = sizes.pop(name, 0)
        if sum(sizes.values()) > 2 * (context + _size(items)):
            return []
        if context > _size(items) and context // 2 >= _LEAST_PER_ITEM * len(items):
            return [(items, budgets | {name: min(context // 2, _MOST_PER_ITEM * len(items))})]
        if len(items) == 1:
            return []
        if name in budgets:
            budgets = budgets | {name: max(context // 2, _LEAST_PER_ITEM)}
        return [(items[: len(items) // 2], budgets), (items[len(items) // 2 :], budgets)]

    def _excerpts(self, items: Sequence[str], budgets: dict[str, int]) -> dict[str, list[str]]:
        """For each of these fields, the passages that bear on the items, in their own order."""
        from adjudge.retrieval import Context

        material, excerpts = self._check.material, {}
        about = str(material.get("input", ""))[-_MOST_PER_ITEM:]
        for name, budget in budgets.items():
            if name not in self._contexts:
                value = material[name]
                self._contexts[name] = Context([value] if isinstance(value, str) else value)
            context, share = self._contexts[name], min(budget // len(items), _MOST_PER_ITEM)
            lines = {line for item in items for line in context.select(item, share, about)}
            excerpts[name] = [context.passage(list(lines))]
        return excerpts


def _size(texts: str | Sequence[str]) -> int:
    return len(texts) if isinstance(texts, str) else sum(map(len, texts))


def _joined(outcomes: Sequence[Answer[Any] | Exception]) -> Answer[Any]:
    """The parts' answers as one, or one error that bears the cost of them all."""
    usage = sum((o.usage for o in outcomes if isinstance(o, Answer | JudgeError)), Usage())
    if errors := [outcome for outcome in outcomes if isinstance(outcome, Exception)]:
        error = most_serious(errors)
        if isinstance(error, JudgeError):
            error.usage = usage
        raise error
    answers = [outcome for outcome in outcomes if isinstance(outcome, Answer)]
    return Answer(
        [verdict for answer in answers for verdict in answer.value],
        ", ".join(dict.fromkeys(answer.model for answer in answers if answer.model)),
        usage,
        tuple(dict.fromkeys(note for answer in answers for note in answer.notes)),
    )
