"""JUnit XML for CI systems: a test for each case."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections import Counter
from xml.sax.saxutils import escape, quoteattr

from adjudge.report.file import FileWriter
from adjudge.report.wording import verdict_text
from adjudge.results import MetricResult, TestResult
from adjudge.run_record import EvaluationResult
from adjudge.store.outcome import outcome
from adjudge.text import shorten

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"failed": "failure", "error": "error", "not_applicable": "skipped"}


class JUnitWriter(FileWriter):
    def start(self, run: EvaluationResult) -> None:
        # The counts come first in the file, so the tests wait here.
        self._tests = tempfile.TemporaryFile(dir=self.path.parent)  # noqa: SIM115
        self._suite = run.identifier or "adjudge"
        self._counts = Counter[str]()
        self._names = set[int]()

    def write(self, result: TestResult) -> None:
        name, ended = shorten(result.name, 200), outcome(result)
        if hash(name) in self._names:  # CI systems show only one test of each name.
            name += f" [{result.index}]"
        elif result.id:
            self._names.add(hash(name))
        causes = [_headline(data) for data in result.metrics_data if outcome(data) == ended]
        causes += filter(None, [result.failure])
        lines = [f"Input: {shorten(result.test_case.input, 1000)}"]
        if output := getattr(result.test_case, "actual_output", None):
            lines.append(f"Output: {shorten(output, 1000)}")
        for data in result.metrics_data:
            lines.append(_headline(data))
            if data.score is not None and data.reason:
                lines.append(f"  {shorten(data.reason, 1000)}")
            lines += [f"  [{e.verdict}] {shorten(e.text, 300)}" for e in data.offending[:10]]
        seconds = max((data.latency for data in result.metrics_data), default=0)
        self._test(name, ended, "; ".join(causes), "\n".join(lines), seconds)

    def finish(self, run: EvaluationResult) -> None:
        if run.stopped or not (run.cases.scored or run.cases.errors):
            message = f"The run stopped early: {run.stopped}" if run.stopped else "Nothing scored."
            self._test("The whole run", "error", message, message, 0)
        verdict, counts = run.verdict, self._counts
        if not (verdict.passed or counts["failed"] or counts["error"]):
            self._test("The gate", verdict.status, str(verdict), str(verdict), 0)
        totals = (
            f'name={quoteattr(self._suite)} tests="{counts.total()}" failures="{counts["failed"]}" '
            f'errors="{counts["error"]}" time="{run.duration:.3f}"'
        )
        self.file.write(
            _encode(
                f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n'
                f'<testsuite {totals} skipped="{counts["not_applicable"]}" '
                f'timestamp="{run.started_at[:19]}">\n<properties>'
                f'<property name="gate" value={quoteattr(str(verdict))}/></properties>\n'
            )
        )
        with self._tests:
            self._tests.seek(0)
            shutil.copyfileobj(self._tests, self.file)
        self.file.write(b"</testsuite>\n</testsuites>\n")

    def _test(self, name: str, ended: str, message: str, text: str, seconds: float) -> None:
        self._counts[ended] += 1
        tag = _ELEMENTS.get(ended)
        body = f"<{tag} message={quoteattr(message)}>{escape(text)}</{tag}>" if tag else ""
        names = f"classname={quoteattr(self._suite)} name={quoteattr(name)}"
        self._tests.write(_encode(f'<testcase {names} time="{seconds:.3f}">{body}</testcase>\n'))


def _headline(data: MetricResult) -> str:
    if data.score is None:
        return f"{data.name}: {shorten(data.error or data.reason or 'not applicable', 1000)}"
    return f"{data.name} {verdict_text(data)}"


def _encode(xml: str) -> bytes:
    """XML has no way to write some characters, so they are spelled as Python would."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], xml).encode()
