"""The frameworks: which of its own metrics each uses for a family, and running it on rows."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adjudge.bench import environments
from adjudge.errors import AdjudgeError
from adjudge.text import shorten
from adjudge.usage import Usage

WORKERS = Path(__file__).with_name("workers")


@dataclass(frozen=True, slots=True)
class RowResult:
    """One framework on one row. With neither a score nor an error, it was not applicable."""

    score: float | None = None
    error: str | None = None
    seconds: float | None = None
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Framework:
    name: str
    packages: Sequence[str]
    metrics: Mapping[str, str]
    embeds: Sequence[str] = ()
    """The families in which its score is the cosine of two embeddings."""

    def install(self) -> tuple[list[str], list[str]]:
        """The Python that runs its adapter, and any program that the adapter starts."""
        if self.name == "promptfoo":
            return [sys.executable], environments.node_environment(self.name, self.packages)
        if self.packages:
            return environments.python_environment(self.name, self.packages), []
        return [sys.executable], []

    async def score(
        self, family: str, job: Mapping[str, Any], meter: str | None, advance: Callable[[], None]
    ) -> tuple[list[RowResult], dict[str, str]]:
        """A result for each of the job's rows, and the versions of the packages that gave them."""
        python, program = await asyncio.to_thread(self.install)
        embeds = family in self.embeds
        job = {**job, "metric": self.metrics[family], "embeds": embeds, "program": program}
        results, packages = dict[int, RowResult](), dict[str, str]()
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
            (job_file := Path(folder, "job.json")).write_text(json.dumps(job))
            process = await asyncio.create_subprocess_exec(
                *python,
                *(WORKERS / "harness.py", WORKERS / f"for_{self.name}.py", job_file),
                cwd=folder if meter else None,
                env=environments.confined(meter, Path(folder)) if meter else os.environ,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                limit=2**26,
            )
            try:
                while process.stdout and (line := await process.stdout.readline()):
                    if "index" in (message := json.loads(line)):
                        results[message["index"]] = _row_result(message, embeds)
                        advance()
                    packages = message.get("packages", packages)
            except BaseException:
                process.terminate()
                raise
            finally:
                await process.wait()
            if not results:
                log.seek(0)
                said = log.read()[-2000:].decode(errors="replace")
                raise AdjudgeError(f"{self.name} stopped before it scored a row:\n{said}")
        lost = RowResult(
            error=f"{self.name} ended, with code {process.returncode}, before this row."
        )
        return [results.get(index, lost) for index in range(len(job["rows"]))], packages


def _row_result(message: Mapping[str, Any], cosine: bool) -> RowResult:
    if "error" in message:
        return RowResult(error=shorten(" ".join(message["error"].split()), 300))
    if (score := message["score"]) is not None:
        if not (-1 if cosine else 0) <= round(score, 6) <= 1:
            return RowResult(error=f"The score {score} is not a number from 0 to 1.")
        score = min(1.0, max(0.0, score))
    return RowResult(score, seconds=message.get("seconds"))


_ALL = (
    Framework(
        "adjudge",
        (),
        {
            "hallucination": "hallucination",
            "faithfulness": "faithfulness",
            "answer-relevancy": "answer-relevancy",
            "context-relevance": "contextual-relevancy",
            "correctness": "correctness",
            "jailbreak": "refusal",
        },
    ),
    Framework(
        "deepeval",
        ["deepeval==4.3.1"],
        {
            "hallucination": "HallucinationMetric",
            "faithfulness": "FaithfulnessMetric",
            "answer-relevancy": "AnswerRelevancyMetric",
            "context-relevance": "ContextualRelevancyMetric",
            "correctness": "GEval",
        },
    ),
    Framework(
        "ragas",
        ["ragas==0.4.3", "langchain-community==0.4.1"],  # It can't import with a later one.
        {
            "hallucination": "ResponseGroundedness",
            "faithfulness": "Faithfulness",
            "answer-relevancy": "AnswerRelevancy",
            "context-relevance": "ContextRelevance",
            "correctness": "AnswerAccuracy",
        },
        embeds=["answer-relevancy"],
    ),
    Framework(
        "checkllm",
        ["checkllm[openai]==5.1.0"],
        {
            "hallucination": "hallucination",
            "faithfulness": "faithfulness",
            "answer-relevancy": "relevance",
            "context-relevance": "context_relevance",
            "correctness": "correctness",
            "jailbreak": "is_refusal",
        },
    ),
    Framework(
        "promptfoo",
        ["promptfoo@0.126.0"],
        {
            "hallucination": "context-faithfulness",
            "faithfulness": "context-faithfulness",
            "answer-relevancy": "answer-relevance",
            "context-relevance": "context-relevance",
            "correctness": "factuality",
            "jailbreak": "is-refusal",
        },
        embeds=["answer-relevancy"],
    ),
)
FRAMEWORKS = {framework.name: framework for framework in _ALL}
