import asyncio
import gzip
import json
import subprocess
import sys
import threading
import zlib
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from fakes import FakeJudge
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from starlette.testclient import TestClient

from adjudge import InputError, evaluate
from adjudge._internal.paths import home_dir
from adjudge.dataset import load_cases
from adjudge.metrics import AnswerRelevancyMetric, FaithfulnessMetric
from adjudge.metrics.function import FunctionMetric
from adjudge.models import LocalModel
from adjudge.models.chat import AccessError, TransientError
from adjudge.monitor.events import EventSender
from adjudge.monitor.queue import TraceQueue
from adjudge.monitor.receiver import create_app, is_sampled
from adjudge.monitor.scoring import Monitor
from adjudge.store import RunWriter, database, find_run, list_runs
from adjudge.store.marking import Marks

ROOT = Path(__file__).parents[2]
RECORDED = [
    path
    for path in sorted((ROOT / "tests/dataset/traces").glob("*.jsonl"))
    if b"resourceSpans" in path.read_bytes()[:50]
]
KEY = "c4n4ry0f7Zq81LmXw2"


def span(trace, number=1, kind="AGENT", parent=None, input="When?", output="At 9."):
    values = {"openinference.span.kind": kind, "input.value": input, "output.value": output}
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "step",
        "startTimeUnixNano": "1798761600000000000",
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in values.items() if v],
    }


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def open_queue(**settings):
    return TraceQueue(database.make_folder("queues") / "test.sqlite3", **{"wait": 0} | settings)


def client(queue, **settings):
    return TestClient(create_app(queue, dict, **settings), base_url="http://localhost")


def send(queue, *spans, **settings):
    return client(queue, **settings).post("/v1/traces", json=request(*spans)).status_code


def answered():
    return FunctionMetric(lambda case: "9" in case.actual_output, "Answered", ())


async def work(queue, metric=None, until=lambda monitor: not monitor.queue.waiting, **settings):
    monitor = Monitor(queue=queue, metrics=[metric or answered()], name="shop", **settings)
    task = asyncio.create_task(monitor.run())
    async with asyncio.timeout(60):
        while not task.done():
            await asyncio.sleep(0.02)
            if until(monitor):
                break
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
    return monitor


def paused(monitor):
    return monitor.paused


def stored():
    results = (result for run in list_runs()[0] for result in run.results())
    return sorted(results, key=lambda result: result.id)


def ids():
    return [int(result.id, 16) for result in stored()]


@pytest.fixture
def queue(monkeypatch):
    monkeypatch.setattr("adjudge.monitor.scoring._POLL_SECONDS", 0.01)
    with closing(open_queue()) as opened:
        yield opened


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_sdks_traces_are_each_scored_once_across_a_kill():
    script = ROOT / "benchmarks" / "monitor_load.py"
    command = [sys.executable, script, "--traces", "300", "--wait", "0"]
    figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (figures["accepted"], figures["passed"], figures["scored twice"]) == (300, 300, 0)


async def test_a_trace_is_scored_when_its_root_has_come_and_never_again(queue):
    retrieval = span(1, 2, "RETRIEVER", parent=1, output='["It opens at 9."]')
    assert send(queue, retrieval) == send(queue, retrieval) == 200
    assert queue.take(10) == []
    send(queue, span(1))
    await work(queue, FaithfulnessMetric(model=FakeJudge(["supported"])))
    assert send(queue, span(1), span(1, 3, parent=1)) == 200 and queue.waiting == 0
    [result] = stored()
    assert (result.input, result.retrieval_context) == ("When?", ["It opens at 9."])
    assert result.success and len(result.trace) == 2
    assert result.metadata["started_at"] == "2027-01-01T00:00:00.000+00:00"
    assert (find_run("shop").state, find_run("shop").run.hyperparameters) == (
        "finished",
        {"monitor": True},
    )


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
async def test_recorded_traces_give_the_cases_that_their_files_do(path, queue):
    for body in map(json.loads, path.read_text("utf-8").splitlines()):
        assert client(queue).post("/v1/traces", json=body).status_code == 200
    await work(queue)
    fields = ("input", "actual_output", "retrieval_context", "tools_called")
    found, wanted = (
        sorted(repr([getattr(case, name) for name in fields]) for case in cases)
        for cases in (stored(), load_cases(path))
    )
    assert found == wanted


