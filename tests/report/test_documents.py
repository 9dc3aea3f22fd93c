"""The HTML, JUnit and Markdown reports, read back by real parsers."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sample_runs import INVENTED, MARKUP, plain, result, run_of, scored, varied

from adjudge.report import html
from adjudge.report.overview import cost_line
from adjudge.run_record import EvaluationResult, MetricDefinition
from adjudge.test_case import LLMTestCase


@pytest.fixture
def written(tmp_path):
    def write(run, suffix):
        run.export(tmp_path / f"report.{suffix}")
        return (tmp_path / f"report.{suffix}").read_text("utf-8")

    return write


def test_html_marks_the_invented_sentence(written):
    page = written(run_of(varied()), "html")
    assert f'<mark class="bad">{INVENTED}</mark>' in page
    assert page.count('class="entry"') == 4
    assert "Left out" not in page


def test_html_keeps_the_worst_cases_and_counts_the_rest(written):
    page = written(run_of(plain([1] * 400 + [None] * 70 + [0.4] * 300 + [0.1])), "html")
    assert page.count('class="entry"') == 300
    assert page.index("case-770") < page.index("case-470") < page.index("case-400")
    expected = "300 of 771 cases. Left out: 51 that failed, 20 with errors, 400 that passed"
    assert expected in " ".join(page.split())


def test_html_stays_small_when_cases_are_long(written, monkeypatch):
    monkeypatch.setattr(html, "MAX_CHARACTERS", 100_000)
    results = [result(n, LLMTestCase("q", "word " * 20_000), scored(0)) for n in range(30)]
    page = written(run_of(results), "html")
    assert len(page) < 120_000
    assert "90,000 more characters left out" in page
    assert "of 30 cases. Left out" in page


@pytest.mark.parametrize(
    "history", [3, "text", {"a": 1}, [1], [], [{"score": "high", "claim": [1]}]]
)
def test_html_takes_metadata_of_any_shape(written, history):
    case = LLMTestCase("q", metadata={"refinement_history": history, "items": {1, 2}, 7: object})
    assert "About the case" in written(run_of([result(0, case, scored(1))]), "html")


def test_a_failing_score_is_never_rounded_up_to_its_threshold(written):
    assert ">0.499</span>" in written(run_of(plain([0.4999])), "html")


def test_junit_has_a_test_for_each_case(written):
    results = [*varied(), *plain([1] * 5)[4:]]
    suite = ElementTree.fromstring(written(run_of(results), "xml"))[0]
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("5211")
    assert ["".join(child.tag for child in test) for test in suite.iter("testcase")] == [
        *("failure", "error", "failure", "skipped", "")
    ]
    assert INVENTED in suite.find("testcase")[0].text


def test_junit_tells_apart_cases_of_one_name(written):
    results = [replace(one, name="same") for one in plain([0, 1])]
    suite = ElementTree.fromstring(written(run_of(results), "xml"))[0]
    assert [test.get("name") for test in suite.iter("testcase")] == ["same", "same [1]"]


@pytest.mark.parametrize("run", [run_of([]), run_of(plain([1]), stopped="Interrupted.")])
def test_junit_is_never_green_for_an_empty_or_stopped_run(written, run):
    assert ElementTree.fromstring(written(run, "xml")).get("errors") == "1"


@given(st.text(st.characters(exclude_categories=())))
@example(MARKUP + "\0\x1b\ufffe\ud800")
def test_junit_is_valid_whatever_a_case_holds(written, text):
    root = ElementTree.fromstring(written(run_of(varied(text), identifier=text), "xml"))
    assert {node.tag for node in root.iter()} == {
        *("testsuites", "testsuite", "testcase", "failure", "error", "skipped"),
        *("properties", "property"),
    }


def outside_code(markdown):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    flat = [child for token in tokens for child in token.children or [token]]
    return [(token.type, token.content * (token.type != "code_inline")) for token in flat]


@given(st.text("`|\\<>[]()*_#@:!&\n\r\u2028 ab"))
@example(MARKUP)
def test_markdown_keeps_all_of_a_users_text_inside_code(written, text):
    def report(extra):
        return written(run_of(varied(extra), identifier=f"a{extra}", stopped=f"b{extra}"), "md")

    assert outside_code(report(text)) == outside_code(report(""))


def test_markdown_gives_the_summary_and_fits_in_a_comment(written):
    metrics = [scored(0, f"Metric {n}", reason="why " * 500) for n in range(40)]
    results = [result(n, LLMTestCase("q " * 500), *metrics) for n in range(50)]
    text = written(run_of(results), "md")
    assert len(text) < 65_536
    assert "**0 of 50 cases passed.**" in text
    assert "50 cases failed. These are the 10 lowest." in text


def test_the_cost_line_names_each_judge_once():
    metrics = [MetricDefinition(name=j, kind="Jury", judge=j) for j in ("luna", "luna, sol")]
    assert cost_line(EvaluationResult(metrics=metrics)).startswith("Judge: luna, sol;")
