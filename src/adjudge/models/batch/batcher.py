"""Park a run's calls, send them as few jobs as can be, and wake each with its outcome."""

from __future__ import annotations

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from adjudge._internal.call_options import current_options
from adjudge.errors import AdjudgeError, InputError, describe
from adjudge.models.batch.apis import APIS, Batches, Outcomes
from adjudge.models.batch.journal import Job, Journal
from adjudge.models.chat import TransientError
from adjudge.models.embedded.model import EmbeddedModel
from adjudge.models.fallback import FallbackModel
from adjudge.models.providers.base import Json, Provider
from adjudge.models.providers.failures import Failure, failure_of
from adjudge.models.providers.settings import digest
from adjudge.questions import Judge

QUIET = 1.0
"""Seconds without a new call before those that are parked are sent. Every wait scales with it."""
MAX_SUBMISSIONS = 4
_DEADLINE = 1800
_CLOCK_SKEW = 900


def members(judges: Iterable[Judge]) -> Iterator[Judge]:
    for judge in judges:
        yield from members(judge.judges) if isinstance(judge, FallbackModel) else [judge]


def check_judges(judges: Iterable[Judge]) -> None:
    """Refuse a run that would pay full price, or that counts on a spend limit."""
    paid = [judge for judge in members(judges) if not isinstance(judge, EmbeddedModel)]
    for judge in paid:
        if not (isinstance(judge, Provider) and judge.batch_api):
            raise InputError(
                f"{judge.get_model_name()} has no batch API that adjudge can use, so it would be "
                "billed in full. Batch runs need an OpenAI or Anthropic judge."
            )
        refuse_spend_limit(judge.limits.max_cost if judge.limits else None)
    if not paid:
        raise InputError("There is nothing to batch: no metric has an OpenAI or Anthropic judge.")


def refuse_spend_limit(max_cost: float | None) -> None:
    if max_cost is not None:
        raise InputError(
            "A batch run can't keep `max_cost`: a job is paid for before its cost is known. "
            "See what it would cost with `adjudge run --dry-run --batch`."
        )


@dataclass
class _Lines:
    """Calls for one model and key."""

    model: Provider
    waiting: dict[str, tuple[bytes, asyncio.Future[Any]]] = field(default_factory=dict)


