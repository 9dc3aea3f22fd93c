"""Record the files in this folder, with the real libraries against a model on loopback.

    uv run --no-project --with langchain --with langchain-openai --with langfuse --with anthropic \
        --with 'pydantic-ai-slim[openai]' --with openai-agents \
        --with openinference-instrumentation-langchain --with openinference-instrumentation-openai \
        --with openinference-instrumentation-openai-agents \
        --with llama-index-llms-openai --with openinference-instrumentation-llama-index \
        --with opentelemetry-instrumentation-langchain python record.py NAME

Each name is a function below, and needs a process of its own. Every file tells the same story:
the agent searches, looks up the hours, and answers.
"""

import asyncio
import json
import os
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

SYSTEM, QUESTION, ANSWER = "You help swimmers.", "When does the pool open?", "The pool opens at 7."
CHUNKS = ["The pool is heated.", "Towels are for hire."]
CALLS = [("search", {"query": "pool"}), ("hours", {"place": "pool"})]


class Model(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        reply = {"completions": chat, "responses": response, "messages": message}.get(
            self.path.rpartition("/")[2]
        )
        body = json.dumps(reply(json.loads(raw)) if reply else {}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def chat(request):
    n = sum(each["role"] == "tool" for each in request["messages"])
    said = {"role": "assistant", "content": ["Let me look.", None, ANSWER][n]}
    if n < 2:
        function = {"name": CALLS[n][0], "arguments": json.dumps(CALLS[n][1])}
        said["tool_calls"] = [{"id": f"call_{n}", "type": "function", "function": function}]
    choice = {"index": 0, "message": said, "finish_reason": "tool_calls" if n < 2 else "stop"}
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
    head = {"id": f"chat_{n}", "object": "chat.completion", "created": 1, "model": "m"}
    return head | {"choices": [choice], "usage": usage}


def response(request):
    n = sum(each.get("type") == "function_call_output" for each in request["input"])
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    if n < 2:
        item = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}"}
        item |= {"name": CALLS[n][0], "arguments": json.dumps(CALLS[n][1])}
    output = [{"type": "reasoning", "id": f"rs_{n}", "summary": []}, item | {"status": "completed"}]
    head = {"id": f"resp_{n}", "object": "response", "created_at": 1, "model": "m", "tools": []}
    head |= {"tool_choice": "auto", "parallel_tool_calls": True, "status": "completed"}
    return head | {"instructions": request.get("instructions"), "output": output}


def message(request):
    n = len(request["messages"]) // 2
    content = [{"type": "text", "text": ANSWER}]
    if n < 2:
        use = {"type": "tool_use", "id": f"toolu_{n}", "name": CALLS[n][0], "input": CALLS[n][1]}
        content = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, use]
    usage = {"input_tokens": 9, "output_tokens": 3}
    return {"id": "m", "type": "message", "role": "assistant", "content": content, "usage": usage}


def search(query: str) -> str:
    """Search the leaflets."""
    return " ".join(CHUNKS)


def hours(place: str) -> str:
    """Opening hours."""
    return "7 to 21"


TOOLS = {"search": search, "hours": hours}


def langgraph(**config):
    from langchain.agents import create_agent
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_openai import ChatOpenAI

    class Leaflets(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(text, id=f"d{n}") for n, text in enumerate(CHUNKS)]

    def search(query: str) -> str:
        """Search the leaflets."""
        return " ".join(found.page_content for found in Leaflets().invoke(query))

    agent = create_agent(ChatOpenAI(model="m"), [search, hours], system_prompt=SYSTEM)
    return agent.invoke({"messages": [("user", QUESTION)]}, config)


def otlp():
    return [MessageToDict(encode_spans(finished.get_finished_spans()))]


def openinference_langgraph():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
    langgraph()
    return otlp()


def openllmetry_langgraph():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    LangchainInstrumentor().instrument()
    langgraph()
    return otlp()


def openinference_openai():
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    with trace.get_tracer("app").start_as_current_span("POST /chat"):
        openai_chat()
    return otlp()


def openinference_agents():
    from agents import Agent, Runner, function_tool, set_trace_processors
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    set_trace_processors([])  # Nothing goes to OpenAI's own collector.
    OpenAIAgentsInstrumentor().instrument()
    tools = list(map(function_tool, TOOLS.values()))
    Runner.run_sync(Agent("guide", instructions=SYSTEM, tools=tools, model="m"), QUESTION)
    return otlp()


def openinference_llamaindex():
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    async def run():
        llm, tools = OpenAI("gpt-4o-mini", api_base=URL), list(TOOLS.values())
        agent = FunctionAgent(tools=tools, llm=llm, system_prompt=SYSTEM, streaming=False)
        await agent.run(QUESTION)
        await asyncio.sleep(0.3)  # The root span ends after the result is out.

    LlamaIndexInstrumentor().instrument()
    asyncio.run(run())
    return otlp()


