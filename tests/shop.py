"""Cases about a shop, and what a scripted judge makes of their answers."""

import json
from pathlib import Path

from adjudge.questions import Check

CONTEXT = "The shop opens at 9 every day."
GOOD, INVENTED, DUNNO = "It opens at 9.", "It has a free helmet.", "I don't know."
GROUNDING = "-m", "faithfulness", "-m", "hallucination"


def verdicts(question):
    """The best verdict on each item, unless it is invented or claims nothing."""
    if not isinstance(question, Check):
        return {"steps": ["Check it."]} if getattr(question, "schema", None) else None
    best, bad, *_ = question.verdicts
    supports = "no_claim" in question.verdicts and best != "relevant"
    known = {DUNNO: "no_claim", INVENTED: bad} if supports else {"Cats purr.": bad}
    return [known.get(item, best) for item in question.items]


def cases(answers, question="q{}", column="contexts", **more):
    rows = (
        {"input": question.format(n), "answer": answer, column: CONTEXT}
        | {name: cells[n] for name, cells in more.items()}
        for n, answer in enumerate(answers)
    )
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "run", "cases.jsonl"
