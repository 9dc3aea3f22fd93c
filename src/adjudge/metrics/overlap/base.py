"""What the overlap metrics share: words in any script, and the rules for empty text."""

from __future__ import annotations

import unicodedata
from typing import ClassVar

import regex

from adjudge.errors import require
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.test_case import LLMTestCase
from adjudge.text import whole

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Scripts that put no space between words. Each of their characters counts as a word."""

_LETTER = r"\p{L}\p{M}\p{N}"
_WORD = rf"[[{UNSPACED}]&&[{_LETTER}]]\p{{M}}*|[[{_LETTER}]--[{UNSPACED}]]+"
_WORDS = regex.compile(_WORD, regex.V1)
_WORDS_AND_MARKS = regex.compile(rf"{_WORD}|\S", regex.V1)


def words(text: str, *, punctuation: bool = False) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return (_WORDS_AND_MARKS if punctuation else _WORDS).findall(folded)


class OverlapMetric(BaseMetric):
    fields = ("actual_output", "expected_output")
    library: ClassVar[str]

    def check(self) -> None:
        super().check()
        require("text", self.library)

    def overlap(self, output: str, expected: str) -> float:
        """The score, from 0 to 1.

        Args:
            output: The application's answer.
            expected: The reference, which has at least one word.
        """
        raise NotImplementedError

    def assess(self, case: LLMTestCase) -> Outcome:
        output, expected = case.actual_output or "", case.expected_output or ""
        if not _WORDS.search(expected):
            return Outcome(None, "The expected output has no words.")
        score = round(self.overlap(output, expected), 12)
        reason = f"{self.__name__} is {score:.3f} against the expected output."
        close = score >= self.threshold
        passage = whole(output, "actual_output")
        return Outcome(
            score, reason, [evidence_of(passage, "close" if close else "far", close, reason)]
        )
