import json
import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudge.models.chat import ChatReply
from adjudge.models.prompting.parse import read
from adjudge.questions import Check, Rate

RATE = Rate(instructions="", steps=["Look."])
CHECK = Check(instructions="", items=["a"], verdicts={"yes": "", "no": "", "no_claim": ""})
HEAD = '{"reason":"ok","score":'


def token(piece):
    """Text, or text and the probabilities at its position."""
    text, chances = (piece, {piece: 1}) if isinstance(piece, str) else piece
    logs = {name: math.log(chance) if chance else -9999.0 for name, chance in chances.items()}
    top = [{"token": name, "logprob": log} for name, log in logs.items()]
    return {"token": text, "logprob": logs.get(text, -0.1), "top_logprobs": top}


def answer(*pieces, question=RATE, text=None):
    tokens = list(map(token, pieces))
    text = text or "".join(each["token"] for each in tokens)
    reading = read(question, ChatReply(text=text, model="m", logprobs=tokens))
    stored = json.loads(json.dumps(reading.logprobs))
    assert read(question, ChatReply(text=text, model="m", logprobs=stored)).value == reading.value
    return reading.value


SEVEN = ("7", {"7": 0.6, "8": 0.4})


@pytest.mark.parametrize(
    ("pieces", "score"),
    [
        (['{"reason":"', "7", ' facts match","score":', SEVEN, "}"], 0.74),
        (['{"score":', SEVEN, ',"reason":"', "7", ' facts match"}'], 0.74),
        (['{"score":', SEVEN, ',"reason":"said \\"score\\": ', "7", '"}'], 0.74),
        (['<think>{"score":', "7", "}</think>", HEAD, SEVEN, "}"], 0.74),
        ([HEAD, ("1", {"1": 0.8, "9": 0.2}), "0", "}"], 0.98),
        ([HEAD, ("9", {"9": 0.7, "1": 0.3}), "}"], 0.93),
        ([HEAD, ("2", {"2": 0.5, "1": 0.5}), "}"], 0.15),
        ([HEAD, "1", ("}", {"}": 0.75, "0": 0.25})], 0.325),
        ([HEAD, "1", ("0", {"0": 0.75, "}": 0.25}), "}"], 0.775),
        ([HEAD, ("9", {"9": 0.5, "10": 0.4, "1": 0.1}), "}"], 0.86),
        ([HEAD, ("10", {"10": 0.9, "1": 0.1}), "}"], 0.91),
        ([HEAD, ("8", {"8": 0.5, " 8": 0.3, "9": 0.2}), "}"], 0.82),
        ([HEAD, (" 8", {" 8": 0.3, " 9": 0.1, " good": 0.5, " 42": 0.1}), "}"], 0.825),
        (['{"score', ('":8', {'":8': 0.5, '": 6': 0.5}), "}"], 0.7),
        ([HEAD, ("8}", {"8}": 0.5, "1}": 0.5})], 0.45),
    ],
)
def test_the_score_is_weighted_at_its_own_tokens(pieces, score):
    rating = answer(*pieces)
    assert (rating.score, rating.weighted) == (pytest.approx(score), True)


@pytest.mark.parametrize("chances", [{}, {"good": 0.6, "\n": 0.4}, {"8": 0}, {"8": 0, "2": 0.1}])
def test_without_usable_probabilities_the_score_is_unweighted(chances):
    rating = answer(HEAD, ("8", chances), "}")
    assert (rating.score, rating.weighted) == (0.8, False)


def test_tokens_need_not_spell_the_reason_but_must_spell_the_score():
    text = '{"reason":"店","score":7}'
    broken = ['{"reason":"', "\\xe5\\xba", "\\x97", '","score":']
    assert answer(*broken, SEVEN, "}", "<eos>", text=text).score == 0.74
    assert not answer(*broken, ("2", {"2": 0.5, "3": 0.5}), "}", text=text).weighted


@pytest.mark.parametrize(
    ("pieces", "probability"),
    [
        ([("yes", {"yes": 0.6, "Yes": 0.1, "no": 0.2, "maybe": 0.1}), '"}}'], 7 / 9),
        ([("no", {"no": 0.7, "y": 0.3}), '"}}'], 0.3),
        ([("no", {"no": 0.9, "yes": 0.1}), "_", "claim", '"}}'], 0.1),
        ([("yes", {}), '"}}'], None),
    ],
)
def test_a_verdict_gets_the_probability_of_the_good_one(pieces, probability):
    [verdict] = answer('{"1":{"reason":"', "yes", '","verdict":"', *pieces, question=CHECK)
    assert verdict.probability == pytest.approx(probability)


def test_probabilities_follow_their_items_in_any_order():
    verdicts = answer(
        *('{"2":{"verdict":"', ("yes", {"yes": 0.6, "no": 0.4})),
        *('"},"1":{"verdict":"', ("yes", {"yes": 0.9, "no": 0.1}), '"}}'),
        question=replace(CHECK, items=["a", "b"]),
    )
    assert [verdict.probability for verdict in verdicts] == [0.9, 0.6]


@given(st.dictionaries(st.integers(0, 10), st.floats(0.001, 0.09), min_size=1), st.data())
def test_the_weighted_score_is_the_mean_of_the_candidates(chances, data):
    chosen = data.draw(st.sampled_from(sorted(chances)))
    chances.setdefault(10, 1e-9)  # This tokenizer has a token for 10.
    rating = answer(HEAD, (str(chosen), {str(k): p for k, p in chances.items()}), "}")
    mean = sum(point * chance for point, chance in chances.items()) / sum(chances.values())
    assert rating.score == pytest.approx(mean / 10, abs=1e-9)
