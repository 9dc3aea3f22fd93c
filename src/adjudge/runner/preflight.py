"""Find missing fields before any work is spent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from adjudge._internal.values import to_text
from adjudge.errors import InputError, MissingFieldError
from adjudge.metrics._core.base import BaseMetric, require_played
from adjudge.metrics._core.registry import create_metric
from adjudge.questions import Judge
from adjudge.runner.verdicts import is_script
from adjudge.test_case import Case, why_unreadable

_PLACES_NAMED = 3
SOURCE_NAME = re.compile(
    "source|evidence|chunk|doc|passage|context|retriev|knowledge|snippet", re.I
)
_REMARK = re.compile("note|comment|remark|reason|rationale|explanation|feedback|categor", re.I)
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{3}|(?:^|\s)\W*\w")
"""A word's start. In scripts without spaces, three letters count as one."""


def located(cases: Any) -> Iterator[tuple[str, Case]]:
    """Each case with words that let a person find it. A file knows its own row numbers."""
    if hasattr(cases, "located"):
        yield from cases.located()
    else:
        for index, case in enumerate(cases):
            yield f"test case {index}" + (f" ({case.id})" if case.id else ""), case


def unused_columns(metadata: Iterable[str]) -> str:
    """The likely cause of a field that every case lacks, if there is one."""
    if not (names := [name for name in metadata if name not in ("id", "label")]):
        return ""
    return (
        f"These were read as metadata: {', '.join(map(repr, names)):.300}. "
        "If one is a field, map it with --column FIELD=NAME or columns=."
    )


def might_be_context(name: str, cell: object) -> bool:
    """Prose under any name but a remark's, or a few words under a name like a source's."""
    if name in ("id", "label") or not isinstance(cell, str | list | tuple | dict):
        return False
    words = len(_WORD.findall(to_text(cell)[:500]))
    return words >= 2 if SOURCE_NAME.search(name) else words >= 4 and not _REMARK.search(name)


def may_skip(metric: BaseMetric, skip_missing: bool) -> bool:
    """Whether a case that lacks the metric's field counts as not applicable."""
    return metric.optional or (skip_missing and metric.skippable)


def first_judge(metrics: Iterable[BaseMetric]) -> Judge | None:
    return next((judge for metric in metrics for judge, _ in metric.needs()), None)


class CaseMetrics:
    """Gives the metrics for a case: those that run on it, with `Checks` if it has checks."""

    def __init__(self, named: Mapping[str, BaseMetric]) -> None:
        self._named = named
        self._others = {name: m for name, m in named.items() if "checks" not in m.fields}
        self.added: dict[str, BaseMetric] = {}
        """`Checks` on the first judge, once a case has needed it, if the run didn't name it."""

    def __call__(self, case: Case) -> Mapping[str, BaseMetric]:
        if case.checks and len(self._others) == len(self._named) and not self.added:
            self.added["Checks"] = create_metric("checks", model=first_judge(self._named.values()))
        metrics = {**self._named, **self.added} if case.checks else self._others
        return {name: m for name, m in metrics.items() if m.runs_on is None or m.runs_on(case)}


def check_cases(
    cases: Iterable[tuple[str, Case]], metrics: Sequence[BaseMetric], skip_missing: bool = False
) -> int:
    """Raise for all the missing fields at once. Otherwise, return the number of cases."""
    places: dict[str, list[str]] = {}
    counts: dict[str, int] = {}
    total, scripts, hint, skippable = 0, 0, "", False
    metrics_for = CaseMetrics({str(n): metric for n, metric in enumerate(metrics)})
    for place, case in cases:
        total += 1
        scripts += is_script(case)
        if why_unreadable(case):  # Its result will say so.
            continue
        require_played(case, place)
        for metric in metrics_for(case).values():
            if may_skip(metric, skip_missing):
                continue
            try:
                metric.check_case(case)
            except InputError as error:
                problem, hint = str(error), hint or unused_columns(case.metadata or ())
                skippable |= metric.skippable
                counts[problem] = counts.get(problem, 0) + 1
                if counts[problem] <= _PLACES_NAMED:
                    places.setdefault(problem, []).append(place)
    if total and scripts == total:
        raise InputError(
            "No conversation has a reply to the user. Only a real run with task= or --task "
            "plays a script."
        )
    if not counts:
        return total
    lines = [
        f"{problem.removesuffix('.')} in {count:,} of {total:,} cases: "
        + "; ".join(places[problem] + ["…"] * (count > _PLACES_NAMED))
        for problem, count in counts.items()
    ]
    if skip_missing:
        lines.append("Safety metrics and a case's checks are never skipped.")
    elif skippable and min(counts.values()) < total:
        lines.append("To count those as not applicable, use skip_missing=True or --skip-missing.")
    if hint and max(counts.values()) == total:
        lines.append(hint)
    raise MissingFieldError("\n".join(lines))
