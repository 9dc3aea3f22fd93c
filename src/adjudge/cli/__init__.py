"""The command line. Only the command that is run gets imported."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import adjudge
from adjudge._internal.lazy import load

GATE_FAILED, BAD_INPUT, ERRORS = 1, 2, 3

COMMANDS = {
    "run": "Score a file of cases.",
    "probe": "Check your application for prompt injection and leaks.",
    "metrics": "List the metrics.",
    "view": "Browse stored runs and mark cases.",
    "runs": "List, export and delete stored runs.",
    "compare": "Test whether one run is really worse than another.",
    "calibrate": "Measure the judge against labels.",
    "align": "Teach the judge your standard from labels.",
    "generate": "Write starter goldens from documents.",
    "normalize": "Turn posts into checkable claims.",
    "serve": "Start the HTTP service.",
    "monitor": "Score production traces as they arrive.",
    "bench": "Compare evaluators on labelled data.",
    "cache": "Inspect or clear the reply cache.",
}


def _root(version: Annotated[bool, typer.Option("--version", help="Show it.")] = False) -> None:
    """Score the output of LLM applications with a judge model."""
    if version:
        print(f"adjudge {adjudge.__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Each command is the function or Typer app named `command` in the module of its name."""
    if arguments is None:
        arguments = sys.argv[1:]
        if not {"serve", "view"} & set(arguments[:1]):  # A cancelled job keeps its results too.
            _interrupt_on("SIGTERM", "SIGHUP")
    app = typer.Typer(
        rich_markup_mode=None,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    try:
        for name, summary in COMMANDS.items():
            command = load(f"adjudge.cli.{name}:command") if name in arguments[:1] else lambda: None
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, short_help=summary)
            else:
                app.command(name, short_help=summary)(command)
        typer.main.get_command(app).main(arguments, "adjudge")
    except Exception as error:
        _fail(error)


def _interrupt_on(*names: str) -> None:
    """Treat these signals as Ctrl-C, unless one is ignored, as under `nohup`."""
    for name in names:
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _fail(error: Exception) -> NoReturn:
    """A crash must not exit with 1, which would read as a verdict."""
    import traceback

    from adjudge._internal.printing import printable
    from adjudge._internal.secrets import redact
    from adjudge.errors import AdjudgeError, InputError, MissingExtraError

    expected = isinstance(error, AdjudgeError | OSError)
    message = f"Error: {error}" if expected else "".join(traceback.format_exception(error))
    print(printable(redact(message)), file=sys.stderr)
    sys.exit(BAD_INPUT if isinstance(error, InputError | MissingExtraError | OSError) else ERRORS)
