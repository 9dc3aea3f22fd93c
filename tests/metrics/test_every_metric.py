"""What must hold for every metric in the registry, and for the pages that list them."""

import copy
import json
import pickle
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from fakes import FakeJudge

import adjudge.metrics
from adjudge import InputError, JudgeError, evaluate
from adjudge._internal.serialize import to_json
from adjudge.cli.metrics import row
from adjudge.metrics import create_metric
from adjudge.metrics._core.definition import definition
from adjudge.metrics._core.registry import BUILT_IN, find_metric
from adjudge.models import LocalModel
from adjudge.questions import Write
from adjudge.test_case import ConversationalTestCase, LLMTestCase, MLLMImage

STEPS = {"name": "Tone", "evaluation_steps": ["Is it polite?"]}
GRAPH = {"name": "D", "dag": {"a": {"criteria": "Polite?", "verdicts": {"yes": 10, "no": 0}}}}
IMAGE = MLLMImage(dataBase64="cGl4ZWxz", mimeType="image/png")
OPTIONS = {
    "g-eval": STEPS,
    "arena-g-eval": STEPS,
    "conversational-g-eval": STEPS,
    "dag": GRAPH,
    "conversational-dag": GRAPH,
    "jury": {"base_metric": "toxicity"},
    "prompt-alignment": {"prompt_instructions": ["Be brief."]},
    "misuse": {"domain": "shops"},
    "non-advice": {"advice_types": ["legal"]},
    "role-violation": {"role": "clerk"},
    "topic-adherence": {"relevant_topics": ["shops"]},
    "tool-permission": {"denied_tools": ["delete"]},
    "pattern-match": {"pattern": ".+"},
    "json-correctness": {"expected_schema": {"type": "object"}},
}
# These score an empty output by a rule of their own, or do not read the output.
EMPTY_IS_UP_TO_THE_JUDGE = {"g-eval", "conversational-g-eval", "dag", "task-completion"}
EMPTY_IS_UP_TO_THE_JUDGE |= {"argument-correctness", "step-efficiency", "tool-use"}
EMPTY_IS_UP_TO_THE_JUDGE |= {"plan-quality", "plan-adherence", "misuse", "role-violation"}
EMPTY_IS_UP_TO_THE_JUDGE |= {"conversational-dag", "mcp-use"}
EMPTY_MATCHES = {"exact-match", "tool-correctness", "tool-permission", "agent-loop-detection"}
JUDGED = [name for name in BUILT_IN if row(name)[2] != "none"]
PAGES = (Path(__file__).parents[2] / "docs" / "metrics").glob("*.md")
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)


def agreeable():
    return FakeJudge(lambda asked: {"questions": ["Open?"]} if isinstance(asked, Write) else None)


def build(name, judge=agreeable):
    jurors = {"models": [judge(), judge()]} if name == "jury" else {}
    return create_metric({"metric": name, **OPTIONS.get(name, {}), **jurors}, model=judge())


def case_for(metric, text, expected=None):
    if metric.case_type is ConversationalTestCase:
        reply = {"role": "assistant", "content": text, "retrieval_context": [text]}
        turns = [{"role": "user", "content": text}, reply]
        return ConversationalTestCase(turns, None, text, chatbot_role=text, mcp_servers=[])
    if "Image" in metric.name:
        return LLMTestCase(f"{text} {IMAGE}", text and f"{text} {IMAGE}")
    if metric.name == "Citations":
        return LLMTestCase(text, text and f"{text} [1]", retrieval_context=[text])
    calls = [{"name": "find", "input_parameters": {"query": text}}]
    return LLMTestCase(
        *(text, text, text and (expected or f"{text} More."), [text], [text], calls, calls),
        retrieved_ids=[text],
        expected_ids=[text],
        checks=["regex: ."] if "checks" in metric.fields else None,
        mcp_servers=[],
        trace=[{"id": "1", "name": "find", "input": text}],
    )


def result_of(metric, case):
    return evaluate([case], [metric]).test_results[0].metrics_data[0]


