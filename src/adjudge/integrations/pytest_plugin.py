"""Gathers every `assert_test` of a pytest session into one run, with one summary.

Pytest loads this for every suite, so it imports nothing more until there is a result.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from adjudge import spans
from adjudge._internal.lazy import load
from adjudge._internal.listeners import baseline_metrics, on_assertion
from adjudge._internal.threads import following
from adjudge.report import OUTPUT_ENDINGS

if TYPE_CHECKING:
    from adjudge.integrations.pytest_run import SessionRun

_CHECKED_FIRST = ("output", "baseline", "min_scored", "min_paired")
"""Options that may be wrong, which a user should learn before the tests run."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("adjudge")
    group.addoption("--adjudge-no-save", action="store_true", help="Don't store the run.")
    group.addoption(
        "--adjudge-output",
        action="append",
        default=[],
        metavar="PATH",
        help=f"Write the results to a file: {OUTPUT_ENDINGS}.",
    )
    group.addoption(
        "--adjudge-baseline",
        metavar="RUN",
        help="Fail if worse than this run: an id, a JSON export, or the `latest` that passed.",
    )
    for name, meaning in (
        ("scored", "The share of its cases that each metric must score. Default: 0.5."),
        ("paired", "The share of the baseline's cases that must run. Default: 2/3."),
    ):
        group.addoption(f"--adjudge-min-{name}", metavar="SHARE", help=meaning)
    group.addoption(
        "--adjudge-slice",
        action="append",
        default=[],
        metavar="KEY",
        help="Also summarise by `tags` or a metadata key.",
    )
    group.addoption(
        "--adjudge-force", action="store_true", help="Compare despite other judges or steps."
    )


def pytest_configure(config: pytest.Config) -> None:
    collector = _Collector(config)
    config.pluginmanager.register(collector, "adjudge-collector")
    on_assertion.append(lambda *heard: collector.heard.append(heard))
    baseline_metrics.append(collector.run.baseline_metrics() if collector.run else [])
    for stack in (on_assertion, baseline_metrics):
        config.add_cleanup(stack.pop)  # type: ignore[arg-type]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, object, object]:
    """Record what each test traces, for `assert_test(golden=...)`."""
    mark = load("adjudge.tracing.instrumentation:running") if spans.opener else following
    with spans.Recording() as recording, mark(recording):
        return (yield)


class _Collector:
    """Results ride on a test's last report, which xdist carries to the main process."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.heard: list[tuple[Any, ...]] = []
        self.failed: set[str] = set()
        self.is_worker = hasattr(config, "workerinput")
        self.run: SessionRun | None = None
        if any(config.getoption(f"adjudge_{name}") for name in _CHECKED_FIRST):
            from adjudge.errors import InputError

            try:
                self.run = self._start()
            except InputError as error:
                raise pytest.UsageError(str(error)) from None

    def _start(self) -> SessionRun:
        from adjudge._internal.literals import parse_share
        from adjudge.gate import Gate
        from adjudge.integrations.pytest_run import SessionRun

        option, folder = self.config.option, self.config.invocation_params.dir
        given = {"min_scored": option.adjudge_min_scored, "min_paired": option.adjudge_min_paired}
        floors = {name: parse_share(text) for name, text in given.items() if text}
        return SessionRun(
            [folder / path for path in option.adjudge_output],
            save=not option.adjudge_no_save,
            gate=Gate(min_pass_rate=1, force=option.adjudge_force).changed(**floors),
            baseline=option.adjudge_baseline,
            slice_by=option.adjudge_slice,
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if hasattr(report, "wasxfail") and report.skipped and self._crashed_unexpectedly(item):
            report.outcome = "failed"
            del report.wasxfail
        if self.heard and call.when == "teardown":
            from adjudge.integrations.pytest_run import packed

            vars(report)["adjudge"] = [packed(*heard) for heard in self.heard]
            self.heard.clear()
        return report

    def _crashed_unexpectedly(self, item: pytest.Item) -> bool:
        """`xfail` expects a low score, and an error only if it names one in `raises`."""
        expected = {mark.kwargs.get("raises") for mark in item.iter_markers("xfail")}
        results = (data for result, _ in self.heard[-1:] for data in result.metrics_data)
        return bool(expected & {None, AssertionError}) and any(data.error for data in results)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failed.add(report.nodeid)
        if not self.is_worker and (runs := vars(report).pop("adjudge", None)):
            from adjudge.errors import InputError

            self.run = self.run or self._start()
            try:
                self.run.add(report.nodeid, runs, test_failed=report.nodeid in self.failed)
            except InputError as error:  # A report's file can't be written.
                self.run = None
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        option = self.config.option
        expected = option.adjudge_baseline and not (self.is_worker or option.collectonly)
        if not (self.run and (self.run.count or expected)):
            self.run = None
            return
        ended = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        why = session.shouldfail or session.shouldstop or (not ended and "Interrupted.")
        try:
            passed = self.run.close(str(why) if why else None).passed
        except OSError as error:  # A report's file. The others, and the store, are written.
            pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
        if not passed and not exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.run:
            terminalreporter.section("adjudge")
            for line in self.run.summary():
                terminalreporter.write_line(line)