class Batcher:
    """A line is named by its content, so a run that is started again finds its own lines."""

    def __init__(self, tell: Callable[[str], None], more_to_come: Callable[[], bool]) -> None:
        self._tell, self._more_to_come = tell, more_to_come
        self._loop, self._journal = asyncio.get_running_loop(), Journal()
        self._parked: dict[str, _Lines] = {}
        self._asked = Counter[str]()
        self._arrivals = 0

    async def __call__(self, model: Provider, body: Json) -> Any:
        """In the place of `Provider.post`."""
        if asyncio.get_running_loop() is not self._loop:  # A user's sync code is asking.
            sent = asyncio.run_coroutine_threadsafe(self(model, body), self._loop)
            return await asyncio.wrap_future(sent)
        content = digest((model.base_url, body, current_options().repeat))[:48]
        name = f"{content}-{self._asked[content]}"
        self._asked[content] += 1
        self._arrivals += 1
        line = json.dumps(APIS[model.batch_api].line(name, body), ensure_ascii=False)
        outcome = self._loop.create_future()
        lines = self._parked.setdefault(model.address(), _Lines(model))
        lines.waiting[name] = line.encode(errors="replace"), outcome
        if isinstance(result := await outcome, Failure):
            raise replace(result)
        return result

    async def serve(self) -> None:
        """Runs until it is cancelled. If it raises, the jobs are still there to collect."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                before = self._arrivals
                await asyncio.sleep(QUIET)
                if before == self._arrivals and not self._more_to_come():
                    parked, self._parked = self._parked, {}
                    for lines in parked.values():
                        for ids, names in (await self._place(lines)).items():
                            tasks.create_task(self._collect(lines, ids, names))

    def close(self, finished: bool) -> None:
        names = (f"{content}-{n}" for content, times in self._asked.items() for n in range(times))
        self._journal.close(names if finished else ())

    async def _api(self, model: Provider) -> Batches:
        return APIS[model.batch_api](*await model.connect())

    async def _place(self, lines: _Lines) -> dict[str, list[str]]:
        """See that each line is in a job, and say in which."""
        async with self._journal.lock():
            for attempt in range(1, MAX_SUBMISSIONS + 1):
                try:
                    async with asyncio.timeout(_DEADLINE):
                        api = await self._api(lines.model)
                        for job in self._jobs(lines):
                            if job and not job.ids:
                                await self._reconcile(api, job)
                    for names in _fitted(api, lines, self._jobs(lines).get(None, [])):
                        await self._submit(api, lines, names)
                    break
                except Exception as error:
                    problem, passing = _explained(lines.model, error)
                    if not passing or attempt == MAX_SUBMISSIONS:
                        raise self._stuck(f"Can't submit or find a batch job. {problem}") from None
                    await asyncio.sleep(QUIET * 2**attempt)
            return {job.ids: names for job, names in self._jobs(lines).items() if job and job.ids}

    def _jobs(self, lines: _Lines) -> dict[Job | None, list[str]]:
        jobs = defaultdict(list)
        for name in lines.waiting:
            jobs[self._journal.job_of(name)].append(name)
        return jobs

    async def _submit(self, api: Batches, lines: _Lines, names: list[str]) -> None:
        job = self._journal.intend(names)
        try:
            async with asyncio.timeout(_DEADLINE):
                job_id = await api.submit(job.label, [lines.waiting[name][0] for name in names])
        except Exception as error:
            if (failure := failure_of(error)) and failure.kind is not TransientError:
                self._journal.resolve(job, "")  # A plain refusal. Anything else leaves a doubt.
            raise
        self._journal.resolve(job, job_id)

    async def _reconcile(self, api: Batches, job: Job) -> None:
        self._tell("A submission was cut short. Asking the provider whether it arrived.")
        await asyncio.sleep(30 * QUIET)  # It may be arriving only now.
        found = {each async for each in api.find(job.label, job.size, job.written - _CLOCK_SKEW)}
        self._journal.resolve(job, " ".join(sorted(found - self._journal.ids())))

    async def _collect(self, lines: _Lines, ids: str, names: list[str]) -> None:
        self._tell(
            f"Waiting for batch job {ids}: {len(names):,} request{'s' * (len(names) > 1)} to "
            f"{lines.model.name}. It may take up to 24 hours. Ctrl-C is safe: run the same "
            "command again to collect the results."
        )
        outcomes: Outcomes = {}
        for job_id in ids.split():
            outcomes |= await self._ended(lines.model, job_id)
            if not outcomes.keys().isdisjoint(names):
                break
        for name in names:
            if not (waiter := lines.waiting.pop(name)[1]).done():
                waiter.set_result(outcomes.get(name, outcomes[""]))

    async def _ended(self, model: Provider, job_id: str) -> Outcomes:
        wait, troubles = QUIET, 0
        while True:
            try:
                async with asyncio.timeout(_DEADLINE):
                    if outcomes := await (await self._api(model)).outcomes(job_id):
                        return outcomes
                troubles = 0
            except Exception as error:
                problem, passing = _explained(model, error)
                if not passing or (troubles := troubles + 1) > 60:
                    raise self._stuck(f"Can't collect batch job {job_id}. {problem}") from None
            await asyncio.sleep(wait := min(wait * 1.3, 60 * QUIET))

    def _stuck(self, problem: str) -> AdjudgeError:
        return AdjudgeError(
            f"{problem.rstrip('.')}. Nothing was submitted twice. To go on, run the same command "
            f"with a key for the same account. To give up on its jobs, delete {self._journal.path}."
        )


def _explained(model: Provider, error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether it may pass."""
    if failure := failure_of(error):
        error = model.classify(failure)
    return describe(error), not failure or isinstance(error, TransientError)


def _fitted(api: Batches, lines: _Lines, names: list[str]) -> Iterator[list[str]]:
    job, size = list[str](), 0
    for name in names:
        length = len(lines.waiting[name][0]) + 1
        if job and (len(job) == api.max_lines or size + length > api.max_bytes):
            yield job
            job, size = [], 0
        job.append(name)
        size += length
    if job:
        yield job
