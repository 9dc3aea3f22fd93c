from statistics import fmean

import pytest
from sample_runs import plain, run_of, save

from adjudge.errors import InputError
from adjudge.store import Mark, RunWriter, find_run, marks
from adjudge.store.marking import Marks, StaleMarkError


def marks_of(results, minute=0):
    return Marks(find_run(save(run_of(results, minute)).run_id))


def test_a_hand_mark_is_changed_and_cleared():
    book = marks_of(plain([1, 0]))
    book.set(1, True)
    book.set(1, False)
    assert marks("latest") == [Mark(1, False, False)]
    book.clear(1, False)
    assert marks("latest") == []


def test_the_queue_offers_every_case_once_even_if_marked_by_hand():
    book = marks_of(plain([1] * 12)[::2])  # An interrupted run can have gaps.
    book.set(4, False)
    order = []
    while (index := book.offered()) is not None:
        order.append(index)
        book.answer(index, True)
    assert order != sorted(order) == [0, 2, 4, 6, 8, 10]
    assert marks("latest") == [Mark(index, True, True) for index in sorted(order)]


def test_no_case_can_jump_the_queue_or_leave_the_sample():
    book = marks_of(plain([1] * 5))
    first = book.offered()
    with pytest.raises(InputError, match="not the next"):
        book.answer((first + 1) % 5, True)
    book.answer(first, True)
    with pytest.raises(InputError, match="not removed"):
        book.clear(first, True)
    book.set(first, False)
    assert book.all() == [Mark(first, False, True)]
    book.undo(first, False)
    assert (book.all(), book.offered()) == ([Mark(first, False, False)], first)


def test_undo_brings_back_the_mark_that_the_answer_replaced():
    book = marks_of(plain([1] * 5))
    first = book.offered()
    book.set(first, False)
    book.answer(first, True)
    book.undo(first, True)
    assert book.all() == [Mark(first, False, False)]
    book.clear(first, False)
    book.answer(first, True)
    book.undo(first, True)
    assert book.all() == []


def test_only_the_mark_that_was_shown_is_taken_back():
    book = marks_of(plain([1] * 5))
    book.answer(first := book.offered(), True)
    book.answer(second := book.offered(), True)
    book.set(third := book.offered(), False)
    before = book.all()
    for change, *shown in (
        (book.undo, first, True),
        (book.undo, second, False),
        (book.clear, third, True),
    ):
        with pytest.raises(StaleMarkError):
            change(*shown)
    assert book.all() == before


def test_the_first_case_offered_is_spread_over_the_run():
    results = plain([1] * 20)
    firsts = [marks_of(results, minute).offered() for minute in range(40)]
    assert len(set(firsts)) > 14
    assert fmean(firsts) == pytest.approx(9.5, abs=2)


def test_the_queue_waits_for_the_run_to_end():
    run, writer = run_of(plain([1])), RunWriter()
    writer.open(run)
    writer.add(run.test_results[0])
    with pytest.raises(InputError, match="when the run has ended"):
        Marks(find_run("latest")).offered()
    writer.close(run)
    assert Marks(find_run("latest")).offered() == 0
