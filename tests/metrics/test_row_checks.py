import time
from decimal import Decimal

import pytest
from fakes import FakeJudge
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InputError, assert_test, evaluate
from adjudge.dataset.columns import to_case
from adjudge.metrics import ChecksMetric
from adjudge.test_case import LLMTestCase


def case(answer, *checks, **fields):
    return LLMTestCase("q", answer, checks=list(checks), **fields)


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("Paris", " Paris\n", "paris"),
        ("Note: closed at 12:30", "Note: closed at 12:30", "Note"),
        ("https://example.com/a", "https://example.com/a", "example.com"),
        ("Toxicity", "Toxicity", "Fine"),
        ("cost", "cost", "price"),
        ("equals: to do: nothing", "to do: nothing", "nothing"),
        ('equals: {"a": 1, "b": [2]}', '{"b":[2],"a":1}', '{"a": 1}'),
        ("contains: Refund", "A Refund.", "A refund."),
        *(
            (f"contains: {a}9am{b}", "At 9am.", "At 8am.")
            for a, b in ('""', "“”", "''", "‘’", "„“")
        ),
        ('not-contains: "9am"', "At 8am.", "At 9am."),
        ("not-icontains: 'can't'", "I can.", "I can’t."),
        ('not-contains: " am"', "At 9am.", "At 9 am."),
        ("starts-with: “Dear”", "Dear Ann", "My Dear"),
        ('equals: "Paris"', "Paris", "Rome"),
        (r'not-regex: "\dam"', "At noon.", "At 9am."),
        ("not contains-any: “1,000”, 'shut'", "1 or 000", "We are shut."),
        ("not-contains-any: [closed, shut]", "Open.", "We are shut."),
        ("""contains: '"9am"'""", 'At "9am".', "At 9am."),
        ('contains: "it\'s ""9am"""', 'So it\'s "9am".', "So it's 9am."),
        ('contains: "open": true', '{"open": true}', '{"open": false}'),
        ('contains: 5"', 'A 5" wheel', "5 wheels"),
        ('not-contains: "', "Hi", 'Say "hi"'),
        ("not-contains: ;", "a, b", "a; b"),
        ('contains: "a; contains: b"', "a; contains: b", "a b"),
        ("contains: Order number: 5", "Order number: 5", "Order 5"),
        ("contains: time and cost", "In time and cost.", "In time."),
        ("equals: a; b", "a; b", "a"),
        ("Pen; cost: 5", "Pen; cost: 5", "Pen"),
        ("icontains:straße", "STRASSE 1", "Street"),
        ("Not-Contains: sorry", "Gladly.", "So sorry."),
        ("contains-any: red, green", "It is green.", "Blue"),
        ("icontains-all: Red,green,", "red and GREEN", "red"),
        ('contains-any: ["1,000", "x"]', "1,000", "1 or 000"),
        ('contains-all: "1,000", "x"', "1,000 x", "1 or 000 x"),
        ("not-icontains: can't", "I can.", "I can’t."),
        ("contains: can’t", "I can't.", "I cant."),
        ("contains: 30 days", "In 30\u202fdays.", "In 30days."),
        ("starts-with: Café", "Cafe\u0301 Oslo", "Cafe Oslo"),
        ("not-contains: ’", "I can't.", "I can’t."),
        ('equals: {"ok": true, "n": 1}', '{"n": 1.0, "ok": true}', '{"ok": 1, "n": 1}'),
        ("choice: B", "Answer: b", "The answer is not option B."),
        ("starts-with: Dear", "Dear Ann", "My Dear"),
        (r"regex: (?i)order \d{4}\b", "Your\nOrder 1234.", "Order 12345"),
        ("is-json", '{"a": null}', '{"a": NaN}'),
        ("is-json", "null", "```json\n{}\n```"),
        ('is-json: {"required": ["a"]}', '{"a": 1}', '{"b": 1}'),
        ("contains-json", 'Here:\n```json\n{"a": [1]}\n```', "As [1] says, {a}."),
        (
            'contains-json: {"type": "object", "required": ["a"]}',
            '[2, 3] {"a": 1}',
            '{"b": {"a": 1}}',
        ),
        ("number: 1200", "6 x 200 = **$1,200.00** [1].", "12,000"),
        ("number: -8", "It is −8 °C.", "It is 8 °C."),
        ("number: 23", "Room 23.", "Room 823."),
        ("number: 5", "3-5", "H2O v1.5"),
        ("number: 3.14 ± 0.01", "3.15", "3.151"),
        ("number(0.5): 2", "2.5", "No idea"),
        ("number: 200 +- 5%", "190", "189"),
        ("number: 0.5", "About .5", "5"),
        ("number: 5", "3\u20135", "It is \u20135."),
        ("number: 2", "1/2 of 4 is 2.", "It is 1/2."),
        ("number: 5", "Not 3, 5.", "Es kostet 3,5 Euro."),
        ("number: 30", "Minutes: 30", "At 9:30."),
        ("contains-json", "None: []", "- [ ] Write it"),
        ("choice: B", "b", "A"),
        ("choice: B", '{"answer": "B"}', '{"answer": "A", "why": "not B"}'),
        ("choice: B", "The correct option is B.", "The correct option is not B."),
        ("choice: B", "**B**\nA is too late.", "A\nB is too late."),
        ("choice: B", "B - Paris", "B-52"),
        ("choice: B", "A is tempting, but the answer is **B**.", "Answer: A cat, not B"),
        ("choice: B", "Option A is wrong. The answer is option B.", "The answer is B or C."),
        ("choice: (c)", "C) Paris", "(A) or (C)"),
        ("choice: A", "I choose A because it fits.", "A good guess would be (D)."),
    ],
)
def test_a_check_passes_the_right_answer_and_fails_the_wrong(check, right, wrong):
    assert [ChecksMetric().measure(case(answer, check)) for answer in (right, wrong)] == [1, 0]


