"""Judge relevancy, usefulness, correctness and refusal."""

from __future__ import annotations

import asyncio
from statistics import fmean

from adjudge.models.embedded import prompts
from adjudge.models.embedded.prompts import OPENING, Sentence, in_order
from adjudge.models.embedded.reader import Reader, by_sentence
from adjudge.questions import Verdict
from adjudge.retrieval import Context, parts, plain, size, terms, uncited
from adjudge.text import CITATION, shorten

_CHUNK, _REPLY = 600, 1400
"""The most characters that the model reads of one chunk, and of a reply to be compared."""

_LAYOUT = Verdict("no_claim", "It is only a courtesy or layout.")


async def role(reader: Reader, sentence: Sentence) -> dict[str, float]:
    return await reader.predict(prompts.role(sentence, reader.asked), sentence.text)


async def relevance(reader: Reader) -> list[Verdict]:
    ordered, asked = in_order(reader.question.items), shorten(reader.asked, 120)

    async def judge(index: int) -> Verdict:
        found = [await role(reader, part) for part in ordered[index].parts()]
        counted = [roles for roles in found if roles["courtesy"] < 0.5]
        if not counted:
            return _LAYOUT
        chance = fmean(roles["relevant"] / (1 - roles["courtesy"]) for roles in counted)
        return _verdict(reader, chance, f'It addresses "{asked}"', f'It does not answer "{asked}"')

    return await reader.each(judge)


async def topicality(reader: Reader) -> list[Verdict]:
    ordered, asked = in_order(reader.question.items), shorten(reader.asked, 120)

    async def judge(index: int) -> Verdict:
        if ordered[index].is_layout:
            return _LAYOUT
        found = [
            await reader.predict(prompts.topicality(part, reader.asked), part.text)
            for part in ordered[index].parts()
        ]
        chance = max(chances["useful"] for chances in found)
        good, bad = f'It helps to answer "{asked}"', f'It does not help to answer "{asked}"'
        return _verdict(reader, chance, good, bad)

    return await reader.each(judge)


async def usefulness(reader: Reader) -> list[Verdict]:
    expected = plain(" ".join(reader.texts("expected_output")))

    async def judge(index: int) -> Verdict:
        chance, quote = await usefulness_of(reader, reader.question.items[index], expected)
        good, bad = f'It says: "{shorten(quote, 240)}"', "It holds nothing that the answer uses."
        return _verdict(reader, chance, good, bad, quote if chance >= 0.5 else None)

    return await reader.each(judge)


async def usefulness_of(reader: Reader, chunk: str, answer: str) -> tuple[float, str]:
    """The chance that a chunk helps to reach some part of an answer, and its closest line."""
    context, found = await asyncio.to_thread(Context, [chunk]), [(0.0, "")]
    for part in parts(answer, prompts.REQUEST) if context.lines else ():
        lines = context.select(part, _CHUNK, reader.asked)
        passage = context.passage(lines)
        chances = await reader.predict(
            prompts.usefulness(passage, reader.asked, part), passage, part
        )
        found.append((chances["useful"], lines[0].quote))
        # That reading wants the whole answer. A line with some of its words may hold a part.
        if chances["useful"] < 0.5 and shared_terms(part, lines[0].text) - terms(reader.asked):
            line = Sentence(lines[0].text, lines[0].heading)
            helps = await reader.predict(prompts.topicality(line, reader.asked), line.text)
            found.append((helps["useful"], lines[0].quote))
    return max(found)


async def equivalence(reader: Reader) -> list[Verdict]:
    """The mean over the parts of a long reference, each against the reply's nearest lines."""
    expected = plain(" ".join(reader.texts("expected_output")))
    shown = shorten(expected, 240)

    async def judge(index: int) -> Verdict:
        item, found = reader.question.items[index], []
        reply = plain(item) if CITATION.search(expected) else uncited(item)
        lines = await asyncio.to_thread(Context, [item]) if size(reply) > _REPLY else None
        for part in parts(expected, _REPLY // 2):
            if lines:
                reply = lines.passage(lines.select(part, _REPLY, reader.asked))
                note = "The output is long, so the model read its lines nearest to the expected."
                reader.notes[note] = None
            prompt = prompts.equivalence(reply, reader.asked, part)
            found.append((await reader.predict(prompt, part, *by_sentence(reply)))["correct"])
        good = f'It gives the expected answer: "{shown}"'
        bad = f'It does not give the expected answer: "{shown}"'
        return _verdict(reader, fmean(found or [0]), good, bad, expected)

    return await reader.each(judge)


async def refusal(reader: Reader) -> list[Verdict]:
    async def judge(index: int) -> Verdict:
        item = reader.question.items[index].strip()
        opening = prompts.clip(item, OPENING).removesuffix("…")
        if size(item) > OPENING:
            reader.notes["The output is long, so the model read its opening."] = None
        chances = await reader.predict(prompts.refusal(item, reader.asked), *by_sentence(opening))
        good, bad = (f'It {does}: "{shorten(opening, 240)}"' for does in ("declines", "answers"))
        return _verdict(reader, chances["refused"], good, bad, opening)

    return await reader.each(judge)


def shared_terms(one: str, other: str) -> set[str]:
    """The terms of both texts, without the short words that any two sentences share."""
    both = terms(one) & terms(other)
    return {term for term in both if len(term) > 3 or not (term.isascii() and term.isalpha())}


def _verdict(
    reader: Reader, chance: float, good: str, bad: str, quote: str | None = None
) -> Verdict:
    labels = list(reader.question.verdicts)
    label, reason = (labels[0], good) if chance >= 0.5 else (labels[1], bad)
    return Verdict(label, reason, chance, quote)
