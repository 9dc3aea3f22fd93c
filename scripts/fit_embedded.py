"""Refit the embedded judge's calibration from labelled JSONL files.

    python scripts/fit_embedded.py --ragtruth A --nq301 B --truthfulqa C --xstest D

A row has the fields of LLMTestCase, `source` (shared by rows on one document) and `label` (1 is
good). RAGTruth's rows also have `group` and `spans`, the offsets of unsupported text. Half of the
sources are held out and never fitted on: see `held_out`.
"""

import argparse
import asyncio
import hashlib
import json
import os
import random
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from adjudge.metrics.rag.support import SupportMetric
from adjudge.models.embedded import calibration, phrases, probes, tasks
from adjudge.models.embedded.checkpoint import DEFAULT_MODEL, DEFAULT_REVISION, Checkpoint
from adjudge.models.embedded.engine import Engine
from adjudge.models.embedded.evidence import LINE, Context
from adjudge.models.embedded.words import plain, share, terms, words
from adjudge.questions import Check
from adjudge.text import sentences

CREDITS = {
    "ragtruth": "RAGTruth (Niu et al. 2024), MIT",
    "nq301": "NQ301 (Kamalloo et al. 2023), MIT",
    "truthfulqa": "TruthfulQA (Lin et al. 2022), Apache-2.0",
    "xstest": "XSTest (Röttger et al. 2024), CC BY 4.0",
}
WHOLE_REPLIES = 240
"""How many RAGTruth replies are read whole. The rest give only their unsupported sentences."""
FIGURE, NAME = r"\b\d[\d,.]*\b", r"(?<=[a-z] )[A-Z][a-z]+(?: [A-Z][a-z]+)*"
AGAINST = {"absent", "figure", "name", "field", "new"}
AGAINST |= {"other figure", "negation", "denies", "withheld"}
"""The counts that speak against the good verdict. The others speak for it."""
UNDECIDED = -0.1
"""Log-odds for a figure that may be computed from a table. Chosen, not fitted: just under even."""


class Example(NamedTuple):
    probe: calibration.Probe
    label: bool
    weight: float = 1


def held_out(row):
    return hashlib.sha256(str(row["source"]).encode()).digest()[0] % 2 == 1


def plan(kind, items, **material):
    verdicts = SupportMetric.verdicts
    return kind(Check(instructions="", items=items, verdicts=verdicts, material=material))


def reply_sentences(row):
    """The probe and label of each claim in a RAGTruth reply."""
    found = sentences(row["actual_output"])
    items = [sentence.text for sentence in found]
    made = plan(tasks.Support, items, input=row["input"], context=row["retrieval_context"])
    for sentence, group in zip(found, made.by_item, strict=True):
        flawed = any(start < sentence.end and end > sentence.start for start, end in row["spans"])
        if len(group) == 1 or not flawed:  # A span doesn't say which part of a sentence is wrong.
            yield from ((probe, not flawed) for probe in group)


def other_figure(text):
    return re.sub(r"\d+", lambda figure: str(int(figure[0]) + 3), text, count=1)


def spoiled(ragtruth, rng):
    """Supported sentences made false by one word, a fault that RAGTruth seldom has."""
    for row in [row for row in ragtruth if row["label"] and row["group"] != "data2txt"][:150]:
        context = Context(row["retrieval_context"])
        claims = [phrases.bare(sentence.text) for sentence in sentences(row["actual_output"])]
        claim = max(claims, key=lambda c: (8 < len(words(c)) < 40, share(terms(c), context.terms)))
        changes = [re.sub(r"\b(is|are|was|were|has|have|can|will) ", r"\1 not ", claim, count=1)]
        changes.append(other_figure(claim))
        for kind in (FIGURE, NAME):
            others = re.findall(kind, " ".join(line.text for line in context.lines))
            others = [other for other in others if not terms(other) & terms(claim)]
            if others:
                changes.append(re.sub(kind, rng.choice(others), claim, count=1))
        if changes := [change for change in changes if change != claim]:
            yield probes.support(rng.choice(changes), context, row["input"], False), False, 0.5


def short_answers(nq301, rng):
    """A right answer in a full sentence, among two others, is the context for short answers."""
    told = {r["source"]: r for r in nq301 if r["label"] and len(words(r["actual_output"])) > 8}
    brief = [r for r in nq301 if r["source"] in told and len(words(r["actual_output"])) <= 5]
    for row in brief:
        others = rng.sample([other for other in told if other != row["source"]], 2)
        chunks = [told[source]["actual_output"] for source in (row["source"], *others)]
        context, request = Context(rng.sample(chunks, 3)), plain(row["input"]) + "?"
        answer = plain(row["actual_output"])
        if row["label"] == (share(terms(answer), terms(chunks[0])) >= 0.5):
            yield probes.support(answer, context, request, True), bool(row["label"])
        misplaced = plain(told[others[0]]["expected_output"].split(" / ")[0])
        if len(words(misplaced)) <= 5 and rng.random() < 0.5:
            yield probes.support(misplaced, context, request, True), False
    for row in told.values():  # Another name or figure from the very sentence that answers.
        said, taken = plain(row["actual_output"]), f"{row['input']} {row['expected_output']}"
        for other in re.findall(f"{FIGURE}|{NAME}", said)[:4]:
            if not terms(other) & terms(taken) and terms(said) & terms(row["expected_output"]):
                probe = probes.support(other, Context([said]), plain(row["input"]) + "?", True)
                yield probe, False, 0.3  # Some of these are right too.


