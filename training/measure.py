"""Score labelled rows with the embedded judge, and print its agreement with their labels."""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import written
from scipy.stats import spearmanr
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from adjudge import evaluate
from adjudge.metrics import create_metric
from adjudge.test_case import LLMTestCase
from examples import Row, is_held_out, is_used, rows

_FIELDS = ("input", "actual_output", "expected_output", "retrieval_context")


def chat_rows(folder: Path, metric: str, english: bool) -> Iterator[Row]:
    """Rows for one metric from model-written knowledge bases."""
    for question in written.questions(*sorted(folder.glob("*.txt"))):
        if (question.language == "en") != english:
            continue
        row = {"source": question.source, "group": question.language, "input": question.input}
        row |= {"expected_output": question.expected, "retrieval_context": question.chunks}
        useful = [chunk for chunk in question.chunks if is_used(chunk, question)]
        others = [chunk for chunk in question.chunks if chunk not in useful]
        if metric == "contextual-precision" and useful:
            for chunk in question.chunks:
                yield row | {"retrieval_context": [chunk], "label": int(chunk in useful)}
        elif metric == "contextual-recall" and useful and others:
            yield row | {"label": 1}
            yield row | {"retrieval_context": others, "label": 0}
        elif not metric.startswith("contextual"):
            for reply in question.replies:
                grounded = not any(tag[0] in "CU" for tag, _ in reply.pieces)
                label = reply.correct if metric == "correctness" else grounded
                yield row | {"actual_output": reply.text, "label": int(bool(label))}


def figures(scored: list[Row], pooled: bool) -> str:
    """Each statistic as a mean of groups, with a 95% interval from resampling the sources."""
    statistics: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
        "AUC": roc_auc_score,
        "at 0.5": lambda labels, scores: balanced_accuracy_score(labels, scores >= 0.5),
    }
    if any(0 < row["label"] < 1 for row in scored):
        statistics = {"Spearman": lambda labels, scores: spearmanr(labels, scores).statistic}
    groups: defaultdict[str, defaultdict[str, list[tuple[float, float]]]]
    groups = defaultdict(lambda: defaultdict(list))
    for row in scored:
        groups["all" if pooled else row["group"]][row["source"]].append(
            (row["label"], row["score"])
        )
    rng, shown = np.random.default_rng(0), []
    for name, statistic in statistics.items():
        whole, draws = {}, []
        for group, by_source in groups.items():
            sources = [np.array(pairs) for pairs in by_source.values()]
            whole[group] = statistic(*np.concatenate(sources).T)
            picks = rng.integers(len(sources), size=(300, len(sources)))
            samples = [np.concatenate([sources[n] for n in pick]).T for pick in picks]
            draws.append([statistic(*s) if np.ptp(s[0]) else np.nan for s in samples])
        low, high = np.nanpercentile(np.nanmean(draws, 0), [2.5, 97.5])
        each = ", ".join(f"{group} {value:.2f}" for group, value in sorted(whole.items()))
        shown.append(f"{name} {np.mean([*whole.values()]):.3f} ({low:.3f} to {high:.3f}) [{each}]")
    return "; ".join(shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("metric")
    parser.add_argument("data", type=Path, help="a public set's JSONL file, or a folder of data/")
    parser.add_argument("--other-languages", action="store_true", help="of a folder: not English")
    parser.add_argument("--tuning", action="store_true", help="of a file: the half not held out")
    parser.add_argument("--rows", type=int, help="the most rows of each group")
    parser.add_argument("--pooled", action="store_true", help="treat all groups as one")
    parser.add_argument("--save", type=Path, help="write each row and its score here")
    options = parser.parse_args()
    if options.data.is_dir():
        found = list(chat_rows(options.data, options.metric, not options.other_languages))
    else:
        found = [row for row in rows(options.data) if is_held_out(row) != options.tuning]
    groups = sorted({row["group"] for row in found})
    found = [r for g in groups for r in [r for r in found if r["group"] == g][: options.rows]]
    cases = [LLMTestCase(**{name: row.get(name) for name in _FIELDS}) for row in found]
    metric = create_metric(options.metric, model="embedded")
    run = evaluate(cases, [metric], display=False, save=False)
    for row, result in zip(found, run.test_results, strict=True):
        [outcome] = result.metrics_data
        # What claims nothing passes, and an error counts against the judge.
        row["score"] = (
            1 - row["label"] if outcome.error else 1.0 if outcome.score is None else outcome.score
        )
        row["error"] = outcome.error
        row["verdicts"] = [(e.text, e.verdict, e.probability) for e in outcome.evidence]
    if options.save:
        options.save.write_text("".join(json.dumps(row) + "\n" for row in found))
    errors = sum(bool(row["error"]) for row in found)
    print(f"{options.metric}, {options.data.name}: {len(found)} rows, {errors} errors,", end=" ")
    print(figures(found, options.pooled))


if __name__ == "__main__":
    main()