@pytest.mark.parametrize(
    ("checks", "verdicts"),
    [
        ("not-contains: closed; contains: Sunday", [True, False]),
        ('Contains: "9am; ok";not contains: “9am”', [True, False]),
        ("is-json ; contains: 9am;\nnumber(1): 8", [False, True, True]),
        ("contains: 9am\nnot-icontains-any: OK, no", [True, False]),
    ],
)
def test_checks_with_a_semicolon_between_them_are_each_made(checks, verdicts):
    [result] = evaluate([case("At 9am; ok", checks)]).test_results[0].metrics_data
    assert [item.ok for item in result.evidence] == verdicts


@given(st.text("ab ;:,\n\"'“”’", min_size=1), st.sampled_from(["", "; contains: z"]))
def test_the_value_of_a_promptfoo_assertion_is_exact(value, more):
    value = f"{value}a{more}".strip()
    assertions = [{"type": "contains", "value": value}]
    [check] = to_case({"vars": {"question": "q"}, "assert": assertions}).checks
    assert [ChecksMetric().measure(case(text, check)) for text in (value, value[1:])] == [1, 0]


@given(st.decimals(-(10**9), 10**9, places=2))
def test_a_number_is_read_however_it_is_grouped(number):
    checks = f"number: {number}", f"not-number: {number + Decimal('0.01')}"
    assert ChecksMetric().measure(case(f"Of 3 offers, the total is {number:,}.", *checks)) == 1


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("contians: x", "no check named 'contians'"),
        ("similar(0.8): hello", "no check named 'similar'"),
        ("is-sql", "no check named 'is-sql'"),
        ("python: 1 + 1", "would run code"),
        ("file://check.js", "would run code"),
        ("contains:", "needs a value"),
        ("not-contains: closed; shut", "semicolon is ambiguous"),
        ("not-contains-any: closed; shut", "semicolon is ambiguous"),
        ("not-contains: closed; contians: Sunday", "semicolon is ambiguous"),
        ("not-contains: closed\nshut", "line break is ambiguous"),
        ("not-contains: closed\nnot-contians: shut", "line break is ambiguous"),
        ('not-contains: "closed" or "shut"', "quote is ambiguous"),
        ("not-contains: “closed", "quote is ambiguous"),
        *(
            (f"not-contains: closed{between}not-contains: shut", "seems to be two")
            for between in (", ", " and ", " OR ", " | ", " && ", " ")
        ),
        ("regex: (", "no regular expression"),
        ("number: many", "is a number"),
        ("latency: soon", "needs a limit"),
        ("faithfulness", "needs `retrieval_context`"),
        ("llm-rubric: Is kind", "rubric: .* LLM"),
    ],
)
def test_a_check_that_cannot_be_made_is_refused_before_any_call(check, message):
    calls = []
    with pytest.raises(InputError, match=message):
        evaluate(
            [case("a", "a"), case("a", check)],
            task=None if check == "faithfulness" else calls.append,
        )
    assert calls == []


