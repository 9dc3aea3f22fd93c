"""Have a model write goldens, and keep those that are new and that the documents support."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

from adjudge._internal.loop import run_sync
from adjudge.errors import InputError, JudgeError
from adjudge.generate.kinds import KINDS, PassageIndex, Questions
from adjudge.generate.passages import Source, read_passages, spread
from adjudge.metrics._core.checks import some_texts, whole_number
from adjudge.metrics._core.ledger import Ledger
from adjudge.models.spec import resolve_llm
from adjudge.runner.schedule import in_order
from adjudge.test_case import Case, LLMTestCase
from adjudge.usage import Usage

MAX_PER_CALL = 20


@dataclass
class Generated:
    """The goldens that were kept, and what became of the rest.

    Attributes:
        goldens: Those that were kept.
        duplicates: How many repeated another.
        unsupported: How many failed their kind's check.
        errors: A message for each passage that was not finished.
        usage: The calls, tokens and cost.
    """

    goldens: list[Case] = field(default_factory=list)
    duplicates: int = 0
    unsupported: int = 0
    errors: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


def generate_goldens(
    passages: Sequence[Source] | str | PathLike[str],
    model: Any = None,
    *,
    kinds: str | Sequence[str] = "question",
    max_passages: int | None = None,
    per_passage: int = 2,
    instructions: str | None = None,
    max_concurrent: int = 8,
    progress: Callable[[], object] = lambda: None,
) -> Generated:
    """Write goldens from documents. One passage's failure never stops the others.

    Args:
        passages: A file or folder, or what `read_passages` gave.
        model: The LLM that writes and checks them.
        kinds: Any of `question`, `two-passage`, `unanswerable` and `conversation`.
        max_passages: Write from at most this many, evenly spread. All are still searched.
        per_passage: How many goldens of each kind to ask for.
        instructions: Your own words on who asks, and how.
        max_concurrent: How many passages are under way at once.
        progress: Called after each passage of each kind.
    """
    names = list(dict.fromkeys(some_texts("kinds", kinds)))
    if unknown := [name for name in names if name not in KINDS]:
        raise InputError(f"There is no kind {unknown[0]!r}. Use: {', '.join(KINDS)}.")
    if max_passages is not None:
        whole_number("max_passages", max_passages, 10**9)
    whole_number("per_passage", per_passage, MAX_PER_CALL)
    found = read_passages(passages) if isinstance(passages, str | PathLike) else passages
    llm, index = resolve_llm(model), PassageIndex(found)
    jobs = [
        GoldenRequest(kind, sources, per_passage)
        for kind in (KINDS[name](llm, index, instructions) for name in names)
        for passage in spread(found, max_passages)
        if (sources := kind.sources(passage))
    ]
    return run_sync(Writer(progress).write(jobs, max_concurrent))


class GoldenRequest(NamedTuple):
    """One request for goldens. Without sources, nothing checks them."""

    kind: Questions
    sources: Sequence[Source]
    wanted: int


class Writer:
    """Collects the goldens of jobs, in their order and without repeats."""

    def __init__(self, progress: Callable[[], object] = lambda: None) -> None:
        self.total = Generated()
        self._progress = progress
        self._seen: set[str] = set()
        self._stopped: str | None = None

    async def write(self, jobs: Sequence[GoldenRequest], max_concurrent: int) -> Generated:
        """Do these jobs, and give all that has been written so far."""
        width = whole_number("max_concurrent", max_concurrent)
        if jobs:
            await jobs[0].kind.model.prepare()
        await in_order(jobs, self._attempt, self._collect, width=width)
        return self.total

    def is_new(self, golden: Any) -> bool:
        """Whether nothing like it has been seen, apart from letter case and punctuation."""
        text = unicodedata.normalize("NFKC", golden.input or golden.scenario)
        key = re.sub(r"[\s,'’\"?!¿¡]+|[.。]$", "", text).casefold()
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _collect(self, part: Generated) -> None:
        new = list(filter(self.is_new, part.goldens))
        self.total.goldens += new
        self.total.duplicates += len(part.goldens) - len(new)
        self.total.unsupported += part.unsupported
        self.total.errors += part.errors
        self.total.usage += part.usage
        self._progress()

    async def _attempt(self, index: int, job: GoldenRequest) -> Generated:
        made = Generated()
        place = job.sources[0].place if job.sources else ""
        place = place or f"Request {index + 1}"
        if self._stopped:
            return Generated(errors=[f"{place}: Not run: {self._stopped}"])
        with Ledger(LLMTestCase("")) as ledger:
            try:
                await _fill(made, job, ledger)
            except JudgeError as error:
                made.errors.append(f"{place}: {error}")
                if error.fatal:
                    self._stopped = str(error)
        made.usage = ledger.usage
        return made


async def _fill(made: Generated, job: GoldenRequest, ledger: Ledger) -> None:
    kind, sources, wanted = job
    for golden in await kind.write([source.text for source in sources], wanted):
        golden.tags = ["model-written"] + [kind.name] * (type(kind) is not Questions)
        golden.metadata = _origin(sources) | {"written_by": next(iter(ledger.models))}
        if not sources or await kind.passes_check(golden, sources):
            made.goldens.append(golden)
        else:
            made.unsupported += 1


def _origin(sources: Sequence[Source]) -> dict[str, Any]:
    if not sources:
        return {}
    first, *others = sources
    origin = {"source_file": first.file, "line": first.line, "page": first.page}
    origin["also_from"] = "; ".join(other.place for other in others if other.place != first.place)
    return {name: value for name, value in origin.items() if value}
