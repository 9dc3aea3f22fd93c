import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from batch_standin import CANCELLED, EXPIRED, BatchAPI, Job
from standin import Response

from adjudge import a_evaluate, evaluate
from adjudge.errors import AdjudgeError, InputError
from adjudge.metrics import AnswerRelevancyMetric, BaseMetric, FaithfulnessMetric, GEval, JuryMetric
from adjudge.models import FallbackModel, OpenAIModel
from adjudge.models.providers.batches import OpenAIBatches
from adjudge.test_case import LLMTestCase

KEY = "sk-never-stored-0123456789"
GPT, CLAUDE = "gpt-6-luna", "claude-haiku-5-5"
both = pytest.mark.parametrize("model", [GPT, CLAUDE])


@pytest.fixture
def api(standin, monkeypatch):
    monkeypatch.setattr("adjudge.models.batch.batcher.QUIET", 0.03)
    monkeypatch.setattr("adjudge.models.calling.retry.BACKOFF", 0.0001)
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_BASE_URL", standin.base_url)
    standin.respond = BatchAPI()
    return standin.respond


def cases(count):
    return [LLMTestCase(f"Question {n}?", f"Answer {n}.") for n in range(count)]


def relevancy(model=GPT):
    return [AnswerRelevancyMetric(model=model)]


def results(run):
    return [data for case in run.test_results for data in case.metrics_data]


@both
def test_scores_are_those_of_direct_calls_at_half_the_cost(api, standin, model):
    api.answer = lambda request: (
        request.default()
        | (
            {"score": int(request.prompt.partition("Answer ")[2][0])}
            if "Answer " in request.prompt
            else {}
        )
    )
    batched = results(evaluate(cases(40), [GEval("G", criteria="Good.", model=model)], batch=True))
    assert api.sizes == [1, 40]  # The steps, and then every rating, whatever the concurrency.
    assert not api.direct
    assert {request.headers["Authorization"] for request in standin.requests} == {f"Bearer {KEY}"}
    standin.respond = api.answer
    direct = results(evaluate(cases(40), [GEval("G", criteria="Good.", model=model)], cache=False))
    assert [data.score for data in batched] == [data.score for data in direct]
    assert len({data.score for data in batched}) == 10
    cost = sum(data.evaluation_cost for data in direct)
    assert sum(data.evaluation_cost for data in batched) == pytest.approx(cost / 2) != 0


def test_a_parked_call_has_no_deadline(api):
    started = time.monotonic()

    def end_later(request):
        api.ready = time.monotonic() > started + 0.5

    api.before = end_later
    run = evaluate(cases(2), relevancy(OpenAIModel(GPT, timeout=0.01)), batch=True)
    assert ([data.score for data in results(run)], api.sizes) == ([1, 1], [2])


def test_each_juror_and_each_repeat_is_asked(api):
    jury = JuryMetric("answer-relevancy", [GPT, "gpt-6.2-sol"])
    evaluate(cases(3), [jury], batch=True, repeats=3)
    assert sum(api.sizes) == 18
    assert all(len({line["body"]["model"] for line in job.lines}) == 1 for job in api.jobs)


@pytest.mark.parametrize(("limit", "value"), [("max_lines", 2), ("max_bytes", 4000)])
def test_jobs_keep_to_the_providers_limits(api, monkeypatch, limit, value):
    monkeypatch.setattr(OpenAIBatches, limit, value)
    evaluate(cases(9), relevancy(), batch=True)
    measure = len if limit == "max_lines" else lambda lines: len(json.dumps(lines))
    assert sum(api.sizes) == 9 > len(api.jobs) > 1
    assert all(measure(job.lines) <= value for job in api.jobs)


@both
def test_only_the_lines_that_went_wrong_are_sent_again(api, model):
    faults = {0: EXPIRED, 1: Response(status=500), 2: Response(finish="length"), 3: "Not JSON."}
    api.answer = lambda request: faults.pop(int(request.prompt.partition("Answer ")[2][0]), None)
    run = evaluate(cases(6), relevancy(model), batch=True)
    assert ([data.score for data in results(run)], api.sizes) == ([1] * 6, [6, 4])


@both
def test_a_line_that_always_fails_is_an_error_and_the_next_run_asks_afresh(api, model):
    api.answer = lambda request: EXPIRED
    [data] = results(evaluate(cases(1), relevancy(model), batch=True))
    assert (data.score, api.sizes) == (None, [1] * 6)
    assert "expired" in data.error
    api.answer = lambda request: None
    assert results(evaluate(cases(1), relevancy(model), batch=True))[0].score == 1


