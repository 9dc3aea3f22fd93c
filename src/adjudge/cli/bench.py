"""`adjudge bench`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from adjudge._internal.call_options import using
from adjudge._internal.loop import run_sync
from adjudge.bench.families import FAMILIES
from adjudge.bench.frameworks import FRAMEWORKS
from adjudge.bench.published import PUBLISHED
from adjudge.cli import ERRORS, options
from adjudge.errors import InputError, require
from adjudge.models.providers.chat_completions import ChatCompletions
from adjudge.models.spec import resolve_llm
from adjudge.report.terminal import print_table, say


def command(
    dataset: Annotated[
        list[str],
        Option(
            metavar="NAME[=FILE]",
            help=f"{', '.join(PUBLISHED)} (NAME@REVISION pins one), or cases with a `label`.",
        ),
    ],
    family: Annotated[list[str], Option(metavar="NAME", help=f"{', '.join(FAMILIES)}.")],
    framework: Annotated[list[str], Option(metavar="NAME", help=f"{', '.join(FRAMEWORKS)}.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the scores, tables and manifest.")],
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    limit: Annotated[int | None, Option(min=1, help="Sample this many rows of each set.")] = None,
    target: Annotated[
        str | None, Option(metavar="SPEC", help="The model that answers jailbreak goals.")
    ] = None,
    target_url: options.BaseUrl = None,
    embedding_model: Annotated[
        str | None, Option(metavar="SPEC", help="For Ragas's and promptfoo's answer relevancy.")
    ] = None,
    embedding_url: options.BaseUrl = None,
    max_concurrent: Annotated[int, Option(min=1, help="Rows at once, for each framework.")] = 8,
    max_cost: Annotated[float | None, Option(help="Stop when the judge has cost this.")] = None,
    no_cache: options.NoCache = False,
) -> None:
    """Compare evaluators on the same labelled rows, with the same judge.

    --dataset, --family and --framework can repeat. Exit 2: bad input. 3: some rows are errors.
    """
    require("bench", "scipy", "sklearn")
    from adjudge.bench import report
    from adjudge.bench.datasets import load_dataset
    from adjudge.bench.run import Benchmark

    for spec in dataset:
        options.refuse_overwrite(Path(spec.split("=", 1)[-1]), [out / f for f in report.FILES])
    embedder = resolve_llm(embedding_model, base_url=embedding_url) if embedding_model else None
    if embedder and not isinstance(embedder.provider, ChatCompletions):
        raise InputError(
            "--embedding-model needs OpenAI's API, as in openai:text-embedding-3-small."
        )
    benchmark = Benchmark(
        [load_dataset(spec, limit) for spec in dataset],
        family,
        framework,
        options.judge_from(model, base_url, api_key_env, max_cost=max_cost),
        out,
        resolve_llm(target, base_url=target_url) if target else None,
        embedder,
        max_concurrent,
    )
    with using(cache=not no_cache):
        results = run_sync(benchmark.run())
    for result in results:
        say(report.title(result), "bold")
        for table in report.tables(result):
            print_table(*table)
            say()
        for note in result.notes:
            say(f"{note}\n")
    for skipped in benchmark.skipped:
        say(f"Skipped {skipped}")
    say(f"Written to {out}: {', '.join(report.FILES)}.")
    if any(work["errors"] for result in results for work in result.work.values()):
        raise typer.Exit(ERRORS)
