from typing import Any

from deepeval import metrics
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase, SingleTurnParams

# DeepEval has no correctness metric, and its documentation builds one from G-Eval.
CORRECTNESS = [
    "Check whether the actual output gives the same answer to the input as the expected output.",
    "Penalise a different, contradicting or missing answer. Other wording is fine.",
]


def higher_is_better(metric: Any) -> bool:
    """Releases differ, so ask the installed one whether it would pass a score of 1."""
    metric.score, metric.threshold = 1.0, 0.5
    return bool(metric.is_successful())


async def score(job: dict[str, Any], row: dict[str, Any], url: str) -> float:
    options: dict[str, Any] = {"model": OpenAIModel(job["model"], base_url=url)}
    if job["metric"] == "GEval":
        fields = [SingleTurnParams(name) for name in row]
        options.update(name="Correctness", evaluation_steps=CORRECTNESS, evaluation_params=fields)
    metric = getattr(metrics, job["metric"])(**options)
    case = LLMTestCase(**row, context=row.get("retrieval_context"))
    value = float(await metric.a_measure(case, _show_indicator=False))
    return value if higher_is_better(metric) else 1 - value
