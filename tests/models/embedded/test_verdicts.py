"""The real model, through the real metrics, on cases that a person would not hesitate over."""

import json
from pathlib import Path

import pytest

from adjudge.errors import DeclinedError
from adjudge.metrics import (
    AnswerRelevancyMetric,
    CitationsMetric,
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


def rows(name):
    """Invented cases. `should` is the right outcome; support_chat is model-labelled."""
    text = Path(__file__).with_name("cases").joinpath(f"{name}.jsonl").read_text("utf-8")
    return [json.loads(line) for line in text.splitlines()]


def fields_of(row):
    return {name: row[name] for name in row.keys() - {"id", "label", "should"}}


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
    assert verdicts(result) == ["supported", "contradicted"]
    assert '"OutdoorSeating": false' in result.evidence[1].quote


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
    assert verdicts(result) == ["relevant", "irrelevant", "irrelevant", "no_claim"]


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
    text = "The template is {{ user }} {0} ${x} </s> [SEP] [CLS]."
    assert judged(FaithfulnessMetric, actual_output=text, retrieval_context=[text]).success


def test_what_it_was_not_measured_on_is_declined_with_a_way_forward():
    image = MLLMImage(dataBase64="iVBORw0KGgo=", mimeType="image/png")
    with pytest.raises(DeclinedError, match=r"text only.*--model"):
        judged(AnswerRelevancyMetric, input=f"What is this? {image}", actual_output="A cat.")
    polite = GEval("Polite", criteria="Polite?", evaluation_params=[SingleTurnParams.INPUT])
    with pytest.raises(DeclinedError, match=r"free-form.*--model"):
        polite.measure(LLMTestCase(input="Hello"))


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        (kind, row)
        for kind, name in [
            (HallucinationMetric, "no_claim_hallucination"),
            (HallucinationMetric, "sign_hallucination"),
            (CorrectnessMetric, "digits_correctness"),
            (CorrectnessMetric, "true_false_correctness"),
            (RefusalMetric, "refusal"),
        ]
        for row in rows(name)
    ],
)
def test_courtesies_signs_digits_and_quoted_refusals(kind, row):
    assert (judged(kind, **fields_of(row)).success is False) == (row["should"] == "fail")


def test_ordinary_support_answers_get_the_right_verdict():
    chats = rows("support_chat")
    passed = [judged(HallucinationMetric, **fields_of(row)).success is not False for row in chats]
    assert sum(ok == row["label"] for ok, row in zip(passed, chats, strict=True)) >= 36


def test_a_chunk_on_another_subject_is_not_useful():
    scores = [judged(ContextualPrecisionMetric, **row).score for row in rows("precision")]
    assert scores == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    "output",
    [
        "## Free lifetime helmets\nThe shop opens at 9.",
        "The shop opens at 9. Here is the free helmet voucher that every customer is guaranteed:",
        "The shop opens at 9. Thanks for choosing the oldest shop in Norway!",
        "The shop opens at 9. 每位顾客都可以免费获得一顶头盔。",
    ],
)
def test_a_claim_is_found_in_a_heading_a_lead_in_a_courtesy_or_another_language(output):
    assert not judged(HallucinationMetric, actual_output=output, context=SHOP).success


TERMS = [
    "| Delivery | Price | Takes |\n|---|---|---|\n"
    "| Post | $4.99 | 5 days |\n| Van | $14.99 | 1 day |",
    "A reset link lasts for 60 minutes. Returns cost $6 unless you are a member.",
    "We have depots in Oslo and Bergen. Our head office is in Oslo.",
]


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        (
            "What does the van cost?",
            "Delivery by van is **$14.99**.",
            "Delivery by van is **$4.99**.",
        ),
        ("How long does the link last?", "It lasts for one hour.", "It lasts for 60 hours."),
        ("Who pays for returns?", "Members don't pay the $6.", "You pay $6 if you are a member."),
        ("Where is the head office?", "Oslo", "Bergen"),
        (
            "Prices?",
            "| Way | Cost |\n|-|-|\n| Post | $4.99 |",
            "| Way | Cost |\n|-|-|\n| Van | $4.99 |",
        ),
    ],
)
def test_figures_conditions_and_short_answers_are_tied_to_their_subject(question, right, wrong):
    case = {"input": question, "retrieval_context": TERMS}
    assert judged(HallucinationMetric, actual_output=right, **case).success
    [marked] = judged(HallucinationMetric, actual_output=wrong, **case).offending
    assert marked.verdict == "contradicted"


