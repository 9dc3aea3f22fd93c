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
    """DeepEval's settings for how many cases run at once.

    Args:
        run_async: With `False`, run one at a time.
        throttle_value: A pause between cases, in seconds.
        max_concurrent: The most measurements under way at once.
    """

    run_async: bool = True
    throttle_value: float = 0
    max_concurrent: int = 20


class DisplayConfig:
    """DeepEval's settings for what a run prints and saves.

    Args:
        show_indicator: Show progress and the summary.
        print_results: The same. Both must be false for a silent run.
        results_folder: A folder to write the run to, as JSON.
        results_subfolder: A folder within that one.
        display_option: No effect.
        truncate_passing_cases: No effect.
        inspect_after_run: No effect.
        others: Any other setting that is turned on raises an error that says what to use instead.
    """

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
    """DeepEval's settings for the reply cache, which is on only if both are true.

    Args:
        write_cache: Whether to store the judge's replies.
        use_cache: Whether to reuse stored replies.
    """

    write_cache: bool = True
    use_cache: bool = False

    @property
    def cache(self) -> bool:
        """The `cache` argument of `evaluate` that these amount to."""
        return self.write_cache and self.use_cache


@dataclass
class ErrorConfig:
    """DeepEval's settings for cases that can't be scored.

    Args:
        ignore_errors: No effect: an error is always kept on its result, and never ends a run.
        skip_on_missing_params: The same as `skip_missing` in `evaluate`.
    """

    ignore_errors: bool = False
    skip_on_missing_params: bool = False
