from adjudge.metrics.overlap.base import OverlapMetric, words


class _NoSynonyms:
    """Takes WordNet's place, so that a score never depends on whether its data is installed."""

    def synsets(self, word: str) -> tuple[()]:
        return ()


class MeteorMetric(OverlapMetric):
    """METEOR against the expected output, on exact and stemmed matches but not synonyms."""

    name = "METEOR"
    scoring_version = 2
    library = "nltk"

    def overlap(self, output: str, expected: str) -> float:
        from nltk.translate.meteor_score import single_meteor_score

        wanted, given = (words(text, punctuation=True) for text in (expected, output))
        if wanted == given:  # nltk's penalty for fragments would halve a right answer of one word.
            return 1.0
        return float(single_meteor_score(wanted, given, wordnet=_NoSynonyms()))
