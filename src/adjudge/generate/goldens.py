"""Have a model write questions and answers, and keep those that their passage supports."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from pydantic import BaseModel

from adjudge._internal.loop import run_sync
from adjudge.errors import JudgeError
from adjudge.generate.passages import Source, read_passages
from adjudge.metrics._core.base import prepare
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.ledger import Ledger
from adjudge.metrics.rag.contextual_recall import ContextualRecallMetric
from adjudge.models.spec import resolve_llm
from adjudge.questions import Write
from adjudge.runner.schedule import in_order
from adjudge.test_case import LLMTestCase
from adjudge.usage import Usage

_INSTRUCTIONS = (
    "Write up to {count} different questions that a real user might ask and that the passage "
    "answers, each with a short, complete answer. Use the passage's language and only its facts. "
    "A question must make sense to someone who has not seen the passage, and must not mention it. "
    "If the passage holds no facts, as with a menu or a list of links, write none."
)


class Pair(BaseModel):
    question: str
    answer: str


class Pairs(BaseModel):
    pairs: list[Pair]


@dataclass
class Generated:
    goldens: list[LLMTestCase] = field(default_factory=list)
    duplicates: int = 0
    unsupported: int = 0
    errors: list[str] = field(default_factory=list)
    """One for each passage that was not finished."""
    usage: Usage = field(default_factory=Usage)


def generate_goldens(
    passages: Sequence[Source] | str | PathLike[str],
    model: Any = None,
    *,
    per_passage: int = 2,
    max_concurrent: int = 8,
    progress: Callable[[], object] = lambda: None,
) -> Generated:
    """One passage's failure never stops the others. `progress` is called after each."""
    sources = read_passages(passages) if isinstance(passages, str | PathLike) else passages
    writer = _Writer(model, whole_number("per_passage", per_passage, 20))
    total, seen = Generated(), set()

    def collect(part: Generated) -> None:
        for golden in part.goldens:
            key = re.sub(r"[\s,'’\"?!¿¡]+|[.。]$", "", unicodedata.normalize("NFKC", golden.input))
            if key.casefold() in seen:
                total.duplicates += 1
            else:
                seen.add(key.casefold())
                total.goldens.append(golden)
        total.unsupported += part.unsupported
        total.errors += part.errors
        total.usage += part.usage
        progress()

    async def work() -> None:
        await prepare([writer.support])
        width = whole_number("max_concurrent", max_concurrent)
        await in_order(sources, writer.write, collect, width=width)

    run_sync(work())
    return total


class _Writer:
    def __init__(self, model: Any, count: int) -> None:
        self.support = ContextualRecallMetric(model=resolve_llm(model), strict_mode=True)
        self.count = count
        self.stopped: str | None = None

    async def write(self, index: int, source: Source) -> Generated:
        made, place = Generated(), f"{source.file}, line {source.line}"
        if self.stopped:
            return Generated(errors=[f"{place}: Not run: {self.stopped}"])
        with Ledger(LLMTestCase(source.text)) as ledger:
            try:
                await self._fill(made, source, ledger)
            except JudgeError as error:
                made.errors.append(f"{place}: {error}")
                if error.fatal:
                    self.stopped = str(error)
        made.usage = ledger.usage
        return made

    async def _fill(self, made: Generated, source: Source, ledger: Ledger) -> None:
        instructions, shown = _INSTRUCTIONS.format(count=self.count), {"passage": source.text}
        written = await self.support.ask(
            Write(instructions=instructions, material=shown, schema=Pairs)
        )
        origin = {
            "source_file": source.file,
            "line": source.line,
            "written_by": next(iter(ledger.models)),
        }
        for pair in written.pairs[: self.count]:
            if not pair.question.strip():
                continue
            golden = LLMTestCase(
                pair.question.strip(),
                expected_output=pair.answer.strip(),
                context=[source.text],
                tags=["model-written"],
                metadata=origin,
            )
            result, error = await self.support.attempt(
                replace(golden, retrieval_context=golden.context)
            )
            if error:
                raise error
            if result.success:
                made.goldens.append(golden)
            else:
                made.unsupported += 1
