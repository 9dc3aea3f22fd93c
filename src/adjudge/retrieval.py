"""Find, in a context of any length and language, the few lines that bear on a sentence."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice, zip_longest

import regex

from adjudge.text import CITATION, sentence_spans

LINE = 400
"""The most characters in one line of a context."""

_SHORTLIST = 150
_COMMON = 300
"""A term in more lines is not followed to each, so that a search costs the same in any context."""
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|[{}\[\]]|[^\s,"{}\[\]]+')
_KEY_BREAK = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][a-z]{2})")
_FIGURES = re.compile(r"[\W\d_]*")
_MARKUP = re.compile(r"\*\*|`|<br ?/?>|[\u200b\ufe0f\ufeff\ud800-\udfff\x00-\x08]")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_TERM = regex.compile(rf"{_UNSPACED.pattern}{{1,2}}|\d+(?:[.,]\d+)*|[\p{{L}}\p{{M}}]+")


@dataclass(frozen=True)
class Line:
    """A sentence, table row or JSON record of a context."""

    text: str
    """What a judge reads: without markup, and a row with its column names."""
    quote: str
    """The same, exactly as the context has it."""
    chunk: int = 0
    heading: str = ""
    """The heading or lead-in that it stands under."""


def plain(text: str) -> str:
    """The text on one line, without emphasis."""
    text = _MARKUP.sub("", text).replace("\u2212", "-").replace("\u2019", "'")
    return " ".join(unicodedata.normalize("NFC", text).split())


def uncited(text: str) -> str:
    """Plain text without its citation marks. Numbers that no rising list would cite are data."""

    def drop(mark: re.Match[str]) -> str:
        numbers = [int(number) for number in re.findall(r"\d+", mark[1] or "1")]
        is_data = numbers != sorted(set(numbers) - {0}) or (len(numbers) > 1 and numbers[-1] > 20)
        return mark[0] if is_data else ""

    return re.sub(r" (?=[.,](?: |$))", "", plain(CITATION.sub(drop, text)))


def size(text: str) -> int:
    """A text's length, with a Chinese or Japanese character counted as the three that it equals."""
    return len(text) if text.isascii() else len(text) + 2 * len(_UNSPACED.findall(text))


def terms(text: str) -> set[str]:
    """Numbers, the first five letters of words, and pairs of Chinese or Japanese characters."""
    text = text.lower()
    spaced = _TERM.findall(text if text.isascii() else _UNSPACED.sub(" ", text))
    found = {t.replace(",", "") if t[0].isdigit() else t.removesuffix("s")[:5] for t in spaced}
    if not text.isascii():
        found |= {text[char.start() : char.end() + 1] for char in _UNSPACED.finditer(text)}
    return found


