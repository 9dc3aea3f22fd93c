from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.checks import some_text
from adjudge.metrics._core.composite import nested_copy
from adjudge.metrics._core.judged import JudgedMetric, material
from adjudge.metrics._core.outcome import Outcome, evidence_of
from adjudge.metrics.dag.graph import Branch, CompiledNode, DeepAcyclicGraph
from adjudge.questions import Check, Judge, Material, Task, Write
from adjudge.results import Evidence, Passage
from adjudge.test_case import Case, LLMTestCase, SingleTurnParams


@dataclass
class DAGMetric(JudgedMetric):
    """The score at the end of the path that the judge's answers take through your graph.

    Args:
        name: The name to report.
        dag: A `DeepAcyclicGraph`, or a mapping from names to nodes.
    """

    instructions = "Decide the following, from the tagged text alone. The item only names it."
    positional = ("name", "dag", "model")
    params: ClassVar[type[StrEnum]] = SingleTurnParams
    """The fields that a node may name."""

    name: str = field()
    dag: Any = field()

    def __post_init__(self) -> None:
        some_text("name", self.name)
        if not isinstance(self.dag, DeepAcyclicGraph):
            self.dag = DeepAcyclicGraph.from_dict(self.dag)
        if unknown := set(self.fields) - set(self.params):
            raise InputError(
                f"{self.__name__} can't show {sorted(unknown)}. Use: {', '.join(self.params)}."
            )
        if self.case_type is LLMTestCase and any(node.turn_window for node in self.dag.nodes):
            raise InputError("A `turn_window` needs a ConversationalDAGMetric.")

    @property
    def __name__(self) -> str:
        return f"{self.name} [DAG]"

    @property
    def fields(self) -> list[str]:  # type: ignore[override]
        return list(dict.fromkeys(name for node in self.dag.nodes for name in self.fields_of(node)))

    def fields_of(self, node: CompiledNode) -> list[str]:
        """The fields that a node needs."""
        return node.fields

    def material_for(self, node: CompiledNode, case: Any) -> dict[str, str | list[str]]:
        """What a node sees of the case.

        Args:
            node: The node.
            case: The case.
        """
        return material(case, *node.fields)

    def _leaf(self, metric: BaseMetric) -> BaseMetric:
        """A leaf with no judge of its own uses the graph's."""
        return nested_copy(metric, self, getattr(metric, "_judge", None) or self.model)

    def needs(self) -> Iterable[tuple[Judge, Task | None]]:
        leaves = [branch.metric for node in self.dag.nodes for branch in node.branches.values()]
        inner = [need for leaf in leaves if leaf for need in self._leaf(leaf).needs()]
        return [(self.model, None), *inner]

    async def assess(self, case: Case) -> Outcome:
        written: dict[int, str] = {}
        chosen: set[int] = set()
        path: list[dict[str, Any]] = []
        evidence: list[Evidence] = []
        end = Branch()
        for position, node in enumerate(self.dag.nodes):
            if not node.is_ready(written.keys(), position in chosen):
                continue
            shown = self._shown(case, node, written)
            if node.output_label:
                written[position] = await self.ask(Write(instructions=node.prompt, material=shown))
                path.append({"node": node.name, "output": written[position]})
                continue
            answers = {answer: f"your answer is {answer!r}" for answer in node.branches}
            [verdict] = await self.ask(
                Check(
                    instructions=f"{self.instructions}\n{node.prompt}",
                    material=shown,
                    items=[node.name],
                    verdicts=answers,
                )
            )
            path.append({"node": node.name, "verdict": verdict.label, "reason": verdict.reason})
            branch, ok = node.branches[verdict.label], None
            if branch.target is None:
                end = branch
                ok = None if end.score is None else end.score / 10 >= self.threshold
            else:
                chosen.add(branch.target)
            evidence.append(evidence_of(Passage(node.prompt), verdict.label, ok, verdict.reason))
        return await self._conclusion(case, end, path, evidence)

    def _shown(self, case: Case, node: CompiledNode, written: dict[int, str]) -> Material:
        shown = self.material_for(node, case)
        for task in node.tasks:
            label = str(self.dag.nodes[task].output_label)
            shown[f"{label} {task}" if label in shown else label] = written[task]
        return shown

    async def _conclusion(
        self, case: Case, end: Branch, path: list[dict[str, Any]], evidence: list[Evidence]
    ) -> Outcome:
        route = " -> ".join(f"{s['node']} [{s['verdict']}]" for s in path if "verdict" in s)
        if not end.metric:
            reason = f"{route}. {evidence[-1].reason}"
            return Outcome((end.score or 0) / 10, reason, evidence, {"path": path})
        result, error = await self._leaf(end.metric).attempt(case)
        if error:
            raise error
        path.append({"metric": result.name, "score": result.score, **result.details})
        score, ok = result.score, result.success
        if score is not None:
            # Such a metric fails on one bad verdict, which the graph's threshold must not excuse.
            if score < 1 == end.metric.threshold == type(end.metric).threshold:
                score /= 2
                ok = score >= self.threshold
            evidence.append(evidence_of(Passage(result.name), f"{score:.2f}", ok))
        reason = f"{route} -> {result.name}. {result.reason or ''}"
        return Outcome(score, reason, [*evidence, *result.evidence], {"path": path})
