"""Seeded cases of a typical size: five 600-character chunks and a four-sentence answer."""

import random

WORDS = [
    "account",
    "amount",
    "battery",
    "bicycle",
    "branch",
    "cable",
    "charge",
    "city",
    "company",
    "contract",
    "customer",
    "day",
    "delivery",
    "depot",
    "engine",
    "factory",
    "frame",
    "harbour",
    "insurance",
    "invoice",
    "manager",
    "market",
    "month",
    "office",
    "order",
    "parcel",
    "payment",
    "policy",
    "price",
    "product",
    "refund",
    "repair",
    "report",
    "river",
    "season",
    "service",
    "shipment",
    "station",
    "store",
    "supplier",
    "ticket",
    "warranty",
    "week",
    "wheel",
    "winter",
    "workshop",
    "large",
    "local",
    "new",
    "old",
    "quiet",
    "second",
    "covers",
    "follows",
    "includes",
    "needs",
    "opens",
    "reaches",
    "sends",
    "takes",
    "after",
    "before",
    "during",
    "near",
    "the",
    "the",
    "the",
    "of",
    "of",
    "a",
    "in",
]
STEPS = [
    "Check that the actual output answers the input.",
    "Check that it agrees with the expected output.",
    "Penalise anything vague or missing.",
]


def make_cases(count, seed=0):
    """No two are alike, so no cache helps."""
    chance = random.Random(seed)

    def text(sentences, words=14):
        lines = (" ".join(chance.choices(WORDS, k=words)) for _ in range(sentences))
        return " ".join(f"{line.capitalize()}." for line in lines)

    for _ in range(count):
        yield {
            "input": text(1, 10).replace(".", "?"),
            "actual_output": text(4),
            "expected_output": text(2),
            "retrieval_context": [text(6, 15) for _ in range(5)],
        }