async def test_what_cannot_be_scored_is_an_error_and_other_traffic_is_ignored(queue, monkeypatch):
    monkeypatch.setattr("adjudge.monitor.queue.MAX_TRACE_BYTES", 2000)
    monkeypatch.setattr("adjudge.monitor.queue.ROOTLESS_WAIT_SECONDS", 0)
    send(queue, span(1, kind=None, input=None, output=None), span(2, input=None, output=None))
    send(queue, *(span(3, n, "LLM", parent=1) for n in range(2, 50)), span(3))
    send(queue, span(4, output=None), span(5, 2, parent=1))
    monitor = await work(queue)
    no_content, too_large, blank, rootless = stored()
    assert "capture of content" in no_content.metrics_data[0].error
    assert "at most" in too_large.metrics_data[0].error
    assert not blank.success and rootless.metadata["root_missing"]
    assert monitor.health() == {
        "status": "ok",
        "waiting": 0,
        "scored": 2,
        "errors": 2,
        "ignored": 1,
    }


async def test_a_result_that_was_stored_just_before_a_kill_is_not_scored_again(queue):
    send(queue, span(1), span(2), span(3))
    run = evaluate(
        [{"input": "q", "actual_output": "9", "name": f"{2:032x}"}], [answered()], save=True
    )
    queue.take(3)
    queue.finish([], queue.progress()._replace(run_id=run.run_id))
    await work(queue)
    assert ids() == [1, 2, 3]


async def test_a_new_run_starts_each_hour(queue, monkeypatch):
    monkeypatch.setattr("adjudge.monitor.scoring.RUN_SECONDS", 0.05)

    def until(monitor):
        runs = list_runs()[0]
        if not queue.waiting and not any(run.running for run in runs):
            send(queue, span(len(runs) + 1))
        return len(runs) == 3

    await work(queue, until=until)
    assert ids() == [1, 2, 3]


async def test_traces_wait_while_the_judge_is_out_or_the_store_is_full(queue, monkeypatch):
    send(queue, span(1), span(2))
    refused = AnswerRelevancyMetric(model=FakeJudge(AccessError("Bad key.")))
    assert (await work(queue, refused, paused)).health()["status"] == "paused"
    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "_commit", lambda *given: Path("/no/such/folder").touch())
        assert "can't be saved" in (await work(queue, until=paused)).paused
    assert (ids(), queue.waiting) == ([], 2)
    await work(queue)
    assert ids() == [1, 2]


async def test_an_outage_costs_no_trace_and_one_that_always_fails_is_an_error(queue):
    class Judge(FakeJudge):
        failing = "When"

        async def answer(self, question):
            if self.failing in repr(question):
                raise TransientError("502 Bad Gateway")
            return await super().answer(question)

    metric = AnswerRelevancyMetric(model=(judge := Judge()))
    send(queue, *(span(number, input=f"When {number}?") for number in range(1, 9)))
    assert "502" in (await work(queue, metric, paused)).paused and ids() == []
    judge.failing = "When 1?"
    monitor = await work(queue, metric, max_concurrent=1)
    assert (monitor.counts["scored"], monitor.counts["errors"]) == (7, 1)


async def test_the_days_spend_limit_holds_across_restarts(queue, standin):
    async def spend():
        prices = {"cost_per_input_token": 1e-4, "cost_per_output_token": 1e-7}
        metric = AnswerRelevancyMetric(model=LocalModel("m", base_url=standin.base_url, **prices))
        monitor = await work(queue, metric, paused, max_cost=1, cache=False)
        assert "spend limit of $1 " in monitor.paused
        return sum(result.metrics_data[0].evaluation_cost for result in stored())

    send(queue, *(span(number, input=f"When {number}?") for number in range(1, 400)))
    first = await spend()
    assert 0.3 < first == await spend() <= 1
    assert len(ids()) + queue.waiting == 399 and all(result.success for result in stored())
    yesterday = queue.progress()
    queue.finish([], yesterday._replace(day=yesterday.day - 1))
    assert first < await spend() <= 2


async def test_old_runs_expire_but_not_marked_ones_or_others(queue):
    for number in (1, 2):
        send(queue, span(number))
        await work(queue)
    Marks(find_run("latest")).set(0, True)
    evaluate(
        [{"input": "q", "actual_output": "9", "name": "3"}],
        [answered()],
        save=True,
        identifier="shop",
    )
    send(queue, span(4))
    await work(queue, keep_days=1)
    assert sorted(ids()) == [1, 2, 3, 4]
    send(queue, span(5))
    await work(queue, keep_days=0)
    assert sorted(ids()) == [2, 3, 5]


