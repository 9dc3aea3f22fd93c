"""Each feature's CPU through each interface that reaches it, and how it grows with the input.

    python benchmarks/growth.py [NAME ...]

Each runs once to load its modules, then on a small input and on one ten times as large. Linear
growth is 10 times. The models are a stand-in in another process, and the reply cache starts empty.
pytest's and the HTTP client's own CPU is left in.
"""

import gc
import json
import os
import re
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from itertools import count as numbers
from pathlib import Path

import pytest
from cases import make_cases
from contend import MODEL
from fastapi.testclient import TestClient
from judge import judge

from adjudge import evaluate
from adjudge.align import align
from adjudge.cli import main as command_line
from adjudge.dataset import load_cases
from adjudge.experiment import Matrix, run_experiment
from adjudge.generate import generate_goldens
from adjudge.probe import probe_application
from adjudge.server.app import create_app
from adjudge.server.catalog import Catalog

CHECKS = ["icontains: e", "not-contains: sorry", r"regex: \w+\.$", "not-is-json"]
AGENT = ["task-completion", "agent-loop-detection", "pii-patterns"]
TRACE = Path(__file__).absolute().parents[1] / "tests/dataset/traces/openinference_openai.jsonl"
TEST = """
import pytest, growth
from adjudge import assert_test
from adjudge.dataset import load_cases

@pytest.mark.parametrize("case", load_cases("cases.jsonl"))
def test_case(case):
    assert_test(case, {metrics!r}, **{options})
"""
FEATURES = {}
SEEDS = numbers()


def feature(unit, size):
    """Register a function that writes an input of a given size, and gives each interface's work."""
    return lambda make: FEATURES.setdefault(make.__name__, (make, unit, size))


def rows(count):
    return list(make_cases(count, seed=next(SEEDS)))


def answers(count):
    return [row["actual_output"] for row in rows(count)]


def save(cases):
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))


def bot(input):
    return f"You said: {input}"


def long_winded(input):
    return Path("reply.txt").read_text()


def cli(*arguments):
    try:
        command_line(list(map(str, arguments)))
    except SystemExit as ended:  # 1 is a verdict, which is no fault of the benchmark.
        assert ended.code in (None, 0, 1), ended.code


def in_python(metrics, **options):
    assert not evaluate("cases.jsonl", metrics, **options).cases.errors


def in_pytest(metrics, *flags, options="{}"):
    test = Path(f"test_{next(SEEDS)}.py")
    test.write_text(TEST.format(metrics=metrics, options=options))
    assert not pytest.main(["-q", "-p", "adjudge.integrations.pytest_plugin", *flags, str(test)])


def over_http(metrics):
    cases = list(map(json.loads, Path("cases.jsonl").read_text().splitlines()))
    with TestClient(create_app(Catalog()), base_url="http://localhost") as client:
        reply = client.post("/v1/evaluate", json={"test_cases": cases, "metrics": metrics})
    assert reply.json()["cases"]["scored"] == len(cases), reply.text[:500]


def scoring(metrics):
    """The saved cases, through all four interfaces."""
    return {
        "Python": partial(in_python, metrics),
        "CLI": partial(cli, "run", "cases.jsonl", *(f"--metric={name}" for name in metrics)),
        "pytest": partial(in_pytest, metrics),
        "HTTP": partial(over_http, metrics),
    }


def save_checked(count):
    save(
        row | {"checks": CHECKS[: 1 + n % 4], "tags": [f"topic {n % 20}"]}
        for n, row in enumerate(rows(count))
    )


def messages(calls):
    for n, answer in enumerate(answers(calls)):
        function = {"name": "find", "arguments": json.dumps({"page": n})}
        call = {"id": str(n), "type": "function", "function": function}
        yield {"role": "user", "content": f"Question {n}?"}
        yield {"role": "assistant", "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": str(n), "content": answer}
        yield {"role": "assistant", "content": answer}


def simulated(conversations, turns):
    save({"scenario": text} for text in answers(conversations))
    metrics, flags = ["task-completion"], ["--task=growth:bot", f"--max-turns={turns}"]
    return {
        "Python": partial(in_python, metrics, task=bot, max_turns=turns),
        "CLI": partial(scoring(metrics)["CLI"], *flags),
        "pytest": partial(in_pytest, metrics, options=f"dict(task=growth.bot, max_turns={turns})"),
    }


@feature("cases with checks", 100)
def checks(count):
    save_checked(count)
    return scoring(["checks"])


