"""`adjudge run`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from adjudge.cli import options
from adjudge.cli import task as app
from adjudge.cli.config import read_config
from adjudge.cli.selection import (
    Survey,
    criteria_metric,
    default_metrics,
    metric_defaults,
    named_metric,
    with_checks,
)
from adjudge.dataset import CaseFile
from adjudge.dataset.formats import ENDINGS
from adjudge.errors import InputError
from adjudge.models.llm import LLM
from adjudge.runner.evaluation import evaluate
from adjudge.runner.simulation import MAX_TURNS
from adjudge.runner.sources import WithBlanks
from adjudge.test_case import Case


def command(
    file: Annotated[Path, typer.Argument(help=f"Cases or traces: {ENDINGS}.")],
    metric: options.Metrics = None,
    criteria: options.Criteria = None,
    task: app.Task = None,
    task_body: app.Body = None,
    task_answer: app.Answer = None,
    task_context: app.Context = None,
    task_tools: app.Tools = None,
    task_header: app.Headers = None,
    task_model: app.Model = None,
    user_model: Annotated[
        str | None, Option(metavar="SPEC", help="Plays the user of a scenario. Default: the judge.")
    ] = None,
    max_turns: Annotated[int, Option(min=1, help="The most that such a user says.")] = MAX_TURNS,
    config: options.ConfigFile = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    fallback: options.Fallbacks = None,
    output: options.Outputs = None,
    slice_by: options.Slices = None,
    by: options.RankBy = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="The run's name. Default: the file's.")
    ] = None,
    min_pass_rate: options.MinPassRate = None,
    min_scored: options.MinScored = None,
    threshold: options.Threshold = None,
    baseline: options.Baseline = None,
    min_paired: options.MinPaired = None,
    fail_on_new_failure: options.FailOnNewFailure = False,
    force: options.Force = False,
    column: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Count a row that lacks a field as not applicable.")
    ] = False,
    repeats: options.Repeats = None,
    max_concurrent: options.MaxConcurrent = None,
    requests_per_minute: options.RequestsPerMinute = None,
    max_cost: options.MaxCost = None,
    batch: Annotated[
        bool, Option("--batch", help="Use the provider's batch API: half price, within a day.")
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on this Ray cluster, or on `local`.")
    ] = None,
    no_cache: options.NoCache = False,
    trace: Annotated[
        bool, Option("--trace", help="Record spans, and export them if OTEL_* names an endpoint.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate calls, tokens and cost, and score nothing.")
    ] = False,
) -> None:
    """Score a file of cases. With no metric named, run the RAG metrics that its columns allow.

    With a [matrix] in the config file, run each of its variants, and rank them.

    Exit 0: the gate passed. 1: it failed. 2: bad usage or input. 3: some results are errors.
    """
    for source in (file, *([Path(baseline)] if baseline else ())):
        options.refuse_overwrite(source, output or ())
    settings = read_config(config)
    gate = settings.gate(has_baseline=bool(baseline)).changed(
        min_pass_rate=min_pass_rate,
        min_scored=min_scored,
        min_paired=min_paired,
        fail_on_new_failure=fail_on_new_failure or None,
        force=force,
    )
    cases = CaseFile(
        file,
        columns=settings.columns | options.column_mapping(column),
        sheet=sheet,
        encoding=encoding,
    )
    judge = settings.build_judge(model, base_url, api_key_env, fallback or [])
    defaults = metric_defaults(judge, threshold)
    specs = metric or settings.metrics_under(model=model, threshold=threshold)
    metrics = [named_metric(spec, defaults) for spec in specs]
    matrix = None
    if config and settings.matrix is not None:
        from adjudge.cli.experiment import read_matrix

        if task or baseline or name or batch or ray:
            raise InputError("A matrix takes no --task, --baseline, --name, --batch or --ray.")
        matrix = read_matrix(settings.matrix, config.parent)
    elif by:
        raise InputError("--by ranks the variants of a [matrix] in the config file.")
    rows: Iterable[Case] = cases
    if criteria or not metrics:
        has_task = bool(task or (matrix and matrix.tasks))
        survey = Survey(cases, has_task=has_task, answered=has_task or bool(matrix))
        metrics += [criteria_metric(text, survey, defaults) for text in criteria or ()]
        gate = gate.changed(same_metrics=not metrics)  # A column may have gone missing.
        if not metrics:
            metrics = default_metrics(survey, defaults)
            if "retrieval_context" in survey.filled and not (has_task or matrix):
                rows = WithBlanks(cases, contexts=True)
    if config or model or base_url or api_key_env or fallback:  # Else the default judge is right.
        metrics = with_checks(metrics, cases, judge)
    if dry_run:
        from adjudge.cli.dry_run import print_estimate, print_experiment_estimate
        from adjudge.runner.batched import check_batch

        if batch:
            check_batch(metrics, max_cost)
        if matrix:
            print_experiment_estimate(cases, matrix, metrics, repeats, skip_missing)
        else:
            print_estimate(rows, metrics, repeats, skip_missing, batch, has_task=bool(task))
        return
    if trace:
        from adjudge.tracing import configure

        configure()
    shared: dict[str, Any] = {
        "max_concurrent": max_concurrent,
        "cache": not no_cache,
        "repeats": repeats,
        "requests_per_minute": requests_per_minute,
        "max_cost": max_cost,
        "skip_missing": skip_missing,
        "user_model": user_model
        or (judge if isinstance(judge, LLM) and not judge.declines(None) else None),
        "max_turns": max_turns,
        "gate": gate,
        "slice_by": slice_by or (),
        "save": True,
        "keep_results": False,
        "display": True,
    }
    if matrix:
        from adjudge.cli.experiment import run_matrix

        raise typer.Exit(run_matrix(output or (), cases, matrix, metrics, by=by, **shared))
    run = evaluate(
        rows,
        metrics,
        task=app.task_from(
            task, task_body, task_answer, task_context, task_tools, task_header, task_model
        ),
        batch=batch,
        ray_address=ray,
        output=output or (),
        baseline=baseline,
        identifier=name or file.name,
        **shared,
    )
    raise typer.Exit(run.verdict.exit_code)
