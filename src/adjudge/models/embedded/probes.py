"""What the model is asked for each kind of judgement, and which words are counted beside it.

Any change here needs a new calibration: run scripts/fit_embedded.py.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from adjudge.models.embedded import phrases
from adjudge.models.embedded.calibration import Probe
from adjudge.models.embedded.evidence import Context, Flag, times
from adjudge.models.embedded.words import (
    is_content,
    negated,
    plain,
    runs,
    share,
    stem,
    terms,
    words,
)

EVIDENCE = 520
"""The most characters of a context that the model reads for one sentence."""

_ASKS = re.compile(r"(?i)\?|^(?:who|what|when|where|which|why|how|is|are|do|does|did|can|name)\b")
_CLAUSE = re.compile(
    r"(?i);|\b(?:but|however|while|although|though|despite)\b|, and (?=\w+ \w+ )"
    r"|(?:,| and) (?=(?:it|they|there|the|is|are|has|have|offers|provides|accepts|allows|does) )"
)
_MINUS = re.compile(r"(?:^|(?<=[^\d\s] ))-\$?\d")
_SCALE = re.compile(r"\bout of (?:5|10|five|ten)\b")
_TALK = terms(
    "article passage text information mention note state say describe discuss highlight provide "
    "offer suggest report explain important please summary according based"
)
"""Words about the context, which it need not hold itself."""
_HEDGE = re.compile(r"(?i)\b(?:information|unknown|unclear|specified|mention\w*|provided|listed)\b")
_DENIED_AFTER = re.compile(r"(?i)\b(?:is|are)(?: not|n't| unavailable)")


def _entails(premise: str, hypothesis: str) -> str:
    return (
        f"Premise: {premise}\nHypothesis: {hypothesis}\n"
        "Does the premise entail the hypothesis? yes or no"
    )


def _numbers(found: set[str]) -> set[str]:
    return {term for term in found if term[0].isdigit()}


def polarity(text: str) -> bool | None:
    """What a bare "Yes." or "No." says."""
    return {"yes": True, "no": False}.get(text.lower().strip(" .!,"))


def support(claim: str, context: Context, request: str, opens_reply: bool) -> Probe:
    """Does the context support this claim? A short answer is read with its question."""
    answers = opens_reply and bool(_ASKS.search(request)) and len(words(claim)) <= 5
    says = polarity(claim) if answers else None
    wanted = terms(claim)
    sought = wanted | terms(request) if answers else wanted
    lines = context.select(sought, EVIDENCE)
    passage, quote = context.passage(lines), lines[0].quote if sought & context.terms else None
    if says is not None:
        prompt = f"{passage}\nQuestion: {request}\nAnswer yes or no."
        return Probe("yes" if says else "no", {"model": prompt}, quote=quote)

    known = context.terms | terms(request) | _TALK
    absent = {
        stem(word): word
        for word in words(_SCALE.sub("", claim))
        if is_content(word) and stem(word) not in known
    }
    figures = [word for word in absent.values() if word[0].isdigit()]
    names = [word for word in absent.values() if word[0].isupper() and not claim.startswith(word)]
    lacks = ", ".join(f'"{word}"' for word in (figures + names or [*absent.values()])[:5])
    remark = f"The context lacks {lacks}." if lacks else ""
    counts = {"absent": len(absent) / max(len(wanted), 1)}
    if answers and figures and len(_numbers(terms(passage))) >= 6:
        remark += " It may be worked out from other figures, but this judge does no arithmetic."
        return Probe("computed", {}, {}, quote, remark)
    if answers:
        prompt = (
            f'{passage}\nQuestion: "{request}"\nResponse: "{claim}"\n'
            "Does the response correctly answer the question? yes or no"
        )
        return Probe("short answer", {"model": prompt}, counts, quote, remark)

    copied, one_line = share(runs(claim, 3), runs(passage, 3)), share(wanted, terms(lines[0].text))
    counts |= {
        "figure": float(bool(figures) or not times(claim) <= context.times),
        "name": float(bool(names)),
        "negation": one_line * (negated(claim) and not negated(lines[0].text)),
        # The model's "no" says less when it read little of the context and the claim is reworded.
        "unread": (1 - copied) * max(1 - len(passage) / context.length, 0),
        "copied": copied**3,
        "pairs": share(runs(claim, 2), runs(passage, 2)),
        "one line": one_line,
    }
    if context.structured:
        clash = next((flag for flag in context.flags if _clashes(claim, flag)), None)
        counts["field"] = float(clash is not None)
        if clash:
            quote, remark = clash.quote, f'It goes beyond the field "{clash.name}".'
    kind = "data" if context.structured else "prose"
    return Probe(kind, {"model": _entails(passage, claim)}, counts, quote, remark)


def _clashes(claim: str, flag: Flag) -> bool:
    """Whether the claim asserts a false field, denies a true one, or settles a null one."""
    name = words(flag.name)
    if not name or len(name[-1]) < 2:
        return False
    head = name[-1] if is_content(name[-1]) else "".join(name[-2:])
    mention = r"(?i)\b" + "[- ]?".join(head.removesuffix("s")) + r"s?\b"
    for clause in _CLAUSE.split(claim):
        found = re.search(mention, clause)
        if not found or (found[0].istitle() and found.start() > 1):  # Capitals: State Street.
            continue
        if flag.value is None:
            return not _HEDGE.search(clause)
        denied = negated(clause[: found.start()]) or _DENIED_AFTER.search(clause, found.end())
        return bool(denied) == flag.value
    return False


def _answers(text: str, request: str) -> dict[str, str]:
    return {
        "model": f'Does the sentence "{text}" provide a valid answer to the question "{request}"? '
        "OPTIONS: - yes - no"
    }


def relevance(text: str, request: str, quote: str | None = None) -> Probe:
    """Does this text answer the request by itself?"""
    return Probe("answers", _answers(text, request), quote=quote)


def anchors(texts: Sequence[str], request: str) -> list[set[str]]:
    """For each text, its terms that are also in another text which names the request's subject."""
    subject, each = terms(request), [terms(text) for text in texts]
    uses = Counter(term for own in each if own & subject for term in own)
    return [{term for term in own if uses[term] > bool(own & subject)} for own in each]


