"""Tuned: one shared HTTP client, and neither its cache nor its display."""

from cases import STEPS
from contend import MODEL, each
from deepeval import metrics
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase, SingleTurnParams
from openai import DefaultAsyncHttpxClient

RAG = "Faithfulness AnswerRelevancy ContextualPrecision ContextualRecall ContextualRelevancy"


def scorer(work, width):
    model = OpenAIModel(MODEL, async_http_client=DefaultAsyncHttpxClient())
    fields = [SingleTurnParams(name) for name in ("input", "actual_output", "expected_output")]

    def score(row):
        if work == "rag":
            made = [getattr(metrics, f"{name}Metric")(model=model) for name in RAG.split()]
        else:
            made = [metrics.GEval("Quality", fields, evaluation_steps=STEPS, model=model)]
        case = LLMTestCase(**row)
        return [metric.a_measure(case, _show_indicator=False) for metric in made]

    return each(score, max(1, width // 5) if work == "rag" else width)
