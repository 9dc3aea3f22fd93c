from cases import STEPS
from checkllm.judge import OpenAIJudge
from checkllm.metrics.context_relevance import ContextRelevanceMetric
from checkllm.metrics.contextual_precision import ContextualPrecisionMetric
from checkllm.metrics.contextual_recall import ContextualRecallMetric
from checkllm.metrics.faithfulness import FaithfulnessMetric
from checkllm.metrics.g_eval import GEvalMetric
from checkllm.metrics.relevance import RelevanceMetric
from contend import MODEL, each


async def value(pending):
    return (await pending).score


def scorer(work, width):
    judge = OpenAIJudge(MODEL)

    def rag(row):
        query, output, expected, chunks = row.values()
        context = "\n\n".join(chunks)
        return [
            value(FaithfulnessMetric(judge).evaluate(output, context, query)),
            value(RelevanceMetric(judge).evaluate(output, query)),
            value(ContextualPrecisionMetric(judge).evaluate(output, chunks, query, expected)),
            value(ContextualRecallMetric(judge).evaluate(output, chunks, expected)),
            value(ContextRelevanceMetric(judge).evaluate(context, query)),
        ]

    def g_eval(row):
        criteria = f"It answers {row['input']} as this does: {row['expected_output']}"
        return [value(GEvalMetric(judge).evaluate(row["actual_output"], criteria, STEPS))]

    return each(rag, max(1, width // 5)) if work == "rag" else each(g_eval, width)
