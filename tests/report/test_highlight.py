from hypothesis import given
from hypothesis import strategies as st
from sample_runs import scored

from adjudge.report.highlight import Highlighter
from adjudge.results import Evidence


def split(text, *passages):
    evidence = tuple(Evidence(words, "input", None, at, ok=False) for words, at in passages)
    return Highlighter([scored(0, evidence=evidence)]).split(text, "input", None)


def marked(text, *passages):
    return [(piece.text, piece.numbers) for piece in split(text, *passages)[0] if piece.style]


def test_offsets_choose_between_equal_sentences():
    pieces, _ = split("No. No.", ("No.", 4))
    assert [(piece.text, piece.style) for piece in pieces] == [("No. ", ""), ("No.", "bad")]


def test_a_passage_with_wrong_or_no_offsets_is_found_by_its_words():
    assert marked("One. Two.", ("Two.", 1), ("One.", None), ("Six.", 0)) == [
        ("One.", [1]),
        ("Two.", [2]),
    ]


def test_a_verdict_on_the_whole_text_does_not_hide_a_sentence():
    assert marked("One. Two. Six.", ("One. Two. Six.", 0), ("Two.", 5)) == [("Two.", [2])]


@given(st.text("ab😀", max_size=12), st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12))))
def test_overlapping_marks_lose_no_text_and_no_finding(text, spans):
    pieces, findings = split(text, *((text[start:end], start) for start, end in spans))
    assert "".join(piece.text for piece in pieces) == text
    numbers = sorted(number for piece in pieces for number in piece.numbers)
    assert numbers == [finding.number for finding in findings]
