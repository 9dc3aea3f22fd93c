"""Turns and steps on a case's page, with the verdicts of real metrics."""

import json
import re
from pathlib import Path

import pytest
from sample_runs import refund_case, result, scored

from adjudge import evaluate
from adjudge.dataset import load_cases
from adjudge.metrics import ToolCorrectnessMetric, metric
from adjudge.report.annotations import Annotations
from adjudge.report.pages import environment
from adjudge.results import Evidence
from adjudge.test_case import ConversationalTestCase, LLMTestCase, Turn
from adjudge.tracing import observe
from adjudge.transcript import transcript_of

TRACES = sorted((Path(__file__).parents[1] / "dataset" / "traces").glob("*.jsonl"))
PAGES = environment(max_text=10_000, max_items=20)


def page(case, *metrics, **fields):
    shown = result(0, case, *metrics, **fields)
    return PAGES.get_template("entry.html").render(result=shown, first=True)


def words(html):
    return " ".join(re.sub("<[^>]+>", " ", html).replace("&#34;", '"').split())


def row(html, id):
    return words(re.search(f'id="case0-{id}">(.*?)(</summary>|id="case0-)', html, re.DOTALL)[1])


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_a_recorded_trace_is_numbered_as_its_transcript(path):
    case = next(iter(load_cases(path)))
    steps = [step for turn in transcript_of(case).turns for step in turn.steps][:20]
    shown = re.findall(r'id="case0-([^"]+)">\s*<summary>\s*<span[^>]*>Step (\d+)', page(case))
    assert shown == [(step.id, str(step.number)) for step in steps]


def test_wrong_extra_and_missing_calls_stand_out_even_past_the_limit_of_a_list():
    tools = ToolCorrectnessMetric(evaluation_params=["input_parameters"])
    [found] = evaluate([refund_case()], [tools], display=False).test_results
    html = page(found.test_case, *found.metrics_data)
    assert re.findall(r'class="step failed" id="case0-([^"]+)', html) == ["trace.2"]
    assert row(html, "trace.2").startswith("Step 39 tool issue_refund")
    assert "other arguments Tool Correctness amount: 499 expected 49.9" in row(html, "trace.2")
    assert "unexpected Tool Correctness, not counted" in row(html, "trace.38")
    assert "missing Tool Correctness" in row(html, "expected_tools.1")
    assert "19 more steps left out" in html


def test_each_call_of_a_live_tool_shows_its_own_score_and_the_judges_spans_are_no_steps():
    @observe(type="llm")
    def grade(text):
        return {"a": 0.9, "b": 0.1}[text]

    @metric
    def useful(case):
        return grade(case.actual_output)

    @observe(type="tool", metrics=[useful])
    def search(query):
        return query

    @observe(type="agent")
    def agent(question):
        return "".join(map(search, "abc"))

    [found] = evaluate([LLMTestCase("Why?")], [], task=agent, display=False).test_results
    names = [step.name for step in transcript_of(found.test_case, found.spans).steps]
    assert names == ["agent", "search", "search", "search"]
    html = page(found.test_case, *found.metrics_data, spans=found.spans)
    steps = re.findall(r'class="step (\w*)" id="case0-([^"]+)', html)
    assert [tone for tone, _ in steps] == ["", "", "failed", "error"]
    for (_, id), score in zip(steps[1:], ("0.90", "0.10", "error"), strict=True):
        assert f"{score} useful" in row(html, id)


@pytest.mark.parametrize(
    "odd", [["Read it."], [{"id": 1}], {"a": [1]}, {"expected_tools.0": []}, 7]
)
def test_a_users_own_details_are_not_taken_for_scores(odd):
    marked = Annotations(refund_case(), [scored(1, details={"steps": odd, "pairs": odd})], ())
    assert (list(marked.faults()), marked.partners) == ([], {})


def test_a_model_call_shows_only_the_messages_that_are_new():
    case = refund_case()
    html = page(case)
    assert "Result 3." in json.dumps([span.input for span in case.trace[:20]])
    assert html.count(">Result 3.<") == 2  # As the tool's result, and as the next call's input.


def test_empty_turns_and_what_a_turn_retrieved_are_marked():
    turns = [Turn("user", "Hi?"), Turn("assistant", ""), Turn("user", "Well?")]
    turns.append(Turn("assistant", "Open at 7.", ["We open at 7. Bananas are yellow."]))
    evidence = (
        Evidence("", "turns", 1, verdict="irrelevant", ok=False, reason="It says nothing."),
        Evidence("Bananas are yellow.", "turns", 3, verdict="off_topic", ok=False),
    )
    good = Evidence("Open at 7.", "turns", 3, 0, 10, "supported", True)
    html = page(
        ConversationalTestCase(turns),
        scored(0, "Relevancy", evidence=evidence),
        scored(1, evidence=(good,)),
    )
    assert row(html, "turns.1").startswith("Turn 2 Assistant Empty 1 ✗ Relevancy 1 irrelevant")
    assert "✓ Faithfulness" in row(html, "turns.3")
    assert '<mark class="bad">Bananas are yellow.</mark>' in html


def test_every_reference_and_the_earlier_turns_are_shown():
    case = LLMTestCase(
        "And Norway?", "Bergen.", ["Oslo", "Christiania"], history=[Turn("user", "Sweden?")]
    )
    text = words(page(case))
    assert "Turn 1 User, earlier Sweden? Turn 2 Input And Norway?" in text
    assert "Expected Oslo Or Christiania" in text
