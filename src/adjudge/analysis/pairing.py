"""Match the cases of two runs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjudge.analysis.table import ScoreTable

Key = Callable[[ScoreTable], Iterable[Hashable]]
"""Gives a value for each of a run's cases."""

_IDENTICAL = ("contents labels ids", "contents labels", "contents ids", "contents")
_SAME_QUESTION = ("questions references ids", "questions references", "questions ids", "questions")
"""The columns of a `ScoreTable` that must be equal, strictest first."""
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")
"""In scripts without spaces, each letter counts as one."""
_LAST_NUMBER = re.compile(r"(?<![0-9])([0-9]{1,12})(?:\.0)?([^0-9]*)\Z")


class Pairing(NamedTuple):
    """Places in the two tables. `before[n]` pairs with `after[n]`."""

    before: NDArray[np.intp]
    after: NDArray[np.intp]
    only_before: NDArray[np.intp]
    only_after: NDArray[np.intp]
    ambiguous: int


def pair_cases(before: ScoreTable, after: ScoreTable) -> Pairing:
    """Identical cases first, then those with the same question, then reworded ones."""
    matcher = _Matcher(before, after)
    for names in _IDENTICAL:
        matcher.match(*map(attrgetter, names.split()))
    copied = set[int]()
    if matcher.old and matcher.new and sorted(before.questions) != sorted(after.questions):
        # The file has changed, so one more copy of a case is no new answer to a dropped one.
        copied = set(before.contents).intersection(after.contents)

    def not_a_copy(run: ScoreTable) -> list[Hashable]:
        return [content in copied and object() for content in run.contents]

    ambiguous = sum(
        matcher.match(*map(attrgetter, names.split()), not_a_copy) for names in _SAME_QUESTION
    )
    matcher.match(_identities)
    matcher.match_reworded()
    new = np.array(sorted(matcher.partner), dtype=np.intp)
    old = np.array([matcher.partner[place] for place in new.tolist()], dtype=np.intp)
    left = (np.array(places, dtype=np.intp) for places in (matcher.old, matcher.new))
    return Pairing(old, new, next(left), next(left), ambiguous)


class _Matcher:
    """Pairs cases by one key after another. `old` and `new` are the places still unpaired."""

    def __init__(self, before: ScoreTable, after: ScoreTable) -> None:
        self._before, self._after = before, after
        self.old, self.new = list(range(len(before))), list(range(len(after)))
        self.partner: dict[int, int] = {}

    def match(self, *parts: Key) -> int:
        """Pair equal keys in order. Return how many of the pairs could have been made otherwise."""
        if not (self.old and self.new):
            return 0
        old, new = ([part(run) for part in parts] for run in (self._before, self._after))
        if set(old[0]).isdisjoint(new[0]):
            return 0
        old_keys, new_keys = (list(zip(*columns, strict=True)) for columns in (old, new))
        waiting = defaultdict[Hashable, list[int]](list)
        for place in reversed(self.old):
            waiting[old_keys[place]].append(place)
        found = {
            place: places.pop() for place in self.new if (places := waiting.get(new_keys[place]))
        }
        wanted = Counter(new_keys[place] for place in self.new)
        self._pair(found)
        return sum(wanted[key] + len(waiting[key]) > 1 for key in map(new_keys.__getitem__, found))

    def _pair(self, found: dict[int, int]) -> None:
        self.partner |= found
        self.old = sorted(set(self.old).difference(found.values()))
        self.new = sorted(set(self.new).difference(found))

    def match_reworded(self) -> None:
        """Pair cases that alone have their reference, and alone among the unpaired have a word.

        A reference is not enough, since unrelated questions can have the same answer.
        """
        sides = (self._before, self.old), (self._after, self.new)
        old, new = (_by_own_reference(*side) for side in sides)
        if not (shared := old.keys() & new.keys()):
            return
        old_words, new_words = (_own_words(*side) for side in sides)
        alike = (key for key in shared if old_words[old[key]] & new_words[new[key]])
        self._pair({new[key]: old[key] for key in alike})


def _by_own_reference(run: ScoreTable, places: list[int]) -> dict[int, int]:
    counts = Counter(run.references)
    return {key: place for place in places if (key := run.references[place]) and counts[key] == 1}


def _own_words(run: ScoreTable, places: list[int]) -> dict[int, set[str]]:
    """For each of these places, the words of its question that none of the others has."""
    results = run.results(np.array(places, dtype=np.intp))
    words = [set(_WORD.findall(result.test_case.input.casefold())) for result in results]
    counts = Counter(word for question in words for word in question)
    own = ({word for word in question if counts[word] == 1} for question in words)
    return defaultdict(set, zip(places, own, strict=False))  # An experiment keeps no results.


def _identities(run: ScoreTable) -> list[Hashable]:
    """What a reworded case is known by. A case with nothing to go by gets a key of its own.

    That is its id, if no other case has it. An id that only counts rows, such as `7` or `q-07`,
    is handed on when a case is replaced, so it also takes a reference that no other case has.
    """
    ids, references = Counter(run.ids), Counter(run.references)
    numbered = {name: _numbered(name) for name in ids if name}
    taken = set(numbered.values())

    def identity(name: str | None, reference: int | None) -> Hashable:
        if not name or ids[name] > 1:
            return object()
        if found := numbered[name]:
            form, number = found
            if number <= len(run) + 1 or {(form, number - 1), (form, number + 1)} & taken:
                return (name, reference) if reference and references[reference] == 1 else object()
        return name

    return list(map(identity, run.ids, run.references))


def _numbered(name: str) -> tuple[str, int] | None:
    """An id without its last number, and that number. A hash or a UUID has none."""
    found = _LAST_NUMBER.search(name)
    if not found or (re.search(r"[0-9a-f]{12}\Z", name) and not name.isdigit()):
        return None
    return f"{name[: found.start()]}#{found[2]}", int(found[1])
