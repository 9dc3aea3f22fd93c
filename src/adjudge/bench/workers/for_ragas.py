import inspect
from typing import Any

from openai import AsyncOpenAI
from ragas.embeddings import OpenAIEmbeddings
from ragas.llms import llm_factory
from ragas.metrics import collections

FIELDS = {
    "user_input": "input",
    "response": "actual_output",
    "reference": "expected_output",
    "retrieved_contexts": "retrieval_context",
}
shared = AsyncOpenAI(timeout=None)


async def score(job: dict[str, Any], row: dict[str, Any], url: str) -> float:
    client = shared.with_options(base_url=url)
    options = {"llm": llm_factory(job["model"], client=client)}
    if job["embeds"]:
        options["embeddings"] = OpenAIEmbeddings(client)
    metric = getattr(collections, job["metric"])(**options)
    taken = inspect.signature(metric.ascore).parameters
    return float((await metric.ascore(**{name: row[FIELDS[name]] for name in taken})).value)
