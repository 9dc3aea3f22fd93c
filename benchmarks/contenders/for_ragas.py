import inspect

from cases import STEPS
from contend import MODEL, each
from openai import AsyncOpenAI
from ragas.embeddings import OpenAIEmbeddings
from ragas.llms import llm_factory
from ragas.metrics import DiscreteMetric, collections

NAMES = ("user_input", "response", "reference", "retrieved_contexts")


def scorer(work, width):
    client = AsyncOpenAI()
    llm = llm_factory(MODEL, client=client)
    names = ("Faithfulness", "ContextPrecision", "ContextRecall", "ContextRelevance")
    metrics = [getattr(collections, name)(llm=llm) for name in names]
    metrics.append(collections.AnswerRelevancy(llm=llm, embeddings=OpenAIEmbeddings(client)))
    taken = {metric.name: list(inspect.signature(metric.ascore).parameters) for metric in metrics}
    prompt = " ".join([*STEPS, "{input} {actual_output} {expected_output}"])
    rating = DiscreteMetric(name="quality", prompt=prompt, allowed_values=["1", "0"])

    async def value(pending):
        return float((await pending).value)

    def rag(row):
        fields = dict(zip(NAMES, row.values(), strict=True))
        return [value(m.ascore(**{name: fields[name] for name in taken[m.name]})) for m in metrics]

    def g_eval(row):
        return [value(rating.ascore(llm=llm, **row))]

    return each(rag, max(1, width // 5)) if work == "rag" else each(g_eval, width)
