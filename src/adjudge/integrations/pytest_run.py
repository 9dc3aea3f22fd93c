"""The one run of a pytest session."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from adjudge._internal.listeners import session_hyperparameters
from adjudge._internal.printing import plural, printable
from adjudge._internal.serialize import from_json, to_json
from adjudge.analysis.summary import Tally
from adjudge.errors import InputError
from adjudge.gate import Gate, GateResult
from adjudge.report import changes, overview
from adjudge.results import TestResult
from adjudge.run_record import EvaluationResult, MetricDefinition
from adjudge.runner.recorder import Recorder
from adjudge.store.catalog import load_table, newest_first

Packed = tuple[str, list[str]]
_NAME = "pytest"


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
    """Gathers a session's results, and gates them.

    Args:
        outputs: Files to write.
        save: Whether to store the run.
        gate: What the run must meet.
        baseline: The run to hold it against, as `--baseline` names one.
        slice_by: `tags` or metadata keys to summarise it by.
    """

    def __init__(
        self,
        outputs: Sequence[Path],
        *,
        save: bool,
        gate: Gate,
        baseline: str | None,
        slice_by: Sequence[str],
    ) -> None:
        self._recorder = Recorder(
            self._definitions,
            identifier=_NAME,
            hyperparameters=session_hyperparameters,
            slice_by=slice_by,
            decide=self._decide,
            output=outputs,
            save=save,
            keep_results=bool(baseline),
        )
        self._gate, self._baseline = gate, baseline
        self._named = load_table(baseline) if baseline and baseline != "latest" else None
        self._gated = Tally()
        self._metrics: set[str] = set()
        self._errors = Counter[str]()

    @property
    def count(self) -> int:
        return self._recorder.count

    def baseline_metrics(self) -> list[MetricDefinition]:
        """`latest` is chosen by the tests that ran, so until then the last to pass stands in."""
        if self._baseline == "latest":
            runs = (stored.run for stored in newest_first())
            return next((r.metrics for r in runs if r.identifier == _NAME and r.success), [])
        return self._named.run.metrics if self._named else []

    def add(self, test: str, runs: Sequence[Packed], test_failed: bool) -> None:
        """A result takes its test's id, by which two sessions are paired."""
        for number, (text, metrics) in enumerate(runs, 1):
            name = test if number == 1 else f"{test} ({number})"
            result = replace(from_json(TestResult, text), index=self.count, id=name, name=name)
            self._metrics.update(metrics)
            if not self.count:
                self._recorder.open(max((data.latency for data in result.metrics_data), default=0))
            self._recorder.add(result)
            if result.success or test_failed:  # Else the test expected the failure, as xfail does.
                self._gated.add(result)
            overview.count_messages(self._errors, (data.error for data in result.metrics_data))

    def _definitions(self) -> list[MetricDefinition]:
        """One for each name, whatever the order in which the tests ended."""
        named = defaultdict[str, list[MetricDefinition]](list)
        for text in sorted(self._metrics):
            metric = from_json(MetricDefinition, text)
            named[metric.name].append(metric)
        return list(map(_merged, named.values()))

    def close(self, stopped: str | None) -> GateResult:
        if not self.count:
            self._recorder.open()
        self._recorder.stopped = stopped
        return self._recorder.close().verdict

    def _decide(self, run: EvaluationResult) -> GateResult:
        gated = self._gated.onto(run)
        if self.count and not (gated.cases.total or run.stopped or self._baseline):
            return GateResult("passed", ["every failure was expected"], self._gate)
        verdict = self._verdict(run, gated)
        if expected := self.count - gated.cases.total:
            note = f"that leaves out {plural(expected, 'expected failure')}"
            return replace(verdict, reasons=[*verdict.reasons, note])
        return verdict

    def _verdict(self, run: EvaluationResult, gated: EvaluationResult) -> GateResult:
        if not (self._baseline and self.count) or run.stopped:
            return self._gate.decide(gated)
        from adjudge.analysis.compare import PairedRuns
        from adjudge.runner.baseline import load_baseline

        cases, force = (result.test_case for result in run.test_results), self._gate.force
        try:
            baseline = self._named or load_baseline("latest", run, cases, force)
        except InputError as error:
            return self._gate.decide(gated, refusal=str(error))
        paired = PairedRuns(baseline, run, force)
        return paired.verdict(self._gate, gated)

    def summary(self) -> Iterator[str]:
        return map(printable, self._lines())

    def _lines(self) -> Iterator[str]:
        run, store = self._recorder.run, self._recorder.store
        yield from _table(overview.summary_table(run))
        if run.slices:
            yield from _table(overview.slices_table(run))
        if self._errors:
            yield "Errors, which are not low scores:"
        for message, count in self._errors.most_common(5):
            yield f"  {count:,} x {message}"
        yield f"{overview.cases_line(run)} {overview.cost_line(run)}"
        if store and store.path:
            yield f"Saved as {run.run_id}. Browse it with `adjudge view`."
        if comparison := run.verdict.comparison:
            yield f"Against the baseline {comparison.baseline}"
            yield from _table(changes.changes_table(comparison))
            yield from changes.remarks(comparison)
            if comparison.new_failures:
                yield f"{changes.failures_title(comparison)}:"
                yield from (f"  {case.name}" for case in comparison.new_failures)
        yield str(run.verdict)


def _table(table: overview.Table) -> Iterator[str]:
    rows = [table.headings, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
