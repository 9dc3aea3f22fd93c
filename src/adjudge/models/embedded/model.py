"""The judge that runs on this machine."""

from __future__ import annotations

import os
from typing import TypeVar, cast

from adjudge.errors import DeclinedError, InputError
from adjudge.models.embedded.checkpoint import ENGLISH
from adjudge.models.embedded.engine import Engine
from adjudge.questions import Answer, Check, Judge, Question, Task

T = TypeVar("T")

VERSION = "deberta-2"
"""Names the weights and the way that they are asked. Runs of two versions are not compared."""

_USE_AN_LLM = (
    'Name an LLM judge, such as model="gpt-6-luna" or model="ollama:qwen3:8b" '
    "(--model on the command line, or ADJUDGE_MODEL)."
)


class EmbeddedModel(Judge):
    """A small trained model on the CPU, for the RAG metrics. It needs no key.

    Args:
        model: The judge's version. Naming it makes a later release that has another one refuse.
        threads: How many cores to use. By default, all.
    """

    def __init__(self, model: str = VERSION, *, threads: int | None = None) -> None:
        if model != VERSION:
            raise InputError(
                f"This release's embedded judge is {VERSION!r}, and it can't load {model!r}. "
                "Give `embedded` with no name, or serve another model and name it as `local:NAME`."
            )
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        self.model, self.threads = model, threads

    def __repr__(self) -> str:
        return f"EmbeddedModel({self.model!r})"

    def get_model_name(self) -> str:
        return f"embedded:{self.model}"

    def declines(self, task: Task | None) -> str | None:
        if task is not None:
            return None
        return f"The embedded judge is too small to follow free-form criteria. {_USE_AN_LLM}"

    async def prepare(self) -> None:
        await self._engine().load(ENGLISH)

    async def answer(self, question: Question[T]) -> Answer[T]:
        from adjudge.models.embedded import support, tasks
        from adjudge.models.embedded.reader import Reader

        if not isinstance(question, Check) or question.task is None:
            raise DeclinedError(self.declines(None))
        if question.images:
            raise DeclinedError(
                f"The embedded judge reads text only, and this case has an image. {_USE_AN_LLM}"
            )
        judge = {
            Task.SUPPORT: support.support,
            Task.CITATION: support.citation,
            Task.RELEVANCE: tasks.relevance,
            Task.TOPICALITY: tasks.topicality,
            Task.USEFULNESS: tasks.usefulness,
            Task.EQUIVALENCE: tasks.equivalence,
            Task.REFUSAL: tasks.refusal,
        }[question.task]
        try:
            reader = Reader(question, self._engine())
            verdicts = await judge(reader)
        except DeclinedError as error:
            raise DeclinedError(f"{error} {_USE_AN_LLM}") from None
        notes = list(reader.notes)
        if question.language and question.language.lower() not in ("en", "english"):
            notes.append("The embedded judge gives reasons in English only.")
        name = self.get_model_name()
        return Answer(cast("T", verdicts), name, reader.usage, tuple(notes), reader.features)

    def _engine(self) -> Engine:
        usable = getattr(os, "sched_getaffinity", None)
        return Engine.shared(self.threads or (len(usable(0)) if usable else os.cpu_count() or 1))
