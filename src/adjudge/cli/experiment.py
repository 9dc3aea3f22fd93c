"""`adjudge run` with a `[matrix]` in its config file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from adjudge.cli.config import model_settings
from adjudge.cli.options import key_from, users_object
from adjudge.errors import InputError
from adjudge.experiment import Matrix, run_experiment
from adjudge.report.ranking import check_ranking_path
from adjudge.report.terminal import say

_KEYS = ("prompts", "models", "tasks")


def read_matrix(table: Mapping[str, Any], folder: Path) -> Matrix:
    """The config file's table, with its tasks imported and its models' keys looked up."""
    if unknown := [key for key in table if key not in _KEYS]:
        raise InputError(f"The matrix has no setting {unknown[0]!r}. Use: {', '.join(_KEYS)}.")
    prompts, models, tasks = (
        given if isinstance(given := table.get(key, []), list) else [given] for key in _KEYS
    )
    return Matrix(
        prompts=prompts, models=[*map(_model, models)], tasks=[*map(_task, tasks)], folder=folder
    )


def _model(spec: Any) -> dict[str, Any]:
    settings = model_settings(spec if isinstance(spec, dict) else str(spec))
    return {"api_key": key_from(settings.pop("api_key_env", None)), **settings}


def _task(spec: Any) -> dict[str, Any]:
    given = spec if isinstance(spec, dict) else {"task": spec}
    return given | {"task": users_object(str(given.get("task")))}


def run_matrix(outputs: Sequence[Path], *arguments: Any, **options: Any) -> int:
    """Run and show an experiment, given the arguments of `run_experiment`. Return the exit code."""
    for path in outputs:
        check_ranking_path(path)
    experiment = run_experiment(*arguments, **options)
    say(f"Experiment {experiment.id}.", "dim")
    if not experiment.ranking.complete:
        say("Gate failed: some runs have errors or are unfinished.", "bold red")
    elif best := experiment.ranking.best:
        say(f"{best.name}: {best.run.verdict}", "green" if best.run.success else "bold red")
    for path in outputs:
        experiment.export(path)
    return experiment.exit_code
