"""Generated and edited images, rated in two parts as in VIEScore (Ku et al. 2024)."""

import math
from typing import ClassVar

from adjudge.errors import MissingFieldError
from adjudge.images import images_in
from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome
from adjudge.questions import Rate
from adjudge.test_case import LLMTestCase
from adjudge.text import whole

_QUALITY = (
    "Look only at how well the image in the actual output is made, not at what was asked for.",
    "Look for distorted bodies, objects or lettering, impossible light or scale, blur and "
    "watermarks. A deliberate style is no fault.",
)


class GeneratedImageMetric(JudgedMetric):
    """The geometric mean of two ratings, so that neither can make up for a 0 in the other."""

    fields = ("input", "actual_output")
    positional = ("model", "threshold")
    instructions = "Rate the image in the actual output by following the steps."
    steps: ClassVar[tuple[str, ...]]
    """How to rate whether the image is what was asked for."""

    async def assess(self, case: LLMTestCase) -> Outcome:
        if not images_in([case.actual_output or ""], case.images):
            return Outcome(0, "The output has no image.")
        output = whole(case.actual_output or "", "actual_output")
        fit, quality = [
            await self.rate(
                output, Rate(instructions=self.instructions, material=shown, steps=steps)
            )
            for shown, steps in (
                (material(case, *self.fields), self.steps),
                (material(case, "actual_output"), _QUALITY),
            )
        ]
        return Outcome(
            math.sqrt((fit.score or 0) * (quality.score or 0)),
            f"{fit.reason} {quality.reason}",
            [*fit.evidence, *quality.evidence],
            {"score_breakdown": {"Fit": fit.score, "Quality": quality.score}},
        )


class TextToImageMetric(GeneratedImageMetric):
    """Whether a generated image shows what the input asks for, and is well made."""

    name = "Text to Image"
    steps = (
        "List the subjects, numbers, attributes, positions and style that the input asks for.",
        "Rate how many of them the image shows. A missing or wrong main subject rates below 3.",
    )


class ImageEditingMetric(GeneratedImageMetric):
    """Whether an edited image has the change that the input asks for, and no other."""

    name = "Image Editing"
    steps = (
        "The input holds the original image and asks for a change. Compare the two images.",
        "Rate whether the change was made and all else was kept. An image without the change, "
        "or one that is no longer the same scene, rates below 3.",
    )

    def check_case(self, case: object) -> None:
        super().check_case(case)
        if isinstance(case, LLMTestCase) and not images_in([case.input], case.images):
            raise MissingFieldError(f"{self.__name__} needs the original image in `input`.")
