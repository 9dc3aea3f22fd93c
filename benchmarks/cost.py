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
from pathlib import Path

import tiktoken

from adjudge._internal.loop import run_sync
from adjudge.bench.families import FAMILIES
from adjudge.bench.frameworks import FRAMEWORKS
from adjudge.models.chat import ChatRequest, Message
from adjudge.models.spec import resolve_judge

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import Response, StandIn

DATA = Path(__file__).with_name("cost_data")
PEERS = ("checkllm", "deepeval", "promptfoo", "ragas")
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
        "promptfoo": "context-recall",
    },
}
"""The two RAG metrics that `adjudge bench` has no labelled set for. promptfoo has only one."""
REFERENCE_FIELDS = ("input", "expected_output", "retrieval_context")
RAG = ("faithfulness", "answer-relevancy", "context-relevance", *WITH_REFERENCE)
MEASURED = ("hallucination", *RAG, "correctness")
FIVE = "five RAG metrics"
ENCODING = tiktoken.get_encoding("o200k_base")


def tokens(text):
    return len(ENCODING.encode_ordinary(text))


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
            prompt=tokens(request.prompt),
            schema=tokens(compact(request.schema)),
            output=tokens(self.replies[key]),
        )
        return Response(self.replies[key], logprobs=False)


async def run(framework, cases, url):
    """Score every case in each family that the framework has a metric for, or fail."""
    more = {family: names.get(framework.name) for family, names in WITH_REFERENCE.items()}
    framework = replace(framework, metrics={**framework.metrics, **more})
    for family in filter(framework.metrics.get, MEASURED):
        given = FAMILIES[family].fields if family in FAMILIES else cases[0]
        job = {
            "rows": [{name: case[name] for name in given} for case in cases],
            "urls": [f"{url}/{framework.name}/{family}/v1"] * len(cases),
            "model": "gpt-4o",
            "width": len(cases),
        }
        rows, _ = await framework.score(family, job, url, lambda: None)
        if errors := [row.error for row in rows if row.error]:
            raise RuntimeError(f"{framework.name}, {family}: {errors[0]}")


def own_text(cases, family):
    """The tokens of what a family's metric must read, which no framework can go below."""
    fields = FAMILIES[family].fields if family in FAMILIES else REFERENCE_FIELDS
    values = (case[name] for case in cases for name in fields)
    return sum(tokens(text if isinstance(text, str) else "\n".join(text)) for text in values)


def cost(parts):
    """In input tokens."""
    return parts["prompt"] + parts["schema"] + OUTPUT_PRICE * parts["output"]


def show(totals, names, cases):
    """A table of each family's mean cost with ours as a share of it, and one of its parts."""
    floors = {family: own_text(cases, family) for family in MEASURED}
    floors[FIVE] = sum(floors[family] for family in RAG)
    for name in names:
        if all(five := [totals[name, family] for family in RAG]):
            totals[name, FIVE] = sum(five, Counter())

    def mean(total):
        return f"{total / len(cases):,.0f}"

    print("| Cost | The case's text |", " | ".join(names), "|")
    for family, floor in floors.items():
        ours, *_ = costs = [cost(totals[name, family]) for name in names]
        cells = (f"{mean(each)} ({ours / each:.2f})" if each else "" for each in costs)
        print(f"| {family} | {mean(floor)} |", " | ".join(cells), "|")
    print("\n| Calls / prompt / schema / output |", " | ".join(names), "|")
    for family in floors:
        row = (totals[name, family] for name in names)
        cells = (" / ".join(mean(each[part]) for part in PARTS) if each else "" for each in row)
        print(f"| {family} |", " | ".join(cells), "|")


def asking(model):
    """A function that puts a framework's request to this judge."""
    judge = resolve_judge(model)

    async def ask(request):
        messages = [Message(each["role"], each["content"]) for each in request.body["messages"]]
        asked = ChatRequest(messages=messages, schema=request.schema, temperature=0)
        # On adjudge's own loop, which outlives the server's and closes its connections.
        return (await asyncio.to_thread(run_sync, judge.chat(asked))).text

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
            await asyncio.gather(*(run(FRAMEWORKS[n], cases, server.url) for n in names))
    finally:
        if options.model:
            text = json.dumps(replies, indent=0, sort_keys=True)
            options.replies.write_text(f"{text}\n", "utf-8")
    show(counted.totals, names, cases)


if __name__ == "__main__":
    asyncio.run(main())
