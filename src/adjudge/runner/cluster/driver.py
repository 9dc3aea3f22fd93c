"""Send cases to workers, hold the run's limits for them, and replace any worker that dies."""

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
from adjudge.runner.cluster.payload import RunPayload
from adjudge.runner.cluster.worker import Worker
from adjudge.runner.schedule import run_jobs, with_background
from adjudge.runner.scorer import Scorer
from adjudge.test_case import Case
from adjudge.usage import Usage

MAX_CRASHES = 3
"""Workers that may die under one case. After the first crash, the case runs alone."""
MAX_FAILED_STARTS = 8
"""Workers in a row that may die without a result before the run gives up."""


@dataclass(order=True)
class _Job:
    index: int
    case: Case = field(compare=False)
    result: asyncio.Future[TestResult] = field(compare=False)
    crashes: int = 0


class Driver:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.payload = scorer, RunPayload(scorer)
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
            finishing = (actor.finish.remote() for actor in self.actors)
            await asyncio.gather(*finishing, return_exceptions=True)

        async with connected(address):
            cpus = int(ray.cluster_resources().get("CPU", 0))
            count = min(cpus, width) or 1
            supervisors = [self._supervise(len(range(n, width, count))) for n in range(count)]
            await with_background(score_all(), *supervisors)

    async def _score(self, index: int, case: Case) -> TestResult:
        if self.scorer.stopped:
            return await self.scorer.score(index, case)
        self.jobs.put_nowait(job := _Job(index, case, asyncio.Future()))
        return await job.result

    async def _supervise(self, width: int) -> None:
        """Run one worker with this share of the concurrency, and restart it if it dies."""
        failed_starts = 0
        while failed_starts < MAX_FAILED_STARTS:
            worker = _WorkerHandle(self, width)
            try:
                await worker.run()
            except* RayActorError:
                failed_starts = 1 if worker.scored else failed_starts + 1
        raise AdjudgeError("Ray's workers keep dying before they score a case. See Ray's logs.")

    def stop(self, why: str) -> None:
        self.scorer.stopped = why
        for actor in self.actors:
            actor.stop.remote(why)

    def complete(self, job: _Job, result: TestResult | str) -> None:
        if not job.result.done():
            if isinstance(result, str):
                self.scorer.first_error = self.scorer.first_error or AdjudgeError(result)
                result = self.scorer.failed(job.index, job.case, result)
            job.result.set_result(result)


class _WorkerHandle:
    """The driver's side of one worker process: the cases and the grants that it holds."""

    def __init__(self, driver: Driver, width: int) -> None:
        self.driver, self.width, self.resources = driver, width, driver.payload.resources
        self.actor: Any = ray.remote(Worker).options(num_cpus=1, max_concurrency=10**6).remote()
        self.slots = asyncio.Semaphore(width)
        self.jobs: dict[int, _Job] = {}
        self.granted: dict[int, tuple[Any, Any]] = {}
        self.scored = False

    async def run(self) -> None:
        try:
            await self._load()
            self.driver.actors.append(self.actor)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._poll(tasks))
                while True:
                    await self.slots.acquire()
                    job = await self.driver.jobs.get()
                    self.jobs[job.index] = job
                    # Alone, a case that kills its worker takes no other case with it.
                    slots = self.width if job.crashes else 1
                    for _ in range(slots - 1):
                        await self.slots.acquire()
                    tasks.create_task(self._score(job, slots))
        finally:
            self._clean_up()

    async def _load(self) -> None:
        payload = self.driver.payload
        while True:
            pickled = set(payload.by_value)
            if not (error := await self.actor.load.remote(self.width, payload.contents)):
                return
            if not isinstance(error, ModuleNotFoundError) or error.name in pickled:
                raise error
            payload.include(error.name)

    async def _score(self, job: _Job, slots: int) -> None:
        driver, scorer = self.driver, self.driver.scorer
        job.crashes += 1  # Unless it returns.
        try:
            if scorer.stopped:
                await self.actor.stop.remote(scorer.stopped)
            reply = await self.actor.score.remote(job.index, job.case)
            result, defined, task_retrieves, stopped, error = reply
            scorer.task_retrieves |= task_retrieves
            scorer.defined_elsewhere |= defined
            scorer.first_error = scorer.first_error or error
            if stopped and not scorer.stopped:
                driver.stop(stopped)
        except RayActorError:
            raise
        except Exception as error:
            result = f"The case or its result can't pass through Ray. {describe(error)}"
        driver.complete(self.jobs.pop(job.index), result)
        self.scored = True
        for _ in range(slots):
            self.slots.release()

    async def _poll(self, tasks: asyncio.TaskGroup) -> None:
        messages: list[Any] = []
        while messages := await self.actor.poll.remote(len(messages)):
            for request_id, resource_id, content in messages:
                if resource_id is None:  # A release.
                    resource, grant = self.granted.pop(request_id)
                    resource.release(grant, content)
                else:
                    tasks.create_task(self._grant(request_id, self.resources[resource_id], content))

    async def _grant(self, request_id: int, resource: Any, request: Any) -> None:
        try:
            outcome = await resource.admit(request)
            self.granted[request_id] = resource, outcome
        except JudgeError as error:
            outcome = error
        await self.actor.grant.remote(request_id, outcome)

    def _clean_up(self) -> None:
        ray.kill(self.actor)
        self.driver.actors = [actor for actor in self.driver.actors if actor is not self.actor]
        for resource, grant in self.granted.values():
            resource.release(grant, Usage(calls=1, cost=None))
        for job in self.jobs.values():
            if job.crashes < MAX_CRASHES:
                self.driver.jobs.put_nowait(job)
            else:
                self.driver.complete(
                    job, f"{MAX_CRASHES} Ray workers died while scoring this case."
                )
