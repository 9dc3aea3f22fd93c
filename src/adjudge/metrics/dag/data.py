"""A graph as plain data: each node under its name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adjudge.errors import InputError
from adjudge.metrics.dag.nodes import Node, NonBinaryJudgementNode, TaskNode

_TASK = {"instructions", "children"}
_JUDGEMENT = {"criteria", "verdicts"}
_OPTIONAL = {"evaluation_params", "label", "turn_window"}
_BOOLEANS = {"true": "yes", "false": "no"}
"""YAML reads a bare yes or no as a boolean, and JSON's keys can only be text."""


def read_nodes(data: object) -> list[Node]:
    if not isinstance(data, Mapping) or not data:
        raise InputError("`dag` is a DeepAcyclicGraph, or a mapping from names to nodes.")
    nodes = {name: _node(str(name), entry) for name, entry in data.items()}

    def named(name: object) -> Node:
        if not isinstance(name, str) or name not in nodes:
            raise InputError(f"The graph has no node named {name!r:.60}.")
        return nodes[name]

    for name, node in nodes.items():
        node.turn_window = data[name].get("turn_window")
        if isinstance(node, TaskNode):
            node.children = [named(child) for child in data[name]["children"]]
            continue
        for verdict, branch in data[name]["verdicts"].items():
            answer = _BOOLEANS.get(str(verdict).lower(), str(verdict))
            if isinstance(branch, int | float):
                node.add_verdict(answer, score=branch)
            else:
                node.add_verdict(answer, then=named(branch) if isinstance(branch, str) else branch)
    return list(nodes.values())


def _node(name: str, entry: Any) -> Node:
    if isinstance(entry, Mapping) and isinstance(entry.get("evaluation_params", []), list):
        keys = entry.keys() - _OPTIONAL
        shared = entry.get("evaluation_params"), entry.get("label", name)
        if keys - {"output_label"} == _TASK and isinstance(entry["children"], list):
            return TaskNode(entry["instructions"], entry.get("output_label", name), [], *shared)
        if keys == _JUDGEMENT and isinstance(entry["verdicts"], Mapping):
            return NonBinaryJudgementNode(entry["criteria"], [], *shared)
    raise InputError(
        f"Node {name!r:.60} needs `instructions` and a list of `children`, or `criteria` and a "
        "mapping of `verdicts`. It may also have a list of `evaluation_params`, a `label` "
        "and a `turn_window`."
    )
