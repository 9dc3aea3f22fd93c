import unicodedata

import regex

from adjudge.metrics.overlap.base import UNSPACED, OverlapMetric

# sacrebleu's standard tokenizer splits only at spaces and ASCII punctuation.
_UNSPLIT = regex.compile(rf"[{UNSPACED}[\p{{P}}--\p{{ASCII}}]]\p{{M}}*", regex.V1)


class BleuMetric(OverlapMetric):
    """Sentence BLEU against the expected output, divided by 100."""

    name = "BLEU"
    library = "sacrebleu"

    def overlap(self, output: str, expected: str) -> float:
        from sacrebleu import sentence_bleu

        output, expected = (
            _UNSPLIT.sub(r" \g<0> ", unicodedata.normalize("NFC", text))
            for text in (output, expected)
        )
        return float(sentence_bleu(output, [expected]).score) / 100
