"""Faithfulness on a local Ray cluster: cases a second, and CPU a case, once workers are warm.

python benchmarks/ray_rate.py --cases 3000             # an instant judge in another process
python benchmarks/ray_rate.py --cases 200 --embedded
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ray  # noqa: F401 (it brings psutil)

import adjudge
from adjudge.metrics import FaithfulnessMetric
from adjudge.test_case import LLMTestCase

FACT = "The depot in district {} opened in {} and sends out {} parcels on a working day."


def cases(count):
    """Two sentences against about 250 words. No two are alike, so nothing is remembered."""
    chance = random.Random(0)
    for _ in range(count):
        facts = [FACT.format(*chance.sample(range(1900, 2020), 3)) for _ in range(15)]
        chunks = [" ".join(facts[start::5]) for start in range(5)]
        yield LLMTestCase("What of the depots?", " ".join(facts[:2]), retrieval_context=chunks)


class Meter:
    """A sink that reads the clocks after half of the cases, and after the last."""

    def __init__(self, count, judge):
        self.marks, self.judge, self.readings = (count // 2 - 1, count - 1), judge, []

    def open(self, run):
        pass

    close = open

    def add(self, result):
        import psutil

        assert result.metrics_data[0].score is not None, result.metrics_data[0].error
        if result.index in self.marks:
            others = [p for p in psutil.Process().children(recursive=True) if p.pid != self.judge]
            cluster = sum(sum(process.cpu_times()[:2]) for process in others)
            self.readings.append((time.perf_counter(), time.process_time(), cluster))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--embedded", action="store_true")
    options = parser.parse_args()
    command = [sys.executable, Path(__file__).parents[1] / "tests" / "standin.py", "--no-logprobs"]
    judge = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        os.environ.update(OPENAI_BASE_URL=judge.stdout.readline().strip(), OPENAI_API_KEY="none")
        metric = FaithfulnessMetric(model="embedded" if options.embedded else "gpt-6-luna")
        meter = Meter(options.cases, judge.pid)
        with tempfile.TemporaryDirectory() as os.environ["ADJUDGE_CACHE_DIR"]:
            adjudge.evaluate(
                cases(options.cases),
                [metric],
                ray_address="local",
                max_concurrent=2 * os.cpu_count() if options.embedded else None,
                keep_results=False,
                sinks=[meter],
            )
    finally:
        judge.kill()
    counted = meter.marks[1] - meter.marks[0]
    wall, driver, cluster = ((b - a) / counted for a, b in zip(*meter.readings, strict=True))
    print(f"{1 / wall:.1f} cases a second on {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"CPU a case: driver {driver * 1000:.1f} ms, workers and Ray {cluster * 1000:.1f} ms")
    print(f"A million cases, estimated: {(driver + cluster) * 1e6 / 3600:.1f} CPU hours")


if __name__ == "__main__":
    main()
