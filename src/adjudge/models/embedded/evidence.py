"""Find, in a context of any length, the few lines that bear on a sentence."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest

from adjudge.models.embedded.words import plain, terms
from adjudge.text import sentences

LINE = 360
"""The most characters in one line of evidence, or in one part of a long sentence."""

_SHORTLIST = 150
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}\[\]]|[^\s,"{}\[\]]+')
_KEY_BREAK = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][a-z]{2})")
_CLOCK = re.compile(r"(?<![\d:])([01]?\d|2[0-3]):([0-5]?\d)(?![\d:]|\s*[apAP]\.?[mM])")
_TIME = re.compile(r"(?i)\b(\d\d?)(?::(\d\d?))? ?[ap]\.?m\b")
_TABLE = re.compile(r"(?:^[^\n|\t]*[|\t][^\n]*(?:\n|\Z)){2,}", re.MULTILINE)
_FIGURES = re.compile(r"[\W\d_]*")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False, "null": None}


@dataclass(frozen=True)
class Line:
    text: str
    """What the model reads."""
    quote: str
    """The same, exactly as the context has it."""


@dataclass(frozen=True)
class Flag:
    """A JSON field that is true, false or null."""

    name: str
    value: bool | None
    quote: str


def parts(text: str, size: int = LINE) -> list[str]:
    """All of a text, in even pieces of at most `size` characters, broken at clauses or words."""
    found, start = [], 0
    while (left := len(text) - start) > size:
        aim = start + math.ceil(left / math.ceil(left / size))
        low, high = (start + aim) // 2, min(aim + size // 8, start + size)
        breaks = (text.rfind(mark, low, high) + 1 for mark in ("; ", ", ", " "))
        end = next((position for position in breaks if position), aim)
        found.append(text[start:end])
        start = end
    return [piece.strip() for piece in (*found, text[start:]) if piece.strip()]


class Context:
    """Prose, lists, tables and JSON as readable lines, indexed by their terms."""

    def __init__(self, chunks: Sequence[str]) -> None:
        self.flags: list[Flag] = []
        self.structured = False
        found = (line for chunk in chunks for line in self._read(chunk))
        self.lines = list({line.text: line for line in found if line.text}.values())
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for position, line in enumerate(self.lines):
            for term in terms(line.text):
                self._holders[term].append(position)
        # A time is there on either clock, and a field's name as one word or two (take out).
        variants = [time[0] for chunk in chunks for time in _CLOCK.finditer(chunk)]
        variants += [_twelve_hour(time) for time in variants]
        variants += ["".join(flag.name.split()[-2:]) for flag in self.flags]
        self.terms = self._holders.keys() | terms(" ".join(variants))
        # Where records differ in a field, words alone can't say which record a claim means.
        values = Counter(name for name, _ in {(flag.name, flag.value) for flag in self.flags})
        self.flags = list({f.name: f for f in self.flags if values[f.name] == 1}.values())

    @cached_property
    def length(self) -> int:
        return sum(len(line.text) for line in self.lines)

    @cached_property
    def times(self) -> set[str]:
        return times(" ".join(line.text for line in self.lines))

    def select(self, wanted: set[str], budget: int) -> list[Line]:
        """Lines within `budget` characters, best first. Each adds terms that the others lack."""
        worth = {
            term: math.log(1 + len(self.lines) / len(self._holders[term]))
            for term in sorted(wanted)
            if term in self._holders
        }
        holders = self._shortlist(worth)
        chosen: list[int] = []
        while True:
            gains: defaultdict[int, float] = defaultdict(float)
            for term, value in worth.items():
                for position in holders[term]:
                    gains[position] += value
            # A neighbour often names what "it" or "she" stands for.
            for position in chosen or [1]:
                gains[position - 1] += 0.3
                gains[position + 1] += 0.2
            fitting = [
                position
                for position in gains
                if 0 <= position < len(self.lines)
                and position not in chosen
                and len(self.lines[position].text) <= budget
            ]
            if not fitting:
                return [self.lines[position] for position in chosen]
            best = max(fitting, key=lambda p: gains[p] / (200 + len(self.lines[p].text)) ** 0.3)
            chosen.append(best)
            budget -= len(self.lines[best].text)
            for term in terms(self.lines[best].text) & worth.keys():
                worth[term] *= 0.25

    def _shortlist(self, worth: dict[str, float]) -> dict[str, list[int]]:
        """Where each term is, among only the lines that are worth the most."""
        totals: defaultdict[int, float] = defaultdict(float)
        for term, value in worth.items():
            for position in self._holders[term]:
                totals[position] += value
        best = set(nlargest(_SHORTLIST, totals, key=totals.__getitem__))
        return {term: [p for p in self._holders[term] if p in best] for term in worth}

    def passage(self, lines: Sequence[Line]) -> str:
        """These lines as one text, in the context's order."""
        return " ".join(line.text for line in sorted(lines, key=self._positions.__getitem__))

    @cached_property
    def _positions(self) -> dict[Line, int]:
        return {line: position for position, line in enumerate(self.lines)}

    def _read(self, chunk: str) -> Iterator[Line]:
        if _is_json(chunk):
            self.structured = True
            yield from self._json_lines(chunk)
            return
        start = 0
        for table in _TABLE.finditer(chunk):
            yield from _prose_lines(chunk[start : table.start()])
            yield from _table_lines(table.group())
            start = table.end()
        yield from _prose_lines(chunk[start:])

    def _json_lines(self, chunk: str) -> Iterator[Line]:
        """A line for each run of short fields in one object, so that a record stays together."""
        path: list[str] = []
        key, key_start = "", None
        fields: list[tuple[str, int, int]] = []

        def flush() -> Iterator[Line]:
            if fields:
                heading = next((f"{name}: " for name in reversed(path) if name), "")
                text = heading + ", ".join(field for field, _, _ in fields) + "."
                yield from _lines(text, chunk[fields[0][1] : fields[-1][2]])
                fields.clear()

        for token in _JSON_TOKEN.finditer(chunk):
            if token[2]:
                key, key_start = _KEY_BREAK.sub(" ", json.loads(token[1])).lower(), token.start()
                continue
            if token[0] in "{[]}":
                yield from flush()
                path = [*path, key] if token[0] in "{[" else path[:-1]
            elif len(token[0]) > LINE / 3 and token[1]:
                yield from flush()
                for line in _prose_lines(json.loads(token[1])):
                    yield Line(line.text, line.quote if line.quote in chunk else token[0][1:-1])
            else:
                value = json.loads(token[1]) if token[1] else token[0]
                start = token.start() if key_start is None else key_start
                field = f"{key} is {_twelve_hour(value)}" if key else value
                if key and value.lower() in _FLAGS:
                    flag = _FLAGS[value.lower()]
                    self.flags.append(Flag(plain(key), flag, chunk[start : token.end()]))
                    field = {True: f"{key}: yes", False: f"no {key}", None: f"{key} unknown"}[flag]
                if sum(len(text) for text, _, _ in fields) + len(field) > LINE * 2 / 3:
                    yield from flush()
                fields.append((field, start, token.end()))
            key, key_start = "", None


