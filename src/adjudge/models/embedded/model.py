"""The judge that runs on this machine."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path
from typing import TypeVar, cast

from adjudge.errors import DeclinedError, InputError
from adjudge.models.embedded.checkpoint import DEFAULT_MODEL, DEFAULT_REVISION, Checkpoint
from adjudge.models.embedded.engine import Engine
from adjudge.questions import Answer, Check, Judge, Question, Task
from adjudge.usage import Usage

T = TypeVar("T")

_USE_AN_LLM = (
    'Name an LLM judge, such as model="gpt-6-luna" or model="ollama:qwen3:8b" '
    "(--model on the command line, or ADJUDGE_MODEL)."
)


class EmbeddedModel(Judge):
    """A small T5 model on the CPU, for the RAG metrics in English. It needs no key.

    `model` is a name on the Hugging Face hub or a folder. `threads` defaults to every core.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        threads: int | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        self.model, self.threads = os.fspath(model), threads
        folder = Path(model).expanduser()
        if self.model == DEFAULT_MODEL:
            self._checkpoint = Checkpoint(DEFAULT_MODEL, revision or DEFAULT_REVISION)
        else:
            self._checkpoint = Checkpoint(
                str(folder.resolve()) if folder.is_dir() else self.model, revision
            )

    def __repr__(self) -> str:
        return f"EmbeddedModel({self.model!r})"

    def get_model_name(self) -> str:
        return f"embedded:{self.model}"

    def declines(self, task: Task | None) -> str | None:
        if task is not None:
            return None
        return f"The embedded judge is too small to follow free-form criteria. {_USE_AN_LLM}"

    async def prepare(self) -> None:
        await self._engine().load()

    async def answer(self, question: Question[T]) -> Answer[T]:
        from adjudge.models.embedded.tasks import PLANS, unreadable

        if not isinstance(question, Check) or question.task is None:
            raise DeclinedError(self.declines(None))
        # Indexing a long context takes long enough to stall other cases on this loop.
        if obstacle := await asyncio.to_thread(unreadable, question):
            raise DeclinedError(f"The embedded judge reads {obstacle}. {_USE_AN_LLM}")
        plan = await asyncio.to_thread(PLANS[question.task], question)
        prompts = [prompt for probe in plan.probes for prompt in probe.prompts.values()]
        logits, tokens = await self._engine().logits(prompts) if prompts else ({}, 0)
        verdicts = plan.verdicts({probe: probe.probability(logits) for probe in plan.probes})
        notes = list(plan.notes)
        if self._checkpoint != Checkpoint(DEFAULT_MODEL, DEFAULT_REVISION):
            notes.append(
                f"{self.model} has no calibration of its own. It uses that of {DEFAULT_MODEL}, "
                "so check that 0.5 is the right threshold."
            )
        if question.language and question.language.lower() not in ("en", "english"):
            notes.append("The embedded judge gives reasons in English only.")
        usage = Usage(calls=1, input_tokens=tokens, output_tokens=len(logits))
        return Answer(cast("T", verdicts), self.get_model_name(), usage, tuple(notes))

    def _engine(self) -> Engine:
        usable = getattr(os, "sched_getaffinity", None)
        cores = len(usable(0)) if usable else os.cpu_count() or 1
        return Engine.shared(self._checkpoint, self.threads or cores)
