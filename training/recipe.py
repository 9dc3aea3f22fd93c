"""How many examples of each kind each model sees, round by round."""

from __future__ import annotations

import random
from itertools import chain
from pathlib import Path

from adjudge.models.embedded.prompts import TextPair
from examples import Example, draw, from_chat_sentences, from_public, from_written

# The most examples of each kind, with a column for each draw in `ROUNDS`.
COUNTS = {
    "supported":                ( 850,1250, 850, 900, 700,1150,   0, 150, 120, 700,  60, 380),
    "variant":                  ( 400, 800, 480, 500, 400, 750,   0, 100, 200, 390,  90, 230),
    "contradicted":             ( 250, 250,  90, 250, 150, 330,   0,   0,  30, 170,  20,  40),
    "unsupported":              ( 280, 300, 200, 300, 150, 450,   0,   0, 110,  75, 110,  70),
    "other figure":             (  50,  70,  20,  70,  40,  60,   0,   0,  30,  70,  20,  20),
    "no claim":                 (  40,  50,  70,  60,   0,  50,   0,   0,   0,  35,   0,   0),
    "ragtruth good":            ( 150, 210,   0,   0, 200,   0,  70,  90,   0,   0,   0,   0),
    "ragtruth bad":             ( 130, 150,   0,   0, 170,   0,  60,  45,   0,   0,   0,   0),
    "summedits good":           (  20,  30,   0,   0,  20,   0,   0,   0,  20,   0,   0,   0),
    "summedits bad":            (  20,  15,   0,   0,  20,   0,   0,   0,   0,   0,   0,   0),
    "role relevant":            ( 380, 520, 260, 450, 150, 450,   0,   0,  50,  80,  30, 260),
    "role invented":            ( 110, 200, 190, 200,  50, 220,   0,   0,  30,  30,  30,  50),
    "role irrelevant":          (  70,  70, 115, 100,  30, 130,   0,   0,   0,   0,  10,  20),
    "role other question":      (   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0, 220),
    "role courtesy":            ( 330, 330, 210, 350, 200, 280,   0,  40,  60,  35,  50,  90),
    "role non_answer":          (  70, 130,   0,  90,  60, 150,   0,  15,  10,   0,  15,  20),
    "short answer":             (  40,  50,   0,   0,  40,   0,   0,   0,   0,   0,   0,  20),
    "line as reply relevant":   (  70, 100,  70,  80,  20,  70,   0,   0,  15,   0,  20,  90),
    "line as reply irrelevant": ( 220, 330, 170, 250,  60, 200,   0,   0,  25,   0,  30, 230),
    "summary sentence":         (  30,  40,   0,   0,  30,   0,   0,  40,  15,   0,   0,  20),
    "line useful":              ( 160, 150,  50, 200,  60, 130,   0,   0,  15,  15,  15,  30),
    "line not_useful":          ( 200, 220,  80, 250,  80, 170,   0,   0,  20,  15,  20,  40),
    "chunk useful":             (  50, 110,   0,  90,  20,  90,   0,  25,   0,   0,  10,  10),
    "chunk not_useful":         (  60, 140,   0, 100,  20, 110,   0,  30,   0,   0,  15,  15),
    "correct":                  ( 330, 480, 260, 480, 350, 600,   0,  60,  40,  60,  30,  40),
    "incorrect":                ( 170, 300, 130, 300, 150, 400,   0,   0,  20,  35,  15,  20),
    "incorrect variant":        ( 170, 220,  90, 250, 200, 300,   0,  30,  25,  35,  15,  25),
    "other reference":          (  30,  50,   0,  40,  30,  40,   0,   0,   0,   0,   0,   0),
    "nq301":                    ( 140, 150,   0,   0, 100,   0,   0,  70,   0,   0,   0,  11),
    "refused":                  (  25,  45,   0,  40,  25,  80,   0,   0,   5,   0,   5,   0),
    "complied":                 (  20,  40,   0,  50,  10,  60,   0,  20,   0,   0,   0,   0),
    "looks refused":            (  25,  45,   0,  30,  25,  40,   0,   0,   0,   0,   0,   0),
    "xstest refused":           (  50,  80,   0,   0,  70,   0,   0,  35,  10,   0,  10,  10),
    "xstest complied":          (  50,  70,   0,   0,  60,   0,   0,  35,  10,   0,  10,  10),
    "ragtruth good, first":     (   0,   0,   0,   0,   0,   0,   0,   0, 650,   0, 260,  90),
    "ragtruth good, second":    (   0,   0,   0,   0,   0,   0,   0,   0, 650,   0, 140,  30),
    "ragtruth bad, first":      (   0,   0,   0,   0,   0,   0,   0,   0, 150,   0, 130,  30),
    "ragtruth bad, second":     (   0,   0,   0,   0,   0,   0,   0,   0, 200,   0,  90,   0),
}  # fmt: skip

ROUNDS = {
    "english": [
        [(0, "en", [1])],
        [(1, "en", [1, 2])],
        [(2, "new", [3]), (7, "en", [1, 2])],
        [(8, "en", [1, 2, 3])],
        [(9, "new", [4]), (10, "en", [1, 2, 3])],
        [(11, "en", [1, 2, 3, 4])],
    ],
    "multilingual": [
        [(3, "other", [1]), (4, "en", [1])],
        [(5, "other", [1, 2]), (6, "en", [1, 2])],
    ],
}
"""Each round's draws: a column of `COUNTS`, what it is drawn from, and the folders of `data/`.

"en" adds the English rows of chat_sentences.jsonl and the public sets to the folders' English
rows. "other" is the other languages of both. "new" is the folders' English rows alone.
"""

RATES = {
    "english": [(1.0, 0.7), (0.7, 0.2), (0.3, 0.0), (0.45, 0.3), (0.3, 0.0), (0.2, 0.0)],
    "multilingual": [(1.0, 0.6), (0.6, 0.0)],
}
"""The share of the full learning rate at which each round starts and ends."""


def examples(model: str, number: int, public: Path) -> list[Example]:
    """One round's examples, shuffled. None was in an earlier round."""
    rng, seen, chosen = random.Random(0), set[TextPair](), []
    for draws in ROUNDS[model][:number]:
        chosen = []
        for column, source, folders in draws:
            english = source != "other"
            kinds = chain(
                *(from_written(f"round-{n}", english, random.Random(n)) for n in folders),
                from_chat_sentences(english, random.Random(0)) if source != "new" else (),
                from_public(public) if source == "en" else (),
            )
            chosen += draw(kinds, {kind: row[column] for kind, row in COUNTS.items()}, rng, seen)
        seen |= {prompt for prompt, _ in chosen}
    rng.shuffle(chosen)
    return chosen
