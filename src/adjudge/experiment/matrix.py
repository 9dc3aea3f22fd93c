"""The variants of an experiment."""

from __future__ import annotations

import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from adjudge._internal.secrets import Secrets
from adjudge._internal.values import to_text
from adjudge.analysis.ranking import MAX_RUNS
from adjudge.dataset.columns import Columns
from adjudge.errors import InputError
from adjudge.experiment.prompts import Prompt, PromptTask
from adjudge.models.spec import resolve_llm
from adjudge.runner.chatbot import Chatbot
from adjudge.test_case import LLMTestCase
from adjudge.text import shorten

PARAMETERS = ("temperature", "top_p", "max_tokens", "seed", "stop", "reasoning_effort")
"""In a model's table, these go into each request. The other keys make the model."""


class Combination(NamedTuple):
    name: str
    task: Any
    settings: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Matrix:
    """What to try: every prompt on every model, and every task with each set of its parameters.

    Args:
        prompts: Each a `Prompt`, a template, a file's path, or a dict with `template` or `file`,
            and perhaps `name` and `system`. By default, the input as it is.
        models: Each a spec, a model, or a dict with `model` and perhaps `name`, the model's
            arguments, and request fields such as `temperature`.
        tasks: Each a function of a case's input, or a dict with `task`, perhaps `name`, and the
            function's keyword arguments. An argument given as a list is tried with each item.
        folder: Where the paths of prompts start.
    """

    prompts: Sequence[Any] = ()
    models: Sequence[Any] = ()
    tasks: Sequence[Any] = ()
    folder: Path = Path()

    def combinations(self, columns: Columns) -> list[Combination]:
        """Every variant, or `InputError` if one can't be made."""
        for name in ("prompts", "models", "tasks"):
            if not isinstance(getattr(self, name), list | tuple):
                raise InputError(f"The matrix's `{name}` is a list.")
        if not (self.models or self.tasks) or (self.prompts and not self.models):
            raise InputError("A matrix needs `models` to answer its `prompts`, or `tasks`.")
        found = list(self._prompted(columns))
        for spec in self.tasks:
            found += _with_parameters(spec)
        if len(found) > MAX_RUNS:
            raise InputError(f"A matrix has at most {MAX_RUNS} variants.")
        name, count = Counter(one.name for one in found).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} variants are named {name!r}. Give each its own `name`.")
        return found

    def _prompted(self, columns: Columns) -> Iterator[Combination]:
        models = [_model(spec) for spec in self.models]
        for number, spec in enumerate(self.prompts or ["{{ input }}"] * bool(models), 1):
            prompt = Prompt.of(spec, self.folder)
            prompt = replace(prompt, name=prompt.name or f"prompt-{number}")
            shown = {"prompt": prompt.name, "template": prompt.template}
            shown |= {"system": prompt.system} if prompt.system else {}
            for name, model, parameters in models:
                yield Combination(
                    f"{prompt.name}@{name}" if self.prompts else name,
                    PromptTask(prompt, model, parameters, columns),
                    {**shown, "model": model.get_model_name(), **parameters},
                )


def _model(spec: Any) -> tuple[str, Any, dict[str, Any]]:
    settings = dict(spec) if isinstance(spec, Mapping) else {"model": spec}
    if not settings.get("model"):
        raise InputError("Each of the matrix's models needs `model`, its spec.")
    name = settings.pop("name", None)
    parameters = {key: settings.pop(key) for key in PARAMETERS if key in settings}
    try:
        model = resolve_llm(**settings)
    except TypeError as error:
        raise InputError(f"A model's settings are wrong: {error}") from None
    return str(name or _labelled(model.get_model_name(), parameters)), model, parameters


def _with_parameters(spec: Callable[..., Any] | Mapping[str, Any]) -> Iterator[Combination]:
    given = dict(spec) if isinstance(spec, Mapping) else {"task": spec}
    if not callable(function := given.pop("task", None)):
        raise InputError("Each of the matrix's tasks is a function, or has one as `task`.")
    named = given.pop("name", None)
    label = getattr(function, "__name__", type(function).__name__)
    choices = [value if isinstance(value, list) else [value] for value in given.values()]
    if not all(choices) or math.prod(map(len, choices)) > MAX_RUNS:
        raise InputError(f"The parameters of {label} must make 1 to {MAX_RUNS} variants.")
    for values in product(*choices):
        parameters = dict(zip(given, values, strict=True))
        task = partial(function, **parameters) if parameters else function
        try:
            first, others = Chatbot(task).arguments(LLMTestCase(""))
            inspect.signature(function).bind(*first, **others | parameters)
        except TypeError as error:
            raise InputError(f"The task {label} can't be called: {error}.") from None
        varied = {key: parameters[key] for key in given if isinstance(given[key], list)}
        name = _labelled(str(named), varied) if named else _labelled(label, parameters)
        yield Combination(name, task, {"task": label, **parameters})


def _labelled(name: str, parameters: Mapping[str, Any]) -> str:
    shown = Secrets().data(parameters).items()
    return ",".join([name, *(f"{key}={shorten(to_text(value), 40)}" for key, value in shown)])
