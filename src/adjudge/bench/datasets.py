"""Labelled rows from a public set or a file of cases, and a fair sample of them."""

from __future__ import annotations

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adjudge._internal.labels import read_label
from adjudge._internal.literals import name_key
from adjudge.bench.families import FAMILIES
from adjudge.bench.published import PUBLISHED, SEED, Published
from adjudge.dataset import read_rows, to_case
from adjudge.dataset.columns import KNOWN
from adjudge.errors import InputError
from adjudge.test_case import LLMTestCase


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    source: str
    """Rows that share a document or a question are sampled and resampled together."""
    group: str
    label: float | None
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: Sequence[Row]
    families: Mapping[str, str | None]
    origin: Mapping[str, Any]


def load_dataset(spec: str, limit: int | None = None) -> Dataset:
    """From `NAME`, `NAME@REVISION`, `NAME=FILE` or `FILE`."""
    name, _, file = spec.partition("=")
    revision = ""
    if not file:
        name, _, revision = spec.partition("@")
        if name_key(name) not in PUBLISHED:
            if not Path(spec).is_file():
                raise InputError(f"{spec!r} is no file, and not one of: {', '.join(PUBLISHED)}.")
            name, file = Path(spec).stem, spec
    published, origin = PUBLISHED.get(name_key(name)), dict[str, Any]()
    if published and not file:
        file, revision = published.download(revision or None)
        origin = {"repository": published.repository, "revision": revision}
    path = Path(file).expanduser()
    rows = list(_rows(path, published))
    if not rows:
        raise InputError(f"{path} holds no rows.")
    if twice := [key for key, count in Counter(row.id for row in rows).items() if count > 1]:
        raise InputError(f"{path} has more than one row with the id {twice[0]!r}.")
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    origin |= {"file": path.name, "sha256": digest, "rows": len(rows)}
    families = published.families if published else dict.fromkeys(FAMILIES)
    return Dataset(name, sample(rows, limit), families, origin)


def sample(rows: Sequence[Row], limit: int | None) -> list[Row]:
    """Whole sources in random order, so that a larger sample holds every smaller one."""
    sources = defaultdict(list)
    for row in rows:
        sources[row.source].append(row)
    order = sorted(sources)
    random.Random(SEED).shuffle(order)
    return [row for source in order for row in sources[source]][:limit]


def _rows(path: Path, published: Published | None) -> Iterator[Row]:
    columns = published.columns.split() if published else []
    wanted = set(map(name_key, columns))
    for number, (place, raw) in enumerate(read_rows(path, [*KNOWN, *columns]), 1):
        keyed = {name_key(name): value for name, value in raw.items()}
        try:
            found = list(published.convert(keyed) if published and wanted <= set(keyed) else [raw])
            for part, record in enumerate(found, 1):
                yield _row(record, f"{number}.{part}" if len(found) > 1 else str(number))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def _row(record: Mapping[str, Any], number: str) -> Row:
    case = to_case(record)
    if not isinstance(case, LLMTestCase):
        raise InputError("The benchmark takes single-turn cases, not conversations.")
    extra = {name_key(name): value for name, value in (case.metadata or {}).items()}
    context = case.context if case.retrieval_context is None else case.retrieval_context
    fields = {
        "input": case.input,
        "actual_output": case.actual_output,
        "expected_output": case.expected_output,
        "retrieval_context": context,
    }
    shared = hashlib.sha256(ascii(context or case.input).encode()).hexdigest()[:12]
    return Row(
        str(extra.get("id", number)),
        str(extra.get("source", shared)),
        str(extra.get("group", "")),
        read_label(extra.get("label"), "column `label`"),
        {name: value for name, value in fields.items() if value is not None},
    )
