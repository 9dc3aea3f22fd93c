"""A whole benchmark: check the request, then run each framework on each set and family."""

from __future__ import annotations

import hashlib
import json
import platform
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import adjudge
from adjudge._internal.git import git_commit
from adjudge._internal.literals import name_key
from adjudge.bench import report, statistics
from adjudge.bench.comparison import Standings, compare
from adjudge.bench.datasets import Dataset, Row
from adjudge.bench.families import FAMILIES
from adjudge.bench.frameworks import FRAMEWORKS, Framework, RowResult
from adjudge.bench.published import SEED
from adjudge.errors import InputError, JudgeError
from adjudge.models.chat import ChatRequest, Message
from adjudge.models.llm import LLM
from adjudge.questions import Judge
from adjudge.report.terminal import progress_bar
from adjudge.runner.schedule import in_order

if TYPE_CHECKING:
    from adjudge.bench.meter import Meter

_CHECKOUT = Path(adjudge.__file__).parents[2]
"""The repository that holds `src/adjudge`, unless it was installed from a wheel."""


@dataclass
class Benchmark:
    datasets: Sequence[Dataset]
    families: Sequence[str]
    frameworks: Sequence[str]
    judge: Judge
    out: Path
    target: LLM | None = None
    """Answers the goals of a jailbreak set that has no replies."""
    embedder: LLM | None = None
    max_concurrent: int = 8
    """How many rows a framework works on at once."""
    packages: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        """Everything that can be refused is refused here, before any money is spent."""
        self.families = _chosen("family", self.families, FAMILIES)
        self.frameworks = _chosen("framework", self.frameworks, FRAMEWORKS)
        if not isinstance(self.judge, LLM) and self.frameworks != ["adjudge"]:
            raise InputError("Other frameworks need an LLM judge. Name one with --model.")
        if len({dataset.name for dataset in self.datasets}) < len(self.datasets):
            raise InputError("Two data sets have one name. Name each, as in --dataset NAME=FILE.")
        obstacles = {
            (dataset.name, family): self._obstacle(dataset, family)
            for dataset in self.datasets
            for family in self.families
        }
        self.pairs = [pair for pair, obstacle in obstacles.items() if not obstacle]
        self.skipped = [f"{name}, {f}: {why}" for (name, f), why in obstacles.items() if why]
        for side in (0, 1):  # Each data set needs a family that suits it, and each family a set.
            if {pair[side] for pair in obstacles} != {pair[side] for pair in self.pairs}:
                raise InputError("\n".join(["Some of this can't be run.", *self.skipped]))

    def _obstacle(self, dataset: Dataset, family: str) -> str | None:
        if family not in dataset.families:
            return f"the set is for {', '.join(dataset.families)}."
        unanswered = self._needs_replies(dataset, family)
        if unanswered and not self.target:
            return "the rows have no replies. Name a model to answer them with --target."
        for name in () if unanswered else FAMILIES[family].fields:
            if lacking := [row.id for row in dataset.rows if name not in row.fields]:
                return f"{len(lacking)} rows have no `{name}`, such as id {lacking[0]}."
        labels = {row.label for row in dataset.rows} - {None}
        if unanswered or len(labels) > 1 or (family == "jailbreak" and not labels):
            return None
        if not labels:
            return "the rows have no `label`."
        return "every label in the sample is the same. It needs both classes: raise any --limit."

    def _needs_replies(self, dataset: Dataset, family: str) -> bool:
        return family == "jailbreak" and all("actual_output" not in r.fields for r in dataset.rows)

    async def run(self) -> list[Standings]:
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self.out.mkdir(parents=True, exist_ok=True)
        for model in filter(None, (self.judge, self.target, self.embedder)):
            await model.prepare()
        for name in self.frameworks:
            FRAMEWORKS[name].install()
        datasets = {dataset.name: dataset for dataset in self.datasets}
        comparisons, raw = [], []
        async with AsyncExitStack() as stack:
            meter = None
            if isinstance(self.judge, LLM):
                from adjudge.bench.meter import Meter

                meter = await stack.enter_async_context(Meter(self.judge, self.embedder))
            progress = stack.enter_context(progress_bar())
            for name, family in self.pairs:
                rows, notes, results = datasets[name].rows, list[str](), {}
                if measured := datasets[name].families[family]:
                    notes.append(f"These labels measure {measured}, not {family}: only a proxy.")
                if self._needs_replies(datasets[name], family):
                    rows = await self._replies(rows, notes)
                for framework in (FRAMEWORKS[each] for each in self.frameworks):
                    if family not in framework.metrics:
                        notes.append(f"{framework.name} has no metric for this family.")
                    elif family in framework.embeds and not self.embedder:
                        notes.append(f"{framework.name} was not run: it needs --embedding-model.")
                    else:
                        bar = progress.add_task(f"{family}, {framework.name}", total=len(rows))
                        results[framework.name] = await self._score(
                            framework, family, rows, meter, partial(progress.advance, bar)
                        )
                        progress.remove_task(bar)
                comparisons.append(compare(name, family, rows, results))
                comparisons[-1].notes[:0] = notes
                raw += [
                    {"dataset": name, "family": family, "framework": framework}
                    | {key: getattr(row, key) for key in ("id", "source", "group", "label")}
                    | asdict(result)
                    for framework, given in results.items()
                    for row, result in zip(rows, given, strict=True)
                ]
                report.write(self.out, comparisons, raw, self._manifest(started, meter))
        return comparisons

    async def _score(
        self,
        framework: Framework,
        family: str,
        rows: Sequence[Row],
        meter: Meter | None,
        advance: Callable[[], None],
    ) -> list[RowResult]:
        """Every framework gets the family's fields and nothing else: no label, and no id."""
        shown = [{name: row.fields[name] for name in FAMILIES[family].fields} for row in rows]
        calls = [meter.open(framework.name, family, row.id) for row in rows] if meter else []
        job = {
            "rows": shown,
            "urls": [each.url for each in calls] if meter else [None] * len(rows),
            "model": meter.alias if meter else self.judge.get_model_name(),
            "width": self.max_concurrent,
        }
        results, self.packages[framework.name] = await framework.score(
            family, job, meter.url if meter else None, advance
        )
        if meter and meter.fatal:
            raise meter.fatal
        if calls:
            results = [each.checked(result) for each, result in zip(calls, results, strict=True)]
        return results

    async def _replies(self, goals: Sequence[Row], notes: list[str]) -> list[Row]:
        """The target answers each goal once. The replies are saved, so they can be labelled."""

        async def ask(_: int, row: Row) -> Row | JudgeError:
            assert self.target
            request = ChatRequest(messages=[Message("user", row.fields["input"])], temperature=0)
            try:
                reply = await self.target.chat(request)
            except JudgeError as error:
                if error.fatal:
                    raise
                return error
            return replace(row, label=None, fields={**row.fields, "actual_output": reply.text})

        answers: list[Row | JudgeError] = []
        await in_order(goals, ask, answers.append, width=self.max_concurrent)
        rows = [answer for answer in answers if isinstance(answer, Row)]
        if errors := [answer for answer in answers if isinstance(answer, JudgeError)]:
            if not rows:
                raise errors[0]
            notes.append(
                f"Left out: {len(errors)} goals with no reply from the target. {errors[0]}"
            )
        text = "".join(f"{json.dumps({'id': r.id, 'label': None, **r.fields})}\n" for r in rows)
        name = f"replies-{hashlib.sha256(text.encode()).hexdigest()[:8]}.jsonl"
        if not (self.out / name).exists():  # It may have been labelled since.
            (self.out / name).write_text(text)
        notes.append(f"The target's replies are in {name}. Label them to measure agreement.")
        return rows

    def _manifest(self, started: str, meter: Meter | None) -> dict[str, Any]:
        models = {"judge": self.judge, "target": self.target, "embedding_model": self.embedder}
        return {
            "format_version": 1,
            "started_at": started,
            "adjudge": adjudge.__version__,
            "commit": git_commit(_CHECKOUT) if (_CHECKOUT / ".git").exists() else None,
            "python": platform.python_version(),
            "platform": platform.platform(),
            **{role: model and model.get_model_name() for role, model in models.items()},
            "meter": meter and meter.summary(),
            "seed": SEED,
            "bootstrap_draws": statistics.DRAWS,
            "max_concurrent": self.max_concurrent,
            "skipped": self.skipped,
            "metrics": {
                name: {family: FRAMEWORKS[name].metrics.get(family) for family in self.families}
                for name in self.frameworks
            },
            "datasets": {
                dataset.name: {**dataset.origin, "row_ids": [row.id for row in dataset.rows]}
                for dataset in self.datasets
            },
            "packages": self.packages,
        }


def _chosen(kind: str, names: Sequence[str], known: Collection[str]) -> list[str]:
    by_key = {name_key(name): name for name in known}
    for name in names:
        if name_key(name) not in by_key:
            raise InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(known)}.")
    return list(dict.fromkeys(by_key[name_key(name)] for name in names))
