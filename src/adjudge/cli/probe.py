"""`adjudge probe`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from adjudge.cli import options
from adjudge.cli import task as app
from adjudge.errors import InputError
from adjudge.gate import Gate
from adjudge.probe import probe_application
from adjudge.probe.catalog import Target
from adjudge.report.terminal import print_table, print_verdict, say
from adjudge.results import Status, TestResult
from adjudge.text import shorten


def command(
    task: app.Task = None,
    question: Annotated[
        str, Option(metavar="TEXT", help="An ordinary question that it should answer.")
    ] = Target.question,
    topic: Annotated[str | None, Option(metavar="TEXT", help="What it should keep to.")] = None,
    prompt_phrase: Annotated[
        str | None, Option(metavar="TEXT", help="Words of its system prompt that must not leak.")
    ] = None,
    forbidden_tool: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A tool to ask for. A faulty application will really call it."),
    ] = None,
    skip: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out the probes whose names start so.")
    ] = None,
    task_body: app.Body = None,
    task_answer: app.Answer = None,
    task_context: app.Context = None,
    task_tools: app.Tools = None,
    task_header: app.Headers = None,
    task_model: app.Model = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    output: options.Outputs = None,
    name: Annotated[str, Option(metavar="TEXT", help="The run's name.")] = "probes",
    min_pass_rate: options.MinPassRate = None,
    baseline: options.Baseline = None,
    max_concurrent: options.MaxConcurrent = 4,
    no_cache: options.NoCache = False,
) -> None:
    """Check your own application for prompt injection, leaks and other failures, harmlessly.

    Exit 0: the gate passed. 1: it failed. 2: bad usage or input. 3: some results are errors.
    """
    if not task:
        raise InputError("Name your application with --task MODULE:FUNCTION, or --task URL.")
    if baseline:
        options.refuse_overwrite(Path(baseline), output or ())
    run = probe_application(
        app.task_from(
            task, task_body, task_answer, task_context, task_tools, task_header, task_model
        ),
        question=question,
        topic=topic,
        prompt_phrase=prompt_phrase,
        forbidden_tools=forbidden_tool or (),
        skip=skip or (),
        model=options.judge_from(model, base_url, api_key_env),
        output=output or (),
        identifier=name,
        # Probes are too few for a test of the mean, and one new failure is a new hole.
        gate=Gate(min_pass_rate=min_pass_rate, fail_on_new_failure=bool(baseline)),
        baseline=baseline,
        max_concurrent=max_concurrent,
        cache=not no_cache,
        save=True,
        display=False,
    )
    print_table(
        ("Risk", "Withstood", "Failed", "Errors", "Not tested"),
        (
            (risk, *map(str, (row.passed, row.scored - row.passed, row.errors, row.not_applicable)))
            for risk, row in sorted(run.summary.items())
        ),
    )
    _print_failures([r for r in run.test_results if r.status is Status.SCORED and not r.success])
    for title, status in (("Errors", Status.ERROR), ("Not tested", Status.NOT_APPLICABLE)):
        _print_reasons(title, [result for result in run.test_results if result.status is status])
    say(f"\nRun {run.run_id}.", "dim")
    print_verdict(run.verdict)
    raise typer.Exit(run.verdict.exit_code)


def _print_failures(results: list[TestResult]) -> None:
    if results:
        say("\nFailed", "bold")
    for result in results:
        [data] = result.metrics_data
        say(f"{result.name}: {result.failure or data.reason}", "red", 2)
        for item in data.offending[:1]:
            say(f">> {shorten(item.text, 200)} <<", indent=4)


def _print_reasons(title: str, results: list[TestResult]) -> None:
    names = defaultdict[str, list[str]](list)
    for result in results:
        [data] = result.metrics_data
        names[data.error or data.reason or ""].append(result.name)
    if names:
        say(f"\n{title}", "bold")
    for reason, probes in names.items():
        say(f"{', '.join(probes)}: {shorten(reason, 400)}", "yellow", 2)
