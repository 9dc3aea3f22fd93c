"""The benchmark's tables, and the files in its folder."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from adjudge.bench.comparison import ALL, Figures, Standings

Table = tuple[list[str], list[list[str]]]
FILES = ("scores.jsonl", "results.json", "results.md", "report.html", "run_manifest.json")

_AGREEMENT = {
    "auc": "ROC-AUC",
    "spearman": "Spearman",
    "best_f1": "Best F1",
    "held_out_f1": "Held-out F1",
    "balanced_accuracy": "Bal. acc. at 0.5",
    "best_balanced_accuracy": "Best bal. acc.",
}
_WORK = {
    "refusal_rate": ("Refusal rate", ".1%"),
    "scored": ("Scored", ",.0f"),
    "errors": ("Errors", ",.0f"),
    "not_applicable": ("Not applicable", ",.0f"),
    "calls": ("Calls", ",.0f"),
    "cached_calls": ("From cache", ",.0f"),
    "input_tokens": ("Tokens in", ",.0f"),
    "output_tokens": ("Tokens out", ",.0f"),
    "cost": ("Cost, $", ".4f"),
    "timed_rows": ("Rows timed", ",.0f"),
    "mean_seconds": ("Mean, s", ".2f"),
    "p95_seconds": ("p95, s", ".2f"),
}


def title(result: Standings) -> str:
    compared = f"compared on {result.common_rows:,} of {result.rows:,} rows"
    return f"{result.dataset}, {result.family}: {compared}"


def tables(result: Standings) -> Iterator[Table]:
    if result.agreement:
        others = [n for n in _AGREEMENT if n != result.main] if result.main == "auc" else []
        headings = ["Rows", "Evaluator", _AGREEMENT[result.main], "95% interval", "p, to leader"]
        yield (
            headings + [_AGREEMENT[name] for name in others],
            [
                [
                    f"{part} ({figures['rows']:,})",
                    name,
                    _number(figures, result.main),
                    _interval(figures),
                    "leader" if figures["leader"] else _number(figures, "p"),
                    *(_number(figures, other) for other in others),
                ]
                for part, table in result.agreement.items()
                for name, figures in table.items()
            ],
        )
    if result.work:
        shown = [name for name in _WORK if any(name in work for work in result.work.values())]
        yield (
            ["Framework", *(_WORK[name][0] for name in shown)],
            [
                [framework, *(_number(work, name, _WORK[name][1]) for name in shown)]
                for framework, work in result.work.items()
            ],
        )


def _number(figures: Figures, name: str, spec: str = ".3f") -> str:
    value = figures.get(name, math.nan)
    return "-" if math.isnan(value) else format(value, spec)


def _interval(figures: Figures) -> str:
    low, high = _number(figures, "low"), _number(figures, "high")
    return "-" if low == high == "-" else f"{low} to {high}"


def write(
    out: Path, results: Sequence[Standings], raw: Sequence[Any], manifest: Mapping[str, Any]
) -> None:
    figures = json.loads(json.dumps([asdict(r) for r in results]), parse_constant=lambda _: None)
    texts = (
        "".join(f"{json.dumps(line)}\n" for line in raw),
        json.dumps({"format_version": 1, "comparisons": figures}),
        "\n".join(_markdown(results, manifest)),
        _page(results, manifest),
        json.dumps(manifest, indent=2),
    )
    for name, text in zip(FILES, texts, strict=True):
        (out / name).write_text(text, "utf-8", "replace")


def _markdown(results: Sequence[Standings], manifest: Mapping[str, Any]) -> Iterator[str]:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&!]", r"\\\g<0>", " ".join(text.split()))

    yield f"# Agreement with labels\n\nJudge: {plain(manifest['judge'])}\n"
    for result in results:
        yield f"## {plain(title(result))}\n"
        for headings, rows in tables(result):
            for cells in (headings, ["---"] * len(headings), *rows):
                yield f"| {' | '.join(map(plain, cells))} |"
            yield ""
        yield "".join(f"- {plain(note)}\n" for note in result.notes)


def _page(results: Sequence[Standings], manifest: Mapping[str, Any]) -> str:
    import jinja2

    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    return template.render(
        results=results, manifest=manifest, title=title, tables=tables, costs=_costs
    )


def _costs(result: Standings) -> dict[str, Any] | None:
    """Agreement against dollars, or against tokens where the judge has no known price."""
    figures = {n: f for n, f in result.agreement.get(ALL, {}).items() if n in result.work}
    for unit, names in (("Dollars", ["cost"]), ("Tokens", ["input_tokens", "output_tokens"])):
        spent = [sum(result.work[n][name] for name in names) / result.rows for n in figures]
        if sum(spent) > 0:
            points = [
                (name, cost / max(spent), f[result.main], f.get("low"), f.get("high"))
                for (name, f), cost in zip(figures.items(), spent, strict=True)
            ]
            return {"unit": unit, "most": max(spent) * 1000, "points": points}
    return None
