"""The one run of a pytest session."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from adjudge._internal.printing import printable
from adjudge._internal.serialize import from_json, to_json
from adjudge.analysis.summary import Tally
from adjudge.report.overview import HEADINGS, cases_line, cost_line, summary_rows
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult, MetricDefinition, Sink
from adjudge.store import RunWriter
from adjudge.text import shorten

Packed = tuple[str, list[str]]


def packed(result: TestResult, metrics: Sequence[MetricDefinition]) -> Packed:
    """What one `assert_test` gave, in types that can travel between processes."""
    return to_json(result).decode(), [to_json(metric).decode() for metric in metrics]


def _merged(variants: Sequence[MetricDefinition]) -> MetricDefinition:
    """An option that differs between tests becomes the list of its values."""
    options: dict[str, object] = {}
    for key in dict.fromkeys(key for one in variants for key in one.options):
        values = list(
            {repr(one.options.get(key)): one.options.get(key) for one in variants}.values()
        )
        options |= {key: values[0]} if len(values) == 1 else {f"{key} (varies)": values}
    options.pop("threshold (varies)", None)  # Each result has its own, and scores still compare.
    judges = sorted({one.judge for one in variants if one.judge})
    return replace(variants[0], judge=", ".join(judges) or None, options=options)


class SessionRun:
    def __init__(self, sinks: Sequence[Sink], save: bool) -> None:
        self._store = RunWriter() if save else None
        self._sinks = [*sinks, *filter(None, [self._store])]
        self._tally = Tally()
        self._count = 0
        self._metrics: set[str] = set()
        self._errors = Counter[str]()

    def add(self, test: str, runs: Sequence[Packed]) -> None:
        """A result takes its test's id, by which two sessions are paired."""
        for number, (text, metrics) in enumerate(runs, 1):
            name = test if number == 1 else f"{test} ({number})"
            result = replace(from_json(TestResult, text), index=self._count, id=name, name=name)
            self._metrics.update(metrics)
            if not self._count:
                self._open(max((data.latency for data in result.metrics_data), default=0))
            self._count += 1
            self._tally.add(result)
            self._errors.update(shorten(d.error, 300) for d in result.metrics_data if d.error)
            for sink in self._sinks:
                sink.add(result)

    def _open(self, elapsed: float) -> None:
        self._started = time.perf_counter() - elapsed
        self._run = EvaluationResult(identifier="pytest", metrics=self._defined)
        for sink in self._sinks:
            sink.open(self._run)

    @property
    def _defined(self) -> list[MetricDefinition]:
        """One for each name, whatever the order in which the tests ended."""
        named = defaultdict[str, list[MetricDefinition]](list)
        for text in sorted(self._metrics):
            metric = from_json(MetricDefinition, text)
            named[metric.name].append(metric)
        return list(map(_merged, named.values()))

    def close(self, stopped: str | None) -> None:
        duration = time.perf_counter() - self._started
        run = replace(self._run, duration=duration, stopped=stopped, metrics=self._defined)
        self._run = self._tally.onto(run)
        for sink in reversed(self._sinks):
            sink.close(self._run)

    def summary(self) -> Iterator[str]:
        rows = [HEADINGS, *summary_rows(self._run)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield printable("  ".join(map(str.ljust, row, widths)).rstrip())
        if self._errors:
            yield "Errors, which are not low scores:"
        for message, count in self._errors.most_common(5):
            yield printable(f"  {count:,} x {message}")
        yield printable(f"{cases_line(self._run)} {cost_line(self._run)}")
        if self._store and self._store.path:
            yield f"Saved as {self._run.run_id}. Browse it with `adjudge view`."