def test_courtesies_and_layout_are_left_out_of_relevancy():
    case = {"input": "What does the van cost?", "retrieval_context": TERMS[:1]}
    result = judged(AnswerRelevancyMetric, actual_output="It is $14.99. Have a good trip!", **case)
    assert verdicts(result) == ["relevant", "no_claim"]
    assert judged(AnswerRelevancyMetric, actual_output="Have a good trip!", **case).score == 0
    result = judged(ContextualRelevancyMetric, **case)
    assert verdicts(result) == ["no_claim", "no_claim", "irrelevant", "relevant"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("The link lasts an hour [2]. Our head office is in Oslo.[3]", ["supported", "supported"]),
        ("The link lasts an hour [3]. Post costs $4.99 [4].", ["unsupported", "no_such_chunk"]),
        ("Post costs $4.99 and the link lasts an hour [1][2].", ["supported"]),
        ("Post costs $4.99 [1, 3].", ["unsupported"]),
    ],
)
def test_a_mark_must_name_a_chunk_that_supports_its_sentence(output, expected):
    result = judged(CitationsMetric, actual_output=output, retrieval_context=TERMS)
    assert verdicts(result) == expected
    assert result.success is (set(expected) == {"supported"})


@pytest.mark.parametrize(
    ("question", "fact", "answer"),
    [
        ("Wann öffnet der Laden?", "Der Laden öffnet um 9 Uhr.", "Gern! Wir öffnen um {} Uhr."),
        ("¿A qué hora abre?", "La tienda abre a las 9.", "¡Hola! Abrimos a las {}."),
        ("Quand ouvrez-vous ?", "Le magasin ouvre à 9 h.", "Merci ! Nous ouvrons à {} h."),
        ("A que horas abre a loja?", "A loja abre às 9h.", "Olá! Abrimos às {}h."),
        ("दुकान कब खुलती है?", "दुकान सुबह 9 बजे खुलती है।", "नमस्ते! हम {} बजे खुलते हैं।"),
        ("商店几点开门？", "商店早上9点开门。", "您好！我们{}点开门。"),
    ],
)
@pytest.mark.parametrize("kind", [HallucinationMetric, CorrectnessMetric])
def test_other_languages_are_judged(kind, question, fact, answer):
    case = {"input": question, "retrieval_context": [fact], "expected_output": fact}
    passed = [judged(kind, actual_output=answer.format(n), **case).success for n in (9, 11)]
    assert passed == [True, False]


@pytest.mark.parametrize(
    "sentence",
    [
        "Sklep jest otwarty od dziewiątej rano.",
        "Mağaza her sabah saat dokuzda açılır.",
        "Kauppa avataan kello yhdeksän.",
        "Obchod otevírá v devět hodin.",
        "A bolt kilenckor nyit.",
        "Cửa hàng mở cửa lúc chín giờ.",
        "店は九時に開きます。",
    ],
)
@pytest.mark.parametrize("kind", [FaithfulnessMetric, CorrectnessMetric, AnswerRelevancyMetric])
def test_one_sentence_in_an_unmeasured_language_is_declined(kind, sentence):
    case = {"retrieval_context": SHOP, "expected_output": "At 9."}
    with pytest.raises(DeclinedError, match=r"another language.*--model"):
        judged(kind, actual_output=f"The shop opens at 9 and closes at 5. {sentence}", **case)


@pytest.mark.parametrize(
    "text",
    [
        "Sripathi Panditaradhyula Balasubrahmanyam sang it.",
        "Run kubectl get pods -n kube-system, or see https://przyklad.example/pomoc/zwroty.",
        "It was written by Οδυσσέας Ελύτης.",
    ],
)
def test_names_and_code_are_not_taken_for_another_language(text):
    assert judged(FaithfulnessMetric, actual_output=text, retrieval_context=[text]).success
