import asyncio
import dataclasses
import json
import threading

import pytest
import uvloop
from fakes import FakeJudge

from adjudge import AsyncConfig, InputError, JudgeError, a_evaluate, assert_test, evaluate
from adjudge.errors import DeclinedError
from adjudge.metrics import BaseMetric, CorrectnessMetric, FaithfulnessMetric, GEval, Outcome
from adjudge.models.chat import AccessError
from adjudge.test_case import LLMTestCase


def cases(*inputs):
    return [LLMTestCase(input=text, actual_output="A.", expected_output="A.") for text in inputs]


class Scripted(BaseMetric):
    """The input is a score, `error` or `none`, then an optional delay."""

    running = peak = 0

    async def assess(self, case):
        value, _, delay = case.input.partition(" ")
        self.running += 1
        self.peak = max(self.peak, self.running)
        await asyncio.sleep(float(delay or 0))
        self.running -= 1
        if value == "error":
            raise KeyError("boom")
        return None if value == "none" else float(value)


def test_results_keep_input_order_and_one_error_stays_its_own():
    given = cases("0.9 0.03", "error 0.02", "0.1 0.01")
    for case, name in zip(given, "ABC", strict=True):
        case.name = name
    results = evaluate(given, [Scripted()]).test_results
    assert [(r.id, r.metrics_data[0].score) for r in results] == [
        ("A", 0.9),
        ("B", None),
        ("C", 0.1),
    ]
    assert results[1].metrics_data[0].error == "KeyError: 'boom'"
    with pytest.raises(dataclasses.FrozenInstanceError):
        results[0].metrics_data[0].score = 1
    given[0].input = "changed"
    assert results[0].input == "0.9 0.03"


def test_errors_stay_in_sight_and_fail_the_gate(tmp_path):
    run = evaluate(cases("1", "error", "error", "error"), [Scripted()])
    summary = run.summary["Scripted"]
    assert (summary.mean, str(summary)) == (1, "1 of 4 scored, 3 errors")
    assert not run.passes(min_pass_rate=0)
    run.export(tmp_path / "run.json")
    json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize("inputs", [(), ("none", "none")])
def test_a_run_with_nothing_scored_fails(inputs):
    assert not evaluate(cases(*inputs), [Scripted()]).passes(min_pass_rate=0)


def test_not_applicable_stays_out_of_means_and_fails_no_case():
    run = evaluate(cases("0.8", "none"), [Scripted()])
    summary = run.summary["Scripted"]
    assert (summary.mean, summary.pass_rate, summary.not_applicable) == (0.8, 1, 1)
    assert run.success and run.test_results[1].success


@pytest.mark.parametrize(
    ("options", "peak"),
    [
        ({"max_concurrent": 5}, 5),
        ({"async_config": AsyncConfig(max_concurrent=3)}, 3),
        ({"async_config": AsyncConfig(run_async=False)}, 1),
    ],
)
def test_concurrency_is_bounded_across_metrics(options, peak):
    scripted = Scripted()
    run = evaluate(cases(*["1 0.002"] * 20), [scripted, scripted], **options)
    assert scripted.peak == peak
    assert list(run.summary) == ["Scripted", "Scripted (2)"]


def test_a_missing_field_in_the_last_case_is_reported_before_any_call():
    judge = FakeJudge()
    given = [*cases("a", "b"), LLMTestCase(input="c", name="third")]
    with pytest.raises(InputError, match=r"actual_output.* 1 of 3 cases: test case 2 \(third\)"):
        evaluate(iter(given), [CorrectnessMetric(model=judge)])
    assert judge.questions == []
    run = evaluate(given, [CorrectnessMetric(model=judge)], skip_missing=True)
    assert (run.summary["Correctness"].scored, run.summary["Correctness"].not_applicable) == (2, 1)
    assert (run.blank_answers, run.success) == (1, False)


def test_a_judge_that_declines_is_reported_before_any_call():
    willing, unwilling = FakeJudge(), FakeJudge()
    unwilling.declines = lambda task: "not measured"
    with pytest.raises(DeclinedError, match="Correctness: not measured"):
        evaluate(cases("a"), [CorrectnessMetric(model=judge) for judge in (willing, unwilling)])
    assert willing.questions == []


def test_a_fatal_error_stops_the_calls_and_keeps_finished_results():
    judge = FakeJudge(["correct"], ["correct"], AccessError("bad key"))
    run = evaluate(cases(*"abcdef"), [CorrectnessMetric(model=judge)], max_concurrent=1)
    assert (len(judge.questions), run.stopped) == (3, "bad key")
    assert (run.cases.scored, run.cases.errors) == (2, 4)


