"""A RAG pipeline, scored end to end, part by part, and over a conversation."""

from deepeval import assert_test, evaluate
from deepeval.dataset import EvaluationDataset, Golden
from deepeval.metrics import (
    AnswerRelevancyMetric,
    ContextualPrecisionMetric,
    ContextualRelevancyMetric,
    FaithfulnessMetric,
    TurnContextualPrecisionMetric,
    TurnContextualRecallMetric,
    TurnContextualRelevancyMetric,
    TurnFaithfulnessMetric,
)
from deepeval.openai import OpenAI
from deepeval.test_case import ConversationalTestCase, LLMTestCase, Turn
from deepeval.tracing import observe, update_current_span, update_current_trace

PAGES = ["The pool opens at seven.", "Towels are free."]
client = OpenAI()


@observe(type="retriever", metrics=[ContextualRelevancyMetric()])
def search(question):
    update_current_span(test_case=LLMTestCase(input=question, retrieval_context=PAGES))
    return PAGES


@observe(metrics=[AnswerRelevancyMetric()])
def write(question, pages):
    messages = [{"role": "user", "content": f"{pages}\n{question}"}]
    reply = client.chat.completions.create(model="gpt-4.1", messages=messages)
    update_current_span(input=question, output=reply.choices[0].message.content)
    return reply.choices[0].message.content


@observe()
def answer(question):
    pages = search(question)
    text = write(question, pages)
    update_current_trace(input=question, output=text, retrieval_context=pages)
    return text


dataset = EvaluationDataset(goldens=[Golden(input="When can I swim?", expected_output="At seven.")])
for golden in dataset.goldens:
    dataset.add_test_case(
        LLMTestCase(
            input=golden.input,
            actual_output="From seven.",
            expected_output=golden.expected_output,
            retrieval_context=PAGES,
        )
    )
assert_test(dataset.test_cases[0], [AnswerRelevancyMetric()])
runs = [evaluate(dataset.test_cases, [FaithfulnessMetric(), ContextualPrecisionMetric()])]

for golden in dataset.evals_iterator(metrics=[FaithfulnessMetric()]):
    answer(golden.input)

chat = ConversationalTestCase(
    turns=[
        Turn(role="user", content="When can I swim?"),
        Turn(role="assistant", content="From seven.", retrieval_context=PAGES),
    ],
    expected_outcome="The guest learns that the pool opens at seven.",
)
kinds = [TurnFaithfulnessMetric, TurnContextualRelevancyMetric]
kinds += [TurnContextualPrecisionMetric, TurnContextualRecallMetric]
runs.append(evaluate([chat], [kind() for kind in kinds]))
