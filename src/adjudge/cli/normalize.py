"""`adjudge normalize`."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from adjudge._internal.loop import run_sync
from adjudge.cli import options
from adjudge.cli.selection import metric_defaults, named_metric
from adjudge.dataset import CaseFile
from adjudge.errors import InputError, MissingExtraError
from adjudge.gate import Gate
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.registry import create_metric
from adjudge.models.spec import default_spec, parse_spec, resolve_llm
from adjudge.questions import Judge
from adjudge.refine.claims import METRIC, claim_refiner
from adjudge.refine.files import claim_row, claims_writer
from adjudge.refine.loop import source_case
from adjudge.refine.scorer import RefiningScorer
from adjudge.report.terminal import print_verdict, say
from adjudge.results import TestResult
from adjudge.run_record import Sink
from adjudge.runner.run import Run
from adjudge.test_case import Case, LLMTestCase
from adjudge.text import shorten

# A mistyped file name must not be sent off as a post.
_FILE_NAME = re.compile(
    r"(?!.*://)([!-~]*[./\\][\w-]+/?|.*\.(csv|tsv|xlsx?|jsonl?|txt|parquet))", re.I
)


def command(
    post: Annotated[
        str, typer.Argument(metavar="POST|FILE", help="A post, `-` to read one, or a file of them.")
    ],
    model: Annotated[
        str | None, Option(metavar="SPEC", help="The LLM that writes. Default: ADJUDGE_MODEL.")
    ] = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    judge: Annotated[
        str | None, Option(metavar="SPEC", help="The model that scores. Default: --model.")
    ] = None,
    metric: Annotated[
        list[str] | None, Option("--metric", "-m", metavar="NAME", help=f"Default: {METRIC}.")
    ] = None,
    examples: Annotated[
        Path | None, Option(metavar="FILE", help="Posts with the claims that your team wrote.")
    ] = None,
    threshold: options.Threshold = None,
    max_iters: Annotated[int, Option(min=0, help="The most rewrites of one claim.")] = 3,
    output: Annotated[
        list[Path] | None, Option("--output", "-o", help="A .csv, .json or .jsonl.")
    ] = None,
    min_pass_rate: Annotated[float, options.share("The share of claims that must pass.")] = 1.0,
    column: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    max_concurrent: options.MaxConcurrent = None,
    max_cost: options.MaxCost = None,
    no_cache: options.NoCache = False,
) -> None:
    """Turn each post into one checkable claim, and rewrite it until the judge accepts it.

    Exit 0: the gate passed. 1: it failed. 2: bad usage or input. 3: some results are errors.
    """
    posts: Iterable[Case]
    if is_file := os.path.exists(post):  # noqa: PTH110 (a long post is no valid path)
        options.refuse_overwrite(Path(post), output or ())
        posts = CaseFile(
            post, options.column_mapping(column) or None, sheet=sheet, encoding=encoding
        )
    elif _FILE_NAME.fullmatch(post):
        raise InputError(
            f"{post}: no such file. If it is a post, pipe it to `adjudge normalize -`."
        )
    else:
        posts = [LLMTestCase(text := sys.stdin.read().strip() if post == "-" else post)]
        if not text.strip():
            raise InputError("The post is empty.")
    if examples:
        options.refuse_overwrite(examples, output or ())
    writer = resolve_llm(options.judge_from(model, base_url, api_key_env))
    defaults = metric_defaults(_judge(judge, model, base_url, api_key_env) or writer, threshold)
    metrics = [named_metric(name, defaults) for name in metric or [METRIC]]
    refiner = claim_refiner(
        model=writer, metrics=metrics, threshold=threshold, max_iters=max_iters, examples=examples
    )
    run_sync(refiner.check(source_case("Any post has these fields.")))
    references = _reference_metrics(posts)
    sinks: list[Sink] = [*map(claims_writer, output or ())] or [_Printer()]
    settings = {"generator": writer.get_model_name(), "max_iters": max_iters}
    run = Run(
        posts,
        [*metrics, *references],
        max_concurrent=max_concurrent,
        max_cost=max_cost,
        cache=not no_cache,
        skip_missing=True,
        save=True,
        keep_results=False,
        gate=Gate(min_pass_rate=min_pass_rate),
        sinks=sinks,
        display=is_file,
        identifier=f"normalize {Path(post).name}" if is_file else "normalize",
        hyperparameters=settings | ({"examples": examples.name} if examples else {}),
    )
    run.scorer = RefiningScorer(refiner, references, width=run.width)
    verdict = run_sync(run.execute()).verdict
    if not is_file:
        print_verdict(verdict)
    raise typer.Exit(verdict.exit_code)


def _judge(
    judge: str | None, model: str | None, base_url: str | None, api_key_env: str | None
) -> Judge | None:
    """The generator's URL and key serve a judge of the same provider, and no other."""
    if judge is None:
        return None
    ours, theirs = ((parse_spec(spec) or ["local"])[0] for spec in (judge, model or default_spec()))
    return options.judge_from(judge, *((base_url, api_key_env) if ours == theirs else ()))


def _reference_metrics(posts: Iterable[Case]) -> list[BaseMetric]:
    """METEOR, if there are references. It is reported, and fails nothing."""
    if any(getattr(case, "expected_output", None) for case in posts):
        try:
            meteor = create_metric("meteor", threshold=0)
            meteor.report_only = True
            return [meteor]
        except MissingExtraError as error:
            say(f"METEOR is left out. {error}", "yellow")
    return []


class _Printer(Sink):
    def add(self, result: TestResult) -> None:
        row = claim_row(result)
        say(shorten(row["post"]), "dim")
        say(row["claim"] or "No claim.", "bold")
        for entry in row["history"]:
            score = "no score" if entry["score"] is None else f"{entry['score']:.2f}"
            say(f"{entry['claim_type']}, {score}: {shorten(entry['claim'], 400)}", indent=2)
            if entry["feedback"]:
                say(shorten(entry["feedback"], 400), "dim", 4)
        if row["error"]:
            say(f"Error: {row['error']}", "red", 2)
        say()