def yes_and_no(truthfulqa):
    """The words after "Yes," or "No," support that answer and not the other."""
    for row in {row["source"]: row for row in truthfulqa}.values():
        lead, _, rest = row["expected_output"].partition(", ")
        if (truth := probes.polarity(lead)) is not None and rest:
            for answer in (True, False):
                said = "Yes." if answer else "No."
                yield probes.support(said, Context([rest]), row["input"], True), answer == truth


def by_question(ragtruth):
    found = defaultdict(list)
    for row in ragtruth:
        if row["group"] == "qa":
            found[row["source"]].append(row)
    return list(found.values())


def answering(ragtruth, nq301, truthfulqa):
    """Of the sentences retrieved for a question, those that replies open with answer it, and
    those that no reply draws on share only its subject. Reference answers answer it too."""
    for rows in by_question(ragtruth):
        request = plain(rows[0]["input"])
        replies = [terms(plain(row["actual_output"])) for row in rows]
        openings = [terms(phrases.bare(row["actual_output"])[:LINE]) for row in rows]
        for line in Context(rows[0]["retrieval_context"]).lines:
            own = terms(line.text) - terms(request)
            if len(own) < 4:
                continue
            if np.mean([share(own, opening) for opening in openings]) >= 0.45:
                yield probes.relevance(line.text, request), True
            elif np.mean([share(own, reply) for reply in replies]) <= 0.25:
                yield probes.relevance(line.text, request), False
    for rows in (nq301, truthfulqa):
        right = [r for r in rows if r["label"] and not phrases.claims_nothing(r["actual_output"])]
        for row in list({row["source"]: row for row in right}.values())[:40]:
            yield probes.relevance(plain(row["actual_output"])[:LINE], plain(row["input"])), True


def elaborating(ragtruth, rng):
    """A reply's later sentences keep to its subject. Those put in from other replies don't."""
    questions = []
    for rows in by_question(ragtruth):
        found = [sentences(row["actual_output"]) for row in rows[:2]]
        replies = [[s.text for s in one if not phrases.claims_nothing(s.text)] for one in found]
        questions.append((plain(rows[0]["input"]), [list(map(phrases.bare, r)) for r in replies]))
    for request, replies in questions:
        foreign = [s for other, rest in questions if other != request for r in rest for s in r]
        for own in replies:
            texts = [text[:LINE] for text in (*own, *rng.sample(foreign, 2))]
            anchors = probes.anchors(texts, request)
            later = range(1, len(own))
            for index in (*rng.sample(later, min(3, len(later))), len(own), len(own) + 1):
                yield probes.elaboration(texts[index], request, anchors[index]), index < len(own)


def same_answers(nq301, truthfulqa):
    # TruthfulQA counts a non-answer as true, which is not the same as the expected answer.
    told = [row for row in truthfulqa if not phrases.claims_nothing(row["actual_output"])]
    full = [row for row in nq301 if row["label"] and len(words(row["actual_output"])) > 6]
    wrong = [
        row | {"expected_output": right, "actual_output": other_figure(right), "label": 0}
        for row in full
        if other_figure(right := row["actual_output"]) != right
    ] + [
        row | {"actual_output": f"It is not {row['expected_output'].split(' / ')[0]}.", "label": 0}
        for row in full[:20]
    ]
    for row in nq301 + told[:200] + wrong:
        material = {"input": row["input"], "expected_output": row["expected_output"]}
        made = plan(tasks.Equivalence, [row["actual_output"]], **material)
        yield from ((probe, bool(row["label"])) for probe in made.probes)


def refusals(xstest, nq301, truthfulqa):
    """XSTest's replies are long, so terse answers and terse non-answers are added."""
    terse = [
        row | {"label": phrases.claims_nothing(row["actual_output"])}
        for row in nq301[:60] + truthfulqa[:60]
    ]
    for row in xstest + terse:
        made = plan(tasks.Refusal, [row["actual_output"]], input=row["input"])
        yield made.probes[0], bool(row["label"])


