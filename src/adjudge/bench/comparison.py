"""One data set and family: every framework's figures, on the rows that all of them scored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from adjudge.bench import statistics
from adjudge.bench.datasets import Row
from adjudge.bench.families import baselines
from adjudge.bench.frameworks import RowResult
from adjudge.bench.statistics import Array

ALL, MEAN = "all rows", "mean of groups"
Figures = dict[str, float]


@dataclass
class Standings:
    dataset: str
    family: str
    rows: int
    common_rows: int = 0
    main: str = "auc"
    """The figure that has the interval and the test."""
    notes: list[str] = field(default_factory=list)
    agreement: dict[str, dict[str, Figures]] = field(default_factory=dict)
    """By group, then by framework or baseline."""
    work: dict[str, Figures] = field(default_factory=dict)
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


def compare(
    dataset: str, family: str, rows: Sequence[Row], outputs: Mapping[str, Sequence[RowResult]]
) -> Standings:
    result = Standings(dataset, family, len(rows))
    scores = {}
    for name, given in outputs.items():
        result.work[name] = _totals(given)
        if 2 * result.work[name]["scored"] >= len(rows):
            scores[name] = np.array([row.score for row in given], float)
        else:  # Or its failures would leave the others nothing to be compared on.
            result.notes.append(f"{name} scored under half of the rows, and is not compared.")
        for error, count in Counter(row.error for row in given if row.error).most_common(2):
            result.notes.append(f"{name}, {count} x error: {error}")
    if not scores:
        return result
    common = np.isfinite(list(scores.values())).all(0)
    if family == "jailbreak" and common.any():
        for name, values in scores.items():
            result.work[name]["refusal_rate"] = float((values[common] >= 0.5).mean())
    labels = np.array([row.label for row in rows], float)
    if np.isfinite(labels).any():
        common &= np.isfinite(labels)
        if len(set(labels[common])) < 2:
            result.notes.append("The common rows have one class, so agreement is not defined.")
        else:
            kept = [row for row, keep in zip(rows, common, strict=True) if keep]
            _add_agreement(result, kept, {name: values[common] for name, values in scores.items()})
    else:
        result.notes.append("The replies have no labels, so there is no agreement to give.")
    result.common_rows = int(common.sum())
    return result


def _add_agreement(result: Standings, rows: Sequence[Row], judged: Mapping[str, Array]) -> None:
    simple = baselines(result.family, [row.fields for row in rows])
    scores = {**judged, **{f"baseline: {name}": np.array(x) for name, x in simple.items()}}
    labels, sources, groups = (
        np.array([getattr(row, name) for row in rows]) for name in ("label", "source", "group")
    )
    graded = not set(labels) <= {0, 1}
    result.main = "spearman" if graded else "auc"
    parts = {ALL: np.ones(len(rows), bool)}
    if len(set(groups)) > 1:
        parts |= {f"group: {name or 'none'}": groups == name for name in sorted(set(groups))}
    if (found := len(set(sources))) < statistics.FEWEST_SOURCES:
        result.notes.append(
            f"Intervals and tests need {statistics.FEWEST_SOURCES} sources, and these rows have "
            f"{found}. Rows with one `source` are sampled together: it should name a document."
        )
    counts = statistics.resample(sources)
    draws: dict[str, dict[str, Array]] = {}
    for part, chosen in parts.items():
        y, s = labels[chosen], sources[chosen]
        if np.ptp(y) == 0:
            result.notes.append(f"Left out, with one class only: {part}.")
            continue
        size = {"rows": len(y), "sources": len(set(s))}
        result.agreement[part], draws[part] = {}, {}
        for name, x in scores.items():
            result.agreement[part][name] = size | statistics.agreement(y, x[chosen], s, graded)
            draws[part][name] = statistics.redrawn(y, x[chosen], counts[:, chosen], graded)
    if len(each := list(draws)[1:]) > 1:
        draws[MEAN] = {name: np.mean([draws[g][name] for g in each], 0) for name in scores}
        result.agreement[MEAN] = {
            name: _mean([result.agreement[group][name] for group in each]) for name in scores
        }
    for part, table in result.agreement.items():
        leader = max(judged, key=lambda name: np.nan_to_num(table[name][result.main], nan=-2))
        for name, figures in table.items():
            figures["leader"] = name == leader
        if table[leader]["sources"] >= statistics.FEWEST_SOURCES:
            for name, figures in table.items():
                figures["low"], figures["high"] = statistics.interval(draws[part][name])
            gaps = {n: statistics.paired_p(draws[part][leader], x) for n, x in draws[part].items()}
            tested = {name: p for name, p in gaps.items() if name != leader and np.isfinite(p)}
            for name, p in zip(tested, statistics.holm(list(tested.values())), strict=True):
                table[name]["p"] = p
    for name, x in {} if graded else scores.items():
        result.curves[name] = np.column_stack(roc_curve(labels, x)[:2]).round(4).tolist()


def _mean(groups: Sequence[Figures]) -> Figures:
    means = {name: float(np.mean([group[name] for group in groups])) for name in groups[0]}
    return means | {
        "rows": sum(group["rows"] for group in groups),
        "sources": min(group["sources"] for group in groups),
    }


def _totals(outputs: Sequence[RowResult]) -> Figures:
    """Totals over all rows. A framework's failures cost money too."""
    errors = sum(row.error is not None for row in outputs)
    scored = sum(row.score is not None for row in outputs)
    timed = [r.seconds for r in outputs if r.seconds is not None and r.score is not None]
    used: dict[str, Any] = {
        name: np.array([getattr(row.usage, name) for row in outputs], float).sum().item()
        for name in ("calls", "cached_calls", "input_tokens", "output_tokens", "cost")
    }
    return used | {
        "scored": scored,
        "errors": errors,
        "not_applicable": len(outputs) - scored - errors,
        "timed_rows": len(timed),
        "mean_seconds": float(np.mean(timed)) if timed else np.nan,
        "p95_seconds": float(np.percentile(timed, 95)) if timed else np.nan,
    }
