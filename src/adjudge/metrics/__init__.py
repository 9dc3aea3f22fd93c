"""Metrics. Each is imported when it is first named."""

from typing import TYPE_CHECKING

from adjudge.lazy import exports
from adjudge.metrics.registry import BUILT_IN
from adjudge.metrics.registry import create_metric as create_metric
from adjudge.metrics.registry import metric_names as metric_names
from adjudge.metrics.registry import register as register

if TYPE_CHECKING:
    from adjudge.metrics.base import BaseMetric as BaseMetric
    from adjudge.metrics.function import metric as metric
    from adjudge.metrics.g_eval import GEval as GEval
    from adjudge.metrics.g_eval import Rubric as Rubric
    from adjudge.metrics.judged import JudgedMetric as JudgedMetric
    from adjudge.metrics.outcome import Outcome as Outcome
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

_MODULES = {
    "BaseMetric": "base",
    "JudgedMetric": "judged",
    "Outcome": "outcome",
    "Rubric": "g_eval",
    "metric": "function",
    **{target.split(":")[1]: target.split(":")[0] for target in BUILT_IN.values()},
}
__getattr__ = exports(__name__, _MODULES)
