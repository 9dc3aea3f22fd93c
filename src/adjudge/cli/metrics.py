"""`adjudge metrics`."""

from adjudge.metrics.registry import find_metric, metric_names
from adjudge.report.terminal import print_table


def command() -> None:
    """List the metrics, the fields that each needs, and the judges that can do it."""
    print_table(("Name", "Needs", "Judge", "Score"), map(row, metric_names()))


def row(name: str) -> tuple[str, str, str, str]:
    metric = find_metric(name)
    fields = ["the fields you name"] if isinstance(metric.fields, property) else metric.fields
    judge = (
        "none" if not hasattr(metric, "ask") else "any" if getattr(metric, "task", None) else "LLM"
    )
    return name, ", ".join(fields), judge, (metric.__doc__ or "").strip().partition("\n")[0]
