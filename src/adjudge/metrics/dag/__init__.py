"""Decision graphs: the judge answers small questions, and the path that they take has a score."""

from adjudge.metrics.dag.graph import DeepAcyclicGraph
from adjudge.metrics.dag.nodes import (
    BinaryJudgementNode,
    NonBinaryJudgementNode,
    TaskNode,
    VerdictNode,
)

__all__ = [
    "BinaryJudgementNode",
    "DeepAcyclicGraph",
    "NonBinaryJudgementNode",
    "TaskNode",
    "VerdictNode",
]
