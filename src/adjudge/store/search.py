"""Filter, sort and count a stored run's cases without reading their results."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Literal

from adjudge.store import database
from adjudge.store.outcome import BAND_SQL, Bands
from adjudge.store.stored import StoredRun

_ORDERS = {
    "worst": "outcome != 'failed', outcome != 'error', score NULLS LAST, idx",
    "best": "score DESC, idx",
    "input": "idx",
}


@dataclass(frozen=True)
class Search:
    text: str = ""
    metric: str = ""
    """Whose outcome and score count. With none, the case's outcome and its lowest score."""
    outcome: str = ""
    band: int | None = None
    sort: Literal["worst", "best", "input"] = "worst"


@lru_cache(maxsize=32)
def matching(stored: StoredRun, search: Search) -> Sequence[int]:
    """The indexes of the cases that match, in order."""
    conditions = {
        "metric": "metric = :metric",
        "outcome": "outcome = :outcome",
        "band": f"{BAND_SQL} = :band",
        "text": "idx IN (SELECT idx FROM texts WHERE instr(folded, :folded))",
    }
    values = asdict(search) | {"folded": database.fold(search.text.strip())}
    used = [sql for name, sql in conditions.items() if values[name] not in ("", None)]
    rows = stored.query(
        f"SELECT idx FROM {'scores' if search.metric else 'cases'} "
        f"WHERE {' AND '.join(used) or 1} ORDER BY {_ORDERS[search.sort]}",
        values,
    )
    return array("q", (index for (index,) in rows))


@lru_cache(maxsize=32)
def distributions(stored: StoredRun) -> dict[str, Bands]:
    """For each metric, how many results fell in each band."""
    found = defaultdict[str, Bands](Counter)
    sql = f"SELECT metric, {BAND_SQL}, outcome, count(*) FROM scores GROUP BY 1, 2, 3"
    for metric, band, outcome, count in stored.query(sql):
        found[metric][band, outcome] = count
    return found
