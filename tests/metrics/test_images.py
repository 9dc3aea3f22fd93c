import pytest
from fakes import FakeJudge

from adjudge import InputError
from adjudge.metrics import ImageCoherenceMetric, ImageEditingMetric, TextToImageMetric
from adjudge.test_case import LLMTestCase, MLLMImage

OLD, NEW = (MLLMImage(dataBase64=data, mimeType="image/png") for data in ("b2xk", "bmV3"))


def test_an_edit_is_rated_on_both_images_and_its_quality_on_the_new_one():
    judge = FakeJudge(9, 4, 0, 10)
    metric = ImageEditingMetric(judge, 0.5)
    case = LLMTestCase(f"Make it blue. {OLD}", str(NEW))
    assert metric.measure(case) == pytest.approx(0.6)
    assert [question.images for question in judge.questions] == [[OLD, NEW], [NEW]]
    assert metric.measure(case) == 0
    with pytest.raises(InputError, match="original image"):
        metric.measure(LLMTestCase("Make it blue.", str(NEW)))


@pytest.mark.parametrize("words", ["![cat](cat.png)", f"[ADJUDGE:IMAGE:{'0' * 32}]"])
def test_words_about_an_image_are_no_image(words):
    case = LLMTestCase("Draw a cat.", f"Here is your cat: {words}")
    assert TextToImageMetric(FakeJudge()).measure(case) == 0
    assert ImageCoherenceMetric(FakeJudge()).measure(case) is None


@pytest.mark.parametrize(
    ("reach", "shown"),
    [
        (None, f"Fold it.{OLD}Then turn it over.{NEW}{OLD}Done."),
        (3, f" … it.{OLD}The … er.{NEW}{OLD}Don"),
    ],
)
def test_each_image_gets_a_verdict_at_its_place(reach, shown):
    judge = FakeJudge(["coherent", "incoherent", "coherent"])
    metric = ImageCoherenceMetric(judge, max_context_size=reach)
    output = f"Fold it.{OLD}Then turn it over.{NEW}{OLD}Done."
    assert metric.measure(LLMTestCase("How?", output)) == pytest.approx(2 / 3)
    [fault] = metric.result.offending
    assert output[fault.start : fault.end] == str(NEW)
    assert judge.questions[0].material == {"actual_output": shown}
