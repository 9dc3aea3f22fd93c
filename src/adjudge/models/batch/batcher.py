"""Collects a run's calls, sends them in as few batch jobs as it can, and gives each its reply.

A line is one request in a job's file.
"""

from __future__ import annotations

import asyncio
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from adjudge.errors import AdjudgeError, describe
from adjudge.models.batch.journal import Job, Journal
from adjudge.models.calling.call import Call
from adjudge.models.chat import AccessError, ChatReply, TransientError
from adjudge.models.providers.batches import APIS, Batches, BatchQueueFullError, Outcomes
from adjudge.models.providers.connection import digest
from adjudge.models.providers.failures import Failure, failure_of
from adjudge.models.providers.remote import RemoteProvider

QUIET = 1.0
"""Seconds without a new call before the waiting ones are sent. Every wait scales with it."""
MAX_SUBMISSIONS = 4
"""Attempts at submitting a job, or at finding one whose submission was cut short."""
_MAX_FAILED_POLLS = 60
"""In a row, before a run stops asking whether a job has ended. That takes up to an hour."""
_DEADLINE = 1800
"""Seconds for one upload or download, of up to 250 MB."""
_CLOCK_SKEW = 900
"""Seconds by which the provider's clock may differ from this one."""


@dataclass
class _Lines:
    """The calls for one model and key that have no outcome yet."""

    model: RemoteProvider
    waiting: dict[str, tuple[bytes, asyncio.Future[Any]]] = field(default_factory=dict)
    """Each line by its name, with the future of its outcome."""

    def size(self, names: list[str]) -> int:
        """The bytes that these lines take in a job's file."""
        return sum(len(self.waiting[name][0]) + 1 for name in names)

    def fail(self, why: str) -> None:
        for _, waiter in self.waiting.values():
            if not waiter.done():
                waiter.set_exception(AccessError(why))


