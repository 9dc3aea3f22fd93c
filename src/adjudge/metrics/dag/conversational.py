from adjudge.errors import InputError
from adjudge.metrics._core.judged import material
from adjudge.metrics.conversation.base import BaseConversationalMetric, turn_lines
from adjudge.metrics.dag.graph import DEFAULT_FIELDS, CompiledNode
from adjudge.metrics.dag.metric import DAGMetric
from adjudge.test_case import ConversationalTestCase, MultiTurnParams


class ConversationalDAGMetric(DAGMetric, BaseConversationalMetric):  # type: ignore[misc]
    """The score at the end of the path through your graph, for a whole conversation."""

    params = MultiTurnParams

    @property
    def __name__(self) -> str:
        return f"{self.name} [ConversationalDAG]"

    def fields_of(self, node: CompiledNode) -> list[str]:
        """A node that reads the case, or has a window, always sees who said what."""
        named = [] if node.fields == DEFAULT_FIELDS else node.fields
        return ["role", "content", *named] if node.fields or node.turn_window else []

    def material_for(
        self, node: CompiledNode, case: ConversationalTestCase
    ) -> dict[str, str | list[str]]:
        if not (fields := self.fields_of(node)):
            return {}
        first, last = node.turn_window or (0, len(case.turns) - 1)
        if last >= len(case.turns):
            raise InputError(
                f"{node.name!r} has the `turn_window` {node.turn_window}, but this conversation's "
                f"turns are 0 to {len(case.turns) - 1}."
            )
        overall = [name for name in fields if getattr(case, name, None) is not None]
        turns = turn_lines(case.turns[first : last + 1], fields, first)
        return {"turn": turns, **material(case, *overall)}