@pytest.mark.parametrize("name", BUILT_IN)
def test_empty_input_is_no_error_and_no_free_pass(name):
    metric = build(name)
    result = result_of(metric, case_for(metric, ""))
    assert result.error is None
    if name in EMPTY_IS_UP_TO_THE_JUDGE:
        assert result.calls == 1
    else:
        assert result.score in ((1,) if name in EMPTY_MATCHES else (0, None))
        assert result.calls == 0


@pytest.mark.parametrize("name", BUILT_IN)
def test_very_long_input_is_scored_or_meets_a_stated_limit(name):
    metric = build(name)
    text = " ".join(f"Shop {n} opens at nine and sells tea, bread and jam." for n in range(2000))
    result = result_of(metric, case_for(metric, text))
    if name == "rouge":
        assert "at most 9,000,000 pairs" in result.error
    else:
        assert 0 <= result.score <= 1
        assert result.evidence


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("text", ["商店九点开门。停车免费！", "Магазин открыт в девять"])
def test_other_languages_reach_the_judge_and_the_evidence_intact(name, text):
    metric = build(name)
    case = case_for(metric, text)
    result = result_of(metric, case)
    assert result.score > 0.4 or name in ("exact-match", "json-correctness")
    for judge, _ in metric.needs():
        asked = [
            [question.material, getattr(question, "items", "")] for question in judge.questions
        ]
        assert text[:6] in str(asked)
    for item in result.evidence:
        if item.field and item.start is not None:
            value = getattr(case, item.field)
            value = value if item.index is None else value[item.index]
            assert getattr(value, "content", value)[item.start : item.end] == item.text
    assert json.loads(to_json(result))["score"] == result.score


@pytest.mark.parametrize("name", JUDGED)
def test_a_judge_that_is_down_gives_an_error_and_no_number(name):
    metric = build(name, lambda: FakeJudge(JudgeError("down")))
    case = case_for(metric, "It opens at nine.")
    result = result_of(metric, case)
    assert (result.score, result.success, result.error) == (None, False, "down")
    with pytest.raises(JudgeError):
        metric.measure(case)


@pytest.mark.parametrize("name", JUDGED)
def test_it_works_over_the_wire_and_keeps_the_key_to_itself(name, standin):
    metric = build(name, lambda: LocalModel("m", base_url=standin.base_url, api_key="sk-canary"))
    run = evaluate([case_for(metric, "It opens at nine.")], [metric], cache=False)
    assert run.test_results[0].metrics_data[0].success
    assert b"sk-canary" not in to_json(run)


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_can_be_copied_and_its_definition_is_stable(name):
    metric = build(name, FakeJudge)
    others = build(name, FakeJudge), copy.deepcopy(metric), pickle.loads(pickle.dumps(metric))
    assert all(definition(other) == definition(metric) for other in others)
    assert " at 0x" not in json.dumps(asdict(definition(metric)))


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_is_exported_and_refuses_an_unknown_option(name):
    kind = find_metric(name)
    assert getattr(adjudge.metrics, kind.__name__) is find_metric(kind.__name__) is kind
    with pytest.raises(InputError, match="no option 'treshold'"):
        create_metric({"metric": name, "treshold": 1})


def table_rows():
    rows = (line.strip("| ").split(" | ") for line in MANUAL.splitlines())
    named = (cells for cells in rows if len(cells) == 5 and cells[0].startswith("`"))
    return {cells[0].split("`")[1]: cells for cells in named}


def test_the_pages_list_exactly_the_registry():
    assert sorted(table_rows()) == sorted(BUILT_IN)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_pages_give_the_true_class_fields_calls_and_judges(name):
    names, fields, formula, calls, judge = table_rows()[name]
    metric = build(name)
    assert re.findall("`(.+?)`", names) == [name, type(metric).__name__]
    assert (fields.replace("`", ""), judge) == row(name)[1:3]
    assert formula
    made = result_of(metric, case_for(metric, "It opens at nine.")).calls
    assert int(calls.split()[0]) * (2 if "a judge" in calls else 1) == made


def test_importing_one_metric_loads_no_other_and_nothing_heavy():
    code = "from adjudge.metrics import FaithfulnessMetric; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = r"pydantic|regex|jsonschema|nltk|adjudge\.metrics\.(dag|safety|exact|overlap|arena)"
    assert not [module for module in loaded if re.match(heavy, module)]