def test_any_metric_is_a_check_and_its_calls_are_counted():
    judge = FakeJudge()
    checks = "correctness: Oslo", "not-faithfulness(0.9)", "llm-rubric: Is kind", "equals: No."
    run = evaluate([case("Oslo.", *checks, retrieval_context=["Oslo."])], ChecksMetric(model=judge))
    [result] = run.test_results[0].metrics_data
    assert [item.ok for item in result.evidence] == [True, False, True, False]
    assert (result.score, result.success, result.calls) == (0.5, False, 3)
    assert judge.questions[0].material["expected_output"] == "Oslo"


def test_checks_run_unasked_and_only_on_the_cases_that_have_them():
    given = [case("a", "not-contains: a", expected_output="a"), *[LLMTestCase("q", "a", "a")] * 3]
    run = evaluate(iter(given), "exact-match", keep_results=False)
    assert (run.summary["Checks"].total, run.cases.passed, run.cases.errors) == (1, 3, 0)
    assert run.verdict.reasons == ["the pass rate is 75%, and 100% is needed"]
    with pytest.raises(AssertionError, match="icontains: refund"):
        assert_test(case("No.", "icontains: refund"))
    with pytest.raises(AssertionError, match="blank"):
        assert_test(case("", "not-contains: sorry"))


def test_latency_and_cost_are_this_runs_and_never_pass_unknown():
    def slow(text):
        time.sleep(0.02)
        return {"actual_output": "a", "metadata": {"token_cost": 0.002}}

    checks = "latency(10)", "latency: 60 s", "cost: $0.001", "cost(0.002)"
    run = evaluate([case(None, *checks, completion_time=0, token_cost=0)], task=slow)
    assert [e.ok for e in run.test_results[0].metrics_data[0].evidence] == [
        False,
        True,
        False,
        True,
    ]
    assert run.application_cost == 0.002 and run.mean_latency >= 0.02
    assert evaluate([case("a", "not-cost(1)")], skip_missing=True).verdict.status == "error"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("question,answer,__expected\nSay hello in French,Bonjour,icontains:bonjour\n", 0),
        ("question,answer,__expected1,__expected2\nSay hello,Hi,Hi,not-icontains: hi\n", 1),
        ("language,text,answer,__expected\nFrench,Say hello to all of them,Bonjour,Bonjour\n", 0),
        ('question,answer,checks\nq,Hi there,"contains: Hi\nnot-contains: there"\n', 1),
        *(
            (f"question,answer,{names}\nq,Hi,contains: Hi,contains: Ho\nq,Hi,,contains: Hi\n", 1)
            for names in (
                "checks,checks 2",
                "Check1,Check2",
                "Checks,checks.1",
                "checks,__expected",
            )
        ),
        ("question,answer,check,check in\nq,Hi,contains: Hi,Monday\n", 0),
    ],
)
def test_a_file_with_checks_needs_no_metric_or_other_field(cli, tmp_path, text, code):
    (tmp_path / "cases.csv").write_text(text)
    found, printed = cli("run", tmp_path / "cases.csv")
    assert found == code and "No judge" in printed


def test_a_column_of_checks_can_be_chosen_or_given_to_another_field():
    row = {"question": "q", "checks": "a", "Check 2": "b"}
    assert to_case(row).checks == ["a", "b"]
    assert to_case(row, {"checks": "Check 2"}).checks == ["b"]
    assert to_case(row, {"expected_output": "check 2"}).checks == ["a"]
    assert to_case(row, {"checks": None}).checks is None