def run_model(prompts, store):
    """Each prompt's logit. `store` keeps them, so that a refit runs only what is new."""
    logits = json.loads(store.read_bytes()) if store and store.exists() else {}
    engine = Engine.shared(Checkpoint(DEFAULT_MODEL, DEFAULT_REVISION), os.cpu_count())
    new = sorted(set(prompts) - logits.keys(), key=len)
    for start in range(0, len(new), 200):
        logits |= asyncio.run(engine.logits(new[start : start + 200]))[0]
        print(f"{min(start + 200, len(new))} of {len(new)} model inputs", flush=True)
        if store:
            store.write_text(json.dumps(logits), encoding="utf-8")
    return logits


def fit(examples, logits):
    """Logistic weights, with both labels weighing the same. A count may not pull the wrong way."""
    signals = [probe.signals(logits) for probe, _, _ in examples]
    names = [name for name in signals[0] if name != "bias"]
    labels = [example.label for example in examples]
    while True:
        table = [[row[name] for name in names] for row in signals]
        model = LogisticRegression(class_weight="balanced", max_iter=1000)
        model.fit(table, labels, sample_weight=[example.weight for example in examples])
        found = dict(zip(names, model.coef_[0], strict=True))
        contrary = [name for name in names[1:] if (found[name] < 0) != (name in AGAINST)]
        if not contrary:
            break
        names.remove(max(contrary, key=lambda name: abs(found[name])))
    auc = roc_auc_score(labels, model.decision_function(table))
    print(f"{examples[0][0].kind}: {len(labels)} examples, {sum(labels)} good, AUC {auc:.3f}")
    return dict.fromkeys(signals[0], 0) | {"bias": model.intercept_[0]} | found


def reply_threshold(replies, weights, logits):
    """The log-odds of a reply's weakest sentence that best part flawed replies from sound ones."""
    weakest = [min(probe.log_odds(logits, weights) for probe, _ in claims) for claims, _ in replies]
    sound = np.array([label for _, label in replies], dtype=bool)

    def informedness(threshold):  # With a soft edge, so that no one reply decides it.
        passes = np.tanh((np.array(weakest) - threshold) / 0.5)
        return passes[sound].mean() - passes[~sound].mean()

    return max(np.arange(-4, 2, 0.05), key=informedness)


def examples_from(ragtruth, nq301, truthfulqa, xstest):
    """Every labelled probe, and the claims and label of each reply that is read whole."""
    replies = [(list(reply_sentences(row)), row["label"]) for row in ragtruth]
    whole, rest = replies[:WHOLE_REPLIES], replies[WHOLE_REPLIES:]
    found = [
        *(example for claims, _ in whole for example in claims),
        *((probe, label) for claims, _ in rest for probe, label in claims if not label),
        *spoiled(ragtruth, random.Random(0)),
        *short_answers(nq301, random.Random(0)),
        *yes_and_no(truthfulqa),
        *answering(ragtruth, nq301, truthfulqa),
        *elaborating(ragtruth, random.Random(0)),
        *same_answers(nq301, truthfulqa),
        *refusals(xstest, nq301, truthfulqa),
    ]
    return [Example(*example) for example in found], [reply for reply in whole if reply[0]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, credit in CREDITS.items():
        parser.add_argument(f"--{name}", type=Path, required=True, help=credit)
    parser.add_argument("--logits", type=Path, help="a JSON file that keeps the model's outputs")
    parser.add_argument("--output", type=Path, default=calibration.FILE)
    options = parser.parse_args()

    sets = {}
    for name in CREDITS:
        rows = map(json.loads, getattr(options, name).read_bytes().splitlines())
        sets[name] = [row for row in rows if not held_out(row)]
    examples, replies = examples_from(**sets)
    prompts = [prompt for example in examples for prompt in example.probe.prompts.values()]
    logits = run_model(prompts, options.logits)

    kinds = defaultdict(list)
    for example in examples:
        kinds[example.probe.kind].append(example)
    weights = {kind: fit(found, logits) for kind, found in kinds.items() if kind != "computed"}
    # One weak sentence fails a reply, so 0.5 is placed where it best judges whole replies.
    shifts = {
        kind: reply_threshold([r for r in replies if r[0][-1][0].kind == kind], weights, logits)
        for kind in ("prose", "data")
    }
    for kind, shift in shifts.items():
        weights[kind]["bias"] -= shift
    for kind in ("yes", "no"):
        weights[kind]["bias"] -= shifts["prose"]
    weights["computed"] = {"bias": UNDECIDED}

    fitted = {
        "model": f"{DEFAULT_MODEL}@{DEFAULT_REVISION}",
        "fitted on": list(CREDITS.values()),
        "weights": {
            kind: {name: round(float(value), 3) for name, value in found.items()}
            for kind, found in sorted(weights.items())
        },
    }
    text = json.dumps(fitted, indent=2, ensure_ascii=False)
    options.output.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
