"""A task that gives a context for only some of its replies."""

import pytest
from fakes import FakeJudge
from shop import CONTEXT, GOOD, verdicts

from adjudge import evaluate
from adjudge.dataset import Golden
from adjudge.metrics import AnswerRelevancyMetric, HallucinationMetric
from adjudge.store import RunWriter, load_run
from adjudge.tracing import observe


def with_none(question):
    return {"answer": GOOD, "contexts": [CONTEXT] if question == "known" else None}


def without_key(question):
    return {"answer": GOOD} | ({"contexts": [CONTEXT]} if question == "known" else {})


def without_span(question):
    if question == "known":
        observe(type="retriever")(lambda query: [CONTEXT])(question)
    return GOOD


def scored(task, goldens, **options):
    judge = FakeJudge(verdicts)
    metrics = [HallucinationMetric(model=judge), AnswerRelevancyMetric(model=judge)]
    return evaluate(goldens, metrics, task=task, max_concurrent=1, save=True, **options), judge


@pytest.mark.parametrize("task", [with_none, without_key, without_span])
@pytest.mark.parametrize("questions", [["known", "a", "b"], ["a", "b", "known"]])
@pytest.mark.parametrize("skip_missing", [False, True])
def test_a_reply_without_a_context_had_an_empty_one(task, questions, skip_missing):
    run, judge = scored(task, map(Golden, questions), skip_missing=skip_missing)
    for each in (run, load_run("latest")):
        assert [one.success for one in each.test_results] == [q == "known" for q in questions]
        assert (each.verdict.exit_code, each.cases.total) == (1, 3)
    assert len(judge.questions) == 6


def test_a_task_that_never_gives_one_is_not_judged_on_an_empty_context():
    goldens = [Golden("a", retrieval_context=[CONTEXT]), Golden("b")]
    run, _ = scored(lambda question: GOOD, goldens, skip_missing=True)
    assert run.verdict.passed and run.summary["Hallucination"].not_applicable == 1


def test_a_result_that_may_still_change_is_stored_at_once(monkeypatch):
    stored, add = [], RunWriter.add
    monkeypatch.setattr(
        RunWriter, "add", lambda self, one, **how: (stored.append(one.index), add(self, one, **how))
    )

    def task(question):
        return f"{len(stored)} stored."

    run, _ = scored(task, [Golden("a"), Golden("b")], skip_missing=True)
    assert [one.actual_output for one in run.test_results] == ["0 stored.", "1 stored."]
