"""DeepEval's names for the nodes of a conversation's graph. Ours serve both kinds of case."""

from adjudge.metrics import dag

ConversationalTaskNode = dag.TaskNode
ConversationalBinaryJudgementNode = dag.BinaryJudgementNode
ConversationalNonBinaryJudgementNode = dag.NonBinaryJudgementNode
ConversationalVerdictNode = dag.VerdictNode
