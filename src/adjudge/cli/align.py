"""`adjudge align`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from adjudge._internal.call_options import using
from adjudge._internal.labels import split_label
from adjudge._internal.literals import name_key
from adjudge._internal.printing import plural
from adjudge.align.validation import Alignment, TooFewLabelsError, align, unalignable
from adjudge.cli import options
from adjudge.cli.calibrate import labels_and_marks
from adjudge.cli.config import read_config, write_config
from adjudge.cli.selection import as_spec, named_metric
from adjudge.cli.stored_metrics import Spec, specs_of
from adjudge.comparison import ALPHA
from adjudge.errors import InputError
from adjudge.metrics._core.base import BaseMetric
from adjudge.metrics._core.definition import definition
from adjudge.models.calling.limits import Limits, within
from adjudge.models.spec import default_spec
from adjudge.report.overview import dollars
from adjudge.report.terminal import say
from adjudge.run_record import EvaluationResult
from adjudge.runner.run import DEFAULT_CONCURRENCY
from adjudge.runner.scorer import distinct_names
from adjudge.store import load_run
from adjudge.test_case import Case, LLMTestCase


def command(
    run: options.RunName,
    output: Annotated[
        Path, Option("--output", "-o", help="The config to write, in TOML or YAML.")
    ] = Path("aligned.toml"),
    metric: Annotated[
        list[str] | None,
        Option("--metric", "-m", metavar="NAME", help="Default: each judged metric."),
    ] = None,
    label: options.Label = None,
    config: Annotated[
        Path | None, Option(help="The run's config. Its settings are carried over.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    max_concurrent: options.MaxConcurrent = None,
    requests_per_minute: options.RequestsPerMinute = None,
    max_cost: options.MaxCost = None,
    no_cache: options.NoCache = False,
) -> None:
    """Teach the judge the standard in a run's labels and marks, and write it as a config.

    Exit 0: the config is written. 1: no gain is beyond noise. 2: bad usage or input. 3: an error.
    """
    for source in (Path(run), *([config] if config else ())):
        options.refuse_overwrite(source, [output])
    if output.suffix.lower() not in (".toml", ".yaml", ".yml"):
        raise InputError(f"Can't write {output}: end its name with .toml or .yaml.")
    loaded, settings = load_run(run), read_config(config)
    cases = _labelled_cases(loaded, labels_and_marks(run, loaded, label)[0])
    judge = settings.build_judge(model, base_url, api_key_env, [])
    given = settings.metrics_under(model=model) or specs_of(loaded, judge)
    built = [named_metric(spec, {"model": judge}) for spec in given]
    metrics = dict(zip(distinct_names(built), built, strict=True))
    specs = dict(zip(metrics, map(as_spec, given), strict=True))
    chosen = _chosen(metrics, specs, metric)
    if not (model or settings.judge):
        _require_same_judges(loaded, chosen)
    limits = Limits(max_concurrent or DEFAULT_CONCURRENCY, requests_per_minute, max_cost)
    results: list[Alignment] = []
    for name, one in chosen.items():
        try:
            with within(limits), using(cache=not no_cache):
                found = align(one, cases, alpha=ALPHA / len(chosen))
        except TooFewLabelsError as error:
            if not results and name == list(chosen)[-1]:
                raise
            say(f"{name}: {error}", "yellow")
            continue
        _print(name, found)
        specs[name] |= found.options
        results.append(found)
    if not any(found.options for found in results):
        say("Nothing was written.", "bold")
        raise typer.Exit(1)
    named = settings.judge_settings(
        model or (None if settings.judge else default_spec()), base_url, api_key_env
    )
    write_config(output, replace(settings, judge=named, metrics=list(specs.values())))
    say(f"Wrote {output}. Use it with: adjudge run FILE --config {output}", "bold")


def _labelled_cases(run: EvaluationResult, labels: dict[int, bool]) -> list[Case]:
    """Each labelled case as the metrics saw it: a live run keeps the trace beside the case."""
    cases = []
    for result in run.test_results:
        if result.index in labels:
            case = result.test_case
            _, notes = split_label(case.metadata)
            case = replace(case, metadata=notes | {"label": labels[result.index]})
            if isinstance(case, LLMTestCase) and result.spans and not case.trace:
                case.trace = list(result.spans)
            cases.append(case)
    if not cases:
        raise InputError("No case has a label. Add a `label` column, or mark in `adjudge view`.")
    return cases


def _chosen(
    metrics: dict[str, BaseMetric], specs: dict[str, Spec], wanted: list[str] | None
) -> dict[str, BaseMetric]:
    """The metrics that are named, as reported or as in a config, else all that can be aligned."""
    chosen = {} if wanted else {name: one for name, one in metrics.items() if not unalignable(one)}
    for text in wanted or ():
        found = {
            name: one
            for name, one in metrics.items()
            if name_key(text) in map(name_key, (name, one.name, specs[name].get("metric", "")))
        }
        if not found:
            raise InputError(f"The run has no metric {text!r}, only {', '.join(metrics)}.")
        chosen |= found
    for name, one in (chosen or metrics).items():
        if why := unalignable(one):
            raise InputError(f"{name} {why}")
    return chosen


def _require_same_judges(run: EvaluationResult, metrics: dict[str, BaseMetric]) -> None:
    """A run stores its judge's name but not its server, and cases go to no server unasked."""
    for stored in run.metrics:
        if stored.name in metrics and stored.judge != definition(metrics[stored.name]).judge:
            raise InputError(
                f"{stored.name} was judged by {stored.judge}. Name the judge to align with "
                "--model, or give the run's --config."
            )


def _print(name: str, found: Alignment) -> None:
    say(f"{name}: {plural(found.labelled, 'labelled case')}", "bold")
    say(
        f"Balanced accuracy {found.before:.2f} before and {found.after:.2f} after, on cases "
        f"that it did not learn from: {found.fixed} fixed, {found.broken} broken."
    )
    if found.unscored:
        say(f"{plural(found.unscored, 'case')} got no score after, and count as wrong.", "yellow")
    if not found.options:
        say("That is no gain beyond noise, so the metric stays as it is.")
    elif "examples" in found.options:
        say(f"It learned {plural(len(found.options['examples']), 'example')}, and this guidance:")
        for line in found.options["extra_instructions"].splitlines():
            say(line, indent=2)
    if cost := found.usage.cost:
        say(f"{plural(found.usage.calls, 'call')} cost {dollars(cost)}.", "dim")
    say()
