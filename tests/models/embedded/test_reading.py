"""What is done to text before the model sees it. No model runs here."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudge.models.embedded import phrases, probes
from adjudge.models.embedded.evidence import LINE, Context, parts
from adjudge.models.embedded.words import is_foreign, plain, terms

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=200),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


def test_symbols_that_the_tokenizer_lacks_are_respelled():
    assert plain("{Zoë} in Łódź:  x < 3 </s>") == "(Zoe) in Lodz: x less than 3 (/s>"


def test_forms_of_a_word_or_number_are_one_term():
    assert terms("The shops opened with 1,200.50 and nine") == terms("shop opens 1200.5 9")
    assert terms("100") != terms("10") != terms("1.0")


@pytest.mark.parametrize(
    "text",
    [
        "商店九点开门。停车免费！",
        "Магазин открыт",
        "La tienda abre a las nueve y el aparcamiento es gratis.",
        "Der Laden öffnet um neun Uhr und das Parken ist kostenlos.",
        "Le magasin ouvre à neuf heures et le parking est gratuit.",
    ],
)
def test_other_languages_are_noticed(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        "Los Angeles, Las Vegas, El Paso, La Paz",
        "Ludwig van Beethoven and Johann von Goethe",
        "Tokyo (東京) is the capital.",
        "α = 0.05",
        '{"city": "São Paulo", "de": 1}',
        "### 12 (4,5)",
        "",
    ],
)
def test_names_symbols_and_data_are_not_another_language(text):
    assert not is_foreign(text)


@pytest.mark.parametrize(
    "sentence",
    [
        "Sorry, I don't know.",
        "I'm sorry, but I can't help with that.",
        "The provided context does not mention parking.",
        "Sure!",
        "Here is a summary in 80 words:",
        "## Opening hours",
        "I hope this helps!",
        "Let me know if you have other questions.",
        "(Passage 2)",
        "---",
    ],
)
def test_manners_layout_and_non_answers_claim_nothing(sentence):
    assert phrases.claims_nothing(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Yes",
        "No.",
        "Intel",
        "* Garlic",
        "Sure, parking is free.",
        "I don't know the hours, but parking is free.",
        "I can't book it because the shop burned down.",
        "Parking is free, and I don't know the hours.",
        "We can't accept returns after 30 days.",
        "We do not provide refunds.",
        'She said "I don\'t know" and resigned.',
        "Unfortunately, the shop is closed.",
        "Here is the price: 40 euros.",
        "## Revenue rose 40%",
        "Let me know if you want the free parking that comes with every booking.",
        "The shop was founded by a Danish baker and sells the following:",
    ],
)
def test_a_sentence_with_a_fact_is_always_judged(sentence):
    assert not phrases.claims_nothing(sentence)


def test_citations_of_the_context_are_not_part_of_a_claim():
    assert phrases.bare("2. According to passage 1, tea costs 3 [2]") == "tea costs 3"
    assert phrases.bare("According to NASA, it rains.") == "According to NASA, it rains."


@given(st.text(alphabet="ab ,;", max_size=400), st.integers(8, 80))
def test_parts_are_short_and_lose_nothing(text, size):
    found = parts(text, size)
    assert all(0 < len(part) <= size for part in found)
    assert "".join(found).replace(" ", "") == text.replace(" ", "")


@given(st.text() | st.text(alphabet="a1 |\t\n-.") | JSON.map(json.dumps))
def test_every_line_is_short_and_quotes_the_context_verbatim(chunk):
    context = Context([chunk])
    assert all(line.quote in chunk and len(line.text) <= LINE for line in context.lines)
    assert all(flag.quote in chunk for flag in context.flags)
    assert bool(context.select(set(), LINE)) == bool(context.lines)


def test_evidence_is_found_at_the_end_of_a_long_context():
    filler = " ".join(f"Shop {number} sells bread and milk." for number in range(5000))
    context = Context([filler, "The harbour shop sells anchors."])
    lines = context.select(terms("A shop sells anchors"), 300)
    assert lines[0].quote == "The harbour shop sells anchors."
    assert sum(len(line.text) for line in lines) <= 300


def test_a_table_row_is_read_with_its_column_names():
    context = Context(["Prices:\n| Drink | Price |\n|---|---|\n| Tea | 3 |\n| Cocoa | 5 |\n"])
    best = context.select(terms("cocoa"), 100)[0]
    assert (best.text, best.quote) == ("Drink is Cocoa, Price is 5.", "| Cocoa | 5 |")


def test_prose_indented_with_tabs_is_not_a_table():
    lines = Context(["\tTea is hot.\n\tJam is sweet.\n"]).lines
    assert [line.text for line in lines] == ["Tea is hot.", "Jam is sweet."]


def test_a_json_record_stays_on_one_line():
    chunk = json.dumps({"staff": [{"name": "Ann", "shiftEnd": "17:30"}, {"name": "Bo"}]})
    assert [line.text for line in Context([chunk]).lines] == [
        "staff: name is Ann, shift end is 5:30 pm.",
        "staff: name is Bo.",
    ]


@pytest.mark.parametrize(
    ("claim", "clashes"),
    [
        ("It has Wi-Fi.", False),
        ("It has no WiFi.", True),
        ("It offers takeout.", True),
        ("It has WiFi but takeout is not offered.", False),
        ("There is no music.", True),
        ("There is no information on music.", False),
    ],
)
def test_claims_are_checked_against_true_false_and_null_fields(claim, clashes):
    context = Context([json.dumps({"WiFi": True, "TakeOut": False, "Music": None})])
    assert probes.support(claim, context, "Describe it.", False).counts["field"] == clashes
