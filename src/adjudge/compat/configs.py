"""DeepEval's spellings of `evaluate`'s `max_concurrent`, `display`, `cache` and `skip_missing`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from adjudge.errors import InputError

_INSTEAD = {
    "verbose_mode": "set it on each metric",
    "file_type": "give `evaluate` an `output` file",
    "file_output_dir": "give `evaluate` an `output` file",
}


@dataclass
class AsyncConfig:
    """`throttle_value` is a pause between cases, in seconds."""

    run_async: bool = True
    throttle_value: float = 0
    max_concurrent: int = 20


class DisplayConfig:
    """Progress and the summary are shown together, unless both switches are off."""

    def __init__(
        self,
        show_indicator: bool = True,
        print_results: bool = True,
        *,
        results_folder: str | os.PathLike[str] | None = None,
        results_subfolder: str | None = None,
        display_option: Any = None,  # These three arrange a listing that we do not print.
        truncate_passing_cases: bool = True,
        inspect_after_run: bool = True,
        **others: Any,
    ) -> None:
        for name, value in others.items():
            if value or name not in _INSTEAD:
                instead = _INSTEAD.get(name, "it takes `show_indicator` and `print_results`")
                raise InputError(f"DisplayConfig has no `{name}`: {instead}.")
        self.display = show_indicator or print_results
        self._folder = results_folder and Path(results_folder, results_subfolder or "")

    def outputs(self) -> list[Path]:
        """A new name in the `results_folder`, if there is one, for a run's JSON export."""
        name = f"test_run_{datetime.now():%Y%m%d_%H%M%S_%f}.json"
        return [Path(self._folder, name)] if self._folder else []


@dataclass
class CacheConfig:
    """The reply cache is read and written together, so it is on only if both are wanted."""

    write_cache: bool = True
    use_cache: bool = False

    @property
    def cache(self) -> bool:
        return self.write_cache and self.use_cache


@dataclass
class ErrorConfig:
    """An error is always kept on its result and never ends a run, whatever `ignore_errors` is."""

    ignore_errors: bool = False
    skip_on_missing_params: bool = False
