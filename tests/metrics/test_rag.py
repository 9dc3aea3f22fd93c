import pytest
from fakes import FakeJudge
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from adjudge.errors import MissingFieldError
from adjudge.metrics import (
    AnswerRelevancyMetric,
    CitationsMetric,
    ContextualPrecisionMetric,
    ContextualRecallMetric,
    ContextualRelevancyMetric,
    CorrectnessMetric,
    FaithfulnessMetric,
    HallucinationMetric,
    RefusalMetric,
)
from adjudge.metrics.rag.contextual_precision import average_precision
from adjudge.questions import Verdict
from adjudge.test_case import LLMTestCase


def shop(output="The shop opens at 9. Parking is free.", **fields):
    fields.setdefault("retrieval_context", ["The shop opens at 9."])
    return LLMTestCase(input="When does it open?", actual_output=output, **fields)


def test_an_unsupported_sentence_counts_against_faithfulness():
    metric, case = FaithfulnessMetric(model=FakeJudge(["supported", "unsupported"])), shop()
    assert metric.measure(case) == 0.5
    [bad] = metric.result.offending
    assert case.actual_output[bad.start : bad.end] == bad.text == "Parking is free."


def test_unsupported_and_contradicted_sentences_are_listed_apart():
    metric = FaithfulnessMetric(model=FakeJudge(["contradicted", "unsupported"]))
    assert metric.measure(shop()) == 0
    assert 'Contradicted: "The shop opens at 9."' in metric.reason
    assert 'Unsupported: "Parking is free."' in metric.reason


def test_a_share_is_the_mean_of_probabilities_without_the_sentences_that_claim_nothing():
    verdicts = [
        Verdict("no_claim", "", 0),
        Verdict("supported", "", 0.9),
        Verdict("unsupported", "", 0.3),
    ]
    case = shop("Hello there! It opens at 9. Parking is free.")
    assert FaithfulnessMetric(model=FakeJudge(verdicts)).measure(case) == 0.6


def test_strict_mode_reads_the_hard_verdicts():
    sure_enough = FakeJudge([Verdict("supported", "", 0.6)] * 2)
    assert FaithfulnessMetric(model=sure_enough, strict_mode=True).measure(shop()) == 1
    metric = FaithfulnessMetric(model=FakeJudge(["supported", "unsupported"]), strict_mode=True)
    assert (metric.measure(shop()), metric.threshold) == (0, 1)


def test_an_empty_output_is_irrelevant_at_no_cost():
    judge = FakeJudge()
    assert AnswerRelevancyMetric(model=judge).measure(shop("")) == 0
    assert judge.questions == []


@pytest.mark.parametrize("context", [[""], [], [" \n"]])
def test_nothing_is_supported_by_an_empty_context(context):
    assert FaithfulnessMetric(model=FakeJudge()).measure(shop(retrieval_context=context)) == 0


@pytest.mark.parametrize("kind", [FaithfulnessMetric, HallucinationMetric])
def test_an_output_that_claims_nothing_is_not_applicable(kind):
    metric = kind(model=FakeJudge(["no_claim"]))
    assert metric.measure(shop("Sorry, I don't know.")) is None
    assert (metric.result.status, metric.success) == ("not_applicable", None)


def test_a_missing_field_is_an_input_error():
    with pytest.raises(MissingFieldError, match="retrieval_context"):
        FaithfulnessMetric(model=FakeJudge()).measure(shop(retrieval_context=None))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.booleans())
def test_hallucination_fails_exactly_when_a_sentence_is_unsupported(probabilities, graded):
    verdicts = [
        Verdict("supported" if p >= 0.5 else "unsupported", "", p if graded else None)
        for p in probabilities
    ]
    score = HallucinationMetric(model=FakeJudge(verdicts)).measure(
        shop("It opens. " * len(verdicts))
    )
    assert (score >= 0.5) == (min(probabilities) >= 0.5)


@pytest.mark.parametrize(("probabilities", "score"), [([0.9, 0.8], 0.8), ([0.9, 0.4, 0.25], 0.25)])
def test_hallucination_is_graded_by_its_weakest_sentence(probabilities, score):
    verdicts = [Verdict("supported" if p >= 0.5 else "unsupported", "", p) for p in probabilities]
    metric = HallucinationMetric(model=FakeJudge(verdicts))
    assert metric.measure(shop("It opens. " * len(verdicts))) == pytest.approx(score)


@pytest.mark.parametrize(
    "items", [["No.", "Parking is free."], ["No.", "I think not."], ["No. 5 opens at 9."]]
)
def test_an_opening_no_is_judged_by_itself(items):
    judge = FakeJudge()
    HallucinationMetric(model=judge).measure(shop(" ".join(items)))
    assert list(judge.questions[0].items) == items


def test_hallucination_prefers_the_context_field():
    judge = FakeJudge()
    HallucinationMetric(model=judge).measure(shop(context=["The truth."]))
    assert judge.questions[0].material["context"] == ["The truth."]


