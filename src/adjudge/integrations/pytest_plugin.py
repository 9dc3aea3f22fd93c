"""Gathers every `assert_test` of a pytest session into one run, with one summary.

Pytest loads this for every suite, so it imports nothing more until there is a result.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from adjudge._internal.listeners import on_assertion

if TYPE_CHECKING:
    from adjudge.integrations.pytest_run import SessionRun


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("adjudge")
    group.addoption("--adjudge-no-save", action="store_true", help="Don't store the run.")
    group.addoption(
        "--adjudge-output",
        action="append",
        default=[],
        metavar="PATH",
        help="Write the results to a .json .jsonl .csv .html .xml or .md file.",
    )


def pytest_configure(config: pytest.Config) -> None:
    collector = _Collector(config)
    config.pluginmanager.register(collector, "adjudge-collector")
    on_assertion.append(lambda *heard: collector.heard.append(heard))
    config.add_cleanup(on_assertion.pop)  # type: ignore[arg-type]


class _Collector:
    """Results ride on a test's last report, which xdist carries to the main process."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.heard: list[tuple[Any, ...]] = []
        self.run: SessionRun | None = None
        self.is_worker = hasattr(config, "workerinput")
        self.sinks: list[Any] = []
        for path in () if self.is_worker else config.getoption("adjudge_output"):
            from adjudge.errors import InputError
            from adjudge.report import writer_for

            try:
                self.sinks.append(writer_for(config.invocation_params.dir / path))
            except InputError as error:
                raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.heard and call.when == "teardown":
            from adjudge.integrations.pytest_run import packed

            vars(report)["adjudge"] = [packed(*heard) for heard in self.heard]
            self.heard.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self.is_worker and (runs := vars(report).pop("adjudge", None)):
            from adjudge.errors import InputError
            from adjudge.integrations.pytest_run import SessionRun

            if self.run is None:
                self.run = SessionRun(self.sinks, not self.config.getoption("adjudge_no_save"))
            try:
                self.run.add(report.nodeid, runs)
            except InputError as error:  # A report's file can't be written.
                self.run = None
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self.run:
            ended = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
            why = session.shouldfail or session.shouldstop or (not ended and "Interrupted.")
            self.run.close(str(why) if why else None)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.run:
            terminalreporter.section("adjudge")
            for line in self.run.summary():
                terminalreporter.write_line(line)