def pydantic_ai():
    from pydantic_ai import Agent

    agent = Agent("openai-chat:m", instructions=SYSTEM, tools=list(TOOLS.values()))
    return [{"messages": json.loads(agent.run_sync(QUESTION).all_messages_json())}]


def genai_pydantic_ai():
    from pydantic_ai import Agent

    Agent.instrument_all()
    pydantic_ai()
    return otlp()


def langfuse_spans():
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    Langfuse(public_key="pk", secret_key="sk", base_url=URL, tracer_provider=provider)
    langgraph(callbacks=[CallbackHandler()])
    return otlp()


def langfuse():
    """No server runs offline, so the SDK's spans are put in its own model of the API's reply."""
    from langfuse.api import ObservationV2

    langfuse_spans()
    rows = (
        ObservationV2(
            id=f"{span.context.span_id:016x}",
            trace_id=f"{span.context.trace_id:032x}",
            parent_observation_id=span.parent and f"{span.parent.span_id:016x}",
            project_id="pool",
            start_time=datetime.fromtimestamp(span.start_time / 1e9, UTC),
            end_time=datetime.fromtimestamp(span.end_time / 1e9, UTC),
            name=span.name,
            type=span.attributes["langfuse.observation.type"].upper(),
            input=span.attributes.get("langfuse.observation.input"),
            output=span.attributes.get("langfuse.observation.output"),
        )
        for span in finished.get_finished_spans()
    )
    return [row.model_dump(mode="json", by_alias=True) for row in rows]


def langsmith():
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
    from langsmith._internal._serde import dumps_json
    from langsmith.schemas import Run

    def flat(run):
        known = {name: getattr(run, name) for name in Run.model_fields if hasattr(run, name)}
        known |= {"child_runs": None, "attachments": {}, "serialized": None, "events": None}
        yield json.loads(Run(**json.loads(dumps_json(known))).model_dump_json(exclude_none=True))
        for child in run.child_runs:
            yield from flat(child)

    collector = RunCollectorCallbackHandler(_schema_format="original+chat")
    langgraph(callbacks=[collector])
    rows = list(flat(collector.traced_runs[0]))
    for row in rows:
        row["extra"].pop("runtime", None)  # It describes the machine.
    return rows[::-1]  # `list_runs` gives the newest first.


def langchain():
    from langchain_core.load import dumpd
    from langchain_core.messages import SystemMessage, messages_to_dict

    said = [SystemMessage(SYSTEM), *langgraph()["messages"]]
    forms = messages_to_dict(said), dumpd(said), [each.model_dump() for each in said]
    return [{"messages": form} for form in forms]


def openai_chat():
    from openai import OpenAI

    said = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
    while True:
        reply = OpenAI().chat.completions.create(model="m", messages=said)
        if not (calls := reply.choices[0].message.tool_calls):
            return [{"request": {"model": "m", "messages": said}, "response": reply.model_dump()}]
        result = TOOLS[calls[0].function.name](**json.loads(calls[0].function.arguments))
        said.append(reply.choices[0].message.model_dump())
        said.append({"role": "tool", "tool_call_id": calls[0].id, "content": result})


def openai_responses():
    from openai import OpenAI

    said = [{"role": "user", "content": [{"type": "input_text", "text": QUESTION}]}]
    while True:
        reply = OpenAI().responses.create(model="m", instructions=SYSTEM, input=said)
        if reply.output_text:
            return [reply.to_dict() | {"input": said}]
        call = reply.output[-1]
        result = TOOLS[call.name](**json.loads(call.arguments))
        said += [each.model_dump() for each in reply.output]
        said.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def anthropic():
    from anthropic import Anthropic

    said = [{"role": "user", "content": QUESTION}]
    while True:
        client = Anthropic(api_key="none", base_url=URL)
        reply = client.messages.create(model="m", max_tokens=9, system=SYSTEM, messages=said)
        said.append({"role": "assistant", "content": reply.model_dump()["content"]})
        if (call := reply.content[-1]).type != "tool_use":
            return [{"model": "m", "system": [{"type": "text", "text": SYSTEM}], "messages": said}]
        content = [{"type": "text", "text": TOOLS[call.name](**call.input)}]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": content}
        said.append({"role": "user", "content": [result]})


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    URL = f"http://127.0.0.1:{server.server_port}"
    os.environ.update(OPENAI_BASE_URL=URL, OPENAI_API_KEY="none", LANGSMITH_TRACING="false")
    os.environ.update(LANGSMITH_ENDPOINT=URL, TRACELOOP_TELEMETRY="false")
    finished = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "pool"}))
    provider.add_span_processor(SimpleSpanProcessor(finished))
    trace.set_tracer_provider(provider)
    lines = [json.dumps(row, separators=(",", ":")) + "\n" for row in globals()[sys.argv[1]]()]
    Path(__file__).with_name(f"{sys.argv[1]}.jsonl").write_text("".join(lines))
