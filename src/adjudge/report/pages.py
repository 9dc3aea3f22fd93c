"""The templates that the HTML report and the viewer share, and what they may call."""

from __future__ import annotations

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from adjudge._internal.printing import percent, plural
from adjudge.images import PLACEHOLDER
from adjudge.report import changes, overview, standings
from adjudge.report.annotations import TONES, Annotations
from adjudge.report.highlight import Highlighter
from adjudge.report.payloads import PayloadReader, arguments_line, literal
from adjudge.report.wording import score_text, sentence
from adjudge.store.outcome import OUTCOMES, outcome
from adjudge.text import shorten
from adjudge.transcript import transcript_of

TEMPLATES = Path(__file__).with_name("templates")


def environment(*folders: Path, max_text: int, max_items: int) -> Environment:
    """A page shows this many characters of a text and items of a list, and counts the rest."""
    pages = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.globals.update(
        MAX_TEXT=max_text,
        MAX_ITEMS=max_items,
        OUTCOMES=OUTCOMES,
        Highlighter=Highlighter,
        overview=overview,
        changes=changes,
        standings=standings,
        TONES=TONES,
        Annotations=Annotations,
        PayloadReader=PayloadReader,
    )
    pages.filters.update(
        outcome=outcome,
        score_text=score_text,
        shorten=shorten,
        percent=percent,
        plural=plural,
        sentence=sentence,
        thousands="{:,}".format,
        score=lambda score: "–" if score is None else f"{score:.2f}",
        words=lambda name: name.replace("_", " "),
        when=lambda moment: f"{datetime.fromisoformat(moment).astimezone():%d %b %Y, %H:%M %Z}",
        seconds=lambda time: f"{time * 1000:.0f} ms" if time < 1 else f"{time:,.1f} s",
        name_images=lambda text: PLACEHOLDER.sub(lambda found: f"[image {found[1][:6]}]", text),
        readable=_readable,
        halves=_halves,
        arguments_line=arguments_line,
        answer=lambda case: transcript_of(case).answer or "",
    )
    pages.tests["failing"] = lambda result: (
        bool(result.failure)
        or any(outcome(data) == "failed" and not data.report_only for data in result.metrics_data)
    )
    return pages


def _halves(name: str) -> tuple[str, str]:
    """A name's start, which a narrow page may cut, and the end that tells it from its siblings."""
    cut = name.find("[") if name.endswith("]") else -1
    if cut < 0:
        cut = len(name) - 20 if len(name) > 40 else len(name)
    return name[:cut][:300], name[cut:][-300:]


def _readable(value: Any) -> str:
    if isinstance(value, str):
        return value
    line = literal(value)
    return line if len(line) <= 80 else json.dumps(json.loads(line), ensure_ascii=False, indent=2)
