"""Send `adjudge monitor` traces with the OpenTelemetry SDK, and kill it half-way.

    python benchmarks/monitor_load.py --traces 10000 --rate 200

Each trace is an agent's span over a retrieval and a model call, with about 2 kB of text. The
metric is a pattern match, so the figures are the monitor's own. Exits 1 unless every accepted
trace has exactly one result. Sending pauses while the monitor restarts.
Linux only: memory and CPU are read from /proc.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from adjudge.store import list_runs

CONFIG = {"metrics": [{"metric": "pattern-match", "pattern": "(?s).*30 days.*"}]}
PASSAGE = "Bikes can be returned within 30 days of delivery, unused and with the receipt. " * 8


class Monitor:
    def __init__(self, port, wait):
        options = ["--config", "config.json", "--port", str(port), "--wait", str(wait)]
        command = [sys.executable, "-m", "adjudge", "monitor", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.port = int(re.search(r":(\d+)/v1", self.process.stdout.readline())[1])
        self.start_up = self.cpu()

    def cpu(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024

    def waiting(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/health") as reply:
            return json.load(reply)["waiting"]

    def kill(self):
        spent = self.cpu() - self.start_up
        self.process.kill()
        self.process.communicate()
        return spent


class Exporter(OTLPSpanExporter):
    """Notes the traces whose root the monitor accepted, and how long each export took."""

    accepted, seconds = set(), []

    def export(self, spans):
        started = time.perf_counter()
        if (result := super().export(spans)) is SpanExportResult.SUCCESS:
            self.accepted.update(f"{s.context.trace_id:032x}" for s in spans if not s.parent)
        self.seconds.append(time.perf_counter() - started)
        return result


def answer(tracer, number):
    question, reply = f"Can I return bike {number}?", "Yes, within 30 days."
    steps = {
        "AGENT": {"input.value": question, "output.value": reply},
        "RETRIEVER": {"input.value": question, "retrieval.documents.0.document.content": PASSAGE},
        "LLM": {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": f"{PASSAGE * 2}\n{question}",
            "llm.output_messages.0.message.role": "assistant",
            "llm.output_messages.0.message.content": reply,
        },
    }
    root, *children = ({"openinference.span.kind": kind, **rest} for kind, rest in steps.items())
    with tracer.start_as_current_span("answer", attributes=root):
        for attributes in children:
            tracer.start_span("step", attributes=attributes).end()


def measure(traces, rate, wait):
    monitor, cpu, memory, queued = Monitor(0, wait), 0, [], []
    provider = TracerProvider()
    exporter = Exporter(f"http://127.0.0.1:{monitor.port}/v1/traces")
    provider.add_span_processor(
        BatchSpanProcessor(exporter, max_export_batch_size=min(512, traces // 4))
    )
    try:
        tracer, started = provider.get_tracer("shop"), time.perf_counter()
        for number in range(traces):
            time.sleep(max(0, started + number / rate - time.perf_counter()))
            answer(tracer, number)
            if (number + 1) % (traces // 10) == 0:
                memory.append(monitor.megabytes())
                queued.append(monitor.waiting())
            if number == traces // 2:
                killed, cpu = time.perf_counter(), monitor.kill()
                monitor = Monitor(monitor.port, wait)
                provider.force_flush()  # The export that the kill broke off is tried again.
                started += time.perf_counter() - killed
        sending = time.perf_counter() - started
        provider.shutdown()
        while monitor.waiting():  # Five minutes, if the SDK dropped some trace's root.
            time.sleep(0.2)
    finally:
        cpu += monitor.kill()
    results = [(r.id, r.success) for stored in list_runs()[0] for r in stored.results()]
    counts = Counter(id for id, _ in results)
    return {
        "sent a second": round(traces / sending),
        "accepted": len(exporter.accepted),
        "passed": sum(success for _, success in results),
        "lost": len(exporter.accepted - counts.keys()),
        "scored twice": len(results) - len(counts),
        "monitor CPU ms a trace": round(1000 * cpu / traces, 2),
        "median export ms": round(1000 * sorted(exporter.seconds)[len(exporter.seconds) // 2]),
        "MB at each tenth": memory,
        "queued at each tenth": queued,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=10_000)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--wait", type=float, default=6)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["ADJUDGE_HOME"] = folder
        Path("config.json").write_text(json.dumps(CONFIG))
        figures = measure(**vars(parser.parse_args()))
    print(json.dumps(figures))
    sys.exit(bool(figures["lost"] or figures["scored twice"]))