def _is_json(chunk: str) -> bool:
    try:
        return isinstance(json.loads(chunk), dict | list)
    except (ValueError, RecursionError):
        return False


def _twelve_hour(text: str) -> str:
    def convert(time: re.Match[str]) -> str:
        hour = int(time[1])
        return f"{hour % 12 or 12}:{time[2]:0>2} {'am' if hour < 12 else 'pm'}"

    return _CLOCK.sub(convert, text)


def times(text: str) -> set[str]:
    """The times of day in a text, in one spelling."""
    found = _TIME.finditer(_twelve_hour(text))
    return {f"{int(time[1])}:{int(time[2] or 0)}" for time in found}


def _lines(text: str, quote: str) -> Iterator[Line]:
    return (Line(part, quote) for part in parts(plain(text)))


def _prose_lines(text: str) -> Iterator[Line]:
    spans: list[list[int]] = []
    for sentence in sentences(text):
        # A table copied from a PDF has a line for each cell: keep figures with their label.
        start, end = sentence.start or 0, sentence.end or 0
        if spans and _FIGURES.fullmatch(sentence.text):
            spans[-1][1] = end
        else:
            spans.append([start, end])
    for start, end in spans:
        for part in parts(text[start:end]):
            yield from _lines(part, part)


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"[|\t]", row.strip("| "))]


def _table_lines(table: str) -> Iterator[Line]:
    """Each row with its column names, from a Markdown or tab-separated table."""
    filled = [row.strip() for row in table.split("\n") if row.strip("|-: \t\r")]
    header, *rows = filled or [""]
    names = _cells(header)
    if len(names) < 2:  # Only indented with tabs.
        yield from _prose_lines(table)
        return
    yield from _lines(header, header)
    for row in rows:
        cells = _cells(row)
        named = (f"{name} is {cell}" for name, cell in zip(names, cells, strict=False) if cell)
        yield from _lines(", ".join(named) + "." if len(cells) == len(names) else row, row)
