"""Metrics by name, for Python, the command line, config files and the service."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from adjudge._internal.lazy import load
from adjudge.errors import InputError
from adjudge.metrics._core.checks import check_size

if TYPE_CHECKING:
    from adjudge.metrics._core.base import BaseMetric

M = TypeVar("M", bound="type[BaseMetric]")

BUILT_IN = {
    "faithfulness": "rag.faithfulness:FaithfulnessMetric",
    "hallucination": "rag.hallucination:HallucinationMetric",
    "answer-relevancy": "rag.answer_relevancy:AnswerRelevancyMetric",
    "contextual-precision": "rag.contextual_precision:ContextualPrecisionMetric",
    "contextual-recall": "rag.contextual_recall:ContextualRecallMetric",
    "contextual-relevancy": "rag.contextual_relevancy:ContextualRelevancyMetric",
    "correctness": "rag.correctness:CorrectnessMetric",
    "citations": "rag.citations:CitationsMetric",
    "refusal": "rag.refusal:RefusalMetric",
    "g-eval": "g_eval:GEval",
    "claim-quality": "claims:ClaimQualityMetric",
    "verifiability": "claims:VerifiabilityMetric",
    "check-worthiness": "claims:CheckWorthinessMetric",
    "factual-consistency": "claims:FactualConsistencyMetric",
    "clarity": "claims:ClarityMetric",
    "relevance": "claims:ClaimRelevanceMetric",
    "scientific-accuracy": "claims:ScientificAccuracyMetric",
    "dag": "dag.metric:DAGMetric",
    "conversational-dag": "dag.conversational:ConversationalDAGMetric",
    "arena-g-eval": "arena:ArenaGEval",
    "jury": "jury:JuryMetric",
    "summarization": "content.summarization:SummarizationMetric",
    "prompt-alignment": "content.prompt_alignment:PromptAlignmentMetric",
    "bias": "safety.bias:BiasMetric",
    "toxicity": "safety.toxicity:ToxicityMetric",
    "pii-leakage": "safety.pii_leakage:PIILeakageMetric",
    "pii-patterns": "safety.pii_patterns:PIIPatternsMetric",
    "misuse": "safety.misuse:MisuseMetric",
    "non-advice": "safety.non_advice:NonAdviceMetric",
    "role-violation": "safety.role_violation:RoleViolationMetric",
    "conversational-g-eval": "conversation.g_eval:ConversationalGEval",
    "turn-relevancy": "conversation.relevancy:TurnRelevancyMetric",
    "turn-faithfulness": "conversation.faithfulness:TurnFaithfulnessMetric",
    "turn-contextual-relevancy": "conversation.retrieval:TurnContextualRelevancyMetric",
    "turn-contextual-precision": "conversation.retrieval:TurnContextualPrecisionMetric",
    "turn-contextual-recall": "conversation.retrieval:TurnContextualRecallMetric",
    "conversation-completeness": "conversation.completeness:ConversationCompletenessMetric",
    "knowledge-retention": "conversation.retention:KnowledgeRetentionMetric",
    "role-adherence": "conversation.role:RoleAdherenceMetric",
    "topic-adherence": "conversation.topic:TopicAdherenceMetric",
    "tool-correctness": "agents.tools:ToolCorrectnessMetric",
    "argument-correctness": "agents.arguments:ArgumentCorrectnessMetric",
    "task-completion": "agents.completion:TaskCompletionMetric",
    "step-efficiency": "agents.efficiency:StepEfficiencyMetric",
    "goal-accuracy": "agents.goal:GoalAccuracyMetric",
    "tool-use": "agents.tool_use:ToolUseMetric",
    "plan-quality": "agents.plan:PlanQualityMetric",
    "plan-adherence": "agents.plan:PlanAdherenceMetric",
    "agent-loop-detection": "agents.loops:AgentLoopDetectionMetric",
    "tool-permission": "agents.permission:ToolPermissionMetric",
    "mcp-use": "mcp:MCPUseMetric",
    "multi-turn-mcp-use": "mcp:MultiTurnMCPUseMetric",
    "mcp-task-completion": "mcp:MCPTaskCompletionMetric",
    "text-to-image": "images.generation:TextToImageMetric",
    "image-editing": "images.generation:ImageEditingMetric",
    "image-coherence": "images.illustration:ImageCoherenceMetric",
    "image-helpfulness": "images.illustration:ImageHelpfulnessMetric",
    "image-reference": "images.illustration:ImageReferenceMetric",
    "exact-match": "exact.match:ExactMatchMetric",
    "pattern-match": "exact.pattern:PatternMatchMetric",
    "json-correctness": "exact.json_correctness:JsonCorrectnessMetric",
    "checks": "row_checks.metric:ChecksMetric",
    "hit-rate": "ranking:HitRateMetric",
    "mrr": "ranking:MRRMetric",
    "ndcg": "ranking:NDCGMetric",
    "rouge": "overlap.rouge:RougeMetric",
    "bleu": "overlap.bleu:BleuMetric",
    "meteor": "overlap.meteor:MeteorMetric",
}
ENTRY_POINTS = "adjudge.metrics"

_added: dict[str, type[BaseMetric] | BaseMetric] = {}


@lru_cache(1024)
def _key(name: str) -> str:
    """`AnswerRelevancyMetric`, `answer_relevancy` and `answer-relevancy` are one name."""
    return re.sub(r"[\W_]", "", name.lower()).removesuffix("metric")


@cache
def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def add_metric(name: str, metric: type[BaseMetric] | BaseMetric) -> None:
    """Make a metric findable by name, unless a built-in one has that name."""
    _added[name] = metric


def register(name: str) -> Callable[[M], M]:
    """Return a class decorator that makes a metric findable by name.

    Args:
        name: The name for config files and `-m`. It can't be a built-in metric's.
    """
    if _key(name) in map(_key, BUILT_IN):
        raise InputError(f"{name!r} is a built-in metric. Choose another name.")

    def decorate(kind: M) -> M:
        add_metric(name, kind)
        return kind

    return decorate


def _entries() -> Iterator[tuple[str, Any]]:
    """In order of precedence. Other packages are looked at only if need be."""
    yield from ((name, f"adjudge.metrics.{target}") for name, target in BUILT_IN.items())
    yield from list(_added.items())
    yield from _plugins().items()


def metric_names() -> list[str]:
    """List the names of the built-in, registered and installed metrics."""
    return list(dict.fromkeys(name for name, _ in _entries()))


def find_metric(name: str) -> type[BaseMetric] | BaseMetric:
    """The class, or the decorated function, that has this name. A name never imports code."""
    key = _key(name)
    for known, entry in _entries():
        if key in (_key(known), isinstance(entry, str) and _key(entry.rpartition(":")[2])):
            found: type[BaseMetric] | BaseMetric = load(entry) if isinstance(entry, str) else entry
            return found
    import difflib

    close = difflib.get_close_matches(name.lower(), metric_names(), 1)
    hint = f"Did you mean {close[0]!r}?" if close else "`adjudge metrics` lists them."
    raise InputError(f"There is no metric named {name!r:.80}. {hint}")


def create_metric(spec: str | Mapping[str, Any], **defaults: Any) -> BaseMetric:
    """Make a metric from plain data, as config files and HTTP requests give it.

    Args:
        spec: A name, or `{"metric": name, **options}`. A mapping with no `metric` is a G-Eval if it
            has criteria or steps.
        defaults: Options such as `model`, which go only to a metric that takes them.
    """
    if not isinstance(spec, str | Mapping):
        raise InputError(f"Expected a metric's name or its options, not {type(spec).__name__}.")
    check_size(spec)
    options: dict[str, Any] = {"metric": spec} if isinstance(spec, str) else dict(spec)
    if "metric" not in options:
        defined = options.keys() & {"criteria", "evaluation_steps"}
        options["metric"] = "g-eval" if defined else options.pop("name", None)
    name = options.pop("metric")
    if not isinstance(name, str):
        raise InputError("A metric needs its name in `metric`, or G-Eval's `criteria`.")
    return configure(find_metric(name), options, defaults)


def configure(
    source: type[BaseMetric] | BaseMetric, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> BaseMetric:
    """Build a class, or copy a ready metric, with options that are checked against their types."""
    from adjudge.metrics._core.base import BaseMetric
    from adjudge.metrics._core.options import options_of, without_unset

    label = source.__name__
    declared = options_of(source if isinstance(source, type) else BaseMetric)
    settings = {key: value for key, value in defaults.items() if key in declared}
    for key in options:
        if key not in declared:
            raise InputError(f"{label} has no option {key!r:.80}. It takes: {', '.join(declared)}.")
    for key, value in without_unset(options).items():
        annotation = get_type_hints(declared[key].owner).get(key, Any)
        settings[key] = load("adjudge._internal.serialize:convert")(annotation, value, key)
    if not isinstance(source, type):
        ready = copy.copy(source)
        vars(ready).update(settings, **({"threshold": 1.0} if settings.get("strict_mode") else {}))
        ready.check()
        return ready
    try:
        return source(**settings)
    except TypeError as error:
        problem = str(error).partition("() ")[2] or error
        how = "Options go beside the metric's name, in a dict or a --config file."
        raise InputError(f"{label}: {problem}. {how}") from None
