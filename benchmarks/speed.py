"""adjudge beside its peers, against a stand-in judge in its own process. Linux or macOS.

    python benchmarks/speed.py [PART ...] [--cases 2000] [--rounds 3] [--peers NAME ...]

The first run installs each peer in an environment of its own. Every process starts with an empty
cache and runs from compiled bytecode. Contenders take turns, and a figure is the median round's.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from judge import judge, stats

import adjudge
from adjudge.bench.environments import confined, python_environment
from adjudge.bench.frameworks import FRAMEWORKS

HERE = Path(__file__).parent.absolute()
WIDTH = 16
"""Calls at once in the CPU figures. The peers' HTTP client costs more with more."""
IMPORTS = {
    "adjudge": "from adjudge import evaluate; from adjudge.metrics import FaithfulnessMetric;"
    "from adjudge.test_case import LLMTestCase",
    "deepeval": "from deepeval.metrics import FaithfulnessMetric",
    "ragas": "from ragas.metrics.collections import Faithfulness",
    "checkllm": "from checkllm.metrics.faithfulness import FaithfulnessMetric",
    "pydantic_evals": "from pydantic_evals.evaluators import LLMJudge",
}


class Finished(NamedTuple):
    printed: str
    cpu: float
    wall: float
    peak: int


def python(name):
    if name == "pydantic_evals":
        return python_environment(name, ["pydantic-evals==2.85.0", "pydantic-ai-slim[openai]"])
    return FRAMEWORKS[name].install()[0]


@contextmanager
def fresh(url="http://127.0.0.1:1/v1"):
    """Gives a function that runs a command in a new home, with `url` as its only provider."""
    with tempfile.TemporaryDirectory() as home:

        def run(*command):
            variables = confined(url, Path(home)) | {"PYTHONPATH": str(HERE)}
            with Path(home, "log").open("w+") as log:
                started = time.perf_counter()
                options = {"cwd": home, "env": variables, "stdout": log, "stderr": log}
                process = subprocess.Popen(list(map(str, command)), **options)
                _, process.returncode, used = os.wait4(process.pid, 0)
                wall = time.perf_counter() - started
                log.seek(0)
                printed = log.read()
            assert not process.returncode, printed[-3000:]
            return Finished(printed, used.ru_utime + used.ru_stime, wall, used.ru_maxrss)

        yield run


def contend(run, name, work, count, width=WIDTH):
    printed = run(*python(name), HERE / "contend.py", name, work, count, width).printed
    return json.loads(next(line for line in printed.splitlines() if line.startswith('{"cold"')))


def medians(measure, names, rounds):
    """For each name, the median of each figure that `measure` gives."""
    taken = [{name: measure(name) for name in names} for _ in range(rounds)]
    columns = {name: zip(*(each[name] for each in taken), strict=True) for name in names}
    return {name: list(map(statistics.median, found)) for name, found in columns.items()}


def show(title, figures, unit):
    """Ours, each peer's, and ours as a share of each."""
    ours = figures["adjudge"]
    peers = [f"{n} {v:.5g} ({ours / v:.3f})" for n, v in figures.items() if n != "adjudge"]
    print(f"{title}, {unit}: adjudge {ours:.5g}; {'; '.join(peers)}", flush=True)


def imports(options):
    commands = {name: [*python(name), "-c", IMPORTS[name]] for name in options.names}
    commands["help"] = [sys.executable, "-m", "adjudge", "--help"]
    with fresh() as run:
        figures = medians(lambda name: [run(*commands[name]).cpu], commands, options.rounds)
    cpu = {name: seconds for name, [seconds] in figures.items()}
    helping = cpu.pop("help")
    show("Import", cpu, "CPU s")
    show("adjudge --help, beside the peers' imports", cpu | {"adjudge": helping}, "CPU s")