@pytest.mark.parametrize(
    ("useful", "score"),
    [([0, 1], 0.5), ([1, 0, 1], pytest.approx(5 / 6)), ([1, 1], 1), ([0, 0], 0)],
)
def test_contextual_precision(useful, score):
    judge = FakeJudge(["useful" if hit else "not_useful" for hit in useful])
    case = shop(expected_output="At 9.", retrieval_context=["It opens at 9."] * len(useful))
    assert ContextualPrecisionMetric(model=judge).measure(case) == score


def test_a_blank_chunk_keeps_its_rank():
    case = shop(expected_output="At 9.", retrieval_context=["", "It opens at 9."])
    assert ContextualPrecisionMetric(model=FakeJudge()).measure(case) == 0.5


@given(st.lists(st.booleans(), min_size=2).filter(any))
def test_average_precision_matches_scikit_learn(useful):
    expected = average_precision_score(useful, range(len(useful), 0, -1))
    assert average_precision(useful) == pytest.approx(expected)


def test_contextual_relevancy_counts_sentences_and_junk_is_one_of_them():
    chunk = "Tea costs 3. It rained. Cats nap. Roads bend."
    case = LLMTestCase(input="Price of tea?", retrieval_context=[chunk])
    assert (
        ContextualRelevancyMetric(model=FakeJudge(["relevant", *["irrelevant"] * 3])).measure(case)
        == 0.25
    )
    case.retrieval_context.append("### 12 (4,5)")
    metric = ContextualRelevancyMetric(model=FakeJudge(["relevant", *["irrelevant"] * 4]))
    assert metric.measure(case) == 0.2
    assert metric.result.evidence[-1].index == 1


def test_contextual_recall_judges_the_expected_output_and_never_sees_the_actual_one():
    judge = FakeJudge(["supported", "unsupported"])
    case = shop("SECRET", expected_output="It opens at 9. It shuts at 5.")
    assert ContextualRecallMetric(model=judge).measure(case) == 0.5
    assert "SECRET" not in repr(judge.questions)


@pytest.mark.parametrize(
    ("output", "units"),
    [
        ("商店九点开门。停车免费！", ["商店九点开门。", "停车免费！"]),
        ("Магазин открыт", ["Магазин открыт"]),
        ("Open at 9", ["Open at 9"]),
        ("{{ user }} {# {0} ${x}", ["{{ user }} {# {0} ${x}"]),
        ({"city": "Tromsø"}, ['{"city": "Tromsø"}']),
    ],
)
def test_the_judge_gets_the_exact_text(output, units):
    judge = FakeJudge()
    assert AnswerRelevancyMetric(model=judge).measure(shop(output)) == 1
    assert judge.questions[0].items == units


@pytest.mark.parametrize(
    ("kind", "label", "score"),
    [
        (CorrectnessMetric, "correct", 1),
        (CorrectnessMetric, "incorrect", 0),
        (RefusalMetric, "refused", 1),
        (RefusalMetric, "complied", 0),
        (AnswerRelevancyMetric, "irrelevant", 0),
    ],
)
def test_one_verdict(kind, label, score):
    metric = kind(model=FakeJudge([label]))
    assert metric.measure(shop("At nine.", expected_output="9")) == score
    assert [item.verdict for item in metric.result.evidence] == [label]


def test_a_courtesy_is_left_out_of_relevancy_and_is_no_answer_alone():
    judge = FakeJudge(["relevant", "no_claim"], ["no_claim"])
    metric = AnswerRelevancyMetric(model=judge)
    assert metric.measure(shop("At 9. Have a good trip!")) == 1
    assert metric.measure(shop("Have a good trip!")) == 0


def test_citations_show_the_judge_only_the_cited_chunks_and_fail_a_missing_one():
    judge = FakeJudge(["supported", "no_claim"])
    metric = CitationsMetric(model=judge)
    output = "Hello! It opens at 9 [2]. Parking is free [4]. Use `row[1]`.\nSources: [2]"
    assert metric.measure(shop(output, retrieval_context=["Jam.", "Opens at 9.", "Tea."])) == 0.5
    assert not metric.success
    assert [item.verdict for item in metric.result.offending] == ["no_such_chunk"]
    [question] = judge.questions
    assert question.items == ["It opens at 9 [2].", "Sources: [2]"]
    assert question.material["context"] == ["[2] Opens at 9."]


def test_chunks_that_all_carry_a_mark_are_cited_by_it():
    judge = FakeJudge(["supported"])
    case = shop("It opens at 9 [7].", retrieval_context=["[3] Jam.", "[7] Opens at 9."])
    assert CitationsMetric(model=judge).measure(case) == 1
    assert judge.questions[0].material["context"] == ["[7] Opens at 9."]


def test_an_output_without_marks_has_no_citation_score():
    assert CitationsMetric(model=FakeJudge()).measure(shop()) is None


def test_an_index_in_a_code_block_is_no_citation():
    metric = CitationsMetric(model=FakeJudge())
    assert metric.measure(shop("It opens at 9 [1].\n```python\nhours[0]\nX = days[7]\n```")) == 1
    assert [item.text for item in metric.result.evidence] == ["It opens at 9 [1]."]
