"""Match the cases of two runs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adjudge.analysis.table import ScoreTable

Columns = Callable[[ScoreTable], Sequence[Sequence[Hashable]]]

_IDENTICAL: Sequence[Columns] = (
    lambda run: (run.contents, run.labels, run.ids),
    lambda run: (run.contents, run.labels),
    lambda run: (run.contents, run.ids),
    lambda run: (run.contents,),
)
_SAME_QUESTION: Sequence[Columns] = (
    lambda run: (run.questions, run.references, run.ids),
    lambda run: (run.questions, run.references),
    lambda run: (run.questions, run.ids),
    lambda run: (run.questions,),
)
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
    for columns in _IDENTICAL:
        matcher.match(columns)
    old_copies, new_copies = set[int](), set[int]()
    if matcher.old and matcher.new and sorted(before.questions) != sorted(after.questions):
        # The file has changed, so one more copy of a case is no new answer to a dropped one.
        both = set(before.contents).intersection(after.contents)
        old_copies = {place for place in matcher.old if before.contents[place] in both}
        new_copies = {place for place in matcher.new if after.contents[place] in both}
    matcher.old, matcher.new = (
        sorted({*matcher.old} - old_copies),
        sorted({*matcher.new} - new_copies),
    )
    ambiguous = sum(matcher.match(columns) for columns in _SAME_QUESTION)
    matcher.old, matcher.new = (
        sorted({*matcher.old, *old_copies}),
        sorted({*matcher.new, *new_copies}),
    )
    matcher.match(lambda run: (_identities(run),))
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

    def match(self, columns: Columns) -> int:
        """Pair equal keys in order. Return how many of the pairs could have been made otherwise."""
        if not (self.old and self.new):
            return 0
        old_columns, new_columns = columns(self._before), columns(self._after)
        if set(old_columns[0]).isdisjoint(new_columns[0]):
            return 0
        old_keys, new_keys = (list(zip(*both, strict=True)) for both in (old_columns, new_columns))
        first: dict[Hashable, int | None] = {}
        following: dict[int, int | None] = {}
        for place in reversed(self.old):
            following[place] = first.get(old_keys[place])
            first[old_keys[place]] = place
        paired, unpaired, contested = [], [], set()
        for place in self.new:
            key = new_keys[place]
            if (partner := first.get(key)) is None:
                unpaired.append(place)
                if key in first:
                    contested.add(key)
            else:
                self.partner[place] = partner
                first[key] = following.pop(partner)
                paired.append(key)
                if first[key] is not None:
                    contested.add(key)
        self.old, self.new = sorted(following), unpaired
        return sum(key in contested for key in paired) if contested else 0

    def match_reworded(self) -> None:
        """Pair cases that alone have their reference, and alone among the unpaired have a word.

        A reference is not enough, since unrelated questions can have the same answer.
        """
        sides = (self._before, self.old), (self._after, self.new)
        old, new = (_by_own_reference(*side) for side in sides)
        if not (shared := old.keys() & new.keys()):
            return
        old_words, new_words = (_own_words(*side) for side in sides)
        found = {new[key]: old[key] for key in shared if old_words[old[key]] & new_words[new[key]]}
        self.partner |= found
        self.old = sorted(set(self.old).difference(found.values()))
        self.new = sorted(set(self.new).difference(found))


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
