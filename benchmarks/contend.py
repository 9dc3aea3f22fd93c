"""Time one framework on one kind of work, in its own environment. Prints one line of JSON.

A contender defines `scorer(work, width)`, which gives an async function from rows to scores.
The judge's address is in OPENAI_BASE_URL.
"""

import asyncio
import importlib
import json
import sys
import time

from cases import make_cases

MODEL = "gpt-4o-mini"
"""Every contender knows its price and asks it for logprobs, if it ever does."""


def each(score, width):
    """A scorer from a function of one row, with `width` rows under way at once."""

    async def score_all(rows):
        waiting, scores = iter(rows), []

        async def work():
            for row in waiting:
                scores.extend(await asyncio.gather(*score(row)))

        await asyncio.gather(*(work() for _ in range(width)))
        return scores

    return score_all


async def main(name, work, count, width):
    score = importlib.import_module(f"contenders.for_{name}").scorer(work, width)
    await score(list(make_cases(1, seed=1)))
    cold = time.process_time()
    rows = list(make_cases(count))
    cpu, wall = time.process_time(), time.perf_counter()
    scores = await score(rows) if rows else []
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    scored = sum(score is not None and 0 <= score <= 1.0001 for score in scores)
    assert scored == count * (5 if work == "rag" else 1), f"only {scored} scores"
    print("\n" + json.dumps({"cold": cold, "cpu": cpu, "wall": wall}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:3], *map(int, sys.argv[3:])))
