"""`Synthesizer` and its configs, with DeepEval's arguments."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partialmethod
from pathlib import Path
from typing import Any

from adjudge._internal.loop import in_thread, run_sync
from adjudge._internal.values import as_list, as_texts, plain
from adjudge.compat.dataset import EvaluationDataset
from adjudge.compat.goldens import as_golden
from adjudge.dataset.rows import StrPath
from adjudge.errors import InputError, JudgeError
from adjudge.generate.goldens import MAX_PER_CALL, GoldenRequest, Writer
from adjudge.generate.kinds import Conversations, PassageIndex, Questions
from adjudge.generate.passages import Source, read_passages, spread
from adjudge.metrics._core.checks import whole_number
from adjudge.models.spec import resolve_llm

_SHOWN = 100
"""The most earlier goldens that a model is shown, so that it writes others."""


class Evolution(Enum):
    """Ways to make a question harder. Each value finishes "questions that"."""

    REASONING = "take a few steps of reasoning"
    MULTICONTEXT = "draw on several parts of the material"
    CONCRETIZING = "concern one concrete case"
    CONSTRAINED = "add a condition or a limit"
    COMPARATIVE = "compare two things"
    HYPOTHETICAL = "ask what would happen if"
    IN_BREADTH = "turn to a less obvious side of the subject"


@dataclass
class EvolutionConfig:
    """The mix of harder questions to ask for. They take no extra call.

    Args:
        num_evolutions: With 0, no harder questions are asked for. Any other number counts as 1.
        evolutions: The weight of each way.
    """

    num_evolutions: int = 1
    evolutions: Mapping[Evolution, float] = field(
        default_factory=lambda: dict.fromkeys(Evolution, 1.0)
    )


@dataclass
class StylingConfig:
    """The style of the goldens that a `Synthesizer` writes.

    Args:
        scenario: Who asks, and in what situation.
        task: What the application does.
        input_format: The form of the questions.
        expected_output_format: The form of the answers.
    """

    scenario: str | None = None
    task: str | None = None
    input_format: str | None = None
    expected_output_format: str | None = None


@dataclass
class ConversationalStylingConfig:
    """The same, for conversations."""

    scenario_context: str | None = None
    conversational_task: str | None = None
    participant_roles: str | None = None
    scenario_format: str | None = None
    expected_outcome_format: str | None = None


class FiltrationConfig:
    """No effect: every golden is checked against its context, and dropped if that fails.

    Args:
        args: Ignored.
        settings: Kept as attributes.
    """

    def __init__(self, *args: Any, **settings: Any) -> None:
        vars(self).update(settings)


class ContextConstructionConfig:
    """Only `max_contexts_per_document` has effect: passages are cut without embeddings."""

    def __init__(self, *, max_contexts_per_document: int = 3, **settings: Any) -> None:
        self.max_contexts_per_document = max_contexts_per_document
        vars(self).update(settings)


def _sync(method: Callable[..., Coroutine[Any, Any, list[Any]]]) -> Callable[..., list[Any]]:
    return lambda *args, **kwargs: run_sync(method(*args, **kwargs))


@dataclass
class Synthesizer:
    """Writes goldens from documents, contexts, other goldens or a description.

    It has DeepEval's `generate_goldens_from_docs`, `_contexts`, `_goldens` and `_scratch`. Each
    also has a `generate_conversational_goldens_` form, and both have an async `a_` form.

    If any request fails, the others finish and are kept in `synthetic_goldens` or
    `synthetic_conversational_goldens`, and then `JudgeError` is raised.

    Args:
        model: The LLM that writes and checks. By default, `ADJUDGE_MODEL`.
        async_mode: With `False`, one request at a time.
        max_concurrent: How many requests are under way at once.
        filtration_config: No effect.
        evolution_config: The mix of harder questions.
        styling_config: Who asks, and how.
        conversational_styling_config: The same, for conversations.
        cost_tracking: No effect: `synthesis_cost` is always kept.
    """

    model: Any = None
    async_mode: bool = True
    max_concurrent: int = 8
    filtration_config: FiltrationConfig | None = None
    evolution_config: EvolutionConfig | None = None
    styling_config: StylingConfig | None = None
    conversational_styling_config: ConversationalStylingConfig | None = None
    cost_tracking: bool = False

    def __post_init__(self) -> None:
        self.model = resolve_llm(self.model)
        self.synthetic_goldens: list[Any] = []
        self.synthetic_conversational_goldens: list[Any] = []
        self.synthesis_cost: float | None = 0.0

    async def _from_docs(
        self,
        kind: type[Questions],
        document_paths: Sequence[StrPath],
        include_expected_output: bool = True,
        max_goldens_per_context: int = 2,
        context_construction_config: ContextConstructionConfig | None = None,
        *,
        include_expected_outcome: bool = True,
    ) -> list[Any]:
        config = context_construction_config or ContextConstructionConfig()
        contexts = [
            [passage._replace(file=str(path)) if Path(path).is_file() else passage]
            for path in as_list("document_paths", document_paths)
            for passage in spread(
                await in_thread(read_passages, path), config.max_contexts_per_document
            )
        ]
        expected = include_expected_output and include_expected_outcome
        return await self._write(kind, contexts, max_goldens_per_context, expected)

    async def _from_contexts(
        self,
        kind: type[Questions],
        contexts: Sequence[Sequence[str]],
        include_expected_output: bool = True,
        max_goldens_per_context: int = 2,
        source_files: Sequence[str] | None = None,
        *,
        include_expected_outcome: bool = True,
    ) -> list[Any]:
        if source_files and len(source_files) != len(contexts):
            raise InputError("`source_files` needs one name for each context.")
        sources = list(map(_sources, contexts, source_files or [""] * len(contexts)))
        if not all(sources):
            raise InputError("Each context needs at least one text.")
        expected = include_expected_output and include_expected_outcome
        return await self._write(kind, sources, max_goldens_per_context, expected)

    async def _from_goldens(
        self,
        kind: type[Questions],
        goldens: Sequence[Any],
        max_goldens_per_golden: int = 2,
        include_expected_output: bool = True,
        *,
        include_expected_outcome: bool = True,
    ) -> list[Any]:
        """More in the manner of each golden, from its context if it has one."""
        models = list(map(as_golden, goldens))
        contexts = [_sources(golden.context, golden.source_file or "") for golden in models]
        expected = include_expected_output and include_expected_outcome
        return await self._write(kind, contexts, max_goldens_per_golden, expected, models)

    async def _from_scratch(self, kind: type[Questions], num_goldens: int) -> list[Any]:
        if not self._guidance(kind, styled_only=True):
            raise InputError("With no documents, say what to write in a styling config.")
        writer, wanted = Writer(), whole_number("num_goldens", num_goldens)
        made, before = writer.total, -1
        while before < (before := len(made.goldens)) < wanted and not made.errors:
            job = self._job(kind, [], min(wanted - before, MAX_PER_CALL), made.goldens[-_SHOWN:])
            await writer.write([job], 1)
        return self._keep(kind, writer, expected=True)

    async def _write(
        self,
        kind: type[Questions],
        contexts: Sequence[Sequence[Source]],
        count: int,
        expected: bool,
        models: Sequence[Any] = (),
    ) -> list[Any]:
        whole_number("the number of goldens for each", count, MAX_PER_CALL)
        writer = Writer()
        for golden in models:
            writer.is_new(golden)
        jobs = [self._job(kind, one, count, models[n : n + 1]) for n, one in enumerate(contexts)]
        await writer.write(jobs, self.max_concurrent if self.async_mode else 1)
        return self._keep(kind, writer, expected)

    def _job(
        self, kind: type[Questions], sources: Sequence[Source], count: int, earlier: Sequence[Any]
    ) -> GoldenRequest:
        guidance = self._guidance(kind)
        if texts := [golden.input or golden.scenario for golden in earlier]:
            guidance += f"\nThese exist already. Write others in their manner: {texts!r}"
        return GoldenRequest(kind(self.model, PassageIndex(()), guidance.strip()), sources, count)

    def _guidance(self, kind: type[Questions], styled_only: bool = False) -> str:
        style = self.conversational_styling_config if kind is Conversations else self.styling_config
        given = vars(style) if style else {}
        lines = [f"The {name.replace('_', ' ')}: {text}" for name, text in given.items() if text]
        if (config := self.evolution_config) and config.num_evolutions and not styled_only:
            mix = (f"{Evolution[way.name].value} ({n:g})" for way, n in config.evolutions.items())
            lines.append(f"In these proportions, write ones that: {'; '.join(mix)}.")
        return "\n".join(lines)

    def _keep(self, kind: type[Questions], writer: Writer, expected: bool) -> list[Any]:
        made = writer.total
        goldens: list[Any] = list(map(as_golden, made.goldens))
        for golden in goldens:
            if kind is Conversations:
                golden.expected_outcome = golden.expected_outcome if expected else None
            elif not (expected and golden.context):  # Nothing has checked an answer without one.
                golden.expected_output = None
        talks = kind is Conversations
        (self.synthetic_conversational_goldens if talks else self.synthetic_goldens).extend(goldens)
        self.synthesis_cost = made.usage.cost
        if made.errors:
            raise JudgeError(f"{len(made.errors):,} requests failed. The first: {made.errors[0]}")
        return goldens

    a_generate_goldens_from_docs = partialmethod(_from_docs, Questions)
    a_generate_goldens_from_contexts = partialmethod(_from_contexts, Questions)
    a_generate_goldens_from_goldens = partialmethod(_from_goldens, Questions)
    a_generate_goldens_from_scratch = partialmethod(_from_scratch, Questions)
    a_generate_conversational_goldens_from_docs = partialmethod(_from_docs, Conversations)
    a_generate_conversational_goldens_from_contexts = partialmethod(_from_contexts, Conversations)
    a_generate_conversational_goldens_from_goldens = partialmethod(_from_goldens, Conversations)
    a_generate_conversational_goldens_from_scratch = partialmethod(_from_scratch, Conversations)
    generate_goldens_from_docs = partialmethod(_sync(_from_docs), Questions)
    generate_goldens_from_contexts = partialmethod(_sync(_from_contexts), Questions)
    generate_goldens_from_goldens = partialmethod(_sync(_from_goldens), Questions)
    generate_goldens_from_scratch = partialmethod(_sync(_from_scratch), Questions)
    generate_conversational_goldens_from_docs = partialmethod(_sync(_from_docs), Conversations)
    generate_conversational_goldens_from_contexts = partialmethod(
        _sync(_from_contexts), Conversations
    )
    generate_conversational_goldens_from_goldens = partialmethod(
        _sync(_from_goldens), Conversations
    )
    generate_conversational_goldens_from_scratch = partialmethod(
        _sync(_from_scratch), Conversations
    )

    def save_as(
        self, file_type: str, directory: StrPath, file_name: str | None = None, quiet: bool = False
    ) -> str:
        """Save every golden so far, and return the file's path.

        Args:
            file_type: `json`, `jsonl` or `csv`.
            directory: The folder.
            file_name: The name without its extension. By default, the time.
            quiet: No effect.
        """
        goldens = self.synthetic_goldens + self.synthetic_conversational_goldens
        return EvaluationDataset(goldens).save_as(file_type, directory, file_name)

    def to_pandas(self) -> Any:
        """Every golden so far, one a row."""
        import pandas

        goldens = self.synthetic_goldens + self.synthetic_conversational_goldens
        return pandas.DataFrame(plain(one) | {"source_file": one.source_file} for one in goldens)


def _sources(texts: Iterable[str] | None, file: str) -> list[Source]:
    return [Source(text, file) for text in as_texts("context", texts) or () if text.strip()]
