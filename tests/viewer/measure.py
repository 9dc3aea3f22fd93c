"""CPU time at 100,000 cases. Run: PYTHONPATH=tests python tests/viewer/measure.py (needs 1 GB)."""

import os
import random
import tempfile
import time
from dataclasses import replace

from fastapi.testclient import TestClient
from sample_runs import POLICY, result, run_of, varied

from adjudge.analysis.summary import Tally
from adjudge.store import RunWriter
from adjudge.viewer.app import create_app

CASES = 100_000


def generate(minute):
    chance, model, tally, spent = random.Random(minute), varied()[0], Tally(), 0
    run, writer = run_of([model], minute), RunWriter()
    writer.open(run)
    for index in range(CASES):
        context = [POLICY * 10, f"{POLICY * 9}{index}"]
        case = replace(model.test_case, name=f"c{index}", retrieval_context=context)
        scores = {name: chance.random() for name in ("Faithfulness", "Recall", "Relevancy")}
        metrics = [
            replace(model.metrics_data[0], name=name, score=score, success=score >= 0.5)
            for name, score in scores.items()
        ]
        tally.add(one := result(index, case, *metrics))
        before = time.process_time()
        writer.add(one)
        spent += time.process_time() - before
    writer.close(tally.onto(run))
    print(f"Saving: {spent / CASES * 1000:.2f} ms, {writer.path.stat().st_size // CASES} B a case")
    return run.run_id


with tempfile.TemporaryDirectory() as os.environ["ADJUDGE_HOME"]:
    first, second = generate(1), generate(2)
    client = TestClient(create_app(), base_url="http://localhost")
    views = ("", "?page=1500", "?metric=Recall&sort=best", "?outcome=passed", "?text=helmet")
    paths = [f"/runs/{first}{end}" for end in (*views, "/cases/77777", "/queue")]
    for path in ("/", *paths, f"/compare?run={first}&run={second}"):
        times = []
        for _ in range(2):
            start = time.process_time()
            client.get(path).raise_for_status()
            times.append(f"{time.process_time() - start:.2f} s")
        print(path, *times)
