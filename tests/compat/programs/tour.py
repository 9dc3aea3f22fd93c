"""A program in DeepEval's idiom. Its test runs it as it is, and again with the imports changed."""

import asyncio
import base64
import os

from deepeval import assert_test, evaluate
from deepeval.dataset import EvaluationDataset, Golden
from deepeval.evaluate import AsyncConfig
from deepeval.evaluate.configs import CacheConfig, DisplayConfig, ErrorConfig
from deepeval.metrics import (
    AnswerRelevancyMetric,
    BaseMetric,
    ContextualPrecisionMetric,
    ContextualRecallMetric,
    ContextualRelevancyMetric,
    FaithfulnessMetric,
    GEval,
    HallucinationMetric,
    TurnRelevancyMetric,
)
from deepeval.metrics.g_eval import Rubric
from deepeval.models import (
    AnthropicModel,
    AzureOpenAIModel,
    GeminiModel,
    GPTModel,
    GrokModel,
    LocalModel,
    OllamaModel,
    OpenAIModel,
)
from deepeval.models.base_model import DeepEvalBaseLLM
from deepeval.test_case import (
    ConversationalTestCase,
    LLMTestCase,
    LLMTestCaseParams,
    MLLMImage,
    SingleTurnParams,
    ToolCall,
    Turn,
)
from deepeval.tracing import observe, update_current_span, update_llm_span

URL = os.environ["STANDIN_URL"]
model = OpenAIModel(model="gpt-4o-mini", api_key="k", base_url=URL, temperature=0)
others = [
    GPTModel(model="gpt-4o-mini", _openai_api_key="k", base_url=URL),
    AzureOpenAIModel(
        model="gpt-4o-mini",
        deployment_name="d",
        api_key="k",
        api_version="2025-01-01",
        base_url=URL,
    ),
    AnthropicModel(model="claude-sonnet-4-5", api_key="k"),
    GeminiModel(model="gemini-2.5-flash", api_key="k"),
    LocalModel(model="m", api_key="k", base_url=URL),
]
for kind, settings in [(GrokModel, {"api_key": "k"}), (OllamaModel, {"base_url": URL})]:
    if kind.__module__.startswith("adjudge"):  # In DeepEval, these two need SDKs of their own.
        others.append(kind(model="grok-4", **settings))
assert all(other.get_model_name() for other in others)


class Judge(DeepEvalBaseLLM):
    def load_model(self):
        return model

    def generate(self, prompt, schema=None):
        reply = self.model.generate(prompt, schema)
        return reply[0] if isinstance(reply, tuple) else reply

    async def a_generate(self, prompt, schema=None):
        return await asyncio.to_thread(self.generate, prompt, schema)

    def get_model_name(self):
        return "mine"


class Short(BaseMetric):
    def __init__(self, threshold=0.5):
        self.threshold = threshold

    def measure(self, test_case):
        self.score = float(len(test_case.actual_output) < 50 and test_case.completion_time < 2)
        self.success = self.score >= self.threshold
        return self.score

    async def a_measure(self, test_case):
        return self.measure(test_case)

    def is_successful(self):
        return self.success

    @property
    def __name__(self):
        return "Short"


@observe(type="agent", metrics=[Short()])
def app(text):
    update_current_span(test_case=LLMTestCase(input=text, actual_output="In Paris."))
    update_llm_span(model="m", input_token_count=3)
    return "In Paris."


dataset = EvaluationDataset(goldens=[Golden(input="Where is it?", expected_output="Paris.")])
for golden in dataset.goldens:
    dataset.add_test_case(
        LLMTestCase(
            input=golden.input,
            actual_output=app(golden.input),
            expected_output=golden.expected_output,
            context=["It is in Paris."],
            retrieval_context=["It is in Paris."],
            tools_called=[ToolCall(name="search", input_parameters={"q": "it"})],
            comments="Checked by hand.",
            token_cost=0.01,
            completion_time=1.5,
        )
    )
[case] = dataset.test_cases

clear = GEval(
    name="Clear",
    criteria="Is it clear?",
    evaluation_params=[SingleTurnParams.INPUT, LLMTestCaseParams.ACTUAL_OUTPUT],
    rubric=[
        Rubric(score_range=(0, 4), expected_outcome="Unclear."),
        Rubric(score_range=(5, 10), expected_outcome="Clear."),
    ],
    model=Judge(),
)
clear.measure(case)
assert clear.score == 1 and clear.reason and clear.is_successful()
assert asyncio.run(clear.a_measure(case)) == 1

kinds = [AnswerRelevancyMetric, FaithfulnessMetric, HallucinationMetric]
kinds += [ContextualPrecisionMetric, ContextualRecallMetric, ContextualRelevancyMetric]
metrics = [clear, Short(), *(kind(threshold=0.7, model=model) for kind in kinds)]
run = evaluate(
    test_cases=dataset.test_cases,
    metrics=metrics,
    async_config=AsyncConfig(max_concurrent=4),
    cache_config=CacheConfig(write_cache=False),
    display_config=DisplayConfig(show_indicator=False, print_results=False),
    error_config=ErrorConfig(ignore_errors=True),
)
scores = {data.name: data.score for data in run.test_results[0].metrics_data}
assert run.test_results[0].success and run.test_results[0].actual_output == "In Paris."
assert_test(case, [Short()])

chat = ConversationalTestCase(
    turns=[Turn(role="user", content="Hello?", user_id="7"), Turn(role="assistant", content="Hi.")]
)
scores["chat"] = TurnRelevancyMetric(model=model).measure(chat)
image = MLLMImage(dataBase64=base64.b64encode(b"pixels").decode(), mimeType="image/png")
pictured = LLMTestCase(input=f"What is this? {image}", actual_output="A square.")
scores["image"] = AnswerRelevancyMetric(model=model).measure(pictured)
