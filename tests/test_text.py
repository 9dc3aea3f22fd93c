"""Splitting text into sentences, and finding the lines of a context that bear on one."""

import json

import pytest
import sentencex
from hypothesis import given, settings
from hypothesis import strategies as st

from adjudge.retrieval import Context, parts, size, uncited
from adjudge.text import cited, sentences

FILLER = " ".join(f"Shelf {number} holds jars of jam." for number in range(300))
MESSY = st.lists(
    st.sampled_from(
        [*'a1 .?!|*_#-:\n\t。商ü{}"', "No. ", "Mai ", "[2]", "【4:0†x】", "Word", "3. ", "**"]
    ),
    max_size=60,
).map("".join)


@pytest.mark.parametrize(
    "expected",
    [
        ["It opens at 10. [1]", " ", "It shuts.[2][3]", " ", "Yes.【6:2†guide.pdf】", " ", "Go."],
        ["**Yes.**", " ", "It is."],
        ["| Mini | Free. No fee. |", "\n", "|---|---|"],
        ["Am 3. Mai ist zu.", " ", "Danke."],
        ["商店九点开门。[1]", "", "免费！"],
        ["It opens at 9.", " ", "*Maybe* not."],
    ],
)
def test_markup_and_marks_stay_with_their_sentence(expected):
    assert [sentence.text for sentence in sentences("".join(expected))] == expected[::2]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(MESSY)
def test_sentences_are_at_their_offsets_and_lose_nothing(text):
    found = sentences(text)
    assert all(text[s.start : s.end] == s.text == s.text.strip() != "" for s in found)
    assert "".join("".join(s.text for s in found).split()) == "".join(text.split())


def test_a_long_paragraph_is_split_a_window_at_a_time(monkeypatch):
    sizes, split = [], sentencex.get_sentence_boundaries
    monkeypatch.setattr(
        sentencex, "get_sentence_boundaries", lambda c, t: sizes.append(len(t)) or split(c, t)
    )
    found = sentences("商店九点开门。" * 10_000)
    assert [sentence.text for sentence in found] == ["商店九点开门。"] * 10_000
    assert max(sizes) <= 2000 and sum(sizes) < 80_000


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Open [2][1], late [2].", [2, 1]),
        ("Open [1, 3] [5-7] [^9] [doc4] 【8】", [1, 3, 5, 6, 7, 9, 4, 8]),
        ("Use `row[0]` since [2024] 【4:0†source】.", []),
    ],
)
def test_citation_marks_give_their_numbers(text, numbers):
    assert cited(text) == numbers


def test_marks_are_dropped_and_bracketed_content_is_kept():
    assert uncited("**Open** at 9 [1, 2]【4:0†source】.") == "Open at 9."
    for text in ("It sorts to [3, 2, 1].", "Sizes: [40, 42].", "【免费头盔】", "Use row[0]."):
        assert uncited(text) == text


def best(chunks, text, budget=400):
    context = Context(chunks)
    lines = context.select(text, budget)
    assert sum(size(line.text) for line in lines) <= budget
    return lines[0], context.passage(lines[:1])


def test_the_line_is_found_anywhere_in_a_long_context():
    line, _ = best([FILLER, "Tea is sold out. The shop opens at 9.", FILLER], "It opens at nine.")
    assert (line.quote, line.chunk) == ("The shop opens at 9.", 1)


@pytest.mark.parametrize(
    ("fact", "claim"),
    [("商店九点开门。", "商店早上开门"), ("दुकान नौ बजे खुलती है।", "दुकान कब खुलती है")],
)
def test_other_scripts_are_searched_too(fact, claim):
    assert best([FILLER, "今天下雨。", fact, "आज बारिश है।"], claim)[0].quote == fact


@pytest.mark.parametrize(
    "table",
    [
        "| Plan | Price |\n|---|---|\n| Mini | $4 |\n| Maxi | $14 |",
        "Plan | Price\n--- | ---\nMini | $4\nMaxi | $14",
        "Plan\tPrice\nMini\t$4\nMaxi\t$14",
    ],
)
def test_a_row_is_read_with_its_column_names(table):
    line, passage = best([table], "Maxi costs $14.")
    assert passage == "Plan: Maxi, Price: $14." and line.quote in table


def test_a_list_item_is_read_under_its_heading():
    text = "## Mini\n- 2 users\n- Email support\n## Maxi\n- 9 users\n- Phone support"
    assert best([text], "Maxi has phone support.")[1] == "Maxi. - Phone support."


def test_a_nested_json_field_is_read_with_its_owner():
    shops = [{"name": name, "site": {"outdoorSeating": name == "Zoë"}} for name in ("Al", "Zoë")]
    chunk = json.dumps(shops, ensure_ascii=False)
    line, passage = best([chunk], "Zoë has outdoor seating.")
    assert passage == "name: Zoë. site: outdoor seating: true."
    assert line.quote == '"outdoorSeating": true'


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(MESSY, max_size=3), MESSY)
def test_every_quote_is_in_its_chunk(chunks, claim):
    context = Context(chunks)
    assert all(line.quote in chunks[line.chunk] for line in context.select(claim, 500))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(MESSY, st.integers(8, 50))
def test_parts_are_short_and_lose_nothing(text, limit):
    found = parts(text, limit)
    assert all(size(part) <= limit for part in found)
    assert "".join("".join(found).split()) == "".join(text.split())
