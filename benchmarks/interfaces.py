"""The same cases through each interface. Each figure is the CPU that adjudge adds, a case.

Start-up is taken out by running a few cases and then many. The tool's own cost is taken out by
running it again with a check that does nothing. The last line printed is the CPU seconds.
"""

import json
import os
import sys
import time
from pathlib import Path

from cases import STEPS, make_cases
from contend import MODEL

SPEC = {
    "name": "Quality",
    "evaluation_steps": STEPS,
    "evaluation_params": ["input", "actual_output", "expected_output"],
}
PYTEST = """
import os, pytest
from cases import make_cases
from contenders.for_adjudge import LLMTestCase, metrics_for
from adjudge import assert_test

METRICS = metrics_for("g-eval")

@pytest.mark.parametrize("row", list(make_cases(int(os.environ["CASES"]))))
def test_case(row):
    if os.environ["SCORE"] == "1":
        assert_test(LLMTestCase(**row), METRICS)
"""


def through_evaluate(count, scoring, width=None):
    from contenders.for_adjudge import LLMTestCase, metrics_for

    from adjudge import evaluate

    rows = list(make_cases(count))
    if scoring:
        cases = [LLMTestCase(**row) for row in rows]
        assert evaluate(cases, metrics_for("g-eval"), max_concurrent=width).success


def through_serial(count, scoring):
    """`evaluate` with one call at a time, as pytest makes them."""
    through_evaluate(count, scoring, width=1)


def through_cli(count, scoring):
    from adjudge.cli import main

    write_cases(count)
    if scoring:
        try:
            main(["run", "cases.jsonl", "--config", "config.json"])
        except SystemExit as ended:
            if ended.code:
                raise


def write_cases(count, long=False):
    """A long case has 50 kB of context, and its metric reads that."""
    with Path("cases.jsonl").open("w") as file:
        for row in make_cases(count):
            row["retrieval_context"] *= 17 if long else 1
            file.write(json.dumps(row) + "\n")
    metrics = ["faithfulness" if long else SPEC]
    Path("config.json").write_text(json.dumps({"judge": MODEL, "metrics": metrics}))


def through_pytest(count, scoring):
    import pytest

    Path("test_cases.py").write_text(PYTEST)
    os.environ.update(CASES=str(count), SCORE=str(scoring), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert not pytest.main(["-q", "-p", "adjudge.integrations.pytest_plugin", "test_cases.py"])


def through_dspy(count, scoring):
    """Gives the CPU of DSPy's main thread, which only polls, and more if a metric takes time."""
    import dspy
    from contenders.for_adjudge import metrics_for

    from adjudge.integrations.dspy import create_metrics_function

    rows = {row["input"]: row for row in make_cases(count)}

    class Program(dspy.Module):
        def forward(self, question):
            return dspy.Prediction(answer=rows[question]["actual_output"])

    examples = [
        dspy.Example(question=question, answer=row["expected_output"]).with_inputs("question")
        for question, row in rows.items()
    ]
    metric = create_metrics_function(metrics_for("g-eval")) if scoring else lambda gold, pred: 1
    assert dspy.Evaluate(devset=examples, metric=metric, num_threads=16)(Program()).score == 100
    return time.thread_time()


if __name__ == "__main__":
    its_own = globals()[f"through_{sys.argv[1]}"](*map(int, sys.argv[2:])) or 0
    print(f"\n{time.process_time() - its_own}")
