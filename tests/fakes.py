"""A judge for tests of metrics and the runner, which answers questions without any model."""

import asyncio

from adjudge.questions import Answer, Check, Judge, Rate, Rating, Verdict
from adjudge.usage import Usage


class FakeJudge(Judge):
    """Gives out its script in order: for a check, a list with a label or a `Verdict` for each item;
    for a rating, a point on the scale; for writing, text or the schema's fields. An exception is
    raised, and a function is called with the question. The last entry repeats. With no script,
    every verdict is good."""

    def __init__(self, *script, delay=0):
        self.script = list(script)
        self.delay = delay
        self.questions = []

    def get_model_name(self):
        return "fake"

    async def answer(self, question):
        self.questions.append(question)
        entry = self.script[min(len(self.questions), len(self.script)) - 1] if self.script else None
        await asyncio.sleep(self.delay)
        entry = entry(question) if callable(entry) else entry
        if isinstance(entry, Exception):
            raise entry
        return Answer(self._value(question, entry), "fake-1", Usage(1, 10, 5, 0.001))

    def _value(self, question, entry):
        if isinstance(question, Check):
            labels = entry or [next(iter(question.verdicts))] * len(question.items)
            return [v if isinstance(v, Verdict) else Verdict(v, "because") for v in labels]
        if isinstance(question, Rate):
            low, high = question.scale
            chosen = high if entry is None else entry
            return Rating((chosen - low) / (high - low), chosen, "because")
        return question.schema(**entry) if question.schema else entry
