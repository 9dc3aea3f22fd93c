"""On a real Ray cluster of two workers, which listens on loopback only."""

import importlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import ray
from standin import Response

from adjudge import evaluate
from adjudge.errors import InputError
from adjudge.metrics import AnswerRelevancyMetric, BaseMetric, FaithfulnessMetric, GEval, JuryMetric
from adjudge.models import EmbeddedModel, OpenAIModel
from adjudge.runner.cluster.connection import start
from adjudge.runner.cluster.payload import RunPayload, unpack
from adjudge.runner.run import Run
from adjudge.store import load_run
from adjudge.test_case import LLMTestCase

KEY, GPT = "sk-never-logged-0123456789", "gpt-6-luna"


@pytest.fixture(scope="module")
def cluster():
    start("local", cpus=2)
    yield
    ray.shutdown()


@pytest.fixture
def on_ray(cluster, standin, monkeypatch):
    """The key is set after the cluster has started, so its workers can't have inherited it."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", standin.base_url)
    return lambda *args, **options: evaluate(*args, ray_address="local", cache=False, **options)


def cases(count):
    return [LLMTestCase(f"Question {n}?", f"Answer {n}.") for n in range(count)]


def column(run, place=0):
    return [case.metrics_data[place] for case in run.test_results]


def graded(request):
    digit = request.prompt.partition("Answer ")[2][:1]
    return request.default() | ({"score": int(digit)} if digit else {})


def meeting(folder):
    """A metric that notes its process, and holds each case until two processes have one."""

    class Meeting(BaseMetric):
        def assess(self, case):
            (folder / f"pid-{os.getpid()}").touch()
            while len(list(folder.glob("pid-*"))) < 2:
                threading.Event().wait(0.01)
            return 1

    return Meeting()


def test_two_workers_give_the_scores_of_one_process_though_one_is_killed(on_ray, standin, tmp_path):
    def metrics():
        jury = JuryMetric(GEval("Inner", criteria="Kind."), [GPT, "gpt-6.2-sol"])
        return [GEval("G", criteria="Good.", model=GPT), jury]

    def respond(request):
        if request.number == 70:
            os.kill(int(next(tmp_path.glob("pid-*")).name[4:]), signal.SIGKILL)
        return graded(request)

    standin.respond = respond
    run = on_ray(
        cases(40), [*metrics(), meeting(tmp_path)], max_concurrent=4, max_cost=9, save=True
    )
    assert sum("Turn the criteria" in request.prompt for request in standin.requests) == 2
    assert {request.headers["Authorization"] for request in standin.requests} == {f"Bearer {KEY}"}
    alone, stored = evaluate(cases(40), metrics(), cache=False), load_run(run.run_id)
    assert [case.index for case in stored.test_results] == list(range(40))
    for place in (0, 1):
        scores = [data.score for data in column(stored, place)]
        assert scores == [data.score for data in column(alone, place)]
        assert len(set(scores)) == 10
    assert list(stored.metrics[:2]) == list(alone.metrics)
    assert stored.metrics[1].options["base_metric"]["evaluation_steps"]
    assert ray.is_initialized()
    logs = Path(ray._private.worker.global_worker.node.get_session_dir_path()).rglob("*")
    assert not [path for path in logs if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_case_that_kills_workers_is_the_only_error(on_ray, standin):
    """Each dies with an admission, which under a spend limit would hold up all the others."""

    def task(question):
        return f"pid {os.getpid()} {question}"

    def respond(request):
        if "Question 0?" in request.prompt:
            os.kill(int(request.prompt.partition("pid ")[2].split()[0]), signal.SIGKILL)
            return Response(hang=True)
        return None

    standin.respond = respond
    metric = AnswerRelevancyMetric(model=GPT)
    run = on_ray(cases(6), [metric], task=task, max_concurrent=4, max_cost=9)
    assert [data.score for data in column(run)] == [None, 1, 1, 1, 1, 1]
    assert "3 Ray workers died" in column(run)[0].error


def test_concurrency_and_a_models_spend_limit_hold_across_workers(on_ray, standin, tmp_path):
    standin.respond = lambda request: Response(output_tokens=128, delay=0.05)
    model = OpenAIModel(GPT, max_cost=20, cost_per_input_token=0, cost_per_output_token=1 / 128)
    metrics = [meeting(tmp_path), AnswerRelevancyMetric(model=model)]
    run = on_ray(cases(60), metrics, max_concurrent=3)
    assert standin.count == model.limits.budget.spent == 20
    assert standin.peak_concurrency <= 3
    assert "spend limit" in run.stopped
    assert column(run, 1)[-1].error.startswith("Not run")


def test_the_rate_holds_across_workers_and_cases_are_read_as_needed(on_ray, standin, tmp_path):
    read = []

    def source():
        for case in cases(600):
            read.append(standin.count)
            yield case

    standin.respond = lambda request: Response(status=401) if request.number >= 20 else None
    metrics = [meeting(tmp_path), AnswerRelevancyMetric(model=GPT)]
    run = on_ray(source(), metrics, requests_per_minute=600, max_concurrent=4, keep_results=False)
    assert standin.requests[20].time - standin.requests[5].time > 1  # Unshared, it would be 0.75.
    assert read[200] >= 20
    assert "401" in run.stopped
    assert standin.count <= 24


def test_a_module_that_workers_lack_is_carried_to_them(on_ray, tmp_path, monkeypatch):
    module = tmp_path / "only_here.py"
    module.write_text(
        "from adjudge.tracing import observe\n"
        "@observe(metrics=['answer-relevancy'])\n"
        "def task(question): return question.upper()\n"
    )
    monkeypatch.setenv("ADJUDGE_MODEL", GPT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("adjudge.spans.opener", None)
    monkeypatch.setattr("adjudge.tracing.export.destination", None)
    task = importlib.import_module("only_here").task
    module.unlink()
    run = on_ray(cases(1), [AnswerRelevancyMetric()], task=task, max_concurrent=1)
    assert run.test_results[0].test_case.actual_output == "QUESTION 0?"
    assert [data.score for data in run.test_results[0].metrics_data] == [1, 1]
    assert run.metrics[1].name.startswith("task: ")


def test_a_context_from_any_worker_makes_a_missing_one_empty(on_ray):
    def task(question):
        return {"answer": "It is free.", "contexts": ["It is free."] if "1" in question else None}

    run = on_ray(cases(2), [FaithfulnessMetric(model=GPT)], task=task)
    assert [result.score for result in column(run)] == [0, 1]


def test_a_malformed_address_is_bad_input():
    with pytest.raises(InputError, match="HOST:PORT"):
        start("nonsense")


def test_what_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(InputError, match="can't be sent to Ray's workers"):
        evaluate(cases(1), task=lambda question: str(lock), ray_address="local")


def test_a_worker_gets_one_thread_and_only_its_judges_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another")
    metrics = [AnswerRelevancyMetric(model=model) for model in (EmbeddedModel(), GPT)]
    contents = RunPayload(Run(cases(1), metrics).scorer).contents
    assert (KEY in str(contents), "another" in str(contents)) == (True, False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert unpack(None, *contents)[0][0].model.threads == 1
    assert metrics[0].model.threads is None


SCRIPT = """
import ray, psutil
from adjudge import evaluate
from adjudge.metrics import BaseMetric
from adjudge.test_case import LLMTestCase

class Short(BaseMetric):
    def assess(self, case):
        return float(len(case.actual_output) < 5)

def cases():
    processes = psutil.Process().children(recursive=True)
    assert not any("dashboard.py" in " ".join(each.cmdline()) for each in processes)
    ports = [port for each in processes for port in each.net_connections()]
    hosts = {port.laddr.ip.removeprefix("::ffff:") for port in ports if port.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}, hosts
    yield from (LLMTestCase("Q", answer) for answer in ("Yes", "By no means"))

scores = []
class Scores:
    open = close = lambda self, run: None
    add = lambda self, result: scores.append(result.metrics_data[0].score)

options = {"max_concurrent": 1, "keep_results": False, "sinks": [Scores()]}
evaluate(cases(), [Short()], ray_address="local", **options)
assert (scores, ray.is_initialized()) == ([1, 0], False), scores
"""


def test_a_local_cluster_is_private_and_ends_with_the_run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
