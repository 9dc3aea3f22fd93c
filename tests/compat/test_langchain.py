import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from adjudge import evaluate
from adjudge.dataset import EvaluationDataset, Golden
from adjudge.integrations.langchain import CallbackHandler
from adjudge.metrics import ExactMatchMetric, metric
from adjudge.tracing import next_retriever_span

pytestmark = pytest.mark.usefixtures("tracing_off_afterwards")
GOLDEN = Golden("When?", expected_output="At nine.")


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document("We open at nine.")]


@tool
def clock(city: str) -> str:
    """Tell the time."""
    if city == "Atlantis":
        raise LookupError("no such city")
    return "08:00"


@pytest.fixture
def llm(standin):
    standin.respond = lambda request: "At nine."
    return ChatOpenAI(model="m", api_key="sk-canary", base_url=standin.base_url)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_chain_is_one_agent_span_around_its_parts(llm, is_async):
    gather = RunnableParallel(docs=Shelf(), time=RunnableLambda(lambda _: {"city": "Oslo"}) | clock)
    chain, seen = gather | RunnableLambda(str) | llm | StrOutputParser(), []
    dataset = EvaluationDataset([GOLDEN])
    for golden in dataset.evals_iterator():
        config = {"callbacks": [CallbackHandler(metrics=[ExactMatchMetric()])]}
        with next_retriever_span(metrics=[metric(name="see")(lambda case: seen.append(case) or 1)]):
            if is_async:
                asyncio.run(chain.ainvoke(golden.input, config))
            else:
                chain.invoke(golden.input, config)
    [result] = dataset.result.test_results
    assert [(data.name, data.score) for data in result.metrics_data] == [
        ("trace: Exact Match", 1),
        ("Shelf: see", 1),
    ]
    spans = {span.kind: span for span in result.spans}
    assert {spans[kind].parent_id for kind in ("llm", "tool", "retriever")} == {spans["agent"].id}
    assert (spans["tool"].input, spans["tool"].output) == ('{"city": "Oslo"}', "08:00")
    assert (seen[0].input, seen[0].retrieval_context) == ("When?", ["We open at nine."])
    assert "sk-canary" not in repr(result)


def test_a_graphs_messages_give_its_question_and_answer(llm):
    graph = RunnableLambda(lambda s: {"messages": [*s["messages"], llm.invoke(s["messages"])]})
    dataset = EvaluationDataset([GOLDEN])
    for golden in dataset.evals_iterator([ExactMatchMetric()]):
        state = {"messages": [{"role": "user", "content": golden.input}]}
        graph.invoke(state, {"callbacks": [CallbackHandler()]})
    assert dataset.result.success
    [agent] = [span for span in dataset.result.test_results[0].spans if span.kind == "agent"]
    assert (agent.input, agent.output) == ("When?", "At nine.")


def test_a_failed_tool_is_in_the_trace_of_a_task():
    def task(text):
        with pytest.raises(LookupError):
            clock.invoke({"city": "Atlantis"}, {"callbacks": [CallbackHandler()]})
        return "At nine."

    [result] = evaluate([GOLDEN], [ExactMatchMetric()], task=task).test_results
    assert [span.error for span in result.spans if span.kind == "tool"] == [
        "LookupError: no such city"
    ]
