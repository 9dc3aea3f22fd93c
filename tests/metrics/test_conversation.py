import json

import pytest
from fakes import FakeJudge

from adjudge import InputError
from adjudge.metrics import (
    ConversationalGEval,
    RoleAdherenceMetric,
    TurnFaithfulnessMetric,
    TurnRelevancyMetric,
    create_metric,
)
from adjudge.test_case import ConversationalTestCase, LLMTestCase, MultiTurnParams, ToolCall, Turn

TURNS = [
    Turn("user", "I am Ana."),
    Turn("assistant", "Hello."),
    Turn("user", "When do you open?"),
    Turn("assistant", "At nine. Parking is free.", retrieval_context=["We open at nine."]),
    Turn("user", "And close?"),
    Turn("assistant", "Who are you?"),
]
CASE = ConversationalTestCase(TURNS, chatbot_role="a clerk", scenario="A visit")


def turns_shown(question):
    return [json.loads(turn) for turn in question.material["turn"]]


@pytest.mark.parametrize(
    ("spec", "verdicts", "score", "offending"),
    [
        ("turn-relevancy", ["relevant", "irrelevant", "irrelevant"], 1 / 3, [3, 5]),
        ("turn-faithfulness", ["contradicted", "unsupported", "no_claim"], 0, [3, 3]),
        ("conversation-completeness", ["no_request", "met", "unmet"], 1 / 2, [4]),
        ("knowledge-retention", ["retained", "retained", "forgot"], 1 / 3, [5]),
        ("role-adherence", ["out_of_role", "in_role", "out_of_role"], 1 / 6, [1, 5]),
        (
            {"metric": "topic-adherence", "relevant_topics": ["hours"]},
            ["no_request", "adheres", "withheld"],
            1 / 4,
            [5],
        ),
    ],
)
def test_one_call_gives_a_share_with_the_turns_at_fault(spec, verdicts, score, offending):
    judge = FakeJudge(None, verdicts)
    metric = create_metric(spec, model=judge, threshold=0.7)
    assert (metric.measure(CASE), metric.success) == (1, True)
    assert (metric.measure(CASE), metric.success) == (pytest.approx(score), False)
    assert [(e.field, e.index) for e in metric.result.offending] == [
        ("turns", n) for n in offending
    ]
    assert set(verdicts) <= set(judge.questions[0].verdicts)
    assert (metric.result.calls, len(turns_shown(judge.questions[0]))) == (1, 6)


def test_a_window_hides_older_exchanges():
    judge = FakeJudge()
    TurnRelevancyMetric(model=judge, window_size=2).measure(CASE)
    seen = [[turn["turn"] for turn in turns_shown(question)] for question in judge.questions]
    assert seen == [[1, 2, 3, 4], [3, 4, 5, 6]]
    assert judge.questions[1].items == ["Turn 6: Who are you?"]


def test_an_empty_reply_is_irrelevant_unless_it_calls_a_tool():
    turns = [
        *TURNS[:3],
        Turn("assistant", "", tools_called=[ToolCall("f")]),
        Turn("assistant", " "),
    ]
    assert TurnRelevancyMetric(model=FakeJudge()).measure(ConversationalTestCase(turns)) == 0.5


def test_a_conversation_with_no_reply_is_not_applicable():
    assert TurnRelevancyMetric(model=FakeJudge()).measure(ConversationalTestCase(TURNS[:1])) is None


def test_missing_fields_are_named():
    bare = ConversationalTestCase(TURNS[:2])
    for kind, case, message in (
        (TurnFaithfulnessMetric, bare, "`retrieval_context`"),
        (RoleAdherenceMetric, bare, "`chatbot_role`"),
        (TurnRelevancyMetric, LLMTestCase("Hi"), "a ConversationalTestCase"),
    ):
        with pytest.raises(InputError, match=message):
            kind(model=FakeJudge()).measure(case)


def test_conversational_g_eval_shows_only_the_named_fields():
    judge = FakeJudge({"steps": ["Look."]}, 8, 3)
    metric = ConversationalGEval("Tone", [MultiTurnParams.SCENARIO], "Polite.", None, judge)
    assert (metric.measure(CASE), metric.measure(CASE), metric.success) == (0.8, 0.3, False)
    assert metric.result.name == "Tone [Conversational GEval]"
    assert list(judge.questions[1].material) == ["turn", "scenario"]
    assert "We open" not in str(judge.questions)
    metric = ConversationalGEval("Tone", ["retrieval_context"], None, ["Look."], judge)
    metric.measure(CASE)
    assert turns_shown(judge.questions[-1])[3]["retrieval_context"] == ["We open at nine."]
