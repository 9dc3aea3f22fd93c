"""`adjudge generate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from adjudge._internal.call_options import using
from adjudge.cli import ERRORS, GATE_FAILED, options
from adjudge.dataset import save_cases
from adjudge.errors import InputError
from adjudge.generate import generate_goldens, read_passages
from adjudge.generate.kinds import KINDS
from adjudge.report.overview import dollars
from adjudge.report.terminal import progress_bar, say


def command(
    docs: Annotated[Path, typer.Argument(help="A document, or a folder of them.")],
    output: Annotated[Path, Option("--output", "-o", help="A .jsonl, .json, .csv or .tsv.")] = Path(
        "goldens.jsonl"
    ),
    kind: Annotated[
        list[str] | None,
        Option("--kind", metavar="NAME", help=f"Any of {', '.join(KINDS)}. Default: question."),
    ] = None,
    instructions: Annotated[
        str | None, Option(metavar="TEXT", help="Your own words on who asks, and how.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    api_key_env: options.ApiKeyEnv = None,
    passages: Annotated[int, Option(min=1, help="Use at most this many, evenly spread.")] = 50,
    per_passage: Annotated[int, Option(min=1, max=20, help="Goldens of each kind from each.")] = 2,
    max_concurrent: options.MaxConcurrent = 8,
    no_cache: options.NoCache = False,
    force: Annotated[bool, Option("--force", help="Replace the output if it exists.")] = False,
) -> None:
    """Write questions or conversation scenarios from text, Markdown, PDF, HTML and Word files.

    Exit 0: written. 1: nothing usable came back. 2: bad usage or input. 3: some passages failed.
    """
    output = output.expanduser()
    if not output.exists():  # Find a bad name or folder before anything is spent.
        save_cases([], output)
        output.unlink()
    elif not force:
        raise InputError(f"{output} exists. Choose another name with -o, or add --force.")
    found = read_passages(docs, lambda why: say(why, "yellow"))
    count = min(passages, len(found))
    kinds = kind or ["question"]
    judge = options.judge_from(model, base_url, api_key_env)
    with progress_bar() as bar, using(cache=not no_cache):
        task = bar.add_task("Writing", total=count * len(set(kinds)))
        made = generate_goldens(
            found,
            judge,
            kinds=kinds,
            max_passages=passages,
            instructions=instructions,
            per_passage=per_passage,
            max_concurrent=max_concurrent or 1,
            progress=lambda: bar.advance(task),
        )
    if made.goldens:
        if output.exists() and not force:
            raise InputError(f"{output} appeared meanwhile. Run again with another -o.")
        save_cases(made.goldens, output)
        say(
            f"Wrote {len(made.goldens):,} goldens to {output}. A model wrote them: read them first."
        )
    else:
        say("No golden was kept, so nothing was written.", "bold red")
    cost = "unknown" if made.usage.cost is None else dollars(made.usage.cost)
    say(
        f"Used {count:,} of {len(found):,} passages. Dropped {made.duplicates:,} as duplicates and "
        f"{made.unsupported:,} as unsupported. {made.usage.calls:,} calls, cost {cost}."
    )
    if made.errors:
        say(f"{len(made.errors):,} passages failed. The first: {made.errors[0]}", "bold red")
    raise typer.Exit(ERRORS if made.errors else 0 if made.goldens else GATE_FAILED)
