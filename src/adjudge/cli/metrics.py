"""`adjudge metrics`."""

from typing import Annotated

import typer

from adjudge.errors import InputError, describe
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.options import REQUIRED, option_help, options_of
from adjudge.metrics._core.registry import create_metric, find_metric, metric_names
from adjudge.report.terminal import print_table, say

_HEADINGS = ("Name", "Needs", "Judge", "Score")


def command(
    name: Annotated[str | None, typer.Argument(help="Show this metric and its options.")] = None,
) -> None:
    """List the metrics, the fields that each needs, and the judges that can do it."""
    if name is None:
        print_table(_HEADINGS, map(_row_or_error, metric_names()))
        return
    print_table(_HEADINGS, [row(name)])
    say()
    metric = find_metric(name)
    kind = metric if isinstance(metric, type) else BaseMetric
    described = option_help(kind)
    rows = [
        (key, _shown(key, option.default), described.get(key, ""))
        for key, option in options_of(kind).items()
    ]
    print_table(("Option", "Default", "Meaning"), rows)


def _shown(option: str, default: object) -> str:
    if default is REQUIRED:
        return "required"
    return "its own" if option == "instructions" else repr(default)


def row(name: str) -> tuple[str, str, str, str]:
    metric = find_metric(name)
    kind = metric if isinstance(metric, type) else type(metric)
    try:
        fields = (create_metric(name) if isinstance(metric.fields, property) else metric).fields
    except InputError:
        fields = ["the fields you name"]
    if kind.needs is BaseMetric.needs:
        judge = "none"
    elif hasattr(kind, "task"):
        judge = "any" if kind.task else "LLM"
    else:
        judge = "several"
    needs = ", ".join(fields).replace("|", " or ")
    return name, needs, judge, (metric.__doc__ or "").strip().partition("\n")[0]


def _row_or_error(name: str) -> tuple[str, str, str, str]:
    """Another package's broken metric must not hide the rest."""
    try:
        return row(name)
    except Exception as error:
        return name, "", "", f"Can't be loaded. {describe(error)}"
