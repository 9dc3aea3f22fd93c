"""Options that several commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from adjudge._internal.literals import parse_share
from adjudge.errors import InputError, describe
from adjudge.models.spec import resolve_judge
from adjudge.questions import Judge
from adjudge.report import OUTPUT_ENDINGS


def share(help: str) -> Any:
    """An option that takes a share, as in 0.8 or 80%."""
    return typer.Option(parser=parse_share, metavar="SHARE", help=help)


Model = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="`embedded` or `provider:name`. Default: ADJUDGE_MODEL."),
]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="Where the model is served.")]
ApiKeyEnv = Annotated[
    str | None, typer.Option(metavar="VARIABLE", help="The variable that holds the model's key.")
]
Fallbacks = Annotated[
    list[str] | None, typer.Option(metavar="SPEC", help="A judge to try if the one before fails.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", "-m", metavar="NAME", help="A metric, or your own as module:name."),
]
Criteria = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="Rate on these criteria with G-Eval.")
]
ConfigFile = Annotated[Path | None, typer.Option(help="Metrics and a judge, in TOML or YAML.")]
Repeats = Annotated[int | None, typer.Option(help="Judge each case this many times.")]
RequestsPerMinute = Annotated[float | None, typer.Option(help="The most requests to judges.")]
Host = Annotated[str, typer.Option(help="Any but loopback needs ADJUDGE_API_KEY.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=COLUMN", help="Read a field from this column."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding, such as cp1250.")
]
RunName = Annotated[
    str, typer.Argument(help="A run's id or its start, its name, `latest`, or a JSON export.")
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Where the labels are. Default: `label`.")
]
Force = Annotated[bool, typer.Option("--force", help="Compare despite other judges or steps.")]
Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="FILE", help=f"Write a report: {OUTPUT_ENDINGS}."),
]
Slices = Annotated[
    list[str] | None,
    typer.Option("--slice", metavar="COLUMN", help="Also summarise by `tags` or this column."),
]
RankBy = Annotated[str | None, typer.Option(metavar="METRIC", help="Rank by this metric alone.")]
Baseline = Annotated[
    str | None, typer.Option(metavar="RUN", help="Fail if worse than this run, or `latest`.")
]
MinPassRate = Annotated[
    float | None,
    share("The share of cases that must pass. Default: all, unless there is a baseline."),
]
MinScored = Annotated[
    float | None, share("The share of cases each metric must score. Default: 0.5.")
]
MinPaired = Annotated[
    float | None, share("The share of the baseline's cases to find. Default: 2/3.")
]
FailOnNewFailure = Annotated[
    bool, typer.Option("--fail-on-new-failure", help="Fail if any case newly fails.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MaxConcurrent = Annotated[int | None, typer.Option(min=1, help="Judge calls at once.")]
MaxCost = Annotated[float | None, typer.Option(help="Spend at most this many dollars.")]
Threshold = Annotated[float | None, share("The score that passes. Default: 0.5.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")]


def key_from(api_key_env: str | None) -> str | None:
    key = os.environ.get(api_key_env) if api_key_env else None
    if api_key_env and not key:  # Not echoed: it may be the key itself, given by mistake.
        raise InputError("--api-key-env must name an environment variable that is set.")
    return key


def judge_from(
    model: str | None, base_url: str | None = None, api_key_env: str | None = None, **settings: Any
) -> Judge:
    try:
        return resolve_judge(model, base_url=base_url, api_key=key_from(api_key_env), **settings)
    except TypeError as error:
        raise InputError(f"The judge's settings are wrong: {error}") from None


def column_mapping(pairs: Sequence[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"--column takes FIELD=COLUMN, such as input=Frage, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs or ())


def users_object(target: str) -> Any:
    """Import `module:name` or `path/file.py:name`. The name may be a method, as in `bot.ask`."""
    module, _, name = target.replace("::", ":").rpartition(":" if ":" in target else ".")
    path = Path(module.removesuffix(".py"))
    problem = f"Can't load {target!r} as module:name."
    if not module or path.is_absolute() or ".." in path.parts:
        raise InputError(f"{problem} Write it as in app:answer, from the working directory.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        return attrgetter(name)(import_module(".".join(path.parts)))
    except Exception as error:
        raise InputError(f"{problem} {describe(error)}") from error


def refuse_overwrite(source: Path, outputs: Iterable[Path]) -> None:
    for output in outputs:
        if output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"Writing {output} would replace the input. Choose another name.")