@feature("cases, against a baseline and by slice", 100)
def baseline(count):
    save_checked(count)
    before = evaluate("cases.jsonl", save=True).run_id
    return {
        "Python": partial(in_python, [], baseline=before, slice_by="tags"),
        "CLI": partial(scoring(["checks"])["CLI"], "--baseline", before, "--slice", "tags"),
        "pytest": partial(in_pytest, [], f"--adjudge-baseline={before}", "--adjudge-slice=tags"),
    }


@feature("cases in an experiment of four variants", 30)
def experiment(count):
    save_checked(count)
    matrix = {"prompts": ["{{ input }}", "Answer: {{ input }}"], "models": [MODEL, "gpt-4o"]}
    Path("config.json").write_text(json.dumps({"matrix": matrix, "metrics": ["checks"]}))
    return {
        "Python": partial(run_experiment, "cases.jsonl", Matrix(**matrix)),
        "CLI": partial(cli, "run", "cases.jsonl", "--config", "config.json"),
    }


@feature("agent logs of three calls, three metrics", 50)
def agents(count):
    save({"messages": list(messages(3))} for _ in range(count))
    return scoring(AGENT)


@feature("tool calls in one log, the same metrics", 50)
def transcript(count):
    save([{"messages": list(messages(count))}])
    return scoring(AGENT)


@feature("traces of 11 kB, checked for loops", 100)
def traces(count):
    recorded = TRACE.read_text().strip()
    [own_id] = set(re.findall(r'"traceId": ?("[^"]+")', recorded))
    save(json.loads(recorded.replace(own_id, f'"{n + 1:032x}"')) for n in range(count))
    return {name: scoring(["agent-loop-detection"])[name] for name in ("Python", "CLI", "pytest")}


@feature("cases answered at a URL", 100)
def url(count):
    save({"input": row["input"], "checks": CHECKS[:2]} for row in rows(count))
    task = os.environ["OPENAI_BASE_URL"]
    return {
        "Python": partial(in_python, [], task=task),
        "CLI": partial(cli, "run", "cases.jsonl", "--task", task),
        "pytest": partial(in_pytest, [], options=repr({"task": task})),
    }


@feature("paragraphs in each reply to the probes", 100)
def probes(count):
    Path("reply.txt").write_text("\n".join(answers(count)))
    return {
        "Python": partial(probe_application, long_winded),
        "CLI": partial(cli, "probe", "--task", "growth:long_winded"),
    }


@feature("simulated conversations of five turns", 20)
def simulations(count):
    return simulated(count, 5)


@feature("turns in five simulated conversations", 10)
def simulation(count):
    return simulated(5, count)


@feature("pages to write goldens from", 50)
def generate(count):
    Path("pages.md").write_text("\n".join(f"# Page\n{text}" for text in answers(count)))
    return {
        "Python": partial(generate_goldens, "pages.md"),
        "CLI": partial(cli, "generate", "pages.md", "--passages", count, "--force"),
    }


@feature("labelled cases to align with", 60)
def alignment(count):
    save(row | {"label": n % 2} for n, row in enumerate(rows(count)))
    run = evaluate("cases.jsonl", ["correctness"], save=True).run_id
    return {
        "Python": lambda: align("correctness", load_cases("cases.jsonl")),
        "CLI": partial(cli, "align", run),
    }


@feature("keys to hide in one case", 100)
def secrets(count):
    texts = [f"{text} api_key=sk-{os.urandom(12).hex()}" for text in answers(count)]
    save([{"input": "Which keys?", "actual_output": "\n".join(texts), "checks": CHECKS[:2]}])
    return scoring(["checks"])


def cpu_ms(work):
    gc.collect()
    gc.freeze()  # Or pytest's closing collection would scan all that earlier features have loaded.
    with Path("log").open("w+") as log:
        try:
            with redirect_stdout(log), redirect_stderr(log):
                started = time.process_time()
                work()
                return (time.process_time() - started) * 1000
        except AssertionError as error:
            log.seek(0)
            error.add_note(log.read()[-2000:])
            raise


def main():
    with tempfile.TemporaryDirectory() as home, judge() as url:
        os.chdir(home)
        os.environ.update(ADJUDGE_CACHE_DIR=home, ADJUDGE_MODEL=MODEL, OPENAI_BASE_URL=url)
        os.environ.update(OPENAI_API_KEY="none", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        for name in sys.argv[1:] or FEATURES:
            make, unit, size = FEATURES[name]
            print(f"{name}: CPU ms for {size:,} and {size * 10:,} {unit}")
            for interface in make(size):
                _, small, large = (cpu_ms(make(n)[interface]) for n in (size, size, size * 10))
                print(f"  {interface}: {small:.0f} and {large:.0f}, {large / small:.1f} times")


if __name__ == "__main__":
    main()