def test_spent_quota_stops_one_run_and_not_the_next(api):
    api.answer = lambda request: Response(status=429, error="insufficient_quota")
    assert "insufficient_quota" in evaluate(cases(2), relevancy(), batch=True).stopped
    api.answer = lambda request: None
    assert (evaluate(cases(2), relevancy(), batch=True).stopped, api.sizes) == (None, [2, 2])


def test_a_cancelled_job_is_not_sent_again(api):
    api.answer = lambda request: CANCELLED
    [data] = results(evaluate(cases(1), relevancy(CLAUDE), batch=True))
    assert "cancelled" in data.error
    assert api.sizes == [1]


def test_a_job_that_fails_as_a_whole_says_why(api):
    errors = {"data": [{"code": "token_limit_exceeded", "message": "The queue is full."}]}
    failed = Response(body={"status": "failed", "errors": errors})
    api.before = lambda request: failed if "/batches/" in request.path else None
    [data] = results(evaluate(cases(1), relevancy(OpenAIModel(GPT, max_retries=1)), batch=True))
    assert "The queue is full." in data.error
    assert api.sizes == [1]


def test_a_job_over_the_queue_limit_is_sent_in_parts_one_at_a_time(api):
    message = (
        "Enqueued token limit reached for gpt in organization x. Limit: 1,500 enqueued tokens."
    )
    errors = {"data": [{"code": "token_limit_exceeded", "message": message}]}

    def refuse_large(request):
        if "/batches/" in request.path and len(api.jobs[int(request.path[-1])].lines) > 3:
            return Response(body={"status": "failed", "errors": errors})
        return None

    def accepted(job):
        assert all(earlier.results for earlier in api.jobs[1:-1])

    api.before, api.accepted = refuse_large, accepted
    run = evaluate(cases(12), relevancy(), batch=True)
    assert [data.score for data in results(run)] == [1] * 12
    assert api.sizes[0] == sum(api.sizes[1:]) == 12


@pytest.mark.parametrize("model", [GPT, "gpt-6.2-sol"])
def test_a_reasoning_model_takes_one_job(api, model):
    def answer(request):
        reasons = model != GPT or request.body.get("reasoning_effort") != "none"
        refused = [name for name in ("temperature", "logprobs") if reasons and name in request.body]
        return Response(status=400, error=f"Unsupported: '{refused[0]}'") if refused else None

    api.answer = answer
    evaluate(cases(3), [GEval("G", evaluation_steps=["Look."], model=model)], batch=True)
    assert api.sizes == [3]


def test_a_rejected_parameter_is_dropped(api):
    refusal = Response(status=400, error="Unsupported parameter: 'temperature'")
    api.answer = lambda request: refusal if "temperature" in request.body else None
    run = evaluate(cases(3), relevancy(), batch=True)
    assert ([data.score for data in results(run)], api.sizes) == ([1] * 3, [3, 3])
    assert "refused `temperature`" in results(run)[0].notes[0]


async def test_tasks_and_other_metrics_stay_bounded_and_the_job_waits_for_them(api):
    running = Counter()

    async def work():
        running["now"] += 1
        running["peak"] = max(running["peak"], running["now"])
        await asyncio.sleep(0.08)
        running["now"] -= 1

    async def task(question):
        await work()
        return f"About {question}"

    class Own(BaseMetric):
        async def assess(self, case):
            await work()
            return 1

    await a_evaluate(cases(9), [*relevancy(), Own()], task=task, batch=True, max_concurrent=3)
    assert (running["peak"], api.sizes) == (3, [9])


async def test_replies_found_to_have_an_empty_context_share_a_second_job(api):
    def task(question):
        return {"answer": f"About {question}", "contexts": ["A."] if "2" in question else None}

    metrics = [FaithfulnessMetric(model=relevancy()[0].model)]
    run = await a_evaluate(cases(3), metrics, task=task, batch=True)
    assert [one.success for one in run.test_results] == [False, False, True]
    assert api.sizes == [1, 2]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (lambda: "groq:openai/gpt-oss-20b", {}, "no batch API"),
        (lambda: FallbackModel(GPT, "ollama:qwen3"), {}, "qwen3 has no batch API"),
        (lambda: "embedded", {}, "nothing to batch"),
        (lambda: GPT, {"max_cost": 5}, "max_cost"),
        (lambda: OpenAIModel(GPT, max_cost=5), {}, "max_cost"),
        (lambda: GPT, {"ray_address": "local"}, "can't use Ray"),
    ],
)
def test_what_a_batch_run_cannot_keep_is_refused_before_any_work(
    api, standin, model, options, words
):
    with pytest.raises(InputError, match=words):
        evaluate(cases(1), relevancy(model()), batch=True, **options)
    assert standin.count == 0


