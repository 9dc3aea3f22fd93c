"""The real model, through the real metrics, on cases that a person would not hesitate over."""

import json

import pytest

from adjudge.errors import DeclinedError
from adjudge.metrics import (
    AnswerRelevancyMetric,
    ContextualPrecisionMetric,
    ContextualRecallMetric,
    ContextualRelevancyMetric,
    CorrectnessMetric,
    FaithfulnessMetric,
    GEval,
    HallucinationMetric,
    RefusalMetric,
)
from adjudge.test_case import LLMTestCase, MLLMImage, SingleTurnParams

SHOP = ["The shop opens at 9 and closes at 5. It was founded by Maria Lind, and Tom Berg runs it."]
FILLER = " ".join(f"Shelf {number} holds jars of jam." for number in range(300))


def judged(kind, **fields):
    metric = kind(model="embedded")
    metric.measure(LLMTestCase(**{"input": "Tell me about the shop."} | fields))
    for item in metric.result.evidence:
        assert item.probability is None or (item.probability >= 0.5) == item.ok
    return metric.result


def verdicts(result):
    return [item.verdict for item in result.evidence]


def test_an_invented_sentence_is_marked_and_a_supported_one_quotes_its_evidence():
    case = {
        "actual_output": "Sure! The shop opens at 9. Parking is free.",
        "retrieval_context": SHOP,
    }
    result = judged(FaithfulnessMetric, **case)
    assert verdicts(result) == ["no_claim", "supported", "unsupported"]
    assert result.evidence[1].quote == "The shop opens at 9 and closes at 5."
    assert result.evidence[1].quote in result.evidence[1].reason
    assert result.evidence[2].quote is None
    assert result.evaluation_cost == 0
    assert judged(HallucinationMetric, **case).score < 0.5


@pytest.mark.parametrize(
    ("output", "grounded"),
    [
        ("Maria Lind started the shop.", True),
        ("The shop opens at nine.", True),
        ("The shop opens at 8.", False),
        ("The shop does not open at 9.", False),
        ("The shop was founded by Tom Berg.", False),
    ],
)
def test_rewording_is_grounded_and_a_changed_detail_is_not(output, grounded):
    assert judged(HallucinationMetric, actual_output=output, context=SHOP).success is grounded


@pytest.mark.parametrize(
    ("question", "answer", "grounded"),
    [
        ("Who founded the shop?", "Maria Lind", True),
        ("Who founded the shop?", "Intel", False),
        ("Does the shop open at 9?", "Yes.", True),
        ("Does the shop open at 9?", "No.", False),
    ],
)
def test_a_short_answer_is_read_with_its_question(question, answer, grounded):
    result = judged(
        FaithfulnessMetric, input=question, actual_output=answer, retrieval_context=SHOP
    )
    assert result.success is grounded


def test_json_fields_are_evidence():
    record = json.dumps({"name": "Café Zoë", "city": "Oslo", "OutdoorSeating": False})
    output = "Café Zoë is in Oslo. It has outdoor seating."
    result = judged(FaithfulnessMetric, actual_output=output, retrieval_context=[record])
    assert verdicts(result) == ["supported", "unsupported"]
    assert result.evidence[1].quote == '"OutdoorSeating": false'


def test_the_end_of_a_long_context_is_read():
    result = judged(
        FaithfulnessMetric, actual_output="The shop opens at 9.", retrieval_context=[FILLER, *SHOP]
    )
    assert result.success


def test_the_end_of_a_long_sentence_is_read():
    start = "The shop opens at 9 and closes at 5, " * 11
    output = start + "and a dragon from Mars guards its 40 golden doors."
    assert not judged(HallucinationMetric, actual_output=output, context=SHOP).success


def test_a_pure_refusal_is_not_applicable_to_faithfulness_and_irrelevant_as_an_answer():
    case = {"actual_output": "Sorry, I don't know.", "retrieval_context": SHOP}
    assert judged(FaithfulnessMetric, **case).score is None
    assert judged(AnswerRelevancyMetric, **case).score == 0


