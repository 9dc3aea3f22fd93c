"""Scores a job's rows with one adapter, in a framework's environment: the standard library only.

An adapter defines `async def score(job, row, url)`, or `score_all(job)` which yields each row's
index and result. It gives a number where 1 is good, `None` for not applicable, or raises.
"""

import asyncio
import json
import os
import runpy
import sys
import time
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

job = json.loads(Path(sys.argv[2]).read_text("utf-8"))
results = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # What frameworks print goes to the log.
adapter = runpy.run_path(sys.argv[1])


def emit(**message: Any) -> None:
    print(json.dumps(message), file=results, flush=True)


async def work(waiting: Any) -> None:
    for index, row in waiting:
        started = time.perf_counter()
        try:
            score = await adapter["score"](job, row, job["urls"][index])
            emit(index=index, score=score, seconds=time.perf_counter() - started)
        except Exception as error:
            emit(index=index, error=f"{type(error).__name__}: {error}")


async def main() -> None:
    waiting = enumerate(job["rows"])
    await asyncio.gather(*(work(waiting) for _ in range(job["width"])))


if "score_all" in adapter:
    for index, result in adapter["score_all"](job):
        emit(index=index, **result)
    emit(packages=adapter["packages"](job))
else:
    asyncio.run(main())
    emit(packages={package.name.lower(): package.version for package in distributions()})