@both
@pytest.mark.parametrize("arrived", [True, False])
def test_a_submission_with_no_reply_is_made_again_only_if_it_never_arrived(api, model, arrived):
    def lose(job):
        api.accepted = lambda job: None
        if not arrived:
            api.jobs.pop()
        return Response(disconnect=True)

    api.accepted = lose
    run = evaluate(cases(3), relevancy(model), batch=True)
    assert ([data.score for data in results(run)], api.sizes) == ([1] * 3, [3])


def test_anothers_job_of_the_same_size_is_not_taken_for_ours(api):
    def lose(job):
        lines = [line | {"custom_id": f"other-{n}"} for n, line in enumerate(job.lines)]
        api.jobs[:] = [Job("batch_0", lines, None, job.created), job]
        job.id = "batch_1"
        return Response(disconnect=True)

    api.accepted = lose
    run = evaluate(cases(3), relevancy(CLAUDE), batch=True)
    assert ([data.score for data in results(run)], api.sizes) == ([1] * 3, [3, 3])


@both
def test_in_doubt_the_run_stops_and_a_later_one_collects(api, model):
    api.accepted = lambda job: Response(status=502)
    api.before = lambda request: Response(status=403) if request.method == "GET" else None
    with pytest.raises(AdjudgeError, match="Nothing was submitted twice"):
        evaluate(cases(2), relevancy(model), batch=True)
    api.before = lambda request: None
    run = evaluate(cases(2), relevancy(model), batch=True)
    assert ([data.score for data in results(run)], api.sizes) == ([1, 1], [2])


def test_a_failed_poll_is_made_again(api):
    faults = [Response(status=503), Response(disconnect=True)]
    api.before = lambda request: faults.pop() if faults and request.method == "GET" else None
    assert results(evaluate(cases(1), relevancy(), batch=True))[0].score == 1
    assert api.sizes == [1]


def test_a_journal_that_cannot_be_made_is_a_clear_error(api):
    Path(os.environ["ADJUDGE_HOME"]).mkdir(exist_ok=True)
    Path(os.environ["ADJUDGE_HOME"], "batches").touch()
    with pytest.raises(InputError, match="Can't keep batch jobs"):
        evaluate(cases(1), relevancy(), batch=True)


def test_a_newer_journal_is_left_alone(api):
    evaluate(cases(1), relevancy(), batch=True)
    journal = sqlite3.connect(Path(os.environ["ADJUDGE_HOME"], "batches", "jobs.sqlite3"))
    journal.execute("PRAGMA user_version = 2")
    journal.close()
    with pytest.raises(InputError, match="newer adjudge"):
        evaluate(cases(1), relevancy(), batch=True)


@pytest.fixture
def arguments(tmp_path):
    file = tmp_path / "cases.csv"
    file.write_text("input,actual_output\n" + "".join(f"Q{n}?,A{n}.\n" for n in range(5)))
    return ["run", str(file), "--criteria", "Good.", "--no-cache", "--batch", "--model"]


@pytest.fixture
def launch(arguments):
    code = "import adjudge.cli as c, adjudge.models.batch.batcher as b; b.QUIET = 0.05; c.main()"
    started = []

    def start(model):
        command = [sys.executable, "-c", code, *arguments, model]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@both
@pytest.mark.parametrize("id_stored", [True, False])
def test_a_killed_run_is_collected_and_not_submitted_again(
    api, launch, cli, arguments, model, id_stored
):
    def accepted(job):
        api.ready = len(job.lines) == 1  # The steps come back, and the ratings don't.
        if not (api.ready or id_stored):
            process.kill()
            return Response(hang=True)
        return None

    api.accepted = accepted
    process = launch(model)
    if id_stored:
        assert "Ctrl-C is safe" in next(line for line in process.stdout if "5 requests" in line)
        process.kill()
    assert process.wait() == -9
    api.ready = True
    code, printed = cli(*arguments, model)
    assert (code, api.sizes) == (0, [1, 5])
    assert "50% off" in printed
    stored = [path for path in Path(os.environ["ADJUDGE_HOME"]).rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in stored)


def test_two_processes_share_one_job(api, launch):
    api.ready, api.accepted = False, lambda job: asyncio.sleep(0.5)
    processes = [launch(GPT), launch(GPT)]
    assert all("batch_0" in process.stdout.readline() for process in processes)
    api.ready = True
    assert ([process.wait() for process in processes], api.sizes) == ([0, 0], [1, 5])


def test_a_dry_run_shows_the_discount(api, standin, cli, arguments):
    def cost(*given):
        return float(cli(*given, "gpt-6.3-astra", "--dry-run")[1].rpartition("$")[2].split()[0])

    full = cost(*(argument for argument in arguments if argument != "--batch"))
    assert cost(*arguments) == pytest.approx(full / 2, abs=1e-4)
    assert (full > 0.01, standin.count) == (True, 0)
