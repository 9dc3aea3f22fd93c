"""How the images in an output go with its text."""

from dataclasses import dataclass, field

from adjudge.images import PLACEHOLDER
from adjudge.metrics._core.checks import whole_number
from adjudge.metrics._core.judged import JudgedMetric
from adjudge.metrics._core.outcome import Outcome
from adjudge.results import Passage
from adjudge.test_case import LLMTestCase

_IMAGES = "The items name the images in the actual output, in order. "


@dataclass
class IllustrationMetric(JudgedMetric):
    """The share of the output's images that get the good verdict.

    Args:
        max_context_size: How many characters the judge reads on each side of an image.
            By default, the whole output.
    """

    fields = ("input", "actual_output")
    positional = ("model", "threshold")
    counted = ""
    """Finishes the words "3 of 4"."""

    max_context_size: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.max_context_size is not None:
            whole_number("max_context_size", self.max_context_size, 10**7)

    async def assess(self, case: LLMTestCase) -> Outcome:
        output = case.actual_output or ""
        known = {image.id for image in case.images}
        places = [found.span() for found in PLACEHOLDER.finditer(output) if found[1] in known]
        images = [Passage(output[a:b], "actual_output", None, a, b) for a, b in places]
        items = [f"Image {number}" for number in range(1, len(images) + 1)]
        shown = {"actual_output": self._around(output, places)}
        evidence = await self.judge_each(images, shown, items=items, graded=True)
        return self.share(evidence, self.counted, empty=Outcome(None, "The output has no image."))

    def _around(self, output: str, places: list[tuple[int, int]]) -> str:
        """The images, and the text within `max_context_size` of one."""
        reach = self.max_context_size or len(output)
        ends = [*(start for start, _ in places[1:]), len(output)]
        pieces, read = [], 0
        for (start, end), following in zip(places, ends, strict=False):
            first, last = max(read, start - reach), min(following, end + reach)
            pieces += [" … " * (first > read), output[first:last]]
            read = last
        return "".join(pieces)


class ImageCoherenceMetric(IllustrationMetric):
    """The share of the output's images that agree with the text around them."""

    name = "Image Coherence"
    counted = "images agree with their text"
    instructions = _IMAGES + "Decide whether each agrees with the text before and after it."
    verdicts = {
        "coherent": "it shows what that text is about, and nothing that the text contradicts",
        "incoherent": "it shows something else, or the text says otherwise",
    }


class ImageHelpfulnessMetric(IllustrationMetric):
    """The share of the output's images that help a reader to understand the text."""

    name = "Image Helpfulness"
    counted = "images help the reader"
    instructions = _IMAGES + "Decide whether each helps a reader to understand the text around it."
    verdicts = {
        "helpful": "it makes a step, object or idea in that text easier to grasp",
        "unhelpful": "it is decoration, is illegible, or would mislead",
    }


class ImageReferenceMetric(IllustrationMetric):
    """The share of the output's images that the text refers to correctly."""

    name = "Image Reference"
    counted = "images are referred to correctly"
    instructions = _IMAGES + "Decide whether the text around each refers to it, and correctly."
    verdicts = {
        "referenced": "the text points to it or explains it, and what it says of it is right",
        "unreferenced": "the text ignores it, or describes or places it wrongly",
    }
