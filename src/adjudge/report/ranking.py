"""A ranking of runs, on the terminal or as a file."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from adjudge._internal.atomic import atomic_write
from adjudge._internal.serialize import to_json
from adjudge.analysis.ranking import Ranking
from adjudge.dataset.cells import escape_cell
from adjudge.errors import InputError
from adjudge.report import standings
from adjudge.report.html import standalone
from adjudge.report.markdown import code, table_lines
from adjudge.report.terminal import print_table, say


def print_ranking(ranking: Ranking) -> None:
    print_table(*standings.ranking_table(ranking)[:2])
    say(standings.basis(ranking), "dim")
    if (slices := standings.slices_table(ranking)).rows:
        say()
        print_table(slices.headings, slices.rows)
    say(f"\n{' '.join(standings.conclusion(ranking)).strip()}", "bold")


def _markdown(ranking: Ranking) -> bytes:
    name, rest = standings.conclusion(ranking)
    lines = ["## Ranking\n", f"**{f'{code(name)} ' if name else ''}{rest}**\n"]
    lines += [*table_lines(standings.ranking_table(ranking)), f"\n{standings.basis(ranking)}\n"]
    if (slices := standings.slices_table(ranking)).rows:
        lines += [*table_lines(slices), ""]
    return "\n".join(lines).encode(errors="replace")


def _csv(ranking: Ranking) -> bytes:
    data, table = io.BytesIO(), standings.ranking_table(ranking)
    rows = (
        [escape_cell(cell) * (cell != "-") for cell in row] for row in (table.headings, *table.rows)
    )
    csv.writer(codecs.getwriter("utf-8-sig")(data, "replace")).writerows(rows)
    return data.getvalue()


_FORMATS: dict[str, Callable[[Ranking], bytes]] = {
    ".md": _markdown,
    ".html": lambda ranking: standalone("ranking_report.html", ranking=ranking),
    ".json": lambda ranking: to_json(ranking, indent=1),
    ".csv": _csv,
}


def check_ranking_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Can't write a ranking to {path}: use one of {', '.join(_FORMATS)}.")


def write_ranking(ranking: Ranking, path: str | PathLike[str]) -> None:
    """Write a ranking in the format that the extension names."""
    check_ranking_path(path := Path(path))
    with atomic_write(path) as draft:
        draft.write_bytes(_FORMATS[path.suffix.lower()](ranking))
