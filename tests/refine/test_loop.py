import asyncio
from contextlib import contextmanager

import pytest
from fakes import FakeJudge
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InputError, JudgeError, spans
from adjudge.metrics import ClarityMetric, metric
from adjudge.models import ScriptedModel
from adjudge.refine import a_normalize_claim, a_refine, normalize_claim, refine
from adjudge.test_case import LLMTestCase

POST = "OMG they BANNED bikes in Oslo!!"


def run(points, rewrites, **settings):
    writer = FakeJudge(*rewrites)
    return normalize_claim(POST, "v0", model=writer, judge=FakeJudge(*points), **settings), writer


def outline(result):
    return [(version.claim_type, version.claim, version.score) for version in result.history]


def test_a_draft_that_passes_costs_no_rewrite():
    result, writer = run([5], ["v1"])
    assert outline(result) == [("original", "v0", 0.5)]
    assert (result.claim, result.score, result.success, result.error) == ("v0", 0.5, True, None)
    assert not writer.questions


def test_the_generator_gets_the_source_the_draft_and_the_feedback():
    result, writer = run([2, 4, 9], ["v1", "v2"])
    assert outline(result) == [
        ("original", "v0", 0.2),
        ("refined", "v1", 0.4),
        ("final", "v2", 0.9),
    ]
    assert writer.questions[1].material == {"input": POST, "draft": "v1", "feedback": "because"}
    assert POST not in writer.questions[1].instructions
    assert (result.usage.calls, result.usage.input_tokens) == (5, 50)


def test_a_later_and_worse_version_is_never_returned():
    result, _ = run([2, 4, 1, 4], ["v1", "v2", "v3", "v4"])
    assert [version.claim for version in result.history] == ["v0", "v1", "v2", "v3", "v1"]
    assert (result.claim, result.score, result.success) == ("v1", 0.4, False)


@given(st.lists(st.integers(0, 10), min_size=6, max_size=6), st.integers(0, 5), st.integers(0, 10))
def test_the_history_starts_at_the_original_and_ends_at_the_best(points, max_iters, bar):
    result, writer = run(points, list("abcde"), max_iters=max_iters, threshold=bar / 10)
    count = next((n for n, point in enumerate(points[: max_iters + 1]) if point >= bar), max_iters)
    seen = points[: count + 1]
    assert len(writer.questions) == count
    assert result.claim == ["v0", *"abcde"][seen.index(max(seen))]
    assert (result.score, result.success) == (max(seen) / 10, max(seen) >= bar)
    kinds = [version.claim_type for version in result.history]
    assert kinds[0] == "original"
    assert kinds[1:] == ([] if points[0] >= bar else ["refined"] * (len(kinds) - 2) + ["final"])


@pytest.mark.parametrize(("rewrites", "scored"), [([" v0\n"], 1), (["v1", "v0"], 2)])
def test_it_stops_when_a_rewrite_brings_nothing_new(rewrites, scored):
    result, writer = run([1], rewrites, max_iters=9)
    assert len(writer.questions) == scored
    assert result.usage.calls == 2 * scored


def test_a_judge_that_fails_midway_gives_no_score_and_loses_nothing():
    result, _ = run([2, 3, JudgeError("down")], ["v1", "v2"])
    assert outline(result)[2:] == [("refined", "v2", None), ("final", "v1", 0.3)]
    assert (result.claim, result.score, result.error) == ("v1", 0.3, "down")


def test_a_generator_that_fails_midway_loses_nothing():
    result, _ = run([2, 3], ["v1", JudgeError("down")])
    assert outline(result) == [("original", "v0", 0.2), ("final", "v1", 0.3)]
    assert result.error == "down"


def test_a_draft_that_was_never_scored_has_no_score():
    result, writer = run([JudgeError("down")], ["v1"])
    assert outline(result) == [("original", "v0", None)]
    assert (result.claim, result.score, result.success) == ("v0", None, False)
    assert not writer.questions


