"""An agent, traced and scored as a whole and by its parts, called in turn and as tasks."""

import asyncio

from deepeval import evaluate
from deepeval.dataset import EvaluationDataset, Golden, get_current_golden
from deepeval.evaluate import AsyncConfig
from deepeval.metrics import (
    AnswerRelevancyMetric,
    ArgumentCorrectnessMetric,
    StepEfficiencyMetric,
    TaskCompletionMetric,
    ToolCorrectnessMetric,
)
from deepeval.openai import OpenAI
from deepeval.test_case import LLMTestCase, ToolCall, ToolCallType
from deepeval.tracing import LlmSpanContext, observe, trace, update_current_span

CALL = ToolCall(name="timetable", type=ToolCallType.FUNCTION, input_parameters={"to": "Bergen"})
client = OpenAI()


@observe(type="tool", description="Departures to a town.")
def timetable(to):
    return ["08:25", "12:03"]


@observe(type="agent", available_tools=["timetable"], metrics=[ToolCorrectnessMetric()])
def agent(request):
    times = timetable("Bergen")
    with trace(llm_span_context=LlmSpanContext(metrics=[AnswerRelevancyMetric()])):
        messages = [{"role": "user", "content": f"{request} {times}"}]
        text = client.chat.completions.create(model="gpt-4.1", messages=messages)
    text, expected = text.choices[0].message.content, get_current_golden().expected_tools
    update_current_span(input=request, output=text, tools_called=[CALL], expected_tools=expected)
    return text


@observe(type="agent")
async def quick_agent(request):
    await asyncio.sleep(0)
    return f"Take the {timetable('Bergen')[0]}."


dataset = EvaluationDataset(goldens=[Golden(input="A train to Bergen?", expected_tools=[CALL])])
in_turn = AsyncConfig(run_async=False)
for golden in dataset.evals_iterator(metrics=[StepEfficiencyMetric()], async_config=in_turn):
    agent(golden.input)

for golden in dataset.evals_iterator(metrics=[TaskCompletionMetric(threshold=0.7)]):
    dataset.evaluate(asyncio.create_task(quick_agent(golden.input)))

case = LLMTestCase(input="A train to Bergen?", actual_output="At 08:25.", tools_called=[CALL])
runs = [evaluate([case], [ArgumentCorrectnessMetric()])]
