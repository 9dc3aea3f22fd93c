"""`EvaluationDataset`, with DeepEval's arguments."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from adjudge._internal.literals import name_key, parse_cell
from adjudge.compat.goldens import GOLDEN_METADATA_FIELDS, as_golden
from adjudge.dataset.columns import ALIASES, to_case
from adjudge.dataset.files import CaseFile, save_cases
from adjudge.dataset.rows import StrPath
from adjudge.errors import InputError
from adjudge.test_case import Case, LLMTestCase

if TYPE_CHECKING:
    import asyncio

    from adjudge.run_record import EvaluationResult

_OPTION = re.compile(r"(?:addi?tional_)?(\w+?)_(?:col_name|key_name|col_(delimiter))")


class EvaluationDataset:
    """DeepEval's data set. Iterating gives its test cases or, without any, its goldens.

    Args:
        goldens: Cases that the application has yet to answer.
        test_cases: Cases with answers.
    """

    def __init__(self, goldens: Iterable[Case] = (), test_cases: Iterable[Case] = ()) -> None:
        self.goldens = list(goldens)
        self.test_cases = list(test_cases)
        self.result: EvaluationResult | None = None
        """Of the last finished loop over `evals_iterator`."""

    def __iter__(self) -> Iterator[Case]:
        return iter(self.test_cases or self.goldens)

    def __len__(self) -> int:
        return len(self.test_cases or self.goldens)

    def __repr__(self) -> str:
        return f"EvaluationDataset({len(self.goldens)} goldens, {len(self.test_cases)} test cases)"

    @property
    def _multi_turn(self) -> bool:
        """DeepEval's docs read this."""
        return any(not isinstance(case, LLMTestCase) for case in (*self.goldens, *self.test_cases))

    def add_golden(self, golden: Case) -> None:
        """Add a case that the application has yet to answer."""
        self.goldens.append(golden)

    def add_test_case(self, test_case: Case) -> None:
        """Add a case that has its answer."""
        self.test_cases.append(test_case)

    def add_test_cases_from_csv_file(self, file_path: StrPath, *names: str, **options: Any) -> None:
        """Add the cases in a file. The methods for JSON take the same arguments.

        Args:
            file_path: The file. Its extension chooses the format.
            names: The columns of the input, actual output, expected output and context, in that
                order. By default they are recognised by name.
            options: DeepEval's options, such as `input_col_name` and `context_col_delimiter`.
        """
        self.test_cases += _load(file_path, names, options)

    def add_goldens_from_csv_file(self, file_path: StrPath, *names: str, **options: Any) -> None:
        """Like `add_test_cases_from_csv_file`, but the cases are added as goldens."""
        self.goldens += map(as_golden, _load(file_path, names, options))

    add_test_cases_from_json_file = add_test_cases_from_csv_file
    add_goldens_from_json_file = add_goldens_from_jsonl_file = add_goldens_from_csv_file

    def evals_iterator(self, metrics: Sequence[Any] | None = None, **options: Any) -> Iterator[Any]:
        """Yield each golden for you to run your traced application on, then score them all.

        The run is printed, and kept in `result`.

        Args:
            metrics: For each whole run. Those on `@observe` score their own spans.
            options: Those of `evaluate`.
        """
        from adjudge.compat.replay import iterate

        self.result = None
        shown = {} if options.get("display_config") else {"display": True}
        self.result = yield from iterate(self.goldens, metrics or (), shown | options)

    def evaluate(self, task: asyncio.Future[Any]) -> None:
        """Within `evals_iterator`, name an asyncio task that belongs to the current golden."""
        from adjudge.compat.replay import current_call

        if (call := current_call()) is None:
            raise InputError("Call `dataset.evaluate(task)` within a loop over `evals_iterator`.")
        call.tasks.append(task)

    def pull(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise, since there is no account to pull from or push to."""
        raise InputError("adjudge has no account. Keep cases in files: `load_cases`, `save_as`.")

    push = pull

    def save_as(
        self,
        file_type: str,
        directory: StrPath,
        file_name: str | None = None,
        include_test_cases: bool = False,
    ) -> str:
        """Save the goldens, and return the file's path.

        Args:
            file_type: The extension, such as `json` or `csv`.
            directory: The folder.
            file_name: The name without its extension. By default, the time.
            include_test_cases: Save the test cases too.
        """
        cases = self.goldens + (self.test_cases if include_test_cases else [])
        if not cases:
            raise InputError("There are no goldens. To save test cases, set include_test_cases.")
        path = Path(directory, f"{file_name or time.strftime('%Y%m%d_%H%M%S')}.{file_type}")
        save_cases(cases, path)
        return str(path)


def _load(path: StrPath, names: tuple[str, ...], options: dict[str, Any]) -> list[Case]:
    """Read a file, given options such as `input_col_name` and `context_col_delimiter`."""
    positional = ("input", "actual_output", "expected_output", "context")
    if len(names) > len(positional):
        raise TypeError("Give the arguments after the context's column by name.")
    columns: dict[str, str | None] = dict(zip(positional, names, strict=False))
    # DeepEval joins chunks with bars, except in JSON.
    bar = None if Path(path).suffix.lower() == ".json" else "|"
    delimiters = {"context": bar, "retrieval_context": bar}
    notes: dict[str, str | None] = {}
    encoding = options.pop("encoding_type", None)
    for option, value in options.items():
        match = _OPTION.fullmatch(option)
        if not match or match[1] not in (*ALIASES, *GOLDEN_METADATA_FIELDS):
            raise TypeError(f"Unexpected keyword argument {option!r}.")
        (delimiters if match[2] else columns if match[1] in ALIASES else notes)[match[1]] = value
    # A default spelled out, such as context_col_name="context", may name an absent column.
    columns = {
        field: name
        for field, name in columns.items()
        if name not in (field, f"additional_{field}") or field == "input"
    }
    cases = []
    for place, row in CaseFile(path, columns, encoding=encoding).rows():
        row |= {key: row.pop(name) for key, name in notes.items() if name and name in row}
        if custom := row.get("custom_column_key_values"):
            row["custom_column_key_values"] = parse_cell(custom)
        for field, mark in delimiters.items():
            for name, cell in row.items():
                ours = mark and name_key(name) == name_key(columns.get(field) or field)
                if ours and isinstance(cell, str) and not re.match(r"""\s*\[\s*['"{\]]""", cell):
                    row[name] = cell.split(mark)
        cases.append(to_case(row, columns, place))
    return cases