def test_repeats_report_the_mean_and_a_verdict_that_flips():
    scores = iter([0.72, 0.66, 0.75])

    class Wavering(BaseMetric):
        def assess(self, case):
            return Outcome(next(scores))

    run = evaluate(cases("a"), [Wavering(threshold=0.7)], repeats=3)
    [result] = run.test_results[0].metrics_data
    assert (result.score, result.repeats.passed, result.repeats.unstable) == (0.71, 2, True)
    assert result.repeats.spread == pytest.approx(0.0458, abs=1e-4)
    assert run.summary["Wavering"].unstable == 1


def test_the_sync_api_works_inside_uvloop_and_a_judge_outlives_a_loop():
    metrics = [CorrectnessMetric(model=FakeJudge())]

    async def inside():
        return evaluate(cases("a"), metrics), await a_evaluate(cases("a"), metrics)

    assert all(run.success for start in (uvloop.run, asyncio.run) for run in start(inside()))


def test_sync_metrics_run_side_by_side_off_the_loop():
    everyone = threading.Barrier(20, timeout=30)

    class Blocking(BaseMetric):
        def assess(self, case):
            return everyone.wait() >= 0

    assert evaluate(cases(*"a" * 20), [Blocking()]).success


class Recorder:
    def __init__(self):
        self.results = []

    def open(self, run):
        pass

    def add(self, result):
        self.results.append(result)

    def close(self, run):
        self.run = run


def test_a_streamed_run_reads_only_a_little_ahead():
    sink, lead = Recorder(), []

    def source():
        for index in range(1500):
            lead.append(index - len(sink.results))
            yield LLMTestCase(input="1")

    run = evaluate(source(), [Scripted()], keep_results=False, sinks=[sink])
    assert (run.test_results, run.cases.passed) == ([], 1500)
    assert max(lead) < 300


def test_a_source_that_breaks_midway_loses_no_result():
    def source():
        yield from cases("1", "1 0.01")
        raise OSError("disk gone")

    sink = Recorder()
    with pytest.raises(OSError, match="disk gone"):
        evaluate(source(), [Scripted()], keep_results=False, sinks=[sink])
    assert (len(sink.results), sink.run.stopped) == (2, "OSError: disk gone")


async def test_an_interrupted_run_keeps_results_that_waited_behind_a_slow_case():
    sink, scripted = Recorder(), Scripted()
    run = asyncio.create_task(a_evaluate(cases("1 60", "0.7"), [scripted], sinks=[sink]))
    while (scripted.peak, scripted.running) != (2, 1):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert ([r.index for r in sink.results], sink.run.stopped) == ([1], "Interrupted.")


def test_assert_test_shows_why_and_tells_an_error_from_a_low_score():
    case = LLMTestCase(input="q", actual_output="It is free.", retrieval_context=["It costs 5."])
    assert_test(case, [FaithfulnessMetric(model=FakeJudge())])
    with pytest.raises(AssertionError, match=r"(?s)scored 0.*0\.5.*\[contradicted\] It is free\."):
        assert_test(case, [FaithfulnessMetric(model=FakeJudge(["contradicted"]))])
    with pytest.raises(AssertionError, match="Nothing was scored"):
        assert_test(case, [FaithfulnessMetric(model=FakeJudge(["no_claim"]))])
    with pytest.raises(JudgeError, match="down"):
        assert_test(case, [FaithfulnessMetric(model=FakeJudge(JudgeError("down")))])


def test_a_metric_that_exits_does_not_hang_this_run_or_the_next():
    class Exiting(BaseMetric):
        async def assess(self, case):
            raise SystemExit(0)

    with pytest.raises(RuntimeError, match="SystemExit"):
        evaluate(cases("1"), [Exiting()])
    assert evaluate(cases("1"), [Scripted()]).success


def test_sinks_see_written_steps_before_the_run_ends():
    class Watching(Recorder):
        def open(self, run):
            self.header = run

        def add(self, result):
            self.results.append(self.header.metrics[0].options.get("evaluation_steps"))

    sink, judge = Watching(), FakeJudge({"steps": ["Read it."]}, 7)
    evaluate(cases("a"), [GEval("T", criteria="Good?", model=judge)], sinks=[sink])
    assert sink.results == [["Read it."]]
