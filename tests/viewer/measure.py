"""Time the viewer on large runs: PYTHONPATH=tests python tests/viewer/measure.py (needs 1.5 GB)."""

import os
import random
import tempfile
import time
from dataclasses import replace

from fastapi.testclient import TestClient
from sample_runs import POLICY, result, run_of, varied

from adjudge.analysis.summary import Tally
from adjudge.run_record import Variant
from adjudge.store import RunWriter
from adjudge.viewer.app import create_app

EXPERIMENT = "20270101-090000-e0e0e0"


def generate(minute, cases, **fields):
    chance, model, tally, spent = random.Random(minute), varied()[0], Tally(), 0
    run, writer = run_of([model], minute, **fields), RunWriter()
    writer.open(run)
    for index in range(cases):
        case = replace(
            model.test_case,
            name=f"c{index}",
            input=f"{model.test_case.input} It is order {index}.",
            actual_output=f"{model.test_case.actual_output} Form {chance.randrange(3)}.",
            retrieval_context=[POLICY * 10, f"{POLICY * 9}{index}"],
        )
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
    print(f"Saving: {spent / cases * 1000:.2f} ms, {writer.path.stat().st_size // cases} B a case")
    return run.run_id


def pages():
    for number in range(1, 7):
        variant = Variant(experiment=EXPERIMENT, number=number, count=6, settings={})
        generate(number, 10_000, identifier=f"variant-{number}", variant=variant)
    first, second = generate(10, 100_000), generate(11, 100_000)
    views = ("", "?page=1500", "?sort=-score:Recall", "?outcome=passed", "?text=helmet")
    return [
        "/",
        f"/experiments/{EXPERIMENT}",
        *(f"/runs/{first}{end}" for end in (*views, "/cases/77777", "/queue")),
        f"/compare?run={first}&run={second}",
    ]


def measure(paths):
    client = TestClient(create_app(), base_url="http://localhost")
    for path in paths:
        times = []
        for _ in range(2):
            cpu, wall = time.process_time(), time.perf_counter()
            client.get(path).raise_for_status()
            times.append(
                f"{time.process_time() - cpu:.2f} s CPU ({time.perf_counter() - wall:.2f} s)"
            )
        print(path, *times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["ADJUDGE_HOME"]:
        measure(pages())
