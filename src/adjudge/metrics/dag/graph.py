"""A graph, checked when it is built: whatever the judge answers, it reaches exactly one score."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.composite import inner_metric
from adjudge.metrics.dag.data import read_nodes
from adjudge.metrics.dag.nodes import Node, TaskNode, VerdictNode
from adjudge.test_case import MultiTurnParams, SingleTurnParams
from adjudge.text import shorten

MAX_NODES = 100
MAX_VERDICTS = 50
_MAX_ROUTES = 1000
DEFAULT_FIELDS = ["input", "actual_output"]
"""What a node sees if it names no fields and has no parent task."""

Route = tuple[frozenset[int], frozenset[int], bool]
"""The tasks that have run, the nodes that verdicts led to, and whether there is a score yet."""


@dataclass(frozen=True)
class Branch:
    """Where a verdict leads: to one of these three."""

    score: float | None = None
    target: int | None = None
    metric: BaseMetric | None = None


@dataclass(frozen=True)
class CompiledNode:
    """A node, with its neighbours given by their positions in the graph's order."""

    name: str
    prompt: str
    fields: list[str]
    turn_window: tuple[int, int] | None
    tasks: list[int]
    """It runs once all these have."""
    needs_verdict: bool
    """It also waits for a verdict that leads to it."""
    branches: dict[str, Branch]
    output_label: str | None
    """Only a task has one."""

    def is_ready(self, done: Set[int], chosen: bool) -> bool:
        """Whether it runs, given the tasks that have run and whether a verdict led to it."""
        return all(task in done for task in self.tasks) and (chosen or not self.needs_verdict)


class DeepAcyclicGraph:
    """A checked decision graph, for a `DAGMetric`. Later changes to its nodes have no effect.

    Args:
        root_nodes: The tasks and judgements to start from.
    """

    def __init__(self, root_nodes: Sequence[Node]) -> None:
        if not isinstance(root_nodes, list | tuple) or not root_nodes:
            raise InputError("`root_nodes` is a list of at least one task or judgement.")
        parents = _parents(root_nodes)
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            loop = " -> ".join(map(_name, error.args[1]))
            raise InputError(f"The graph has a cycle: {loop}.") from None
        self.nodes = [_compile(node, parents[node], order) for node in order]
        self._check_routes()

    @classmethod
    def from_dict(cls, nodes: Mapping[str, Any]) -> DeepAcyclicGraph:
        """Build a graph from plain data, as a config file gives it.

        Args:
            nodes: Each node's options, under its name.
        """
        return cls(read_nodes(nodes))

    def to_dict(self) -> dict[str, Any]:
        """What `from_dict` reads. A leaf that is a metric stays an object."""
        return {f"node {position}": self._entry(position) for position in range(len(self.nodes))}

    def _entry(self, position: int) -> dict[str, Any]:
        node = self.nodes[position]
        entry: dict[str, Any] = {"label": node.name, "evaluation_params": node.fields}
        if node.turn_window:
            entry["turn_window"] = node.turn_window
        if node.output_label:
            children = [
                f"node {n}" for n, other in enumerate(self.nodes) if position in other.tasks
            ]
            task = {"instructions": node.prompt, "output_label": node.output_label}
            return entry | task | {"children": children}
        verdicts = {
            answer: (to.metric or to.score) if to.target is None else f"node {to.target}"
            for answer, to in node.branches.items()
        }
        return entry | {"criteria": node.prompt, "verdicts": verdicts}

    def _check_routes(self) -> None:
        """Follow every combination of verdicts, merging those that have the same future."""
        routes: set[Route] = {(frozenset(), frozenset(), False)}
        for position, node in enumerate(self.nodes):
            if not any(node.is_ready(done, position in chosen) for done, chosen, _ in routes):
                raise InputError(f"No path reaches {node.name!r}: its parents never all run.")
            awaited = {task for later in self.nodes[position + 1 :] for task in later.tasks}
            routes = {
                (done & awaited, chosen - {position}, scored)
                for route in routes
                for done, chosen, scored in self._next_routes(position, *route)
            }
            if len(routes) > _MAX_ROUTES:
                raise InputError("The graph has too many branches open at once.")
        if not all(scored for *_, scored in routes):
            raise InputError("Some verdicts lead to a node whose tasks don't run, so to no score.")

    def _next_routes(
        self, position: int, done: frozenset[int], chosen: frozenset[int], scored: bool
    ) -> Iterator[Route]:
        node = self.nodes[position]
        if not node.is_ready(done, position in chosen):
            yield done, chosen, scored
            return
        if node.output_label:
            yield done | {position}, chosen, scored
        for branch in node.branches.values():
            if branch.target is not None:
                yield done, chosen | {branch.target}, scored
            elif scored:
                raise InputError(
                    f"{node.name!r} can give a score when another judgement already has. "
                    "Make it the child of one of that judgement's verdicts."
                )
            else:
                yield done, chosen, True


def _name(node: Node) -> str:
    text = node.output_label if isinstance(node, TaskNode) else node.criteria
    return str(node.label or shorten(str(text), 60))


def _parents(roots: Sequence[Node]) -> dict[Node, list[Node]]:
    if not all(isinstance(root, Node) for root in roots):
        raise InputError("A root is a task or a judgement.")
    parents: dict[Node, list[Node]] = {root: [] for root in roots}
    found = list(parents)
    for node in found:
        try:
            node.check()
        except InputError as error:
            raise InputError(f"Node {_name(node)!r}: {error}") from None
        if len(found) > MAX_NODES or len(node.children) > MAX_VERDICTS:
            raise InputError(f"A graph has at most {MAX_NODES} nodes, of {MAX_VERDICTS} children.")
        below = (one.child if isinstance(one, VerdictNode) else one for one in node.children)
        for child in dict.fromkeys(one for one in below if isinstance(one, Node)):
            if child not in parents:
                found.append(child)
            parents.setdefault(child, []).append(node)
    return parents


def _window(node: Node) -> tuple[int, int] | None:
    given: object = node.turn_window
    match given:
        case None if not isinstance(node.label, tuple):  # DeepEval has the window in that place.
            return None
        case [int(first), int(last)] if 0 <= first <= last:
            return first, last
    raise InputError(
        f"Node {_name(node)!r}: give turn_window=(first, last), two places in the turns from 0."
    )


def _compile(node: Node, parents: list[Node], order: list[Node]) -> CompiledNode:
    def branch_of(verdict: VerdictNode) -> Branch:
        if isinstance(verdict.child, Node):
            return Branch(target=order.index(verdict.child))
        if verdict.child is None:
            return Branch(verdict.score)
        return Branch(metric=inner_metric(verdict.child))

    tasks = sorted(order.index(parent) for parent in parents if isinstance(parent, TaskNode))
    fields = [getattr(param, "value", param) for param in node.evaluation_params or ()]
    known = list(dict.fromkeys(map(str, [*SingleTurnParams, *MultiTurnParams])))
    if not all(field in known for field in fields):
        raise InputError(
            f"Node {_name(node)!r}: `evaluation_params` is a list of: {', '.join(known)}."
        )
    if not fields and not tasks:
        fields = list(DEFAULT_FIELDS)
    shared = fields, _window(node), tasks, len(tasks) < len(parents)
    if isinstance(node, TaskNode):
        return CompiledNode(_name(node), node.instructions, *shared, {}, node.output_label)
    branches = {verdict.answer: branch_of(verdict) for verdict in node.children}
    return CompiledNode(_name(node), node.criteria, *shared, branches, None)