def race(title, work, options, logprobs=False):
    def once(name):
        with judge(logprobs=logprobs) as url, fresh(url) as run:
            times, asked = contend(run, name, work, options.cases), stats(url)
        count = options.cases + 1
        per_case = times["cpu"] / options.cases * 1000
        return per_case, times["cold"], asked["count"] / count, asked["prompt_characters"] / count

    names = [name for name in options.names if (name, work) != ("pydantic_evals", "rag")]
    figures = medians(once, names, options.rounds)
    lines = [(title, "CPU ms a case"), ("  one case from a cold start", "CPU s")]
    lines += [("  calls", "a case"), ("  prompts", "characters a case")]
    for column, (line, unit) in enumerate(lines):
        show(line, {name: row[column] for name, row in figures.items()}, unit)


def g_eval(options):
    race("G-Eval", "g-eval", options)


def logprobs(options):
    """Only DeepEval and adjudge ask for them."""
    names = [name for name in options.names if name in ("adjudge", "deepeval")]
    race(
        "G-Eval with logprobs",
        "g-eval",
        argparse.Namespace(**vars(options) | {"names": names}),
        True,
    )


def rag(options):
    race("Five RAG metrics", "rag", options)


def latency(options):
    with judge(latency=0.3) as url, fresh(url) as run:
        wall = contend(run, "adjudge", "g-eval", options.cases, 64)["wall"]
    ideal = options.cases * 0.3 / 64
    print(f"A 300 ms judge at 64: {wall:.2f} s, {wall / ideal:.3f} of the ideal {ideal:.2f} s")


def rate(options):
    for allowed in (20, 100):
        with judge(latency=0.05, rate=allowed) as url, fresh(url) as run:
            wall = contend(run, "adjudge", "g-eval", allowed * 30, 32)["wall"]
            refused = stats(url)["statuses"].get("429", 0)
        print(f"{allowed} a second allowed: {30 / wall:.3f} of it, none lost, {refused} refusals")


def cached(options):
    for work in ("g-eval", "rag"):
        with judge() as url, fresh(url) as run:
            first = contend(run, "adjudge", work, options.cases)["wall"]
            before = stats(url)["count"]
            again = contend(run, "adjudge", work, options.cases)["wall"]
            calls = stats(url)["count"] - before
        print(f"Cached {work}: {first / again:.2f} times as fast, with {calls} calls")


def scale(options):
    grow(options.cases * 5, long=False)


def long(options):
    grow(options.cases, long=True)


def grow(fewer, long):
    done = []
    for count in (fewer, fewer * 10):
        with judge() as url, fresh(url) as run:
            run(sys.executable, "-c", f"import interfaces; interfaces.write_cases({count}, {long})")
            arguments = "run cases.jsonl --config config.json --output run.json"
            done.append(run(sys.executable, "-m", "adjudge", *arguments.split()))
        cases = f"{count:,} {'long ' * long}cases"
        print(f"adjudge run, {cases}: {done[-1].wall:.1f} s, {done[-1].peak >> 10} MB")
    small, large = done
    print(f"  time {large.wall / small.wall:.2f} times, memory {large.peak / small.peak:.2f} times")


def interfaces(options):
    def cpu(name, count, scoring):
        with fresh(url) as run:
            printed = run(sys.executable, HERE / "interfaces.py", name, count, scoring).printed
        return float(printed.split()[-1])

    def added(name):
        ours, its = (cpu(name, options.cases + 20, on) - cpu(name, 20, on) for on in (1, 0))
        return [(ours - its) / options.cases * 1000]

    with judge() as url:
        figures = medians(added, ("evaluate", "cli", "dspy", "serial", "pytest"), options.rounds)
    for name, [ms] in figures.items():
        print(f"{name}: {ms:.2f} CPU ms a case, {ms / figures['evaluate'][0]:.2f} times evaluate's")


PARTS = {
    f.__name__: f
    for f in (imports, g_eval, logprobs, rag, latency, rate, cached, scale, long, interfaces)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=list(IMPORTS)[1:])
    options = parser.parse_args()
    options.names = ["adjudge", *options.peers]
    compileall.compile_dir(Path(adjudge.__file__).parent, quiet=1)
    for part in options.parts or PARTS:
        PARTS[part](options)


if __name__ == "__main__":
    main()
