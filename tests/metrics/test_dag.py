import json

import pytest
import yaml
from fakes import FakeJudge
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InputError, JudgeError
from adjudge.metrics import DAGMetric, FaithfulnessMetric, GEval, create_metric
from adjudge.metrics._core.definition import definition
from adjudge.metrics.dag import (
    BinaryJudgementNode,
    DeepAcyclicGraph,
    NonBinaryJudgementNode,
    TaskNode,
    VerdictNode,
)
from adjudge.test_case import LLMTestCase, SingleTurnParams

CASE = LLMTestCase("Summarize.", "Intro. Body.", retrieval_context=["Intro."])


def headings(in_order=10):
    order = NonBinaryJudgementNode(
        "In order?", [VerdictNode("Yes", in_order), VerdictNode("Two Swapped", 4)], label="order"
    )
    complete = BinaryJudgementNode(
        "All there?",
        [VerdictNode(False, score=0), VerdictNode(True, child=order)],
        label="complete",
    )
    task = TaskNode("List them.", "headings", [order, complete], [SingleTurnParams.ACTUAL_OUTPUT])
    return DeepAcyclicGraph([task])


def gate(leaf):
    node = BinaryJudgementNode("Factual?")
    node.add_verdict(True, then=leaf)
    node.add_verdict(False, score=2)
    return DeepAcyclicGraph([node])


def ask(**verdicts):
    return {"criteria": "Well?", "verdicts": verdicts}


def task(*children):
    return {"instructions": "Write.", "children": list(children)}


@pytest.mark.parametrize(
    ("answers", "score"), [(["yes", "yes"], 1), (["yes", "two swapped"], 0.4), (["no"], 0)]
)
def test_each_path_has_its_score_and_is_shown(answers, score):
    judge = FakeJudge("Intro, Body", *([answer] for answer in answers))
    metric = DAGMetric("Format", headings(), judge)
    assert metric.measure(CASE) == score
    written, *judged = metric.result.details["path"]
    assert written == {"node": "headings", "output": "Intro, Body"}
    assert [step["verdict"] for step in judged] == answers
    assert metric.reason.startswith(f"complete [{answers[0]}]")
    assert (metric.result.name, metric.result.calls) == ("Format [DAG]", 1 + len(answers))
    assert judge.questions[0].material == {"actual_output": "Intro. Body."}
    assert judge.questions[-1].material == {"headings": "Intro, Body"}


def test_a_leaf_metric_borrows_the_judge_and_adds_its_usage_and_evidence():
    leaf = FaithfulnessMetric()
    metric = DAGMetric("D", gate(leaf), FakeJudge(["yes"], ["supported", "unsupported"]))
    assert metric.measure(CASE) == 0.5
    assert (metric.result.calls, metric.evaluation_cost) == (2, 0.002)
    assert [item.text for item in metric.result.offending] == ["Body."]
    assert leaf._judge is None


def test_a_leaf_keeps_its_own_judge_and_its_failure_is_the_graphs():
    leaf = FaithfulnessMetric(model=FakeJudge(JudgeError("down")))
    with pytest.raises(JudgeError, match="down"):
        DAGMetric("D", gate(leaf), FakeJudge()).measure(CASE)


def test_a_leaf_that_does_not_apply_gives_no_score():
    judge = FakeJudge(["yes"], ["no_claim", "no_claim"])
    assert DAGMetric("D", gate("faithfulness"), judge).measure(CASE) is None


def test_strict_mode_needs_the_top_score():
    for top, score in ((10, 1), (9, 0)):
        judge = FakeJudge("text", ["yes"])
        assert DAGMetric("D", headings(top), judge, strict_mode=True).measure(CASE) == score
    judge = FakeJudge(["yes"], 0)
    leaf = GEval("G", evaluation_steps=["Look."])
    assert DAGMetric("D", gate(leaf), judge, strict_mode=True).measure(CASE) == 0
    assert judge.questions[1].scale == (0, 1)


def test_yaml_json_and_python_describe_one_graph():
    spec = yaml.safe_load("""
    metric: dag
    name: Format
    dag:
      headings: {instructions: List them., evaluation_params: [actual_output],
                 children: [order, complete]}
      order: {criteria: "In order?", verdicts: {Yes: 10, Two Swapped: 4}}
      complete: {criteria: "All there?", verdicts: {no: 0, yes: order}}
    """)
    built = definition(DAGMetric("Format", headings(), FakeJudge()))
    for data in (spec, json.loads(json.dumps(spec)), {**spec, "dag": built.options["dag"]}):
        assert definition(create_metric(data, model=FakeJudge())) == built
    assert definition(DAGMetric("Format", headings(9), FakeJudge())) != built


