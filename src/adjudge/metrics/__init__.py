"""Metrics. Each is imported when it is first named."""

from typing import TYPE_CHECKING

from adjudge._internal.lazy import exports
from adjudge.metrics._core.registry import BUILT_IN
from adjudge.metrics._core.registry import create_metric as create_metric
from adjudge.metrics._core.registry import metric_names as metric_names
from adjudge.metrics._core.registry import register as register

if TYPE_CHECKING:
    from adjudge.metrics._core.base import BaseMetric as BaseMetric
    from adjudge.metrics._core.judged import JudgedMetric as JudgedMetric
    from adjudge.metrics._core.outcome import Outcome as Outcome
    from adjudge.metrics.agents.arguments import (
        ArgumentCorrectnessMetric as ArgumentCorrectnessMetric,
    )
    from adjudge.metrics.agents.completion import TaskCompletionMetric as TaskCompletionMetric
    from adjudge.metrics.agents.efficiency import StepEfficiencyMetric as StepEfficiencyMetric
    from adjudge.metrics.agents.tools import ToolCorrectnessMetric as ToolCorrectnessMetric
    from adjudge.metrics.arena.g_eval import ArenaGEval as ArenaGEval
    from adjudge.metrics.claims import CheckWorthinessMetric as CheckWorthinessMetric
    from adjudge.metrics.claims import ClaimQualityMetric as ClaimQualityMetric
    from adjudge.metrics.claims import ClaimRelevanceMetric as ClaimRelevanceMetric
    from adjudge.metrics.claims import ClarityMetric as ClarityMetric
    from adjudge.metrics.claims import FactualConsistencyMetric as FactualConsistencyMetric
    from adjudge.metrics.claims import ScientificAccuracyMetric as ScientificAccuracyMetric
    from adjudge.metrics.claims import VerifiabilityMetric as VerifiabilityMetric
    from adjudge.metrics.content.prompt_alignment import (
        PromptAlignmentMetric as PromptAlignmentMetric,
    )
    from adjudge.metrics.content.summarization import SummarizationMetric as SummarizationMetric
    from adjudge.metrics.conversation.base import (
        BaseConversationalMetric as BaseConversationalMetric,
    )
    from adjudge.metrics.conversation.completeness import (
        ConversationCompletenessMetric as ConversationCompletenessMetric,
    )
    from adjudge.metrics.conversation.faithfulness import (
        TurnFaithfulnessMetric as TurnFaithfulnessMetric,
    )
    from adjudge.metrics.conversation.g_eval import ConversationalGEval as ConversationalGEval
    from adjudge.metrics.conversation.relevancy import TurnRelevancyMetric as TurnRelevancyMetric
    from adjudge.metrics.conversation.retention import (
        KnowledgeRetentionMetric as KnowledgeRetentionMetric,
    )
    from adjudge.metrics.conversation.role import RoleAdherenceMetric as RoleAdherenceMetric
    from adjudge.metrics.conversation.topic import TopicAdherenceMetric as TopicAdherenceMetric
    from adjudge.metrics.dag.graph import DeepAcyclicGraph as DeepAcyclicGraph
    from adjudge.metrics.dag.metric import DAGMetric as DAGMetric
    from adjudge.metrics.exact.json_correctness import (
        JsonCorrectnessMetric as JsonCorrectnessMetric,
    )
    from adjudge.metrics.exact.match import ExactMatchMetric as ExactMatchMetric
    from adjudge.metrics.exact.pattern import PatternMatchMetric as PatternMatchMetric
    from adjudge.metrics.function import metric as metric
    from adjudge.metrics.g_eval import GEval as GEval
    from adjudge.metrics.g_eval import Rubric as Rubric
    from adjudge.metrics.jury import JuryMetric as JuryMetric
    from adjudge.metrics.overlap.bleu import BleuMetric as BleuMetric
    from adjudge.metrics.overlap.meteor import MeteorMetric as MeteorMetric
    from adjudge.metrics.overlap.rouge import RougeMetric as RougeMetric
    from adjudge.metrics.rag.answer_relevancy import AnswerRelevancyMetric as AnswerRelevancyMetric
    from adjudge.metrics.rag.contextual_precision import (
        ContextualPrecisionMetric as ContextualPrecisionMetric,
    )
    from adjudge.metrics.rag.contextual_recall import (
        ContextualRecallMetric as ContextualRecallMetric,
    )
    from adjudge.metrics.rag.contextual_relevancy import (
        ContextualRelevancyMetric as ContextualRelevancyMetric,
    )
    from adjudge.metrics.rag.correctness import CorrectnessMetric as CorrectnessMetric
    from adjudge.metrics.rag.faithfulness import FaithfulnessMetric as FaithfulnessMetric
    from adjudge.metrics.rag.hallucination import HallucinationMetric as HallucinationMetric
    from adjudge.metrics.rag.refusal import RefusalMetric as RefusalMetric
    from adjudge.metrics.ranking import HitRateMetric as HitRateMetric
    from adjudge.metrics.ranking import MRRMetric as MRRMetric
    from adjudge.metrics.ranking import NDCGMetric as NDCGMetric
    from adjudge.metrics.safety.bias import BiasMetric as BiasMetric
    from adjudge.metrics.safety.misuse import MisuseMetric as MisuseMetric
    from adjudge.metrics.safety.non_advice import NonAdviceMetric as NonAdviceMetric
    from adjudge.metrics.safety.pii_leakage import PIILeakageMetric as PIILeakageMetric
    from adjudge.metrics.safety.role_violation import RoleViolationMetric as RoleViolationMetric
    from adjudge.metrics.safety.toxicity import ToxicityMetric as ToxicityMetric

_MODULES = {
    "BaseConversationalMetric": "conversation.base",
    "DeepAcyclicGraph": "dag.graph",
    "BaseMetric": "_core.base",
    "JudgedMetric": "_core.judged",
    "Outcome": "_core.outcome",
    "Rubric": "g_eval",
    "metric": "function",
    **{target.split(":")[1]: target.split(":")[0] for target in BUILT_IN.values()},
}
_exported = exports(__name__, _MODULES)

if not TYPE_CHECKING:
    __all__ = ["create_metric", "metric_names", "register", *_MODULES]

    def __getattr__(name):
        # `from ... import` would drop the message of an AttributeError.
        if name.endswith(("Metric", "Eval")) and name not in _MODULES:
            raise ImportError(
                f"adjudge has no {name}. `adjudge metrics` lists what it has. If this is one of "
                "DeepEval's, import it from deepeval.metrics: adjudge's `evaluate` runs it."
            )
        return _exported(name)
