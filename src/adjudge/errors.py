"""The errors that adjudge raises."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable
from typing import Any, TypeVar

from adjudge._internal.secret_rules import redact
from adjudge.usage import Usage

E = TypeVar("E", bound=BaseException)


class AdjudgeError(Exception):
    """The base of every error below."""


class InputError(AdjudgeError, ValueError):
    """Bad usage or input. The message says what to change."""


class MissingFieldError(InputError):
    """A case lacks a field that a metric needs."""


MissingTestCaseParamsError = MissingFieldError  # DeepEval's names for these two.
DeepEvalError = AdjudgeError


class DeclinedError(InputError):
    """The judge can't be trusted with this metric or this text."""


class OutputError(InputError, OSError):
    """A file can't be written."""

    run: Any = None
    """If it was a run's output, the finished run. Its other files were written."""


class MissingExtraError(AdjudgeError, ImportError):
    """An optional dependency is not installed."""


class JudgeError(AdjudgeError):
    """The judge gave no usable answer, after any retries."""

    fatal = False
    """Later calls would fail too (a bad key, spent quota), so a run stops."""
    usage = Usage()
    """What the failed attempts cost."""


def require(extra: str, *modules: str) -> None:
    """Name the install command unless all these modules can be imported."""
    for module in modules:
        try:
            found = importlib.util.find_spec(module) is not None
        except ModuleNotFoundError:  # A dotted name whose parent is missing.
            found = False
        if not found:
            raise MissingExtraError(f"This needs {module}. Run: pip install {_packages(extra)}")


def _packages(extra: str) -> str:
    """An extra's own packages, quoted for a shell. On an index, the name `adjudge` is not ours."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        lines = [line.partition(";") for line in requires("adjudge") or ()]
    except PackageNotFoundError:
        lines = []
    wanted = [name for name, _, marker in lines if marker.strip() == f"extra == '{extra}'"]
    return " ".join(f'"{name}"' for name in wanted) or f'".[{extra}]" in a clone of adjudge'


def most_serious(errors: Iterable[E]) -> E:
    """The first error that would stop a run, else the first."""
    return max(errors, key=lambda error: getattr(error, "fatal", False))


def describe(error: BaseException) -> str:
    """One line for a result's `error`, with no secret. Others' errors need their type too."""
    ours = isinstance(error, AdjudgeError)
    return redact(str(error) if ours else f"{type(error).__name__}: {error}")