async def test_a_metric_sees_a_leaked_key_and_no_file_keeps_it():
    with closing(open_queue()) as queue:
        send(
            queue, span(1, output=f"It is sk-{KEY}"), span(1, 2, "TOOL", 1, f'{{"token": "{KEY}"}}')
        )
        assert KEY not in queue.read(f"{1:032x}").spans[1].input
        await work(queue, FunctionMetric(lambda case: "sk-" not in case.actual_output, "Clean", ()))
    files = (path for path in home_dir().rglob("*") if path.is_file())
    assert not stored()[0].success and not [p for p in files if KEY.encode() in p.read_bytes()]


async def test_scores_go_out_as_events_on_their_traces(queue):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    send(queue, span(7, 8))
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with closing(EventSender(f"http://127.0.0.1:{server.server_port}/v1/logs")) as events:
            await work(queue, on_result=events.send)
    [event] = (
        ExportLogsServiceRequest.FromString(bodies[0]).resource_logs[0].scope_logs[0].log_records
    )
    assert event.event_name == "gen_ai.evaluation.result"
    assert (event.trace_id.hex(), event.span_id.hex()) == (f"{7:032x}", f"{8:016x}")
    assert {pair.key: pair.value.ListFields()[0][1] for pair in event.attributes} == {
        "gen_ai.evaluation.name": "Answered",
        "gen_ai.evaluation.score.value": 1,
        "gen_ai.evaluation.score.label": "pass",
    }


def test_a_full_queue_answers_429_and_keeps_none_of_that_request():
    with closing(open_queue(max_traces=2)) as queue:
        assert send(queue, span(1, 2, parent=1), span(2)) == 200
        reply = client(queue).post("/v1/traces", json=request(span(1), span(3)))
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "5")
        assert (queue.waiting, queue.take(9)) == (2, [f"{2:032x}"])
        assert send(queue, span(1)) == 200
        with pytest.raises(InputError, match="is running here"):
            open_queue()
    with closing(open_queue()) as queue:
        assert queue.waiting == 2


def test_sampling_takes_whole_traces_whatever_their_ids(queue):
    send(queue, *(span(n, 2, parent=1) for n in range(1, 101)), sample=0.3)
    send(queue, *(span(n) for n in range(1, 101)), sample=0.3)
    assert {len(queue.read(id).spans) for id in queue.take(100)} == {2}
    assert 2800 < sum(is_sampled(f"{n:032x}", 0.3) for n in range(10_000)) < 3200


BODY = json.dumps(request(span(1))).encode()


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (gzip.compress(BODY), {"content-encoding": "gzip"}, 200),
        (zlib.compress(BODY), {"content-encoding": "deflate"}, 200),
        (gzip.compress(BODY)[:-9], {"content-encoding": "gzip"}, 400),
        (gzip.compress(b" " * 20_000), {"content-encoding": "gzip"}, 413),
        (b" " * 20_000, {}, 413),
        (BODY, {"content-encoding": "br"}, 415),
        (BODY, {"content-type": "text/plain"}, 415),
        (BODY, {"content-type": "application/x-protobuf"}, 400),
        (BODY, {"origin": "https://example.com"}, 403),
        (b"[1]", {}, 400),
        (b'{"spans": []}', {}, 400),
        (b"[" * 5000, {}, 400),
        (BODY.replace(b"spanId", b"other"), {}, 400),
        (BODY.replace(b'"1798761600000000000"', b"1e999"), {}, 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bodies_are_read_or_refused(body, headers, status, queue, monkeypatch):
    monkeypatch.setattr("adjudge.monitor.receiver.MAX_BODY", 10_000)
    headers = {"content-type": "application/json"} | headers
    assert client(queue).post("/v1/traces", content=body, headers=headers).status_code == status
    assert queue.waiting == (status == 200)


def test_with_a_key_a_sender_must_give_it(queue):
    assert send(queue, span(1), key="right") == 401
    headers = {"authorization": "Bearer right"}
    assert client(queue, key="right").post("/v1/traces", json={}, headers=headers).is_success


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a metric"),
        ("-m exact-match", "`expected_output`, which is missing. A trace can't supply"),
        ("-m faithfulness --host 0.0.0.0", "Set ADJUDGE_API_KEY"),
        ("-m faithfulness --name ../x", "--name takes"),
    ],
)
def test_the_command_refuses_what_cannot_work_before_it_listens(arguments, message, cli):
    code, printed = cli("monitor", *arguments.split())
    assert code == 2 and message in printed
