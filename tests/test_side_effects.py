import os
import subprocess
import sys

PROGRAM = """
import gc, os, socket, sys, threading

def refuse(*args, **kwargs):
    raise SystemExit("used the network")

socket.socket.connect = socket.getaddrinfo = refuse
before = dict(os.environ), sys.excepthook, threading.excepthook, gc.get_threshold()

from adjudge import evaluate
from adjudge.metrics import FaithfulnessMetric
from adjudge.test_case import LLMTestCase

heavy = {"pydantic", "openai", "numpy", "rich", "opentelemetry", "onnxruntime", "sqlite3"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)

from adjudge.models import ScriptedModel

case = LLMTestCase(input="q", actual_output="A.", retrieval_context=["A."])
metric = FaithfulnessMetric(model=ScriptedModel("supported"))
assert metric.measure(case) == 1 and evaluate([case], [metric]).success
assert before == (dict(os.environ), sys.excepthook, threading.excepthook, gc.get_threshold())
"""


def test_importing_and_scoring_touch_nothing(tmp_path):
    (tmp_path / ".env").write_text("CANARY=1\n")
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", PROGRAM],
        cwd=tmp_path,
        env={**os.environ, "ADJUDGE_HOME": ""},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [path.name for path in tmp_path.iterdir()] == [".env"]
