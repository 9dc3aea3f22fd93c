from cases import STEPS
from contend import MODEL

from adjudge import a_evaluate
from adjudge.metrics import GEval, create_metric
from adjudge.test_case import LLMTestCase

RAG = "faithfulness answer-relevancy contextual-precision contextual-recall contextual-relevancy"


def metrics_for(work):
    if work == "rag":
        return [create_metric(name, model=MODEL) for name in RAG.split()]
    fields = ["input", "actual_output", "expected_output"]
    return [GEval("Quality", fields, evaluation_steps=STEPS, model=MODEL)]


def scorer(work, width):
    metrics = metrics_for(work)

    async def score(rows):
        cases = [LLMTestCase(**row) for row in rows]
        run = await a_evaluate(cases, metrics, max_concurrent=width)
        return [data.score for result in run.test_results for data in result.metrics_data]

    return score
