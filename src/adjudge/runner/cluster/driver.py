"""Hand cases to workers, serve them the run's limits, and replace those that are lost."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayActorError

from adjudge.errors import AdjudgeError, JudgeError, describe
from adjudge.results import TestResult
from adjudge.runner.cluster.connection import connected
from adjudge.runner.cluster.parcel import Parcel
from adjudge.runner.cluster.worker import Worker
from adjudge.runner.schedule import run_jobs
from adjudge.runner.scorer import Scorer
from adjudge.runner.support import supported
from adjudge.test_case import Case
from adjudge.usage import Usage

MAX_LOSSES = 3
"""Workers that may die under one case. It is alone on all but the first."""
MAX_BARREN_LIVES = 8
"""Workers in a row that may die in one place without a result."""


@dataclass(order=True)
class _Job:
    index: int
    case: Case = field(compare=False)
    result: asyncio.Future[TestResult] = field(compare=False)
    losses: int = 0


class Driver:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.parcel = scorer, Parcel(scorer)
        self.jobs = asyncio.PriorityQueue[_Job]()
        self.actors: list[Any] = []

    async def run(
        self,
        address: str,
        cases: Iterable[Case],
        emit: Callable[[TestResult], object],
        *,
        width: int,
        pause: float,
    ) -> None:
        async def score_all() -> None:
            await run_jobs(cases, self._score, emit, width=width, pause=pause)
            last_words = (actor.finish.remote() for actor in self.actors)
            await asyncio.gather(*last_words, return_exceptions=True)

        async with connected(address):
            cpus = int(ray.cluster_resources().get("CPU", 0))
            count = min(cpus, width) or 1
            places = [self._keep(len(range(place, width, count))) for place in range(count)]
            await supported(score_all(), *places)

    async def _score(self, index: int, case: Case) -> TestResult:
        if self.scorer.stopped:
            return await self.scorer.score(index, case)
        self.jobs.put_nowait(job := _Job(index, case, asyncio.Future()))
        return await job.result

    async def _keep(self, width: int) -> None:
        """Keep one worker busy with its share of the run's concurrency."""
        barren = 0
        while barren < MAX_BARREN_LIVES:
            life = _Life(self, width)
            try:
                await life.live()
            except* RayActorError:
                barren = 1 if life.scored else barren + 1
        raise AdjudgeError("Ray's workers keep dying before they score a case. See Ray's logs.")

    def stop(self, why: str) -> None:
        self.scorer.stopped = why
        for actor in self.actors:
            actor.stop.remote(why)

    def settle(self, job: _Job, result: TestResult | str) -> None:
        if not job.result.done():
            if isinstance(result, str):
                self.scorer.first_error = self.scorer.first_error or AdjudgeError(result)
                result = self.scorer.failed(job.index, job.case, result)
            job.result.set_result(result)


class _Life:
    """One worker process, and all that it holds."""

    def __init__(self, driver: Driver, width: int) -> None:
        self.driver, self.width, self.kept = driver, width, driver.parcel.kept
        self.actor: Any = ray.remote(Worker).options(num_cpus=1, max_concurrency=10**6).remote()
        self.seats = asyncio.Semaphore(width)
        self.jobs: dict[int, _Job] = {}
        self.granted: dict[int, tuple[Any, Any]] = {}
        self.scored = False

    async def live(self) -> None:
        try:
            await self._load()
            self.driver.actors.append(self.actor)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._read_mail(tasks))
                while True:
                    await self.seats.acquire()
                    job = await self.driver.jobs.get()
                    self.jobs[job.index] = job
                    # Alone, a case that kills its worker takes no other case with it.
                    seats = self.width if job.losses else 1
                    for _ in range(seats - 1):
                        await self.seats.acquire()
                    tasks.create_task(self._score(job, seats))
        finally:
            self._end()

    async def _load(self) -> None:
        parcel = self.driver.parcel
        while True:
            carried = set(parcel.by_value)
            if not (error := await self.actor.load.remote(self.width, parcel.contents)):
                return
            if not isinstance(error, ModuleNotFoundError) or error.name in carried:
                raise error
            parcel.include(error.name)

    async def _score(self, job: _Job, seats: int) -> None:
        driver, scorer = self.driver, self.driver.scorer
        job.losses += 1  # Unless it returns.
        try:
            if scorer.stopped:
                await self.actor.stop.remote(scorer.stopped)
            result, defined, stopped, error = await self.actor.score.remote(job.index, job.case)
            scorer.defined_elsewhere |= defined
            scorer.first_error = scorer.first_error or error
            if stopped and not scorer.stopped:
                driver.stop(stopped)
        except RayActorError:
            raise
        except Exception as error:
            result = f"The case or its result can't pass through Ray. {describe(error)}"
        driver.settle(self.jobs.pop(job.index), result)
        self.scored = True
        for _ in range(seats):
            self.seats.release()

    async def _read_mail(self, tasks: asyncio.TaskGroup) -> None:
        letters: list[Any] = []
        while letters := await self.actor.mail.remote(len(letters)):
            for ticket, number, content in letters:
                if number is None:
                    resource, grant = self.granted.pop(ticket)
                    resource.release(grant, content)
                else:
                    tasks.create_task(self._grant(ticket, self.kept[number], content))

    async def _grant(self, ticket: int, resource: Any, request: Any) -> None:
        try:
            outcome = await resource.admit(request)
            self.granted[ticket] = resource, outcome
        except JudgeError as error:
            outcome = error
        await self.actor.grant.remote(ticket, outcome)

    def _end(self) -> None:
        ray.kill(self.actor)
        self.driver.actors = [actor for actor in self.driver.actors if actor is not self.actor]
        for resource, grant in self.granted.values():
            resource.release(grant, Usage(calls=1, cost=None))
        for job in self.jobs.values():
            if job.losses < MAX_LOSSES:
                self.driver.jobs.put_nowait(job)
            else:
                self.driver.settle(job, f"{MAX_LOSSES} Ray workers died while scoring this case.")
