"""A stored run's metrics, as a config file would list them."""

from __future__ import annotations

from typing import Any

from adjudge.errors import InputError
from adjudge.metrics._core.definition import definition
from adjudge.metrics._core.options import options_of
from adjudge.metrics._core.registry import create_metric, find_metric, metric_names
from adjudge.questions import Judge
from adjudge.run_record import EvaluationResult, MetricDefinition

Spec = dict[str, Any]


def specs_of(run: EvaluationResult, judge: Judge) -> list[str | Spec]:
    """Every metric of the run. To leave one out would weaken the gate, so that is an error."""
    shown_only = {name for name, row in run.summary.items() if row.report_only}
    return [
        _spec(stored, judge) | ({"report_only": True} if stored.name in shown_only else {})
        for stored in run.metrics
    ]


def _spec(stored: MetricDefinition, judge: Judge) -> Spec:
    """The options that are not defaults, if they build the very metric that was stored."""
    try:
        kind = find_metric(stored.kind)
        name = next(name for name in metric_names() if find_metric(name) is kind)
        declared = options_of(kind if isinstance(kind, type) else type(kind))
        spec = {"metric": name} | {
            key: value
            for key, value in stored.options.items()
            if key not in declared or value != declared[key].default
        }
        if definition(create_metric(spec, model=judge)).options == stored.options:
            return spec
    except InputError:
        pass
    raise InputError(
        f"The run does not hold enough to build {stored.name} again. "
        "List the metrics in a config file, and give it as --config."
    )