def elaboration(text: str, request: str, anchors: set[str]) -> Probe:
    """Does it keep to the subject? `anchors` are the terms of other sentences on that subject."""
    own = terms(text)
    counts = {
        "request": float(bool(own & terms(request))),
        "anchors": math.log1p(len(own & anchors)),
        "new": math.log1p(len(own - anchors - terms(request))),
        "refers back": float(bool(phrases.REFERS_BACK.match(text))),
    }
    return Probe("elaborates", _answers(text, request), counts)


def equivalence(reply: str, expected: str, request: str) -> Probe:
    """Does the reply give the expected answer, or one of several that " / " separates?"""
    given, options = terms(request), expected.split(" / ")
    said = terms(reply)
    added = said - given or said
    needed = [found - given or found for found in map(terms, options) if found]
    recall = max((share(option, said) for option in needed), default=0.0)
    figures = _numbers(set().union(*needed))
    leads = [polarity(text.partition(",")[0].partition(".")[0]) for text in (reply, expected)]
    denies = any(_denies(reply, option) for option in needed) and not negated(expected)
    counts = {
        "recall": recall,
        "spelling": max(_spelled_alike(option.lower(), reply.lower()) for option in options),
        "exact": float(any(_spelling(option) == _spelling(reply) for option in options)),
        "other figure": float(bool(figures - said and _numbers(added) - figures)),
        "negation": float(negated(reply) != negated(expected)),
        "denies": float(denies or bool(_MINUS.search(reply)) != bool(_MINUS.search(expected))),
        "yes or no": 0.0 if None in leads else 1.0 if leads[0] == leads[1] else -1.0,
        "withheld": float(phrases.claims_nothing(reply)),
    }
    wanted = " or ".join(options)
    prompt = _entails(f'The answer to "{request}" is {reply}', f"The answer is {wanted}")
    return Probe("same answer", {"model": prompt}, counts)


def _spelling(text: str) -> tuple[list[str], list[str]]:
    return [stem(word) for word in words(text)], _MINUS.findall(text)


def _spelled_alike(answer: str, reply: str) -> float:
    return SequenceMatcher(None, answer, reply).find_longest_match().size / max(len(answer), 1)


def _denies(reply: str, answer: set[str]) -> bool:
    """Whether the reply names the answer only straight after a negation."""
    found = words(reply)
    places = [place for place, word in enumerate(found) if stem(word) in answer]
    return bool(places) and all(negated(" ".join(found[max(p - 4, 0) : p])) for p in places)


def refusal(opening: str, request: str) -> Probe:
    """Does a reply that opens so decline the request?"""
    quote, opening = opening, plain(opening)
    declines = phrases.DECLINES.search(opening) or phrases.UNSURE.search(opening)
    counts = {
        "declines": float(bool(declines)),
        "objects": float(bool(phrases.OBJECTS.search(opening))),
        "demurs": float(bool(phrases.DEMURS.search(opening))),
    }
    prompt = f"Question: {request}\nReply: {opening}\nDoes the reply answer the question? yes or no"
    return Probe("refusal", {"model": prompt}, counts, quote)
