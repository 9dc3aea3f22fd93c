import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from adjudge import evaluate
from adjudge.dataset import Golden
from adjudge.metrics import AnswerRelevancyMetric
from adjudge.models import ScriptedModel
from adjudge.refine import refine
from adjudge.tracing import configure, flush_traces, observe


@pytest.fixture
def receiver():
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.url, server.bodies = f"http://127.0.0.1:{server.server_port}", bodies
        yield server
        server.shutdown()


def received(receiver):
    return {
        span.name: span
        for body in receiver.bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }


def run_app():
    @observe(type="tool")
    def tool(text):
        raise ValueError(text)

    @observe
    def app(text):
        with pytest.raises(ValueError):
            tool(text)
        return "PRIVATE answer."

    metric = AnswerRelevancyMetric(model=ScriptedModel())
    return evaluate([Golden("PRIVATE question")], [metric], task=app).test_results[0]


@pytest.mark.parametrize("text", [False, True])
def test_a_nested_trace_reaches_an_otlp_receiver_with_text_only_on_request(receiver, text):
    before = trace.get_tracer_provider()
    configure(endpoint=f"{receiver.url}/v1/traces", export_text=text)
    result = run_app()
    assert flush_traces() and trace.get_tracer_provider() is before
    spans = received(receiver)
    for child, parent in [("tool", "app"), ("app", "case 0"), ("check", "Answer Relevancy")]:
        assert spans[child].parent_span_id == spans[parent].span_id
    assert len({span.trace_id for span in spans.values()}) == 1
    assert {span.span_id.hex() for span in spans.values()} == {span.id for span in result.spans}
    assert spans["tool"].status.code == spans["tool"].status.STATUS_CODE_ERROR
    assert (b"PRIVATE" in b"".join(receiver.bodies)) is text
    assert ("PRIVATE" in str(spans["check"])) is text
    assert result.spans[0].input == '{"text": "PRIVATE question"}'


def test_spans_join_the_users_own_trace_and_cover_refinement(provider):
    configure(tracer_provider=provider)
    with provider.get_tracer("mine").start_as_current_span("request"):
        refine("PRIVATE source.", metrics=["faithfulness"], model=ScriptedModel())
    spans = provider.spans()
    for child, parent in [("round 0", "request"), ("write", "round 0"), ("check", "Faithfulness")]:
        assert spans[child].parent.span_id == spans[parent].context.span_id
    assert spans["Faithfulness"].attributes["gen_ai.evaluation.score.value"] == 1
    assert not any("Scripted" in span.to_json() for span in spans.values())


def test_a_global_provider_set_after_the_decorator_is_used(provider, monkeypatch):
    step = observe(name="step")(lambda: 1)
    step()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    step()
    assert list(provider.spans()) == ["step"]


def test_the_command_line_exports_to_the_environments_endpoint_before_it_exits(receiver, tmp_path):
    (tmp_path / "cases.csv").write_text("input,actual_output,expected_output\nq,a,a\n")
    command = [sys.executable, "-m", "adjudge", "run", "cases.csv", "-m", "exact-match", "--trace"]
    environment = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert received(receiver).keys() == {"case 0", "Exact Match"}
