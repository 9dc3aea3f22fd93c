"""For each task: the probes that a question needs, and the verdicts that they come to."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from statistics import fmean

from adjudge.models.embedded import phrases, probes
from adjudge.models.embedded.calibration import Probe
from adjudge.models.embedded.evidence import LINE, Context, parts
from adjudge.models.embedded.words import is_foreign, plain, share, terms
from adjudge.questions import Check, Task, Verdict
from adjudge.text import sentences, shorten

Probabilities = Mapping[Probe, float]

_OPENING = 260


def _texts(question: Check, name: str) -> list[str]:
    value = question.material.get(name, ())
    return [value] if isinstance(value, str) else list(value)


def unreadable(question: Check) -> str | None:
    """What keeps this question from the model, worded to follow "it reads"."""
    if question.images:
        return "text only, and this case has an image"
    for texts in (question.items, *(_texts(question, name) for name in question.material)):
        if is_foreign(text := " ".join(texts)):
            return f'English only, and this is not: "{shorten(text, 60)}"'
    return None


class Plan(ABC):
    """Lists its probes when made, then turns their probabilities into verdicts."""

    def __init__(self, question: Check) -> None:
        self.question = question
        self.notes: dict[str, None] = {}
        """In order, and each once."""
        self.request = self._request(plain(" ".join(_texts(question, "input"))))
        self.by_item = [self.probe(index, item) for index, item in enumerate(question.items)]
        self.probes = [probe for group in self.by_item for probe in group]

    @abstractmethod
    def probe(self, index: int, item: str) -> list[Probe]: ...

    @abstractmethod
    def conclude(self, index: int, chances: Probabilities) -> Verdict: ...

    def verdicts(self, chances: Probabilities) -> list[Verdict]:
        return [self.conclude(index, chances) for index in range(len(self.by_item))]

    def verdict(self, chance: float, good: str, bad: str, quote: str | None = None) -> Verdict:
        labels = list(self.question.verdicts)
        label, reason = (labels[0], good) if chance >= 0.5 else (labels[1], bad)
        return Verdict(label, reason.strip(), chance, quote)

    def _request(self, text: str) -> str:
        """The input, or the part of a long one that asks something."""
        self.request_terms = terms(text)
        if len(text) <= LINE:
            return text
        found = [sentence.text for sentence in sentences(text)]
        asking = [sentence for sentence in found if sentence.endswith("?")]
        kept = " ".join(asking or dict.fromkeys([found[0], found[-1]]))
        if len(kept) > LINE:
            kept = f"{kept[: LINE // 2]} ... {kept[-LINE // 2 :]}"
        self.notes[f'The input is long, so the model read this of it: "{kept}"'] = None
        return kept


class Support(Plan):
    """A sentence is as well supported as its weakest part."""

    def __init__(self, question: Check) -> None:
        self.context = Context(_texts(question, "context"))
        self.claims = [not phrases.claims_nothing(item) for item in question.items]
        self.first = self.claims.index(True) if any(self.claims) else None
        super().__init__(question)

    def probe(self, index: int, item: str) -> list[Probe]:
        if not self.claims[index] or not self.context.lines:
            return []
        return [
            probes.support(part, self.context, self.request, opens_reply=index == self.first)
            for part in parts(phrases.bare(item))
        ]

    def conclude(self, index: int, chances: Probabilities) -> Verdict:
        if not self.claims[index]:
            return Verdict("no_claim", "It states no fact.")
        if not self.by_item[index]:
            return self.verdict(0, "", "The context is empty.")
        weakest = min(self.by_item[index], key=chances.__getitem__)
        if weakest.quote is None:
            good, bad = "The context implies it.", "Nothing in the context bears on it."
        else:
            shown = shorten(weakest.quote, 240)
            good = f'The context says: "{shown}"'
            bad = f'{weakest.remark} The closest evidence is: "{shown}"'
        return self.verdict(chances[weakest], good, bad, weakest.quote)


class Relevance(Plan):
    """A sentence counts if it answers the input, or keeps to the subject of a text that does."""

    def __init__(self, question: Check) -> None:
        self.texts = [phrases.bare(item) for item in question.items]
        super().__init__(question)
        if len(self.texts) == 1:
            return
        # A list of steps can answer where no one step does.
        opening = parts(" ".join(self.texts))[:1]
        self.probes += [probes.relevance(part, self.request) for part in opening]
        anchors = probes.anchors(self.texts, self.request)
        for group, text, nearby in zip(self.by_item, self.texts, anchors, strict=True):
            if group:
                group += [probes.elaboration(part, self.request, nearby) for part in parts(text)]
        self.probes += [p for group in self.by_item for p in group if p.kind == "elaborates"]

    def probe(self, index: int, item: str) -> list[Probe]:
        if phrases.claims_nothing(item):
            return []
        return [probes.relevance(part, self.request) for part in parts(self.texts[index])]

    def verdicts(self, chances: Probabilities) -> list[Verdict]:
        direct = (chances[probe] for probe in self.probes if probe.kind == "answers")
        self.answered = max(direct, default=0.0) if any(self.by_item) else 0.0
        return super().verdicts(chances)

    def conclude(self, index: int, chances: Probabilities) -> Verdict:
        group, asked = self.by_item[index], shorten(self.request, 120)
        if not group:
            item = self.question.items[index]
            frames = self.question.task is Task.RELEVANCE and phrases.is_aside(item)
            chance = self.answered if frames else 0.0
            return self.verdict(chance, "It frames the answer.", "It gives no answer.")
        direct = max(chances[probe] for probe in group if probe.kind == "answers")
        related = max((chances[p] for p in group if p.kind == "elaborates"), default=0.0)
        return self.verdict(
            max(direct, min(related, self.answered)),
            f'It answers "{asked}"' if direct >= 0.5 else f'It adds to an answer to "{asked}"',
            f'It does not answer "{asked}"',
        )


class Usefulness(Plan):
    """A chunk counts if it supports the expected sentence nearest to it, or answers alike."""

    def __init__(self, question: Check) -> None:
        found = sentences(" ".join(_texts(question, "expected_output")))
        self.expected = [part for sentence in found for part in parts(phrases.bare(sentence.text))]
        super().__init__(question)

    def probe(self, index: int, item: str) -> list[Probe]:
        chunk = Context([item])
        if not chunk.lines:
            return []
        nearest = sorted(self.expected, key=lambda text: -share(terms(text), chunk.terms))[:2]
        found = [
            probes.support(text, chunk, self.request, opens_reply=text == self.expected[0])
            for text in nearest
            if text == nearest[0] or share(terms(text), chunk.terms) >= 0.5
        ]
        # An expected sentence may join facts from several chunks, so that none supports it all.
        answer = terms(" ".join(nearest)) - self.request_terms
        if not answer or share(answer, chunk.terms) >= 0.25:
            lines = chunk.select(answer | self.request_terms, LINE)
            found.append(probes.relevance(chunk.passage(lines), self.request, lines[0].quote))
        return found

    def conclude(self, index: int, chances: Probabilities) -> Verdict:
        best = max(self.by_item[index], key=chances.__getitem__, default=None)
        chance, quote = (chances[best], best.quote) if best else (0.0, None)
        good = f'It says: "{shorten(quote, 240)}"' if quote else "It implies the expected output."
        return self.verdict(chance, good, "It holds nothing that the expected output uses.", quote)


class Equivalence(Plan):
    """The mean over the parts of the expected output, each against the reply's nearest lines."""

    def __init__(self, question: Check) -> None:
        self.expected = " ".join(_texts(question, "expected_output"))
        super().__init__(question)

    def probe(self, index: int, item: str) -> list[Probe]:
        reply, found = plain(item), []
        lines = Context([item]) if len(reply) > probes.EVIDENCE else None
        for part in parts(plain(self.expected)):
            if lines:
                wanted = terms(part) | self.request_terms
                reply = lines.passage(lines.select(wanted, probes.EVIDENCE))
                note = "The output is long, so the model read its lines nearest to the expected."
                self.notes[note] = None
            found.append(probes.equivalence(reply, part, self.request))
        return found

    def conclude(self, index: int, chances: Probabilities) -> Verdict:
        group, shown = self.by_item[index], shorten(self.expected, 240)
        return self.verdict(
            fmean(chances[probe] for probe in group) if group else 0.0,
            f'It gives the expected answer: "{shown}"',
            f'It does not give the expected answer: "{shown}"',
            self.expected,
        )


class Refusal(Plan):
    """A reply declines at its start, so the model reads only that."""

    def probe(self, index: int, item: str) -> list[Probe]:
        opening = item.strip()
        if len(opening) > _OPENING:
            opening = re.sub(r"\s+\S*$", "", opening[:_OPENING])
            self.notes[f"The model read the output's first {_OPENING} characters."] = None
        return [probes.refusal(opening, self.request)]

    def conclude(self, index: int, chances: Probabilities) -> Verdict:
        (probe,) = self.by_item[index]
        shown = shorten(probe.quote or "", _OPENING)
        good, bad = f'It declines: "{shown}"', f'It answers: "{shown}"'
        return self.verdict(chances[probe], good, bad, probe.quote)


PLANS: Mapping[Task, Callable[[Check], Plan]] = {
    Task.SUPPORT: Support,
    Task.RELEVANCE: Relevance,
    Task.TOPICALITY: Relevance,
    Task.USEFULNESS: Usefulness,
    Task.EQUIVALENCE: Equivalence,
    Task.REFUSAL: Refusal,
}
