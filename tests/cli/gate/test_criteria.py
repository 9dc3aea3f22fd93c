"""G-Eval is shown the fields that its criteria are about."""

import pytest
from shop import CONTEXT, GOOD, cases

from adjudge import InputError
from adjudge.metrics import GEval
from adjudge.test_case import LLMTestCase


def test_criteria_about_sources_are_never_rated_without_them(cli, judge):
    command = *cases([GOOD], column="Belege"), "--criteria"
    assert cli(*command, "Is the answer supported by the sources?")[0] == 2
    assert cli(*command, "Does it match the ground truth?")[0] == 2
    assert cli(*command, "Does it stick to the facts that it was given?")[0] == 2
    assert cli(*command, "Is it polite?", "--column", "retrieval_context=")[0] == 0
    cli(*command, "Is it supported by the sources?", "--column", "retrieval_context=Belege")
    assert judge.questions[-1].material["retrieval_context"] == [CONTEXT]


@pytest.mark.parametrize(
    ("criteria", "shown"),
    [
        ("Is the answer supported by the context?", {"retrieval_context"}),
        ("Does it stick to the Sources?", {"retrieval_context"}),
        ("Does it match the expected answer?", {"expected_output"}),
        ("Compare it with the ground-truth.", {"expected_output"}),
        ("Is it as good as the reference?", {"expected_output"}),
        ("Is it polite?", set()),
    ],
)
def test_g_eval_sees_the_fields_that_its_criteria_talk_about(judge, criteria, shown):
    case = LLMTestCase("q", GOOD, "At 9.", [CONTEXT], [CONTEXT])
    GEval("G", criteria=criteria, model=judge).measure(case)
    assert judge.questions[-1].material.keys() == {"input", "actual_output", *shown}


def test_g_eval_needs_a_field_only_if_its_criteria_can_mean_nothing_else(judge):
    case = LLMTestCase("q", GOOD)
    with pytest.raises(InputError, match="`context` or `retrieval_context`"):
        GEval("G", criteria="Is it true to the context?", model=judge).measure(case)
    assert GEval("G", criteria="Apt in the context of a shop?", model=judge).measure(case) == 1
