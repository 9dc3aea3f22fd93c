"""Optimise a small RAG program with GEPA, using the judge's reasons as feedback.

    python examples/dspy_rag.py qwen3:8b http://localhost:11434/v1

Name a model and its OpenAI-compatible server. If it needs a key, set LLM_API_KEY.
"""

import argparse
import os

import dspy

from adjudge.integrations.dspy import create_gepa_metrics_function
from adjudge.metrics import CorrectnessMetric, FaithfulnessMetric
from adjudge.models import LocalModel

DOCUMENTS = [
    "Bikes can be returned within 30 days of delivery.",
    "Shipping is free for orders over $80.",
    "Frames have a warranty of five years.",
    "The workshop opens at nine on weekdays.",
    "Gift cards expire after two years.",
    "A test ride needs a photo ID.",
]
QUESTIONS = {
    "Within how many days can bikes be returned?": "30 days.",
    "When is shipping free?": "For orders over $80.",
    "How long is the warranty on frames?": "Five years.",
    "When does the workshop open on weekdays?": "At nine.",
    "When do gift cards expire?": "After two years.",
    "What do I need for a test ride?": "A photo ID.",
}


def retrieve(question):
    words = set(question.lower().rstrip("?").split())
    return sorted(DOCUMENTS, key=lambda text: -len(words & set(text.lower().split())))[:2]


class Rag(dspy.Module):
    def __init__(self):
        super().__init__()
        self.respond = dspy.Predict("context: list[str], question -> answer")

    def forward(self, question):
        context = retrieve(question)
        answer = self.respond(context=context, question=question).answer
        return dspy.Prediction(answer=answer, retrieved_context=context)


def main(model, base_url, budget=24):
    key = os.environ.get("LLM_API_KEY", "none")
    lm = dspy.LM(f"openai/{model}", model_type="chat", api_base=base_url, api_key=key)
    judge = LocalModel(model, base_url=base_url, api_key=key)
    metric = create_gepa_metrics_function(
        [FaithfulnessMetric(0.9, judge), CorrectnessMetric(model=judge)]
    )
    examples = [
        dspy.Example(question=question, answer=answer).with_inputs("question")
        for question, answer in QUESTIONS.items()
    ]
    train, validation, held_out = examples[:2], examples[2:4], examples[4:]
    with dspy.context(lm=lm):
        optimizer = dspy.GEPA(metric, max_metric_calls=budget, reflection_lm=lm)
        optimised = optimizer.compile(Rag(), trainset=train, valset=validation)
        evaluate = dspy.Evaluate(devset=held_out, metric=metric)
        before, after = evaluate(Rag()).score, evaluate(optimised).score
    if metric.errors:
        raise SystemExit(f"{metric.errors} examples got no score: {metric.last_error}")
    print(f"Held-out score: {before:g} before, {after:g} after.")
    print(optimised.respond.signature.instructions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("base_url")
    main(**vars(parser.parse_args()))
