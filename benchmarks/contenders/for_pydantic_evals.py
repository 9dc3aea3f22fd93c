"""It has no RAG metrics."""

from cases import STEPS
from contend import MODEL, each
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals.evaluators.llm_as_a_judge import judge_input_output_expected


def scorer(work, width):
    model = OpenAIChatModel(MODEL)

    async def value(row):
        fields = row["input"], row["actual_output"], row["expected_output"]
        return (await judge_input_output_expected(*fields, " ".join(STEPS), model)).score

    return each(lambda row: [value(row)], width)