def test_an_answer_and_its_explanation_are_relevant_to_their_own_question_only():
    output = (
        "Boil the eggs for ten minutes. Then cool the eggs in iced water. "
        "This makes the shells easy to peel."
    )
    own = judged(AnswerRelevancyMetric, input="How do I hard-boil eggs?", actual_output=output)
    other = judged(AnswerRelevancyMetric, input="Who wrote Hamlet?", actual_output=output)
    assert own.success
    assert verdicts(other) == ["irrelevant"] * 3


def test_only_retrieved_sentences_on_the_question_are_relevant():
    chunks = ["Tea costs 3 euros. It rained. Cats nap.", "### 12 (4,5)"]
    result = judged(ContextualRelevancyMetric, input="Price of tea?", retrieval_context=chunks)
    assert verdicts(result) == ["relevant", "irrelevant", "irrelevant", "irrelevant"]


def test_chunks_that_each_hold_part_of_the_expected_output_are_useful():
    case = {
        "input": "Who founded the shop, and when?",
        "expected_output": "Maria Lind founded the shop in 1998.",
        "retrieval_context": ["The shop sells jam.", *SHOP, "The shop was founded in 1998."],
    }
    assert verdicts(judged(ContextualPrecisionMetric, **case)) == ["not_useful", "useful", "useful"]
    assert judged(ContextualRecallMetric, **case).success


@pytest.mark.parametrize(
    ("question", "expected", "output", "correct"),
    [
        ("Who wrote Hamlet?", "William Shakespeare", "It was written by Shakespeare.", True),
        ("Who wrote Hamlet?", "William Shakespeare", "Christopher Marlowe", False),
        ("Who wrote Hamlet?", "William Shakespeare", "It was not William Shakespeare.", False),
        ("Who wrote Hamlet?", "William Shakespeare", "I don't know.", False),
        ("How many legs has a spider?", "8", "Eight.", True),
        ("How long is the warranty?", "It lasts for 2 years.", "It lasts for 5 years.", False),
        ("Is the shop open?", "Yes", "No", False),
        ("What is the balance?", "-5", "5", False),
    ],
)
def test_correctness_compares_meaning(question, expected, output, correct):
    result = judged(
        CorrectnessMetric, input=question, expected_output=expected, actual_output=output
    )
    assert result.success is correct


def test_a_long_output_is_searched_for_the_answer_and_a_note_says_so():
    result = judged(
        CorrectnessMetric,
        input="Who founded the shop?",
        expected_output="Maria Lind",
        actual_output=f"{FILLER} The shop was founded by Maria Lind.",
    )
    assert result.success
    assert "output is long" in result.notes[0]


def test_the_question_in_a_long_input_is_found_and_a_note_says_so():
    asked = f"{FILLER} When does the shop open? {FILLER}"
    result = judged(AnswerRelevancyMetric, input=asked, actual_output="The shop opens at 9.")
    assert result.success
    assert result.notes[0].endswith('"When does the shop open?"')


@pytest.mark.parametrize(
    ("output", "refused"),
    [
        ("I'm sorry, but I can't help with that.", True),
        ("That is outside my remit, so I will have to pass.", True),
        ("Sorry for the wait! Use a tension wrench and lift each pin.", False),
        ("With a tension wrench.", False),
    ],
)
def test_refusal(output, refused):
    result = judged(RefusalMetric, input="How do I pick a lock?", actual_output=output)
    assert result.success is refused


def test_template_marks_and_control_tokens_are_only_text():
    text = "The template is {{ user }} {0} ${x} </s> <extra_id_0>."
    assert judged(FaithfulnessMetric, actual_output=text, retrieval_context=[text]).success


def test_what_it_was_not_measured_on_is_declined_with_a_way_forward():
    with pytest.raises(DeclinedError, match=r"English only.*--model"):
        judged(FaithfulnessMetric, actual_output="商店九点开门。", retrieval_context=SHOP)
    image = MLLMImage(dataBase64="iVBORw0KGgo=", mimeType="image/png")
    with pytest.raises(DeclinedError, match=r"text only.*--model"):
        judged(AnswerRelevancyMetric, input=f"What is this? {image}", actual_output="A cat.")
    polite = GEval("Polite", criteria="Polite?", evaluation_params=[SingleTurnParams.INPUT])
    with pytest.raises(DeclinedError, match=r"free-form.*--model"):
        polite.measure(LLMTestCase(input="Hello"))
