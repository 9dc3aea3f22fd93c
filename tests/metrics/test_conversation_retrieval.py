import pytest
from fakes import FakeJudge

from adjudge.metrics import create_metric
from adjudge.test_case import ConversationalTestCase, Turn

CASE = ConversationalTestCase(
    [
        Turn("user", "When do you open?"),
        Turn("assistant", "At nine.", retrieval_context=["We sell tea. And jam.", "Open at nine."]),
        Turn("user", "Thanks."),
        Turn("assistant", "You are welcome.", retrieval_context=[]),
        Turn("user", "And close?"),
        Turn("assistant", "At five.", retrieval_context=["Closed at five.", "Open at nine.", " "]),
    ],
    expected_outcome="The user learns the hours. The user learns the address. The bot is kind.",
)
GOOD, BAD = "relevant", "irrelevant"


@pytest.mark.parametrize(
    ("name", "verdicts", "score", "offending"),
    [
        ("relevancy", [BAD, BAD, GOOD, GOOD, BAD], 2 / 5, ["turns.1", "turns.1", "turns.5"]),
        (
            "precision",
            ["not_useful", "useful", "useful", "not_useful"],
            3 / 4,
            ["turns.1", "turns.5"],
        ),
        ("recall", ["covered", "missing", "no_facts"], 1 / 2, ["expected_outcome"]),
    ],
)
def test_one_call_scores_what_was_retrieved(name, verdicts, score, offending):
    metric = create_metric(f"turn-contextual-{name}", model=FakeJudge(verdicts))
    assert metric.measure(CASE) == pytest.approx(score)
    assert [item.id for item in metric.result.offending] == offending
    assert metric.result.calls == 1


@pytest.mark.parametrize("name", ["relevancy", "precision", "recall"])
def test_a_retriever_that_found_nothing_fails(name):
    case = ConversationalTestCase(CASE.turns[2:4], expected_outcome="The user learns the hours.")
    assert create_metric(f"turn-contextual-{name}", model=FakeJudge()).measure(case) == 0
