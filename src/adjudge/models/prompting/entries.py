"""Reads the entries of a reply's JSON: which item each is for, and its verdict and evidence."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from adjudge.models.prompting.forms import in_full
from adjudge.models.prompting.render import named_texts
from adjudge.questions import Check, Verdict

_ITEM_ID = re.compile(r"(?:item)?[\s_#]*(\d{1,6})\.?")
_LINE_NUMBER = re.compile(r"[0-9]{1,8}")
_LONGEST_QUOTE = 500


class InvalidValueError(ValueError):
    """Says what is wrong with one JSON value."""


def fields_of(value: Any) -> Mapping[str, Any]:
    """A JSON object's fields, with their names in lower case."""
    if not isinstance(value, dict):
        raise InvalidValueError("is not the JSON object that was asked for")
    fields = {key.strip().lower(): field for key, field in value.items()}
    if len(fields) < len(value):
        raise InvalidValueError("repeats a key")
    return fields


def reason_in(fields: Mapping[str, Any]) -> str:
    """The reason among these fields, or an empty one."""
    reason = fields.get("reason") or fields.get("explanation")
    # A lone surrogate, which JSON can spell, could be neither printed nor stored.
    return reason.strip().encode(errors="replace").decode() if isinstance(reason, str) else ""


def entries_of(value: Any, check: Check) -> list[tuple[int, Any]]:
    """Each entry and its item's number, from our forms or those that free judges drift into."""
    if isinstance(value, list):
        rows = [_row(row, check) if isinstance(row, list) else fields_of(row) for row in value]
        return [(_item_number(row.get("id", row.get("item"))), row) for row in rows]
    fields = fields_of(value)
    if all(key in check.verdicts and isinstance(group, list) for key, group in fields.items()):
        return [entry for label, group in fields.items() for entry in _group(label, group)]
    if "verdict" in fields and not any(map(_ITEM_ID.fullmatch, fields)):
        return [(_item_number(fields.get("id", 1)), fields)]
    for wrapper in ("rows", "verdicts", "items"):
        if list(fields) == [wrapper]:
            return entries_of(fields[wrapper], check)
    return [(_item_number(key), entry) for key, entry in fields.items() if _ITEM_ID.fullmatch(key)]


def _group(label: str, cells: Sequence[Any]) -> list[tuple[int, Any]]:
    """The items that are listed under a label. A reason may follow each one's number."""
    entries: list[tuple[int, Any]] = []
    for cell in cells:
        if entries and _is_words(cell):
            entries[-1] = entries[-1][0], {"verdict": label, "reason": cell}
        else:
            entries.append((_item_number(cell), label))
    return entries


def _is_words(cell: object) -> bool:
    return isinstance(cell, str) and not cell.isdigit()


def _row(row: Sequence[Any], check: Check) -> Mapping[str, Any]:
    """An item's number, then any lines, of which the first counts, its label and any reason."""
    labels = list(check.verdicts)
    words = [cell for cell in row[1:] if _is_words(cell) or cell in labels]
    if not 0 < len(words) <= 2 or any(word.lower() in labels for word in words[1:]):
        raise InvalidValueError("has a row without exactly one verdict")
    no_line = 0 if words[0] in check.neutral else None  # Only a neutral verdict needs no evidence.
    line = next((cell for cell in row[1:] if cell not in words), no_line)
    return {"id": row[0], "line": line, "verdict": words[0], "reason": "".join(words[1:])}


def _item_number(name: object) -> int:
    """0, which no item has, if it is not a number."""
    if type(name) is int:
        return name
    return int(match[1]) if (match := _ITEM_ID.fullmatch(str(name).lower())) else 0


_bare_verdict = lru_cache(maxsize=256)(Verdict)
"""Shared, since most of a long check's verdicts are only a label."""


def verdict_of(check: Check, entry: Any, lines: Sequence[str]) -> Verdict:
    """One entry's verdict. A user's own judge may give a quote in place of a line, or neither."""
    if isinstance(entry, str):
        return _bare_verdict(entry if entry in check.verdicts else _label(entry, check))
    try:
        fields = in_full(fields_of(entry), check.verdicts)
    except ValueError as problem:
        raise InvalidValueError(str(problem)) from None
    said = fields.get("verdict")
    label = said if isinstance(said, str) and said in check.verdicts else _label(said, check)
    line = _line(fields["line"], lines) if lines and "line" in fields else None
    return Verdict(label, reason_in(fields), None, line or _quote(fields.get("quote"), check))


def _line(said: object, lines: Sequence[str]) -> str | None:
    """The line that a verdict names, or `None` for 0."""
    if not _LINE_NUMBER.fullmatch(str(said)) or (number := int(str(said))) > len(lines):
        raise InvalidValueError(f"gives the line {said!r:.40}, not a number from 0 to {len(lines)}")
    return lines[number - 1].strip()[:_LONGEST_QUOTE] if number else None


def _label(said: object, check: Check) -> str:
    """A label in any case and punctuation, alone or before a comment that names no other."""
    if isinstance(said, bool):
        said = "yes" if said else "no"
    if isinstance(said, str) and "?" not in said:
        labels = {_words(label): label for label in check.verdicts}
        head, *comment = re.split(r"[,.:;(—]|\s-\s", said, maxsplit=1)
        if _words(said) in labels:
            return labels[_words(said)]
        rest = f" {_words(''.join(comment))} "
        hedged = re.search(r" (?:but|although|though|however|or|partly|partially|not) ", rest)
        if _words(head) in labels and not hedged and not any(f" {w} " in rest for w in labels):
            return labels[_words(head)]
    raise InvalidValueError(f"gives {said!r:.60}, which is not one of: {', '.join(check.verdicts)}")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _quote(said: object, check: Check) -> str | None:
    """The material's own words, if the quote is really there. The context, where there is one."""
    if not isinstance(said, str) or not (words := said.strip().strip('"“”…').strip()):
        return None
    anywhere = "context" not in check.material
    texts = [text for name, text in named_texts(check.material) if anywhere or name == "context"]
    if any(words in text for text in texts):
        return words
    wanted = " ".join(words.lower().split()).rstrip(".")
    for text in texts:
        if wanted and wanted in _plain(text):
            pattern = r"\s+".join(map(re.escape, wanted.split()))
            if match := re.search(pattern, text, re.IGNORECASE):
                return match[0]
    return None


@lru_cache(maxsize=16)
def _plain(text: str) -> str:
    """Kept, because each item's quote is looked for in the same texts."""
    return " ".join(text.lower().split())
