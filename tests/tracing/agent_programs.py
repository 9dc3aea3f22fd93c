"""Evaluate a real framework's agent against a model on loopback, and print what the run saw.

    python agent_programs.py FRAMEWORK

Instrumentation changes a process for good, so each framework gets one of its own. The model asks
for the same call twice, and then answers.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from adjudge import evaluate
from adjudge.dataset import Golden
from adjudge.metrics import StepEfficiencyMetric
from adjudge.models import ScriptedModel
from adjudge.tracing import observe

SYSTEM = "You track orders."


class Model(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        order = next(each["content"] for each in messages if each["role"] == "user")
        made = sum(each["role"] == "tool" for each in messages)
        said = {"role": "assistant", "content": f"{order} has shipped."}
        if made < 2:
            function = {"name": "lookup_order", "arguments": json.dumps({"order": order})}
            call = {"id": f"call_{made}", "type": "function", "function": function}
            said |= {"content": None, "tool_calls": [call]}
        choice = {"index": 0, "message": said, "finish_reason": "stop"}
        reply = {"id": f"chat_{made}", "object": "chat.completion", "created": 1, "model": "m"}
        body = json.dumps(reply | {"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def lookup_order(order: str) -> str:
    """Where an order is."""
    return "shipped"


# Each gives a task that returns the framework's own result, a function that takes the answer from
# that, and one that switches tracing on.


def langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from openinference.instrumentation.langchain import LangChainInstrumentor

    agent = create_agent(ChatOpenAI(model="m"), [lookup_order], system_prompt=SYSTEM)

    async def task(text):
        return await agent.ainvoke({"messages": [("user", text)]})

    def instrument():  # With a provider that nothing else can reach.
        LangChainInstrumentor().instrument(tracer_provider=TracerProvider())

    return task, lambda result: result["messages"][-1].content, instrument


def pydantic_ai():
    from pydantic_ai import Agent

    agent = Agent("openai-chat:m", instructions=SYSTEM, tools=[lookup_order])
    return agent.run, lambda result: result.output, Agent.instrument_all


def openai_agents():
    import agents
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    agents.set_trace_processors([])  # Nothing goes to OpenAI's own collector.
    agents.set_default_openai_api("chat_completions")
    tools = [agents.function_tool(lookup_order)]
    agent = agents.Agent("clerk", instructions=SYSTEM, tools=tools, model="m")

    async def task(text):
        return await agents.Runner.run(agent, text)

    return task, lambda result: result.final_output, OpenAIAgentsInstrumentor().instrument


def llama_index():
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    llm = OpenAI("gpt-4o-mini", api_base=os.environ["OPENAI_BASE_URL"])
    agent = FunctionAgent(tools=[lookup_order], llm=llm, system_prompt=SYSTEM, streaming=False)

    async def task(text):
        return await agent.run(text)

    def instrument():
        trace.set_tracer_provider(TracerProvider())
        LlamaIndexInstrumentor().instrument()

    return task, str, instrument


def seen(task):
    judge = ScriptedModel(["needed", "wasted"])
    run = evaluate([Golden("A1"), Golden("B2")], [StepEfficiencyMetric(model=judge)], task=task)
    return [
        {
            "answer": result.actual_output,
            "calls": [[c.name, c.input_parameters, c.output] for c in result.tools_called or ()],
            "system_prompt": result.system_prompt,
            "score": result.metrics_data[0].error or result.metrics_data[0].score,
            "tool_spans": sum(span.kind == "tool" for span in result.spans),
        }
        for result in run.test_results
    ]


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="none", LANGSMITH_TRACING="false")
    task, answer_of, instrument = globals()[sys.argv[1]]()

    async def answer(text):
        return answer_of(await task(text))

    runs = {"result": seen(task)}
    instrument()
    runs |= {"spans": seen(answer), "both": seen(task), "observed": seen(observe(answer))}
    print(json.dumps(runs))
