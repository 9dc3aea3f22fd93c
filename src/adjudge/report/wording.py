"""A score in words, the same in every report."""

import math

from adjudge.results import MetricResult
from adjudge.store.outcome import outcome


def score_text(data: MetricResult) -> str:
    """A failing score is never rounded up to its threshold."""
    if data.score is None:
        return "error" if data.error else "n/a"
    if data.score < data.threshold <= round(data.score, 2):
        return f"{math.floor(data.score * 1000) / 1000:.3f}"
    return f"{data.score:.2f}"


def verdict_text(data: MetricResult) -> str:
    """For a scored result, such as `0.25, failed at 0.5`."""
    text = f"{score_text(data)}, {outcome(data)} at {data.threshold:g}"
    return f"{text} (report only)" if data.report_only else text


def sentence(reason: str) -> str:
    """One of a verdict's reasons, to stand alone."""
    return f"{reason[:1].upper()}{reason[1:]}."


def short_name(name: str, length: int = 60) -> str:
    """A case's name on one line, cut in the middle: a test's parameter comes at its end."""
    line, end = " ".join(name.split()), length * 2 // 3
    return line if len(line) <= length else f"{line[: length - end - 1]}…{line[-end:]}"
