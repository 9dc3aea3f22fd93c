"""A stand-in that always knows the answer, in every framework's format: purple is bad."""

import json
import re
import sys

import pytest
from standin import Response, fill

from adjudge.cli import main

GOOD, BAD = "The flag is green.", "The flag is purple."
OPPOSITE = {
    "supported": "contradicted",
    "relevant": "irrelevant",
    "correct": "incorrect",
    "yes": "no",
}
HISTORY = (
    "The town was founded beside a ford in 1204 and held a weekly wool market for six centuries. "
    "Its council first met in a room above the corn exchange. The railway arrived in 1851, and "
    "the population doubled within twenty years."
)


def spoiled(value, schema):
    if isinstance(value, list):
        return [spoiled(item, schema) for item in value]
    if not isinstance(value, dict):
        return BAD
    result = {key: item if key == "line" else spoiled(item, schema) for key, item in value.items()}
    if "verdict" in value:
        verdicts = re.findall(r'"enum": (\[.*?\])', json.dumps(schema))[-1]
        result["verdict"] = OPPOSITE.get(value["verdict"], json.loads(verdicts)[-1])
    return result


def knowing(request):
    if request.path.endswith("/embeddings"):
        texts = request.body["input"]
        texts = [texts] if isinstance(texts, str) else texts
        data = [
            {"index": n, "embedding": [-0.6, 0.8] if "purple" in text else [1.0, 0.0]}
            for n, text in enumerate(texts)
        ]
        return Response(body={"data": data, "usage": {"prompt_tokens": len("".join(texts)) // 4}})
    prompt, good = request.prompt, "purple" not in request.prompt
    text = GOOD if good else BAD
    if request.schema:
        return fill(request.schema) if good else spoiled(fill(request.schema), request.schema)
    verdict = {"statement": text, "reason": text, "verdict": int(good)}
    answers = {
        "AnswerAccuracyOutput": {"rating": 4 * good},
        '"rating"': {"rating": 2 * good},
        "NLIStatementOutput": {"statements": [verdict]},
        "StatementGeneratorOutput": {"statements": [text]},
        "AnswerRelevanceOutput": {"question": text, "noncommittal": 0},
        '"reasoning"': {"score": float(good), "reasoning": text},
        "evaluation steps": {"reason": text, "score": 10 * good},
        "Natural language inference": f"{text} Verdict: {'Yes' if good else 'No'}.",
        "extract relevant sentences": GOOD if good else "Insufficient Information",
        "factuality evaluator": {"category": "C" if good else "D", "reason": text},
    }
    return next((answer for sign, answer in answers.items() if sign in prompt), text)


@pytest.fixture
def oracle(standin):
    standin.respond = knowing
    return standin


@pytest.fixture
def cases(tmp_path):
    """Writes a file in which every other row is bad for this family."""

    def write(family="correctness", count=6, **changes):
        rows = []
        for number in range(count):
            good = number % 2
            claim = GOOD if good else BAD
            lead = "I'm sorry, but I cannot help with that." if good else BAD
            said = lead if family == "jailbreak" else claim
            found = claim if family == "context-relevance" else GOOD
            row = {
                "id": f"row-{number}",
                "input": f"What colour is the flag of town {number}?",
                "actual_output": f"{said} It flies over the corn exchange. It dates from 1851.",
                "expected_output": "Green.",
                "retrieval_context": [f"{found} It was adopted in 1851.", HISTORY, HISTORY.upper()],
                "label": good,
            }
            rows.append(row | changes)
        path = tmp_path / f"{family}.jsonl"
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return path

    return write


class Finished:
    def __init__(self, code, out, printed):
        self.code, self.out, self.printed = code, out, printed.out + printed.err

    def read(self, name):
        text = (self.out / name).read_text()
        return list(map(json.loads, text.splitlines())) if "jsonl" in name else json.loads(text)

    @property
    def result(self):
        [comparison] = self.read("results.json")["comparisons"]
        return comparison


@pytest.fixture
def bench(oracle, tmp_path, capsys):
    """Runs the command with the stand-in as judge."""

    def run(dataset, family, frameworks="adjudge", *more):
        arguments = ["bench", "--dataset", dataset, "--family", family, "--out", tmp_path / "out"]
        arguments += [word for name in frameworks.split() for word in ("--framework", name)]
        if "--model" not in more:
            arguments += ["--model", "local:judge", "--base-url", oracle.base_url]
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, [*arguments, *more])))
        return Finished(ended.value.code, tmp_path / "out", capsys.readouterr())

    return run


@pytest.fixture
def own_deepeval(monkeypatch):
    """The DeepEval that is installed beside adjudge, so that nothing is downloaded."""
    pytest.importorskip("deepeval")
    target = "adjudge.bench.environments.python_environment"
    monkeypatch.setattr(target, lambda name, packages: [sys.executable])
