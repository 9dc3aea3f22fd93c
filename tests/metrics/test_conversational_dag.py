import json

import pytest
from fakes import FakeJudge

from adjudge import InputError
from adjudge.metrics import ConversationalDAGMetric, DAGMetric, DeepAcyclicGraph
from adjudge.metrics.conversational_dag import (
    ConversationalBinaryJudgementNode,
    ConversationalTaskNode,
    ConversationalVerdictNode,
)
from adjudge.test_case import ConversationalTestCase, Turn, TurnParams

TURNS = [
    Turn("user", "Hi."),
    Turn("assistant", "Yes?"),
    Turn("user", "Bye."),
    Turn("assistant", "Go."),
]
CASE = ConversationalTestCase(TURNS, scenario="A short visit")


def graph(**judgement):
    verdicts = [
        ConversationalVerdictNode(True, score=10),
        ConversationalVerdictNode(False, score=2),
    ]
    polite = ConversationalBinaryJudgementNode("Is it polite?", verdicts, **judgement)
    params = [TurnParams.ROLE, TurnParams.CONTENT, TurnParams.SCENARIO]
    return DeepAcyclicGraph([ConversationalTaskNode("Sum it up.", "summary", [polite], params)])


@pytest.mark.parametrize("as_data", [False, True])
def test_each_node_sees_its_fields_and_its_window(as_data):
    judge, dag = FakeJudge("Brief.", ["no"]), graph(turn_window=(2, 3))
    dag = json.loads(json.dumps(dag.to_dict())) if as_data else dag
    assert ConversationalDAGMetric("Tone", dag, judge).measure(CASE) == 0.2
    task, judgement = (question.material for question in judge.questions)
    assert (len(task["turn"]), task["scenario"]) == (4, "A short visit")
    assert [json.loads(turn)["content"] for turn in judgement["turn"]] == ["Bye.", "Go."]
    assert judgement["summary"] == "Brief."


def test_a_window_or_field_that_cannot_be_shown_is_refused():
    with pytest.raises(InputError, match="turns are 0 to 3"):
        ConversationalDAGMetric("Tone", graph(turn_window=(2, 9)), FakeJudge("")).measure(CASE)
    for wrong in ({"turn_window": (3, 1)}, {"turn_window": 2}, {"label": (0, 1)}):
        with pytest.raises(InputError, match="turn_window="):
            graph(**wrong)
    with pytest.raises(InputError, match="can't show"):
        DAGMetric("Tone", graph())
    with pytest.raises(InputError, match="expected_output"):
        ConversationalDAGMetric("Tone", graph(evaluation_params=["expected_output"]))