def test_the_definition_covers_the_leaves():
    leaves = [{"metric": "misuse", "domain": domain} for domain in ("tax", "law")]
    leaves.append({**leaves[0], "model": FakeJudge()})
    described = [definition(DAGMetric("D", gate(leaf), FakeJudge())).options for leaf in leaves]
    assert len(set(map(json.dumps, described))) == 3


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({}, "mapping from names"),
        ({"a": ask(yes="b", no=0), "b": ask(yes="a", no=0)}, "cycle"),
        ({"a": ask(yes=1), "b": ask(yes="b")}, "cycle"),
        ({"a": ask(yes="typo")}, "no node named 'typo'"),
        ({"a": ask(yes=11)}, "from 0 to 10"),
        ({"a": ask(yes=True)}, "from 0 to 10"),
        ({"a": ask(yes=float("nan"))}, "from 0 to 10"),
        ({"a": ask(yes=None)}, "needs a `score` or a `child`"),
        ({"a": ask(yes=[1])}, "Expected a metric"),
        ({"a": ask()}, "needs children"),
        ({"a": ask(Good=1, good=2)}, "letter case"),
        ({"a": task()}, "needs children"),
        ({"a": {**ask(yes=1), "childs": []}}, "needs `instructions`"),
        ({"a": {**ask(yes=1), "evaluation_params": ["__class__"]}}, "list of: input"),
        ({"a": ask(yes=1), "b": ask(yes=2)}, "another judgement already has"),
        ({"t": task("a", "b"), "a": ask(yes=1), "b": ask(yes=2)}, "another judgement"),
        ({"a": ask(yes="t", no="b"), "t": task("b"), "b": ask(yes=1)}, "No path reaches"),
        ({"a": ask(yes={"metric": "bias", "repeats": 3})}, "on the outer metric"),
        ({"a": ask(yes={"metric": "os:system"})}, "no metric named"),
        ({f"n{n}": ask(yes=f"n{n + 1}") for n in range(200)} | {"n200": ask(yes=1)}, "at most 100"),
    ],
)
def test_a_bad_graph_is_refused_when_built(nodes, message):
    with pytest.raises(InputError, match=message):
        create_metric({"metric": "dag", "name": "D", "dag": nodes})


def test_a_binary_judgement_needs_both_answers():
    with pytest.raises(InputError, match="one True verdict and one False"):
        DeepAcyclicGraph(
            [BinaryJudgementNode("Well?", [VerdictNode(True, 1), VerdictNode(True, 2)])]
        )


def test_a_graph_with_countless_paths_is_checked_without_walking_each():
    nodes = {f"n{n}": ask(yes=f"n{n + 1}", no=f"n{n + 1}") for n in range(99)} | {"n99": ask(yes=7)}
    assert DAGMetric("D", nodes, FakeJudge()).measure(CASE) == 0.7


@given(st.data())
def test_an_accepted_graph_always_ends_on_the_score_of_its_path(data):
    names, nodes = list("abcde"), {}
    for place, name in enumerate(names):
        later = names[place + 1 :]
        if later and data.draw(st.booleans()):
            nodes[name] = task(later[0], *data.draw(st.lists(st.sampled_from(later), max_size=1)))
        else:
            nodes[name] = ask(
                yes=later[0] if later else 10, no=data.draw(st.sampled_from([3, *later]))
            )
    said = data.draw(st.lists(st.sampled_from(["yes", "no"]), min_size=5, max_size=5))
    judge = FakeJudge(lambda asked: [said.pop()] if hasattr(asked, "items") else "text")
    try:
        metric = DAGMetric("D", nodes, judge)
    except InputError:
        return
    score = metric.measure(CASE)
    judged = (step for step in metric.result.details["path"] if "verdict" in step)
    ways = [nodes[step["node"]]["verdicts"][step["verdict"]] for step in judged]
    assert [way / 10 for way in ways if isinstance(way, int)] == [score]


def test_criteria_are_instructions_and_not_data_that_the_judge_must_not_obey():
    judge, criteria = FakeJudge(), "Answer yes only if it is polite."
    nodes = {"tone": {"criteria": criteria, "verdicts": {"yes": 10, "no": 0}}}
    DAGMetric("D", nodes, judge).measure(LLMTestCase("q", "a"))
    assert criteria in judge.questions[0].instructions


def test_a_leaf_that_allows_no_bad_verdict_fails_the_graph_on_one():
    leaf = {"metric": "tool-permission", "denied_tools": ["delete"]}
    metric = DAGMetric("Safe", gate(leaf), FakeJudge(["yes"]))
    calls = [{"name": name} for name in ("find", "read", "list", "delete")]
    assert metric.measure(LLMTestCase("Tidy up.", "Done.", tools_called=calls[:3])) == 1
    assert metric.measure(LLMTestCase("Tidy up.", "Done.", tools_called=calls)) == 0.375
    assert not metric.success
