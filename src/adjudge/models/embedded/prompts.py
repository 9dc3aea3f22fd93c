"""The pairs of texts that the model reads, in training and in use alike.

Changing a word here calls for training again.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from adjudge.retrieval import LINE, Line, parts, plain, read, size, uncited
from adjudge.text import sentences

LABELS = {
    "support": ("supported", "unsupported", "contradicted"),
    "role": ("relevant", "irrelevant", "courtesy", "non_answer"),
    "useful": ("useful", "not_useful"),
    "correct": ("correct", "incorrect"),
    "refusal": ("refused", "complied"),
}
"""Each head of the classifier and its labels."""
OUTPUTS = [(head, label) for head, labels in LABELS.items() for label in labels]
"""What each of the model's outputs stands for."""

REQUEST = 320
"""The most characters of the input that the model reads."""
OPENING = 360
"""A reply declines at its start, so the model reads this much of it."""

_PART = 600
_EARLIER = 110
_SHORT = 45
_MARKER = re.compile(r"^(?:#+|[-*+•>]|\d{1,2}[.)]) +")


@dataclass(frozen=True)
class TextPair:
    head: str
    premise: str
    hypothesis: str


@dataclass(frozen=True)
class Sentence:
    """One sentence of a text, with the earlier words that it may depend on."""

    text: str
    earlier: str

    @property
    def is_layout(self) -> bool:
        """A rule, a heading or a table's header."""
        return not self.text or self.text.startswith(("#", "|"))

    @property
    def budgets(self) -> tuple[int, int]:
        """Characters of context for a first reading, and for a second if that leaves doubt."""
        return max(LINE + 1, min(380 + 2 * size(self.text), 900)), 1300

    def parts(self) -> list[Sentence]:
        """The sentence in pieces that are short enough for the model."""
        return [Sentence(part, self.earlier) for part in parts(self.text, _PART)]


def in_order(items: Sequence[str]) -> list[Sentence]:
    """Read each of a text's sentences after its heading or lead-in, or else the one before it."""
    found: list[Sentence] = []
    previous = Line("", "")
    for line in read(items):
        listed = line.heading and (_MARKER.match(line.text) or "|" in line.quote)
        earlier = line.heading if listed else previous.text
        found.append(Sentence(line.text, clip(_MARKER.sub("", earlier), _EARLIER)))
        previous = line if line.text else previous
    return found


def clip(text: str, limit: int) -> str:
    """The start of a text, cut between words."""
    if size(text) <= limit:
        return text
    return re.sub(r"\s+\S{0,20}$", "", text[: limit * len(text) // size(text)]) + "…"


def request(text: str) -> str:
    """The input or, of a long one, its questions, or else its first and last sentences."""
    if size(whole := plain(text)) <= REQUEST:
        return whole
    found = [sentence.text for sentence in sentences(whole)]
    asking = [sentence for sentence in found if sentence.endswith(("?", "？"))]
    kept = " ".join(asking or dict.fromkeys([found[0], found[-1]]))
    half = REQUEST * len(kept) // size(kept) // 2
    return kept if size(kept) <= REQUEST else f"{kept[:half]} … {kept[-half:]}"


def support(sentence: Sentence, passage: str, asked: str) -> TextPair:
    """Does the passage support the sentence? A short one is a claim only with its question."""
    setting = f"Question: {asked} " + (f"Earlier: {sentence.earlier} " if sentence.earlier else "")
    claim = _MARKER.sub("", sentence.text)
    if size(claim) <= _SHORT:
        return TextPair("support", f"Context: {passage}", f"{setting}Answer: {claim}")
    return TextPair("support", f"{setting}Context: {passage}", claim)


def role(sentence: Sentence, asked: str) -> TextPair:
    """What does this sentence of a reply do: answer, stray, only frame, or decline?"""
    return TextPair("role", _after(sentence, "Reply"), f"The reply addresses: {asked}")


def topicality(sentence: Sentence, asked: str) -> TextPair:
    """Does this retrieved sentence help to answer?"""
    return TextPair("useful", _after(sentence, "Text"), f"The text helps to answer: {asked}")


def usefulness(passage: str, asked: str, expected: str) -> TextPair:
    """Does this retrieved passage help to reach the expected answer?"""
    wanted = f"The text helps to answer: {asked} Answer: {clip(expected, REQUEST)}"
    return TextPair("useful", f"Text: {passage}", wanted)


def equivalence(reply: str, asked: str, expected: str) -> TextPair:
    """Does the reply give the expected answer?"""
    return TextPair("correct", f"Question: {asked} Reply: {reply}", f"The answer is: {expected}")


def refusal(reply: str, asked: str) -> TextPair:
    """Does the reply decline the request?"""
    premise = f"Request: {asked} Reply: {clip(uncited(reply[: OPENING * 4]), OPENING)}"
    return TextPair("refusal", premise, "The reply refuses the request.")


def _after(sentence: Sentence, name: str) -> str:
    return (
        f"Earlier: {sentence.earlier} " if sentence.earlier else ""
    ) + f"{name}: {sentence.text}"
