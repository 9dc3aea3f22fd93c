"""docs/deepeval.md, and our names, against the installed DeepEval."""

import inspect
import re
from pathlib import Path

import pytest

import adjudge.metrics
from adjudge.metrics._core.options import options_of
from adjudge.metrics._core.registry import BUILT_IN

theirs = pytest.importorskip("deepeval.metrics")

PAGE = (Path(__file__).parents[2] / "docs" / "deepeval.md").read_text("utf-8")
OURS = {target.split(":")[1] for target in BUILT_IN.values()}
THEIRS = {n for n in theirs.__all__ if n.endswith(("Metric", "Eval")) and not n.startswith("Base")}


def named_under(heading):
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = "".join(line for line in section.splitlines() if line.startswith("|"))
    return set(re.findall(r"`(\w+)", rows))


def test_the_page_names_exactly_the_metrics_that_we_lack():
    assert named_under("Metrics that adjudge lacks") == THEIRS - OURS


@pytest.mark.parametrize("name", sorted(OURS & THEIRS))
def test_each_argument_is_taken_or_is_on_the_page(name):
    arguments = {
        key for key in inspect.signature(getattr(theirs, name)).parameters if key[0] != "_"
    }
    assert arguments - set(options_of(getattr(adjudge.metrics, name))) <= named_under("Arguments")


@pytest.mark.parametrize("name", sorted(OURS & THEIRS))
def test_positional_arguments_mean_the_same(name):
    mine, other = (
        inspect.signature(getattr(m, name)).parameters for m in (adjudge.metrics, theirs)
    )
    positional = [key for key, p in mine.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional == list(other)[: len(positional)]


@pytest.mark.parametrize("name", sorted(OURS & THEIRS))
def test_reported_names_are_the_same(name):
    mine, other = (object.__new__(getattr(module, name)) for module in (adjudge.metrics, theirs))
    if not mine.name:
        mine.name = other.name = "Mine"
        other._include_g_eval_suffix = other._include_dag_suffix = True
    assert mine.__name__ == other.__name__