def parts(text: str, limit: int = LINE) -> list[str]:
    """All of a text, in even pieces of at most `limit` in size, broken at clauses or words."""
    found, start, most = [], 0, max(1, limit * len(text) // max(1, size(text)))
    while (left := len(text) - start) > most:
        aim = start + math.ceil(left / math.ceil(left / most))
        low, high = (start + aim) // 2, min(aim + most // 8, start + most)
        breaks = (text.rfind(mark, low, high) + 1 for mark in (". ", "; ", ", ", "，", " "))
        end = next((position for position in breaks if position), aim)
        found.append(text[start:end])
        start = end
    pieces = [piece.strip() for piece in (*found, text[start:]) if piece.strip()]
    # Where scripts are mixed, an even piece can still be too large.
    return [
        p for piece in pieces for p in (parts(piece, limit) if size(piece) > limit else [piece])
    ]


def read(pieces: Sequence[str]) -> Iterator[Line]:
    """A line for each of a text's sentences, in order. One that is only layout has no text."""
    heading, lead_in, columns = "", "", list[str]()
    for piece, following in zip_longest(pieces, pieces[1:], fillvalue=""):
        text, cells = uncited(piece), [uncited(c) for c in re.split(r"[|\t]", piece.strip("| "))]
        is_row = len(cells) > 1 and ("\t" in piece or bool(columns) or _is_rule(following))
        if not any(char.isalnum() for char in text) or re.fullmatch(r"```\w*", piece):
            text = ""
        elif is_row and len(cells) == len(columns) and not _is_rule(following):
            named = zip(columns, cells, strict=True)
            text = ", ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)
        else:
            columns = cells if is_row else []
        is_item = is_row or re.match(r"[-*+•] |\d+[.)] ", text)
        is_heading = text.startswith("#") or bool(re.fullmatch(r"\*\*[^*.]+\*\*", piece))
        yield Line(text, piece, heading="" if is_heading else (is_item and lead_in) or heading)
        if is_heading:
            heading, lead_in = text.lstrip("# "), ""
        elif text.endswith((":", "：")) or (text and not is_item):
            lead_in = text if text.endswith((":", "：")) or text[-1].isalnum() else ""


def _is_rule(piece: str) -> bool:
    """Whether this is the line under a Markdown table's header."""
    return "|" in piece and "-" in piece and not piece.strip("|-: ")


class Context:
    """Prose, lists, tables and JSON as readable lines, indexed by their terms.

    Args:
        chunks: The retrieved texts.
    """

    def __init__(self, chunks: Sequence[str]) -> None:
        found = (line for number, chunk in enumerate(chunks) for line in _lines(chunk, number))
        self.lines = list({(line.heading, line.text): line for line in found}.values())
        self._positions = {line: position for position, line in enumerate(self.lines)}
        self._sizes = [size(line.text) + 1 for line in self.lines]
        self._holders: defaultdict[str, dict[int, None]] = defaultdict(dict)
        for position, line in enumerate(self.lines):
            for term in terms(f"{line.heading} {line.text}"):
                self._holders[term][position] = None

    def select(self, text: str, budget: int, about: str = "") -> list[Line]:
        """The lines that bear most on a text, best first. Each adds terms that the others lack.

        Args:
            text: The sentence to find evidence for.
            budget: The most characters in all the lines together.
            about: What the sentence answers. Its terms count for less.
        """
        weights = dict.fromkeys(terms(about), 0.5) | dict.fromkeys(terms(text), 1.0)
        worth = {term: weights[term] * self._rarity(term) for term in sorted(weights)}
        holders = self._shortlist(worth)
        chosen: dict[int, None] = {}
        while True:
            gains = defaultdict(float, dict.fromkeys(range(min(len(self.lines), _SHORTLIST)), 0.0))
            for term, value in worth.items():
                for position in holders[term]:
                    gains[position] += value
            # A neighbour often names what "it" stands for, or gives an exception.
            for rank, position in enumerate(chosen, 1):
                for other in (position - 1, position + 1):
                    if self._chunk(other) == self._chunk(position):
                        gains[other] += 0.9 / rank
            fitting = [p for p in gains if p not in chosen and self._sizes[p] <= budget]
            if not fitting:
                return [self.lines[position] for position in chosen]
            best = max(fitting, key=lambda p: gains[p] / (200 + self._sizes[p]) ** 0.3)
            chosen[best] = None
            budget -= self._sizes[best]
            for term in terms(self.lines[best].text) & worth.keys():
                worth[term] *= 0.4

    def passage(self, lines: Sequence[Line]) -> str:
        """These lines as one text in the context's order, under their headings."""
        ordered = sorted(lines, key=self._positions.__getitem__)
        texts: list[str] = []
        for before, line in zip([None, *ordered], ordered, strict=False):
            shown = (before.heading, before.text.lstrip("# ")) if before else ()
            texts += [line.text] if line.heading in ("", *shown) else [line.heading, line.text]
        return " ".join(text + "." if text[-1].isalnum() else text for text in texts)

    def _chunk(self, position: int) -> int | None:
        return self.lines[position].chunk if 0 <= position < len(self.lines) else None

    def _rarity(self, term: str) -> float:
        """Inverse document frequency. Short words are common in any language, and count less."""
        holders = len(self._holders.get(term, ()))
        short = len(term) <= 3 and term.isascii() and term.isalpha()
        return math.log(1 + len(self.lines) / holders) * (0.4 if short else 1) if holders else 0.0

    def _shortlist(self, worth: dict[str, float]) -> dict[str, list[int]]:
        """Where each term is, among only the lines that are worth the most."""
        totals: defaultdict[int, float] = defaultdict(float)
        holders = {term: self._holders.get(term, {}) for term in worth}
        common = [term for term in worth if len(holders[term]) > _COMMON]
        for term, value in worth.items():
            for position in () if term in common else holders[term]:
                totals[position] += value
        for term in common:  # It only ranks lines that rarer terms found, or else its first few.
            found = totals.keys() & holders[term].keys() or islice(holders[term], _SHORTLIST)
            for position in found:
                totals[position] += worth[term]
        best = sorted(nlargest(_SHORTLIST, totals, key=totals.__getitem__))
        return {term: [p for p in best if p in holders[term]] for term in worth}


def _lines(chunk: str, number: int) -> Iterator[Line]:
    for line in _json_lines(chunk) if _is_json(chunk) else read(_pieces(chunk)):
        for part in parts(line.text):
            quote = part if part != line.text and part in line.quote else line.quote
            yield Line(part, quote, number, line.heading[:LINE])


def _pieces(text: str) -> list[str]:
    """A text's sentences. A table copied from a PDF has a line a cell, so figures join a label."""
    spans: list[list[int]] = []
    for start, end in sentence_spans(text):
        sentence = text[start:end]
        if spans and _FIGURES.fullmatch(sentence) and not re.search("[|\t]", sentence):
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [text[start:end] for start, end in spans]


def _is_json(chunk: str) -> bool:
    try:
        return isinstance(json.loads(chunk), dict | list)
    except (ValueError, RecursionError):
        return False


def _json_lines(chunk: str) -> Iterator[Line]:
    """A line for each run of short fields in one object, so that a record stays together."""
    path: list[str] = []
    key, key_start = "", None
    fields: list[tuple[str, int, int]] = []
    subjects: list[str] = []
    """The first field of each open object, which says whose the later fields are."""

    def flush() -> Iterator[Line]:
        if fields:
            name = next((f"{name}: " for name in reversed(path) if name), "")
            subject = next((s for s in reversed(subjects) if s), "")
            text = plain(name + ", ".join(field for field, _, _ in fields))
            quote = chunk[fields[0][1] : fields[-1][2]]
            yield Line(text, quote, heading="" if subject in text else subject)
            fields.clear()

    for token in _JSON_TOKEN.finditer(chunk):
        if token[2]:
            key, key_start = _KEY_BREAK.sub(" ", json.loads(token[1])).lower(), token.start()
            continue
        if token[0] in ("{", "["):
            yield from flush()
            path.append(key)
            subjects.append("")
        elif token[0] in ("}", "]"):
            yield from flush()
            del path[-1], subjects[-1]
        elif len(token[0]) > LINE / 3 and token[1]:
            yield from flush()
            for line in read(_pieces(json.loads(token[1]))):
                yield Line(line.text, line.quote if line.quote in chunk else token[0][1:-1])
        else:
            value = json.loads(token[1]) if token[1] else token[0]
            field = f"{key}: {value}" if key else value
            if sum(len(text) for text, _, _ in fields) + len(field) > LINE / 2:
                yield from flush()
            fields.append((field, token.start() if key_start is None else key_start, token.end()))
            subjects[-1] = subjects[-1] or (plain(field) if key and token[1] else "")
        key, key_start = "", None
