import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudge.metrics import BleuMetric, MeteorMetric, RougeMetric
from adjudge.test_case import LLMTestCase

english = st.text("abcAB 12.,'-", min_size=1, max_size=30).map("word {}".format)


def score(metric, output, expected):
    return metric.measure(LLMTestCase("", output, expected))


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        (RougeMetric("rouge1"), 5 / 6),
        (RougeMetric("rouge2"), 3 / 5),
        (RougeMetric(), 5 / 6),
        (BleuMetric(), (5 / 6 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25),
        (MeteorMetric(), 5 / 6 * (1 - 0.5 * (2 / 5) ** 3)),
    ],
    ids=["rouge1", "rouge2", "rougeL", "bleu", "meteor"],
)
@pytest.mark.parametrize(
    ("output", "expected", "unrelated"),
    [
        ("my cat sat on a mat", "my cat sat on the mat", "dogs bark"),
        ("наш магазин открыт с восьми утра", "наш магазин открыт с девяти утра", "идёт дождь"),
        ("商店每天八点", "商店每天九点", "下雨了"),
        ("दुकान रोज़ सुबह ठीक आठ बजे", "दुकान रोज़ सुबह ठीक नौ बजे", "बारिश है"),
    ],
)
def test_one_changed_word_in_six_scores_the_same_in_any_script(
    metric, value, output, expected, unrelated
):
    assert (score(metric, output, expected), metric.success) == (pytest.approx(value), True)
    assert (score(metric, unrelated, expected), metric.success) == (0, False)


@pytest.mark.parametrize("metric", [RougeMetric("rouge2"), BleuMetric(), MeteorMetric()])
@pytest.mark.parametrize("text", ["Oslo", "42", "北", "New York", "Yes."])
def test_a_short_right_answer_scores_1_and_a_wrong_one_0(metric, text):
    assert (score(metric, text, text), score(metric, "Bergen", text)) == (1, 0)


def test_meteor_matches_stems_and_never_synonyms():
    assert score(MeteorMetric(), "cats running", "cat runs") == 1 - 0.5 / 8
    assert score(MeteorMetric(), "car", "auto") == 0


@given(english, english)
def test_english_scores_are_the_libraries_defaults(output, expected):
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu import sentence_bleu

    rouge = RougeScorer(["rougeL"]).score(expected, output)["rougeL"].fmeasure
    assert score(RougeMetric(), output, expected) == pytest.approx(rouge)
    bleu = sentence_bleu(output, [expected]).score / 100
    assert score(BleuMetric(), output, expected) == pytest.approx(bleu)


def test_a_missing_library_names_its_install_command(monkeypatch):
    monkeypatch.setattr(BleuMetric, "library", "not_installed")
    with pytest.raises(ImportError, match=r"pip install .*nltk"):
        BleuMetric()
