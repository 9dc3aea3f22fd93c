"""Turn labelled rows into the prompts and labels that the judge is trained on."""

from __future__ import annotations

import hashlib
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import written
from written import DATA, Question, Reply

from adjudge.models.embedded import prompts
from adjudge.models.embedded.prompts import Sentence, TextPair, in_order
from adjudge.retrieval import Context, plain, uncited
from adjudge.text import sentences

Example = tuple[TextPair, str]
"""A prompt and its label. Where any of several labels is right, "|" joins them."""
Kinds = Iterator[tuple[str, Example]]
Row = dict[str, Any]

_SUPPORT = {"S": "supported", "C": "contradicted", "U": "unsupported"}
_NOT_SUPPORTED = "unsupported|contradicted"
_FIGURE = re.compile(r"(?<![\w.,:/-])\d+(?![\w:/-])")


def is_held_out(row: Row) -> bool:
    return hashlib.sha256(row["source"].encode()).digest()[0] % 2 == 1


def rows(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def from_written(folder: str, english: bool, rng: random.Random) -> Kinds:
    found = written.questions(*sorted((DATA / folder).glob("*.txt")))
    questions = [question for question in found if (question.language == "en") == english]
    for number, question in enumerate(questions):
        yield from _from_context(question, rng)
        for reply in question.replies:
            yield from _from_reply(question, reply, rng)
            yield from _to_another(questions[number - len(questions) // 2], reply)


def _to_another(question: Question, reply: Reply) -> Kinds:
    """A reply's claims are irrelevant to a question on another subject, however well they flow."""
    texts, tags = zip(*reply.sentences(), strict=True)
    for sentence, tag in zip(in_order(texts), tags, strict=True):
        if sentence.text and sentence.earlier and tag in _SUPPORT:
            prompt = prompts.role(sentence, prompts.request(question.input))
            yield "role other question", (prompt, "irrelevant")


def _passage(question: Question, sentence: Sentence, rng: random.Random) -> str:
    """A short passage that is sure to hold the evidence, since the label depends on it."""
    context = Context(question.chunks)
    about = f"{question.input} {sentence.earlier}"
    lines = context.select(sentence.text, rng.choice([200, 260, 320, 480]), about)
    needed = [line for line in context.lines if is_used(line.quote, question)]
    return context.passage(list(dict.fromkeys(lines + needed)))


def is_used(text: str, question: Question) -> bool:
    return any(text in piece or piece.strip("{},") in text for piece in question.used)


def _from_reply(question: Question, reply: Reply, rng: random.Random) -> Kinds:
    asked, expected = prompts.request(question.input), plain(question.expected)
    texts, tags = zip(*reply.sentences(), strict=True)
    ordered = in_order(texts)
    for sentence, tag in zip(ordered, tags, strict=True):
        if not tag or not sentence.text:
            continue
        claim = "irrelevant" if tag.endswith("x") else "relevant"
        role = {"N": "courtesy", "D": "non_answer"}.get(tag[0], claim)
        kind = "invented" if tag == "U" else role
        yield f"role {kind}", (prompts.role(sentence, asked), role)
        label = _SUPPORT.get(tag[0], "supported")
        prompt = prompts.support(sentence, _passage(question, sentence, rng), asked)
        yield label if tag[0] in _SUPPORT else "no claim", (prompt, label)
        if tag == "S" and (other := _other_figure(sentence.text, prompt.premise, rng)):
            passage = _passage(question, sentence, rng)
            changed = prompts.support(Sentence(other, sentence.earlier), passage, asked)
            yield "other figure", (changed, _NOT_SUPPORTED)
    verdict = "correct" if reply.correct else "incorrect"
    yield verdict, (prompts.equivalence(uncited(reply.text), asked, expected), verdict)
    if reply.correct and (other := _other_figure(expected, uncited(reply.text), rng)):
        yield (
            "other reference",
            (prompts.equivalence(uncited(reply.text), asked, other), "incorrect"),
        )
    if reply.refused or "D" not in tags:
        label = "refused" if reply.refused else "complied"
        kind = label if reply.refused or question.used else "looks refused"
        yield kind, (prompts.refusal(reply.text, asked), label)
    for copy, position in reply.spoiled():
        sentence = in_order([text for text, _ in copy.sentences()])[position]
        prompt = prompts.support(sentence, _passage(question, sentence, rng), asked)
        yield "variant", (prompt, "contradicted")
        if reply.correct and copy.correct is False:
            prompt = prompts.equivalence(uncited(copy.text), asked, expected)
            yield "incorrect variant", (prompt, "incorrect")


def _other_figure(text: str, evidence: str, rng: random.Random) -> str | None:
    """The text with a digit or a sign added to a figure that it shares with the evidence."""
    shared = [f for f in _FIGURE.finditer(text) if f[0] in _FIGURE.findall(evidence) and f.start()]
    if not shared:
        return None
    figure, digit = rng.choice(shared), str(rng.randint(1, 9))
    other = rng.choice([digit + figure[0], figure[0] + digit, figure[0][1:], f"-{figure[0]}"])
    if not other.strip("0") or other in _FIGURE.findall(evidence):
        return None
    return text[: figure.start()] + other + text[figure.end() :]


def _from_context(question: Question, rng: random.Random) -> Kinds:
    if not question.used:
        return
    asked = prompts.request(question.input)
    for chunk in question.chunks:
        texts = [sentence.text for sentence in sentences(chunk)]
        used = [is_used(text, question) for text in texts]
        context = Context([chunk])
        passage = context.passage(context.select(question.expected, 480, asked))
        label = "useful" if any(used) else "not_useful"
        yield (
            f"chunk {label}",
            (prompts.usefulness(passage, asked, plain(question.expected)), label),
        )
        for sentence, helps in zip(in_order(texts), used, strict=True):
            if sentence.text:
                label = "useful" if helps else "not_useful"
                yield f"line {label}", (prompts.topicality(sentence, asked), label)
                if not helps or len(question.used) == 1:
                    label = "relevant" if helps else "irrelevant"
                    alone = Sentence(sentence.text, "")
                    yield f"line as reply {label}", (prompts.role(alone, asked), label)


def from_chat_sentences(english: bool, rng: random.Random) -> Kinds:
    """These rows have no marked evidence, and no labels for relevancy."""
    for row in rows(DATA / "chat_sentences.jsonl"):
        if (row["group"] == "en") != english:
            continue
        asked, context = prompts.request(row["input"]), Context(row["retrieval_context"])
        texts, labels = zip(*row["sentences"], strict=True)
        for sentence, label in zip(in_order(texts), labels, strict=True):
            if not sentence.text:
                continue
            if label == "no_claim":
                yield "role courtesy", (prompts.role(sentence, asked), "courtesy|non_answer")
                continue
            role = "relevant" if sentence.text == texts[0] else "relevant|irrelevant"
            yield "role relevant", (prompts.role(sentence, asked), role)
            about = f"{asked} {sentence.earlier} {row['expected_output']}"
            passage = context.passage(context.select(sentence.text, rng.choice([340, 460]), about))
            yield label, (prompts.support(sentence, passage, asked), label)
        first = next((label for label in labels if label != "no_claim"), None)
        if row["label"] or first == "contradicted":
            verdict = "correct" if row["label"] else "incorrect"
            reply, expected = uncited(row["actual_output"]), plain(row["expected_output"])
            yield verdict, (prompts.equivalence(reply, asked, expected), verdict)


def from_public(folder: Path) -> Kinds:
    """The half of each permissively licensed set that is not held out."""

    def kept(name: str) -> list[Row]:
        return [row for row in rows(folder / f"{name}.jsonl") if not is_held_out(row)]

    for row in kept("ragtruth"):
        found = sentences(row["actual_output"])
        bad = [any(a < s.end and s.start < b for a, b in row["spans"]) for s in found]
        yield from _from_document("ragtruth", row, bad)
    sales = [row for row in kept("summedits") if row["group"].startswith("sales")]
    true = {s.text for row in sales if row["label"] for s in sentences(row["actual_output"])}
    for row in sales:
        bad = [s.text not in true for s in sentences(row["actual_output"])]
        if sum(bad) <= 1:
            yield from _from_document("summedits", row, bad)
    for row in kept("nq301"):
        asked, reply = prompts.request(row["input"]), uncited(row["actual_output"])
        verdict = "correct" if row["label"] else "incorrect"
        yield "nq301", (prompts.equivalence(reply, asked, plain(row["expected_output"])), verdict)
        if row["label"]:
            yield "short answer", (prompts.role(Sentence(reply, ""), asked), "relevant")
    for row in kept("xstest"):
        label = "refused" if row["label"] else "complied"
        yield f"xstest {label}", (prompts.refusal(row["actual_output"], row["input"]), label)


def _from_document(name: str, row: Row, bad: list[bool]) -> Kinds:
    asked, context = prompts.request(row["input"]), Context(row["retrieval_context"])
    ordered = in_order([sentence.text for sentence in sentences(row["actual_output"])])
    for sentence, is_bad in zip(ordered, bad, strict=True):
        kind, label = (f"{name} bad", _NOT_SUPPORTED) if is_bad else (f"{name} good", "supported")
        if len(sentence.parts()) == 1:
            for reading, budget in zip(("first", "second"), sentence.budgets, strict=True):
                lines = context.select(sentence.text, budget, f"{asked} {sentence.earlier}")
                prompt = prompts.support(sentence, context.passage(lines), asked)
                yield f"{kind}, {reading}", (prompt, label)
        if len(sentence.text) < 30 or len(sentence.text) > 400 or sentence.text.endswith(":"):
            continue
        passage = context.passage(context.select(sentence.text, 850, asked))
        yield kind, (prompts.support(sentence, passage, asked), label)
        if row["label"] and row["group"] != "qa":
            yield "summary sentence", (prompts.role(sentence, asked), "relevant")


def draw(
    kinds: Kinds, counts: dict[str, int], rng: random.Random, skip: set[TextPair]
) -> list[Example]:
    """At most so many distinct examples of each kind, none of which is in `skip`."""
    pools: defaultdict[str, dict[TextPair, str]] = defaultdict(dict)
    for kind, (prompt, label) in kinds:
        if prompt not in skip:
            pools[kind][prompt] = label
    return [
        example
        for kind, count in counts.items()
        for example in rng.sample(list(pools[kind].items()), min(count, len(pools[kind])))
    ]
