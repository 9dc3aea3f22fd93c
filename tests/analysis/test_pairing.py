import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_runs import result, run_of, scored

from adjudge.analysis.compare import PairedRuns, compare
from adjudge.test_case import LLMTestCase


def run(rows, ids=None):
    """A row is a question, an answer, its score and perhaps a reference."""
    cases = (
        (LLMTestCase(question, answer, *reference, name=name), score)
        for (question, answer, score, *reference), name in zip(
            rows, ids or [None] * len(rows), strict=True
        )
    )
    return run_of([result(n, case, scored(score)) for n, (case, score) in enumerate(cases)])


def pairs(before, after):
    pairing = PairedRuns(before, after).pairing
    return list(zip(pairing.before.tolist(), pairing.after.tolist(), strict=True))


def questions(*texts):
    return [(text, f"About {text}.", 1) for text in texts]


def test_a_shifted_file_pairs_by_question_and_a_reworded_case_by_name():
    before = run(questions("a", "b", "old words", "gone"), ["1", "2", "refund", None])
    after = run(questions("new", "new words", " A ", "b"), ["1", "refund", "2", "3"])
    assert pairs(before, after) == [(2, 1), (0, 2), (1, 3)]


@pytest.mark.parametrize(
    "form", ["{}", "{}.0", "row-{:03}", "Q{}", "test_it.py::test_qa[case{}]", "5000{:02}", "{}-en"]
)
def test_cases_that_share_only_a_row_number_are_not_paired(form):
    ids = list(map(form.format, range(1, 41)))
    kept = questions(*map(str, range(32)))
    before = run(kept + questions(*"abcdefgh"), ids)
    comparison = compare(before, run(kept + [(text, "No.", 0) for text in "stuvwxyz"], ids))
    assert (comparison.pairs, comparison.regressed) == (32, False)
    assert [case.added for case in comparison.new_failures] == [True] * 8


def test_an_id_that_is_no_row_number_pairs_a_reworded_case():
    chance = random.Random(0)
    ids = ["SUP-48213", "90417", *(str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(50))]
    before, after = (run(questions(*(f"{w}{n}" for n in range(52))), ids) for w in ("old", "new"))
    assert pairs(before, after) == [(n, n) for n in range(52)]


def test_a_row_number_and_a_reference_of_its_own_pair_a_reworded_case():
    before, after = (
        run([(f"{word} {n}", "A.", 1, ref) for n, ref in enumerate(["Oslo", "Yes", "Yes"])], "123")
        for word in ("old", "new")
    )
    assert pairs(before, after) == [(0, 0)]


def test_a_reference_and_a_word_of_their_own_pair_reworded_cases():
    old = [
        "Who wrote Emma?",
        "Who won in 1966?",
        "泳池几点开",
        "Is the gym open?",
        "Is the bar open?",
    ]
    new = ["Emma is by whom?", "Who invaded Wales?", "何时可用泳池", "Gym open?", "Bar open?"]
    references = ["Austen", "England", "七点", "Yes", "Yes"]
    before, after = (
        run([(text, "A.", 1, ref) for text, ref in zip(texts, references, strict=True)])
        for texts in (old, new)
    )
    assert pairs(before, after) == [(0, 0), (2, 2)]


def test_new_answers_to_a_repeated_question_are_counted_as_ambiguous():
    before = run([("q", "a", 1), ("q", "b", 1), ("q", "same", 1), ("r", "a", 1)])
    after = run([("q", "same", 1), ("q", "c", 1), ("q", "d", 0), ("r", "e", 1)])
    assert pairs(before, after) == [(2, 0), (0, 1), (1, 2), (3, 3)]
    assert compare(before, after).ambiguous == 2


def test_one_question_sampled_many_times_shows_its_regression():
    before = run([("q", "right", 1)] * 9 + [("q", "wrong", 0)])
    comparison = compare(before, run([("q", "wrong", 0)] * 10))
    assert (comparison.pairs, comparison.regressed) == (10, True)


@given(st.integers(), st.sampled_from([None, "{}", "row {}", "name"]), st.booleans())
def test_an_unchanged_application_never_shows_a_regression_or_a_flip(seed, form, renumber):
    chance = random.Random(seed)
    rows = [(f"q{chance.randrange(15)}", f"a{n}", chance.random()) for n in range(60)]
    names = [f"{chance.getrandbits(64):016x}" if form == "name" else form for _ in rows]
    ids = [name and name.format(n) for n, name in enumerate(names)]
    kept = chance.sample(range(60), chance.randint(30, 60))
    kept += chance.choices(kept, k=chance.randint(0, 30))
    chance.shuffle(kept)
    new_ids = [str(n) if renumber else ids[old] for n, old in enumerate(kept)]
    runs = [run(rows, ids), run([rows[old] for old in kept], new_ids)]
    for comparison in (compare(*runs), compare(*reversed(runs))):
        change = comparison.metrics["Faithfulness"]
        assert (comparison.regressed, change.flips, change.change) == (False, [], 0)
        assert (comparison.pairs, comparison.ambiguous) == (len(set(kept)), 0)
    assert compare(*runs).newly_failing == 0
