"""How each feature's CPU grows with its input. The judge is scripted, so all of it is adjudge's.

    python benchmarks/growth.py [NAME ...]

Each runs once to load its modules, then on a small input and on one ten times as large. Linear
growth is 10 times.
"""

import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from cases import make_cases

from adjudge import evaluate
from adjudge._internal.secrets import Secrets
from adjudge.dataset import CaseFile
from adjudge.experiment import Matrix, run_experiment
from adjudge.metrics import create_metric
from adjudge.models import ScriptedModel
from adjudge.probe import probe_application
from adjudge.test_case import ConversationalTestCase, LLMTestCase
from adjudge.transcript import transcript_of

CHECKS = ["icontains: the", "not-contains: sorry", r"regex: \w+\.$", "not-is-json"]
TRACE = Path(__file__).absolute().parents[1] / "tests/dataset/traces/openinference_openai.jsonl"
WORK = {}


def timed(unit, size):
    """Register a function that makes an input of a given size, and returns the work on it."""
    return lambda make: WORK.setdefault(make.__name__, (make, unit, size))


def checked(count):
    return [
        LLMTestCase(**row, checks=CHECKS[: 1 + n % 4], tags=[f"topic {n % 20}"])
        for n, row in enumerate(make_cases(count))
    ]


def answers(count):
    return [row["actual_output"] for row in make_cases(count)]


@timed("cases", 200)
def checks(count):
    cases = checked(count)
    return lambda: evaluate(cases, slice_by="tags")


@timed("cases", 200)
def baseline(count):
    cases = checked(count)
    before = evaluate(cases, save=True).run_id
    return lambda: evaluate(cases[::-1], baseline=before, slice_by="tags")


@timed("cases, four variants", 30)
def experiment(count):
    prompts, models = ["{{ input }}", "Answer: {{ input }}"], ["a", "b"]
    matrix = Matrix(prompts=prompts, models=[ScriptedModel("The end.", name=n) for n in models])
    cases = checked(count)
    return lambda: run_experiment(cases, matrix, slice_by="tags")


@timed("tool calls", 90)
def transcript(count):
    messages = []
    for n, answer in enumerate(answers(count)):
        call = {"id": str(n), "type": "function", "function": {"name": "find", "arguments": "{}"}}
        messages += [
            {"role": "user", "content": f"Question {n}?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": str(n), "content": answer},
            {"role": "assistant", "content": answer},
        ]
    Path("chat.jsonl").write_text(json.dumps({"messages": messages}))
    return lambda: [transcript_of(case) for case in CaseFile("chat.jsonl")]


@timed("traces of 11 kB", 100)
def traces(count):
    recorded = TRACE.read_text().strip()
    [own_id] = set(re.findall(r'"traceId": ?("[^"]+")', recorded))
    lines = (recorded.replace(own_id, f'"{n + 1:032x}"') + "\n" for n in range(count))
    Path("traces.jsonl").write_text("".join(lines))

    def work():
        assert sum(1 for _ in CaseFile("traces.jsonl")) == count

    return work


@timed("paragraphs a reply", 100)
def probes(count):
    reply = "\n".join(answers(count))
    return lambda: probe_application(lambda input: reply, model=ScriptedModel())


def simulate(conversations, turns):
    def bot(turns):
        return f"You said: {turns[-1].content}"

    cases = [ConversationalTestCase([], scenario=text) for text in answers(conversations)]
    metrics = [create_metric("task-completion", model=ScriptedModel())]

    def work():
        run = evaluate(cases, metrics, task=bot, user_model=ScriptedModel(user), max_turns=turns)
        assert all(len(result.turns) == 2 * turns for result in run.test_results)

    return work


def user(request):
    reply = {"status": "continue", "message": os.urandom(40).hex()}
    return {name: reply[name] for name in request.schema["properties"]}


@timed("conversations of 5 turns", 20)
def simulations(count):
    return simulate(count, 5)


@timed("turns", 20)
def simulation(count):
    return simulate(5, count)


@timed("keys in one case", 400)
def secrets(count):
    texts = [f"{text} api_key=sk-{os.urandom(12).hex()}" for text in answers(count)]
    case = LLMTestCase("Which keys?", "\n".join(texts), retrieval_context=texts)
    return lambda: Secrets().data(case)


def cpu(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def main():
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ["ADJUDGE_CACHE_DIR"] = home
        for name in sys.argv[1:] or WORK:
            make, unit, size = WORK[name]
            _, small, large = (cpu(make(count)) for count in (size // 2, size, size * 10))
            figures = f"{small * 1000:.0f} and {large * 1000:.0f} CPU ms, {large / small:.1f} times"
            print(f"{name}, {size:,} and {size * 10:,} {unit}: {figures}", flush=True)


if __name__ == "__main__":
    main()
