"""One HTML file that needs nothing else, and stays small however large the run."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter, defaultdict
from functools import cache

from jinja2 import Environment

from adjudge.report.file import FileWriter
from adjudge.report.overview import WorstCases
from adjudge.report.pages import TEMPLATES, environment
from adjudge.results import Status, TestResult
from adjudge.run_record import EvaluationResult
from adjudge.store.outcome import Bands, band, outcome

MAX_CASES = 300
MAX_ERRORS = 50
"""So that an outage leaves room for the failures."""
MAX_CHARACTERS = 5_000_000


class HtmlWriter(FileWriter):
    def start(self, run: EvaluationResult) -> None:
        self._bands = defaultdict[str, Bands](Counter)
        self._worst = WorstCases(MAX_CASES)
        self._errors: list[TestResult] = []
        self._first: list[TestResult] = []

    def write(self, result: TestResult) -> None:
        for data in result.metrics_data:
            self._bands[data.name][band(data.score), outcome(data)] += 1
        self._worst.add(result)
        if len(self._errors) < MAX_ERRORS and result.status is Status.ERROR:
            self._errors.append(result)
        if len(self._first) < MAX_CASES:
            self._first.append(result)

    def finish(self, run: EvaluationResult) -> None:
        worst = self._worst.ranked()[: MAX_CASES - len(self._errors)]
        chosen = {result.index: result for result in worst + self._errors + self._first}
        entries: list[str] = []
        shown, room = Counter[str](), MAX_CHARACTERS
        for result in list(chosen.values())[:MAX_CASES]:
            entry = _pages().get_template("entry.html").render(result=result, first=not entries)
            if len(entry) <= room:
                room -= len(entry)
                entries.append(entry)
                shown[outcome(result)] += 1
        page = standalone("report.html", run=run, bands=self._bands, entries=entries, shown=shown)
        self.file.write(page)


def standalone(template: str, **values: object) -> bytes:
    """A page that extends `standalone.html`, with its style inside it."""
    style = (TEMPLATES / "style.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    page = _pages().get_template(template).render(style=style, style_hash=digest, **values)
    return page.encode(errors="replace")


@cache
def _pages() -> Environment:
    return environment(max_text=10_000, max_items=100)
