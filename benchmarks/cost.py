"""What one case costs in the judge's tokens, for adjudge and its peers.

    python benchmarks/cost.py                # replay the recorded replies, with no key
    python benchmarks/cost.py --model NAME   # ask this judge for any reply that is not recorded

Each framework runs its own metric, as in `adjudge bench`, against a loopback server that counts
tokens. The first run installs the peers. To measure another judge, name a new file with --replies.
"""

import argparse
import asyncio
import hashlib
import json
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import tiktoken

from adjudge.bench.families import FAMILIES
from adjudge.bench.frameworks import FRAMEWORKS
from adjudge.models.chat import ChatRequest, Message
from adjudge.models.spec import resolve_judge

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import Response, StandIn

DATA = Path(__file__).with_name("cost_data")
PEERS = ("checkllm", "deepeval", "ragas")
PARTS = ("calls", "prompt", "schema", "output")
OUTPUT_PRICE = 5
"""An output token's price, in input tokens."""
WITH_REFERENCE = {
    "context-precision": {
        "adjudge": "contextual-precision",
        "deepeval": "ContextualPrecisionMetric",
        "ragas": "ContextPrecision",
        "checkllm": "contextual_precision",
    },
    "context-recall": {
        "adjudge": "contextual-recall",
        "deepeval": "ContextualRecallMetric",
        "ragas": "ContextRecall",
        "checkllm": "contextual_recall",
    },
}
"""The two RAG metrics that `adjudge bench` has no labelled set for."""
RAG = ("faithfulness", "answer-relevancy", "context-relevance", *WITH_REFERENCE)
MEASURED = ("hallucination", *RAG, "correctness")


def compact(schema):
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":")) if schema else ""


class Counted:
    """Answers requests from recorded replies, and adds up each framework's tokens.

    Args:
        replies: Each reply by the digest of its prompt. New ones are added.
        ask: An async function from a request to a reply that is not recorded.
    """

    def __init__(self, replies, ask):
        self.replies, self.ask = replies, ask
        self.totals = defaultdict(Counter)
        self.encode = tiktoken.get_encoding("o200k_base").encode

    async def respond(self, request):
        if not isinstance(request.body, dict):  # It is the peers' proxy too, and forwards nothing.
            return Response(status=403)
        if request.path.endswith("/embeddings"):
            texts = request.body["input"]
            count = 1 if isinstance(texts, str) else len(texts)
            data = [{"index": n, "embedding": [0.6, 0.8]} for n in range(count)]
            return Response(body={"data": data, "model": "m", "object": "list"})
        key = hashlib.sha256(request.prompt.encode()).hexdigest()[:16]
        if key not in self.replies:
            if not self.ask:
                return Response(status=400, error="No reply is recorded. Name a --model.")
            self.replies[key] = await self.ask(request)
        _, name, family, *_ = request.path.split("/")
        self.totals[name, family].update(
            calls=1,
            prompt=len(self.encode(request.prompt)),
            schema=len(self.encode(compact(request.schema))),
            output=len(self.encode(self.replies[key])),
        )
        return Response(self.replies[key], logprobs=False)


async def run(framework, family, cases, url):
    """Score every case, or fail."""
    fields = FAMILIES[family].fields if family in FAMILIES else cases[0]
    job = {
        "rows": [{name: case[name] for name in fields} for case in cases],
        "urls": [f"{url}/{framework.name}/{family}/v1"] * len(cases),
        "model": "gpt-4o",
        "width": len(cases),
    }
    if family in WITH_REFERENCE:
        framework = replace(framework, metrics={family: WITH_REFERENCE[family][framework.name]})
    rows, _ = await framework.score(family, job, url, lambda: None)
    if errors := [row.error for row in rows if row.error]:
        raise RuntimeError(f"{framework.name}, {family}: {errors[0]}")


async def run_all(framework, cases, url):
    for family in MEASURED:
        await run(framework, family, cases, url)


def cost(tokens):
    return tokens["prompt"] + tokens["schema"] + OUTPUT_PRICE * tokens["output"]


def show(totals, names, count):
    """A table of each family's mean cost with ours as a share of it, and one of its parts."""
    rows = {family: [totals[name, family] for name in names] for family in MEASURED}
    rows["five RAG metrics"] = [sum((totals[n, f] for f in RAG), Counter()) for n in names]
    print("| Cost |", " | ".join(names), "|")
    for family, row in rows.items():
        cells = (f"{cost(each) / count:,.0f} ({cost(row[0]) / cost(each):.2f})" for each in row)
        print(f"| {family} |", " | ".join(cells), "|")
    print("\n| Calls / prompt / schema / output |", " | ".join(names), "|")
    for family, row in rows.items():
        cells = (" / ".join(f"{n / count:,.0f}" for n in itemgetter(*PARTS)(each)) for each in row)
        print(f"| {family} |", " | ".join(cells), "|")


def asking(model):
    judge = resolve_judge(model)

    async def ask(request):
        messages = [Message(each["role"], each["content"]) for each in request.body["messages"]]
        asked = ChatRequest(messages=messages, schema=request.schema, temperature=0)
        return (await judge.chat(asked)).text

    return ask


def read_cases():
    return list(map(json.loads, (DATA / "cases.jsonl").read_text("utf-8").splitlines()))


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", help="the judge to ask for replies that are not recorded")
    parser.add_argument("--replies", type=Path, default=DATA / "replies.json")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    options = parser.parse_args()
    replies = json.loads(options.replies.read_bytes()) if options.replies.exists() else {}
    counted = Counted(replies, options.model and asking(options.model))
    cases, names = read_cases(), ["adjudge", *options.peers]
    try:
        with StandIn(counted.respond, record=False) as server:
            await asyncio.gather(*(run_all(FRAMEWORKS[n], cases, server.url) for n in names))
    finally:
        if options.model:
            options.replies.write_text(json.dumps(replies, indent=0, sort_keys=True) + "\n")
    show(counted.totals, names, len(cases))


if __name__ == "__main__":
    asyncio.run(main())
