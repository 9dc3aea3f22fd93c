import json
from dataclasses import replace
from datetime import date

import pytest
from fakes import FakeJudge
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InputError
from adjudge.metrics import (
    ArgumentCorrectnessMetric,
    StepEfficiencyMetric,
    TaskCompletionMetric,
    ToolCorrectnessMetric,
)
from adjudge.spans import Span
from adjudge.test_case import LLMTestCase, ToolCall, ToolCallParams

ARGUMENTS = {"evaluation_params": [ToolCallParams.INPUT_PARAMETERS]}
ORDER, EXACT = {"should_consider_ordering": True}, {"should_exact_match": True}
TRACE = [
    Span(id="c", parent_id="a", name="search", start=3, input="tea"),
    Span(id="b", parent_id="a", name="search", start=2, input="tea"),
    Span(id="d", parent_id="a", name="book", start=4, error="Full"),
    Span(id="a", name="agent", start=1),
]


def call(name, **arguments):
    return ToolCall(name, input_parameters=arguments)


def score(expected, called, **options):
    expected, called = (
        [call(c) if isinstance(c, str) else c for c in s] for s in (expected, called)
    )
    case = LLMTestCase("Go.", tools_called=called, expected_tools=expected)
    return ToolCorrectnessMetric(**options).measure(case)


def test_one_wrong_call_fails_by_default():
    expected = [call("find", order="A1"), call("refund", order="A1")]
    called = [call("find", order="A1"), call("refund", order="B2")]
    metric = ToolCorrectnessMetric()
    assert metric.measure(LLMTestCase("Go.", tools_called=called, expected_tools=expected)) == 0.5
    assert metric.success is False


@pytest.mark.parametrize("options", [{}, ARGUMENTS, ORDER, ARGUMENTS | ORDER, EXACT])
def test_repeated_absent_and_argumentless_calls(options):
    assert score(["search", "search"], ["search", "search"], **options) == 1
    assert score([], [], **options) == 1
    assert score([call("ping")], [call("ping")], **options) == 1
    assert score([call("ping")], [ToolCall("ping")], **options) == 1
    assert score(["search", "search"], ["search"], **options) == (0 if options is EXACT else 0.5)
    assert score([], ["search"], **options) == score(["search"], [], **options) == 0


def test_order_and_extra_calls_count_only_when_asked():
    assert score("abc", "cxab") == 1
    assert score("abc", "cxab", **ORDER) == pytest.approx(2 / 3)
    assert score("ab", "abx", **EXACT) == score("ab", "ba", **EXACT) == 0
    assert score("ab", "a", strict_mode=True) == 0


@pytest.mark.parametrize("options", [{}, ORDER, EXACT])
def test_the_arguments_that_an_expected_call_gives_are_compared_by_default(options):
    wanted, wrong = call("refund", order="A1", sum=5), call("refund", order="B2", sum=5)
    assert score([wanted], [wrong], **options) == 0
    assert score([wanted], [ToolCall("refund")], **options) == 0
    assert score([wanted], [call("refund", order="A1", sum=5.0, why="late")], **options) == 1
    assert score([ToolCall("refund")], [wrong], **options) == 1
    assert score([call("book", day=date(2027, 1, 2))], [call("book", day="2027-01-02")]) == 1
    for params in ([], ["output"]):
        assert score([wanted], [wrong], evaluation_params=params, **options) == 1


def test_a_bare_name_leaves_a_call_to_the_expected_one_that_gives_its_arguments():
    first, second = call("find", id=1), call("find", id=2)
    for called in ([first, second], [second, first]):
        assert score([ToolCall("find"), first], called) == 1
    assert score([call("f", a=1), call("f", b=2)], [call("f", a=1, b=2), call("f", a=1, c=3)]) == 1


def test_arguments_in_place_of_the_description_are_refused():
    with pytest.raises(InputError, match="input_parameters="):
        ToolCall("refund", {"order": "A1"})


def test_arguments_earn_partial_credit():
    expected = [call("f", city="Oslo", when={"day": 1, "hour": 9})]
    called = [call("f", when={"day": 1.0, "hour": 10}, city="Oslo")]
    assert (score(expected, called), score(expected, called, **ARGUMENTS)) == (0, 0.75)
    assert score([call("f", n=1)], [call("f", n=True)], **ARGUMENTS) == 0
    outputs = [ToolCall("f", output=1)], [ToolCall("f", output=2)]
    assert score(*outputs, evaluation_params=["output"]) == 0


def test_a_near_miss_does_not_take_anothers_full_match():
    expected = [call("f", a=1, b=1), call("f", a=1, b=2)]
    assert score(expected, expected[1:], **ARGUMENTS) == 0.5


@given(st.text("abc", max_size=6), st.text("abc", min_size=1, max_size=6))
def test_names_match_as_a_multiset_or_a_subsequence(called, expected):
    def common(one, other):
        if not one or not other:
            return 0
        if one[0] == other[0]:
            return 1 + common(one[1:], other[1:])
        return max(common(one[1:], other), common(one, other[1:]))

    shared = sum(min(called.count(name), expected.count(name)) for name in "abc")
    assert score(expected, called) == pytest.approx(shared / len(expected))
    assert score(expected, called, **ORDER) == pytest.approx(
        common(expected, called) / len(expected)
    )
    assert score(expected, called, **EXACT) == (called == expected)


def test_what_cannot_be_done_is_refused():
    with pytest.raises(InputError, match="available_tools"):
        ToolCorrectnessMetric([call("f")])
    with pytest.raises(InputError, match="at most 250,000"):
        score("a" * 501, "a" * 500)


def test_argument_correctness_is_a_share_of_the_calls():
    case = LLMTestCase("Oslo?", tools_called=[call("f", city=c) for c in ("Oslo", "Rome", "Bern")])
    judge = FakeJudge(None, ["correct", "incorrect", "incorrect"])
    metric = ArgumentCorrectnessMetric(model=judge)
    assert (metric.measure(case), metric.measure(case)) == (1, pytest.approx(1 / 3))
    assert metric.result.offending[0].text == 'Step 2: f({"city": "Rome"})'
    assert metric.measure(replace(case, tools_called=[])) == 1


def test_step_efficiency_judges_the_innermost_steps_in_the_order_they_began():
    judge = FakeJudge(None, ["needed", "wasted", "wasted"])
    metric, case = StepEfficiencyMetric(model=judge), LLMTestCase("Tea", trace=TRACE)
    assert (metric.measure(case), metric.measure(case)) == (1, pytest.approx(1 / 3))
    assert judge.questions[0].items == ["Step 2: search", "Step 3: search", "Step 4: book"]
    assert [item.index for item in metric.result.offending] == [0, 2]
    last = {"step": 4, "inside_step": 1, "kind": "function", "name": "book", "error": "Full"}
    assert json.loads(judge.questions[0].material["log"].splitlines()[4]) == last


def test_task_completion_reads_the_trace_and_the_tool_calls():
    judge = FakeJudge(2, 9)
    metric = TaskCompletionMetric(0.5, "Book tea.", judge)
    case = LLMTestCase("Tea", "Booked.", tools_called=[call("book")])
    assert (metric.measure(replace(case, trace=TRACE)), metric.success) == (0.2, False)
    assert (metric.measure(case), metric.success) == (0.9, True)
    traced, listed = (question.material for question in judge.questions)
    assert traced["task"] == listed["task"] == "Book tea."
    assert '"error": "Full"' in traced["log"]
    assert '"kind": "tool", "name": "book"' in listed["log"]
    assert list(metric.needs()) == [(judge, None)]