class Batcher:
    """Sends calls as batch jobs. Lines are named by content, so a restarted run finds its own.

    Args:
        tell: Shows the user a message.
        more_to_come: Whether a task is still running, whose calls should join the same job.
    """

    def __init__(self, tell: Callable[[str], None], more_to_come: Callable[[], bool]) -> None:
        self._tell, self._more_to_come = tell, more_to_come
        self._loop, self._journal = asyncio.get_running_loop(), Journal()
        self._unsent: dict[str, _Lines] = {}
        self._asked = Counter[str]()
        self._arrivals = 0
        self._sending: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._queue_bytes: dict[str, int] = {}
        """For accounts whose queue has been full, the size of the one job to try at a time."""

    async def __call__(self, call: Call) -> ChatReply:
        """Make one attempt, in the place of the provider's `send`."""
        if asyncio.get_running_loop() is not self._loop:  # A user's sync code is asking.
            sent = asyncio.run_coroutine_threadsafe(self(call), self._loop)
            return await asyncio.wrap_future(sent)
        model = call.provider
        assert isinstance(model, RemoteProvider)
        body = model.build(call.capped_request(), call.abilities)
        # Journals hold these names, so they leave out the cap and extras, which releases tune.
        plain = model.build(call.request, call.abilities._replace(extras=frozenset()))
        content = digest((model.base_url, plain, call.options.repeat))[:48]
        name = f"{content}-{self._asked[content]}"
        self._asked[content] += 1
        self._arrivals += 1
        line = json.dumps(APIS[model.batch_api].line(name, body), ensure_ascii=False)
        outcome = self._loop.create_future()
        lines = self._unsent.setdefault(model.address(), _Lines(model))
        lines.waiting[name] = line.encode(errors="replace"), outcome
        if isinstance(result := await outcome, Failure):
            raise replace(result)
        return model.read(call.request, {**result, "service_tier": "batch"})

    async def serve(self) -> None:
        """Runs until it is cancelled. If it raises, the jobs are still there to collect."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                # A task that has only just answered has yet to make its calls.
                before, expecting = self._arrivals, self._more_to_come()
                await asyncio.sleep(QUIET)
                if before == self._arrivals and not expecting and not self._more_to_come():
                    unsent, self._unsent = self._unsent, {}
                    for address, lines in unsent.items():
                        tasks.create_task(self._send(address, lines))

    async def _send(self, address: str, lines: _Lines) -> None:
        """Get an outcome for each line. While the account's queue is full, send half as much."""
        async with self._sending[address]:
            while lines.waiting:
                one_at_a_time = address in self._queue_bytes
                jobs = await self._place(lines, self._queue_bytes.get(address))
                async with asyncio.TaskGroup() as tasks:
                    ended = [tasks.create_task(self._collect(lines, *job)) for job in jobs.items()]
                for names, task in zip(jobs.values(), ended, strict=True):
                    if full := task.result():
                        if len(names) == 1 and (one_at_a_time or len(jobs) == 1):
                            lines.fail(f"The provider's batch queue is full: {full}")
                            return
                        self._queue_bytes[address] = _smaller_job(lines.size(names), str(full))

    def close(self, finished: bool) -> None:
        """Close the journal. Unless the run finished, the next one can collect its jobs."""
        names = (f"{content}-{n}" for content, times in self._asked.items() for n in range(times))
        self._journal.close(names if finished else ())

    async def _api(self, model: RemoteProvider) -> Batches:
        return APIS[model.batch_api](*await model.connect())

    async def _place(self, lines: _Lines, queue_bytes: int | None) -> dict[Job, list[str]]:
        """Put lines in jobs, and say which are in which. With `queue_bytes`, add one job only."""
        async with self._journal.lock():
            for attempt in range(1, MAX_SUBMISSIONS + 1):
                try:
                    async with asyncio.timeout(_DEADLINE):
                        api = await self._api(lines.model)
                        for job in self._jobs(lines):
                            if job and not job.ids:
                                await self._reconcile(api, job)
                    unplaced = self._jobs(lines).get(None, [])
                    jobs = _fitted(lines, unplaced, api.max_lines, queue_bytes or api.max_bytes)
                    for names in islice(jobs, 1 if queue_bytes else None):
                        await self._submit(api, lines, names)
                    break
                except Exception as error:
                    problem, passing = _explained(lines.model, error)
                    if not passing or attempt == MAX_SUBMISSIONS:
                        raise self._error(f"Can't submit or find a batch job. {problem}") from None
                    await asyncio.sleep(QUIET * 2**attempt)
            return {job: names for job, names in self._jobs(lines).items() if job and job.ids}

    def _jobs(self, lines: _Lines) -> dict[Job | None, list[str]]:
        """The waiting lines by the job that holds them, or under `None` if none does."""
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
        """Find out whether a job with no recorded id reached the provider."""
        self._tell("A submission was cut short. Asking the provider whether it arrived.")
        await asyncio.sleep(30 * QUIET)  # It may be arriving only now.
        found = {each async for each in api.find(job.label, job.size, job.written - _CLOCK_SKEW)}
        self._journal.resolve(job, " ".join(sorted(found - self._journal.ids())))

    async def _collect(
        self, lines: _Lines, job: Job, names: list[str]
    ) -> BatchQueueFullError | None:
        """Give the job's calls their outcomes, or return the error if the queue was full."""
        ids = job.ids or ""
        self._tell(
            f"Waiting for batch job {ids}: {len(names):,} request{'s' * (len(names) > 1)} to "
            f"{lines.model.name}. It may take up to 24 hours. Ctrl-C is safe: run the same "
            "command again to collect the results."
        )
        outcomes: Outcomes = {}
        for job_id in ids.split():
            try:
                outcomes |= await self._poll(lines.model, job_id)
            except BatchQueueFullError as full:
                self._journal.resolve(job, "")
                return full
            if not outcomes.keys().isdisjoint(names):
                break
        for name in names:
            if not (waiter := lines.waiting.pop(name)[1]).done():
                waiter.set_result(outcomes.get(name, outcomes[""]))
        return None

    async def _poll(self, model: RemoteProvider, job_id: str) -> Outcomes:
        """Wait for a job to end, asking less and less often, down to once a minute."""
        wait, failed = QUIET, 0
        while True:
            try:
                async with asyncio.timeout(_DEADLINE):
                    if outcomes := await (await self._api(model)).outcomes(job_id):
                        return outcomes
                failed = 0
            except BatchQueueFullError:
                raise
            except Exception as error:
                problem, passing = _explained(model, error)
                if not passing or (failed := failed + 1) > _MAX_FAILED_POLLS:
                    raise self._error(f"Can't collect batch job {job_id}. {problem}") from None
            await asyncio.sleep(wait := min(wait * 1.3, 60 * QUIET))

    def _error(self, problem: str) -> AdjudgeError:
        """The error that stops a run, with how to go on."""
        return AdjudgeError(
            f"{problem.rstrip('.')}. Nothing was submitted twice. To go on, run the same command "
            f"with a key for the same account. To give up on its jobs, delete {self._journal.path}."
        )


def _explained(model: RemoteProvider, error: Exception) -> tuple[str, bool]:
    """What went wrong, and whether it may pass."""
    if failure := failure_of(error):
        error = model.classify(failure)
    return describe(error), not failure or isinstance(error, TransientError)


def _smaller_job(size: int, complaint: str) -> int:
    """Half a job's bytes, or fewer if the queue's limit is named. A token is over 3 bytes."""
    limit = re.search(r"Limit: (\d[\d,]*)", complaint)
    return max(min(size // 2, 3 * int(limit[1].replace(",", "")) if limit else size), 1)


def _fitted(lines: _Lines, names: list[str], max_lines: int, max_bytes: int) -> Iterator[list[str]]:
    """Split the lines, in order, into jobs that fit the limits."""
    job, size = list[str](), 0
    for name in names:
        length = lines.size([name])
        if job and (len(job) == max_lines or size + length > max_bytes):
            yield job
            job, size = [], 0
        job.append(name)
        size += length
    if job:
        yield job
