from statistics import fmean

import pytest
from sample_runs import plain, run_of, save

from adjudge.errors import InputError
from adjudge.store import Mark, RunWriter, find_run, marks
from adjudge.store.marking import Marks


def marks_of(results, minute=0):
    return Marks(find_run(save(run_of(results, minute)).run_id))


def test_a_hand_mark_is_changed_and_cleared():
    book = marks_of(plain([1, 0]))
    book.set(1, True)
    book.set(1, False)
    assert marks("latest") == [Mark(1, False, False)]
    book.clear(1)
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
        book.clear(first)
    book.set(first, False)
    assert book.all() == [Mark(first, False, True)]
    book.undo()
    assert (book.all(), book.offered()) == ([], first)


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
