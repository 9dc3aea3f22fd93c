"""Check sentences against a context, and against the chunks that they cite."""

from __future__ import annotations

import asyncio
import re

from adjudge.models.embedded import prompts
from adjudge.models.embedded.prompts import Sentence, in_order
from adjudge.models.embedded.reader import Reader
from adjudge.models.embedded.tasks import role, shared_terms, usefulness_of
from adjudge.questions import Verdict
from adjudge.retrieval import LINE, Context, Line
from adjudge.text import cited, sentences, shorten

_SURE = 0.9
_PRIOR = 2
"""Raises the odds of support, since more real sentences are true than training ones."""
_MAY_CLAIM = 0.1
"""A claim can hide in a courtesy, so a sentence is checked unless it is plainly only that."""
_FIGURE = re.compile(r"(?<![\w.,:-])-?[$€£¥₹]?\d+(?:[.,:]\d+)*%?")


async def support(reader: Reader) -> list[Verdict]:
    # Indexing a long context takes long enough to stall other cases on this loop.
    context = await asyncio.to_thread(Context, reader.texts("context"))
    ordered = in_order(reader.question.items)
    return await reader.each(lambda index: _check(reader, ordered[index], context))


async def citation(reader: Reader) -> list[Verdict]:
    """The chunks that a sentence cites support it together, and each of them adds to that."""
    chunks = {cited(chunk)[0]: chunk for chunk in reader.texts("context")}
    reply = [sentence.text for sentence in sentences(" ".join(reader.texts("actual_output")))]
    ordered = dict(zip(reply, in_order(reply), strict=True))

    async def judge(index: int) -> Verdict:
        item = reader.question.items[index]
        sentence, numbers = ordered[item], cited(item)
        verdict = await _check(reader, sentence, Context([chunks[n] for n in numbers]))
        if verdict.label == "supported" and len(numbers) > 1:
            for number in numbers:
                chance, _ = await usefulness_of(reader, chunks[number], sentence.text)
                if chance >= 0.5:
                    continue
                others = Context([chunks[n] for n in numbers if n != number])
                if (await _check(reader, sentence, others)).label == "supported":
                    return Verdict("unsupported", f"[{number}] holds none of it.", chance)
        return verdict

    return await reader.each(judge)


async def _check(reader: Reader, sentence: Sentence, context: Context) -> Verdict:
    """A sentence is as well supported as its weakest part."""
    found = [await _check_part(reader, part, context) for part in sentence.parts()]
    claims = [verdict for verdict in found if verdict is not None]
    nothing = Verdict("no_claim", "It states no fact.")
    return min(claims, key=lambda verdict: verdict.probability or 0, default=nothing)


async def _check_part(reader: Reader, sentence: Sentence, context: Context) -> Verdict | None:
    roles = await role(reader, sentence)
    claims = roles["relevant"] + roles["irrelevant"]
    if claims < (_MAY_CLAIM if context.lines else 0.5):
        return None
    if not context.lines:
        return Verdict("unsupported", "The context is empty.", 0.0)
    about, passage = f"{reader.asked} {sentence.earlier}", ""
    for budget in sentence.budgets:
        lines = context.select(sentence.text, budget, about)
        if passage == (passage := context.passage(lines)):
            break
        prompt = prompts.support(sentence, passage, reader.asked)
        chances = await reader.predict(prompt, sentence.text, passage)
        if max(chances["supported"], chances["contradicted"]) >= _SURE:
            break
    chance = _PRIOR * chances["supported"] / (1 + (_PRIOR - 1) * chances["supported"])
    if chance >= 0.5 > claims:
        return None
    label = (
        "supported"
        if chance >= 0.5
        else max(("unsupported", "contradicted"), key=chances.__getitem__)
    )
    if label == "contradicted":  # A wrong figure would lead to the line that it was taken from.
        lines = context.select(_FIGURE.sub("", sentence.text), LINE + 1, about)
    return _explained(label, chance, sentence.text, lines[0])


def _explained(label: str, chance: float, text: str, best: Line) -> Verdict:
    """The verdict with the closest line of the context, and any figure that the line lacks."""
    if label == "unsupported" and not shared_terms(text, best.text):
        return Verdict(label, "Nothing in the context bears on it.", chance)
    shown = f'"{shorten(best.quote, 240)}"'
    known = set(_FIGURE.findall(best.text))
    other = [figure for figure in _FIGURE.findall(text) if figure not in known]
    if label == "unsupported":
        reason = f"The context doesn't give this. The closest it comes is: {shown}"
    elif label == "contradicted" and known and len(other) == 1:
        reason = f"It gives {other[0]}, but the context says: {shown}"
    else:
        reason = f"The context says: {shown}"
    return Verdict(label, reason, chance, best.quote)
