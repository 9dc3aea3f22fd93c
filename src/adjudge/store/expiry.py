"""Delete a monitor's old runs."""

from __future__ import annotations

from datetime import UTC, datetime

from adjudge.store.catalog import newest_first
from adjudge.store.marking import Marks


def expire_runs(name: str, days: float) -> None:
    """Delete the monitor's runs that ended over `days` ago, sparing those with marks."""
    for stored in newest_first():
        run = stored.run
        if run.identifier == name and run.hyperparameters.get("monitor") is True:
            age = datetime.now(UTC) - datetime.fromisoformat(run.started_at)
            old = age.total_seconds() - run.duration > days * 86_400
            if old and not (stored.running or Marks(stored).all()):
                stored.delete()
