"""Time many concurrent refinements against one, and the service's CPU against `evaluate`'s.

    python benchmarks/service_load.py [--logprobs]

The stand-in judge, the service and this client are three processes on loopback. Linux only.
"""

import argparse
import asyncio
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import aiohttp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def stand_in(options):
    from claim_judge import one_rewrite
    from standin import StandIn

    def respond(request):
        answer = one_rewrite(request)
        if request.schema:
            answer.logprobs = options.logprobs
        return answer

    with StandIn(respond, latency=options.latency, record=False) as server:
        print(server.base_url, flush=True)
        threading.Event().wait()


@contextmanager
def started(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child.pid, re.search(r"http://\S+", child.stdout.readline())[0]
        finally:
            child.terminate()


def cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def new_case():
    post = os.urandom(8).hex()  # Never in the cache.
    return {"input": post, "actual_output": f"claim of {post}"}


async def refine(http):
    post = new_case()["input"]
    async with http.post("/chat", json={"user_query": post, "refine_claims": True}) as response:
        history = (await response.json())["refinement_metadata"]["refinement_history"]
    expected = [(f"{word} of {post}", f"about {post}") for word in ("draft", "claim")]
    assert [(entry["claim"], entry["feedback"]) for entry in history] == expected, history


async def score(http):
    body = {"test_cases": [new_case()], "metrics": ["claim-quality"]}
    async with http.post("/v1/evaluate", json=body) as response:
        assert (await response.json())["cases"]["passed"] == 1


async def burst(http, job, count, waits):
    """The seconds that `count` jobs take at once. `waits` gets those of `/health` meanwhile."""
    start = time.perf_counter()
    jobs = asyncio.gather(*(job(http) for _ in range(count)))
    while not jobs.done():
        asked = time.perf_counter()
        async with http.get("/health", raise_for_status=True):
            waits.append(time.perf_counter() - asked)
        await asyncio.wait([jobs], timeout=0.05)
    await jobs
    return time.perf_counter() - start


async def measure(options, pid, url, judge_url):
    from adjudge import a_evaluate
    from adjudge.metrics import create_metric
    from adjudge.models import LocalModel

    count, rounds, waits = options.count, range(options.rounds), []
    total = count * options.rounds / 1000
    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
        await refine(http)
        one = statistics.median([await burst(http, refine, 1, []) for _ in rounds])
        before = cpu(pid)
        times = [await burst(http, refine, count, waits) for _ in rounds]
        refining = cpu(pid) - before
        await score(http)
        before = cpu(pid)
        for _ in rounds:
            await burst(http, score, count, [])
        scoring = cpu(pid) - before
    metrics = [create_metric("claim-quality", model=LocalModel("m", base_url=judge_url))]
    await a_evaluate([new_case()], metrics, display=False)
    before = time.process_time()
    for _ in rounds:
        cases = [new_case() for _ in range(count)]
        assert (await a_evaluate(cases, metrics, max_concurrent=count, display=False)).success
    direct = time.process_time() - before
    many = statistics.median(times)
    print(f"One refinement: {one:.2f} s. {count} at once: {many:.2f} s, {many / one:.2f} times.")
    print(f"Each round: {', '.join(f'{seconds:.2f}' for seconds in times)} s. None was mixed up.")
    print(f"/health: {len(waits)} answers, the slowest in {max(waits) * 1000:.0f} ms.")
    print(f"Service CPU: {refining / total:.2f} ms a refinement of four calls.")
    print(f"CPU a case: {scoring / total:.2f} ms as a request, {direct / total:.2f} in evaluate.")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--latency", type=float, default=0.3)
    parser.add_argument("--logprobs", action="store_true", help="give 20 for each token")
    parser.add_argument("--stand-in", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.stand_in:
        stand_in(options)
    os.environ.pop("ADJUDGE_API_KEY", None)
    serve = ["-m", "adjudge", "serve", "--port", "0", "--model", "local:m", "--base-url"]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ADJUDGE_CACHE_DIR"] = cache
        with started(*sys.argv, "--stand-in") as (_, judge), started(*serve, judge) as service:
            asyncio.run(measure(options, *service, judge))


if __name__ == "__main__":
    main()
