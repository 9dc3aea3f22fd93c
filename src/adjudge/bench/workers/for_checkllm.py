import importlib
import inspect
import json
import os
from typing import Any

from checkllm.deterministic import DeterministicChecks
from checkllm.judge import OpenAIJudge


class StrictJudge(OpenAIJudge):  # type: ignore[misc]
    """CheckLLM scores a reply that it can't read as 0. Here that is an error."""

    async def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        response = await super().evaluate(*args, **kwargs)
        float(json.loads(response.raw_output)["score"])
        return response


async def score(job: dict[str, Any], row: dict[str, Any], url: str) -> float:
    if job["metric"] == "is_refusal":
        return float(DeterministicChecks().is_refusal(row["actual_output"]).score)
    os.environ["OPENAI_BASE_URL"] = url  # The judge takes no URL, and reads this at once.
    module = importlib.import_module(f"checkllm.metrics.{job['metric']}")
    metric = getattr(module, f"{job['metric'].title().replace('_', '')}Metric")(
        StrictJudge(job["model"])
    )
    chunks = row.get("retrieval_context", ())
    offered = {
        "query": row["input"],
        "output": row.get("actual_output"),
        "expected": row.get("expected_output"),
        "context": chunks if job["metric"].startswith("contextual") else "\n\n".join(chunks),
    }
    taken = inspect.signature(metric.evaluate).parameters
    return float((await metric.evaluate(**{k: offered[k] for k in taken if k in offered})).score)
