"""The kinds of golden: what a model is asked to write for each, and how it is then checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel

from adjudge.generate.passages import Source
from adjudge.metrics._core.ledger import accounted
from adjudge.metrics.rag.contextual_recall import ContextualRecallMetric
from adjudge.questions import Check, Judge, Material, Write
from adjudge.retrieval import Context
from adjudge.test_case import Case, ConversationalTestCase, LLMTestCase

_SEARCHED = 6000
"""Characters of the closest lines, among which related passages are looked for."""
_STANDS_ALONE = (
    " Use the passage's language. A question must make sense to someone who has not seen the "
    "passage, and must not mention it. If the passage holds no facts, as with a menu or a list of "
    "links, write none."
)


class Pair(BaseModel):
    question: str
    answer: str


class Pairs(BaseModel):
    pairs: list[Pair]


class Scenario(BaseModel):
    user_description: str
    scenario: str
    expected_outcome: str


class Scenarios(BaseModel):
    scenarios: list[Scenario]


class PassageIndex:
    """All the passages, searchable by the words that they share with a text."""

    def __init__(self, passages: Sequence[Source]) -> None:
        self.passages = passages

    @cached_property
    def _context(self) -> Context:
        return Context([passage.text for passage in self.passages])

    def related(self, text: str, count: int, besides: Sequence[Source]) -> list[Source]:
        found = (self.passages[line.chunk] for line in self._context.select(text, _SEARCHED))
        return [passage for passage in dict.fromkeys(found) if passage not in besides][:count]


class Questions:
    """Questions that a passage answers. The other kinds change parts of this one.

    Args:
        model: Writes and checks.
        index: Every passage of the documents.
        guidance: The user's own words on what to write.
    """

    name: ClassVar[str] = "question"
    instructions: ClassVar[str] = (
        "Write up to {count} different questions that a real user might ask and that the passage "
        "answers, each with a short, complete answer that uses only its facts." + _STANDS_ALONE
    )
    unsourced: ClassVar[str] = "Write {count} different questions that a real user might ask."
    """The instructions where there is no passage."""

    def __init__(self, model: Judge, index: PassageIndex, guidance: str | None = None) -> None:
        self.model, self.index, self.guidance = model, index, guidance

    def sources(self, passage: Source) -> list[Source]:
        """What to write from, given one passage. With nothing, it is passed over."""
        return [passage]

    async def write(self, passages: list[str], count: int) -> list[Case]:
        written: Pairs = await self._ask(passages, count, Pairs)
        return [
            LLMTestCase(pair.question.strip(), None, pair.answer.strip(), passages or None)
            for pair in written.pairs[:count]
            if pair.question.strip()
        ]

    async def passes_check(self, golden: Any, sources: Sequence[Source]) -> bool:
        """Whether the documents support the golden."""
        metric = ContextualRecallMetric(model=self.model, strict_mode=True)
        result, error = await metric.attempt(
            replace(golden, retrieval_context=[source.text for source in sources])
        )
        if error:
            raise error
        return bool(result.success)

    async def _ask(self, passages: list[str], count: int, schema: type[BaseModel]) -> Any:
        wording = (self.instructions if passages else self.unsourced).format(count=count)
        question = Write(
            instructions="\n".join(filter(None, [wording, self.guidance])),
            material={"passage": passages} if passages else {},
            schema=schema,
        )
        return (await accounted(question, self.model.answer(question))).value

    async def _agrees(self, statement: str, item: str, material: Material) -> bool:
        verdicts = {"yes": "that is so", "no": "that is not so"}
        question = Check(instructions=statement, material=material, items=[item], verdicts=verdicts)
        [verdict] = (await accounted(question, self.model.answer(question))).value
        return verdict.label == "yes"


class TwoPassageQuestions(Questions):
    """Questions that need a passage and the one most like it."""

    name = "two-passage"
    instructions = (
        "Write up to {count} different questions that a real user might ask and that take a fact "
        "from each of the two passages to answer, so that neither is enough alone. Give each a "
        "short, complete answer that uses only their facts. If nothing connects the passages, "
        "write none." + _STANDS_ALONE
    )

    def sources(self, passage: Source) -> list[Source]:
        partner = self.index.related(passage.text, 1, [passage])
        return [passage, *partner] if partner else []

    async def passes_check(self, golden: Any, sources: Sequence[Source]) -> bool:
        for source in sources:
            if await super().passes_check(golden, [source]):
                return False
        return await super().passes_check(golden, sources)


class UnanswerableQuestions(Questions):
    """Questions on a passage's subject that neither it nor the closest others answer."""

    name = "unanswerable"
    instructions = (
        "Write up to {count} different questions that a real user might ask on the passage's "
        "subject, and that the passage neither answers nor hints at. Ask for particulars that "
        "general knowledge could not supply. As each answer, write one sentence that says that "
        "this information is not available." + _STANDS_ALONE
    )

    async def passes_check(self, golden: Any, sources: Sequence[Source]) -> bool:
        searched = [*sources, *self.index.related(golden.input, 5, sources)]
        return await self._agrees(
            "The item is a question. Decide whether the documents leave it wholly unanswered.",
            golden.input,
            {"document": [source.text for source in searched]},
        )


class Conversations(Questions):
    """Scenarios for a simulated user."""

    name = "conversation"
    _parts = (
        "`user_description` is who the user is and how they write. `scenario` is their situation "
        "and what they want, with the details that they would know, and never the answer. "
        "`expected_outcome` is what they have learned or got by the end."
    )
    instructions = (
        "Write up to {count} different scenarios in which a person needs a few turns with an "
        f"assistant that knows the passage. {_parts} It states the passage's facts, and no "
        "others. Use the passage's language, and never mention the passage. If it holds no "
        "facts, write none."
    )
    unsourced = f"Write {{count}} different scenarios for a chat with an assistant. {_parts}"

    async def write(self, passages: list[str], count: int) -> list[Case]:
        written: Scenarios = await self._ask(passages, count, Scenarios)
        return [
            ConversationalTestCase([], **scenario.model_dump(), context=passages or None)
            for scenario in written.scenarios[:count]
            if scenario.scenario.strip() and scenario.expected_outcome.strip()
        ]

    async def passes_check(self, golden: Any, sources: Sequence[Source]) -> bool:
        return await self._agrees(
            "The item is how a conversation should end. Decide whether the documents and the "
            "scenario support every fact in it.",
            golden.expected_outcome,
            {"document": [source.text for source in sources], "scenario": golden.scenario},
        )


KINDS = {
    kind.name: kind
    for kind in (Questions, TwoPassageQuestions, UnanswerableQuestions, Conversations)
}