def test_a_first_draft_that_fails_is_reported():
    result = normalize_claim(POST, model=ScriptedModel(RuntimeError("boom")))
    assert (result.claim, result.score, result.history) == (None, None, ())
    assert "boom" in result.error
    assert result.usage.calls == 1


def test_every_metric_must_pass_and_the_lowest_is_the_score():
    metrics = [ClarityMetric(0.9, FakeJudge(8, 9)), "relevance"]
    result, writer = run([6], ["v1"], metrics=metrics)
    assert outline(result) == [("original", "v0", 0.6), ("final", "v1", 0.6)]
    assert writer.questions[0].material["feedback"] == "Clarity: because"


def test_a_given_threshold_replaces_the_metrics_own():
    result, _ = run([], ["v1"], metrics=[ClarityMetric(0.9, FakeJudge(8))], threshold=0.7)
    [only] = result.history[0].results
    assert (result.success, only.success, only.threshold) == (True, True, 0.7)


def test_saying_nothing_does_not_win():
    judge = FakeJudge(["supported", "unsupported", "unsupported"], ["no_claim"])
    result = refine(
        "It opens at 9.",
        "It opens at 9. It is free. It is red.",
        metrics=["faithfulness"],
        model=FakeJudge("I can't say."),
        judge=judge,
    )
    assert [version.score for version in result.history] == pytest.approx([1 / 3, 0, 1 / 3])
    assert judge.questions[0].material["context"] == ["It opens at 9."]


def test_the_generator_sees_a_cases_context_and_never_its_reference():
    case = LLMTestCase("When?", "Later", "SECRET", retrieval_context=["It opens at 9."])
    writer = ScriptedModel("At 9")

    @metric
    def has_a_time(case):
        return "9" in case.actual_output

    assert refine(case, metrics=has_a_time, model=writer).claim == "At 9"
    assert "It opens at 9." in writer.prompts[0]
    assert "SECRET" not in writer.prompts[0]


def test_a_users_generator_and_a_stateful_metric_work():
    class Writer:
        def generate(self, prompt):
            return "short" if "Too long." in prompt else "a very long draft"

    class Brevity:
        threshold = 0.5

        def measure(self, case):
            self.reason = "Too long."
            return float(len(case.actual_output) < 9)

    result = refine(POST, metrics=[Brevity()], model=Writer())
    assert outline(result) == [("original", "a very long draft", 0), ("final", "short", 1)]


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        (" ", {}, "empty"),
        (POST, {"max_iters": -1}, "max_iters"),
        (POST, {"threshold": 5}, "threshold"),
        (POST, {"metrics": []}, "at least one"),
        (POST, {"metrics": ["correctness"]}, "expected_output"),
        (POST, {"judge": "embedded"}, "Clarity"),
        (POST, {"model": "embedded"}, "LLM"),
    ],
)
def test_bad_input_raises_before_anything_is_spent(source, settings, words):
    model = ScriptedModel()
    with pytest.raises(InputError, match=words):
        refine(source, **{"metrics": ["clarity"], "model": model, **settings})
    assert not model.requests


async def test_refinements_that_share_a_metric_stay_apart():
    judge = FakeJudge(lambda q: 9 if q.material["actual_output"].endswith("!") else 1, delay=0.001)
    writer = FakeJudge(lambda q: q.material["draft"] + "!")
    metrics = [ClarityMetric(model=judge)]
    jobs = (a_refine("post", str(n), metrics=metrics, model=writer) for n in range(30))
    results = await asyncio.gather(*jobs)
    assert [(r.claim, r.usage.calls) for r in results] == [(f"{n}!", 3) for n in range(30)]


async def test_each_round_is_a_span(monkeypatch):
    opened = []

    @contextmanager
    def opener(name, kind):
        opened.append(kind)
        yield {}

    monkeypatch.setattr(spans, "opener", opener)
    await a_normalize_claim(POST, "v0", model=FakeJudge("v1"), judge=FakeJudge(1, 9))
    assert opened == ["refinement", "metric", "judge", "refinement", "judge", "metric", "judge"]
