"""Prompt templates over a case's fields, and the application that a prompt and a model make."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from adjudge._internal.literals import name_key
from adjudge._internal.values import to_text
from adjudge.dataset import read_text
from adjudge.dataset.columns import Columns, field_of
from adjudge.errors import InputError, describe
from adjudge.models.chat import ChatRequest, Message
from adjudge.models.llm import LLM
from adjudge.runner.live import CaseTask
from adjudge.test_case import Case, LLMTestCase

_SHOWN = (
    "input",
    "expected_output",
    "context",
    "retrieval_context",
    "system_prompt",
    "name",
    "tags",
)


def _as_text(value: Any) -> str:
    """A list of texts, such as a context, prints as paragraphs."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return "" if value is None else to_text(value)


_jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=_as_text)


@dataclass(frozen=True)
class Prompt:
    """A Jinja template of the user's message, over a case's fields and other columns.

    Args:
        template: Its text.
        name: The name to report.
        system: A template of the system message. By default, the case's `system_prompt`.
    """

    template: str
    name: str | None = None
    system: str | None = None

    @classmethod
    def of(cls, spec: Prompt | str | os.PathLike[str] | Mapping[str, Any], folder: Path) -> Prompt:
        """Make a prompt from what a matrix lists.

        Args:
            spec: A prompt, its options, a template (text with `{{` or `{%`), or a file's path.
            folder: Where a relative path starts.
        """
        if isinstance(spec, Prompt):
            return spec
        if not isinstance(spec, Mapping):
            inline = isinstance(spec, str) and ("{{" in spec or "{%" in spec)
            spec = {"template" if inline else "file": spec}
        given = dict(spec)
        if "file" in given and "template" not in given:
            path = folder / str(given.pop("file")).removeprefix("file://")
            if not os.path.isfile(path):  # noqa: PTH113  `Path` raises for a name that is too long.
                raise InputError(
                    f"The prompt {path.name!r:.80} has no {{{{ field }}}}, and is no file."
                )
            given = {"name": path.stem, "template": read_text(path)} | given
        texts = all(isinstance(value, str) for value in given.values())
        if not (texts and {"template"} <= given.keys() <= {"template", "name", "system"}):
            raise InputError(
                "A prompt takes `template` or `file`, and perhaps `name` and `system`."
            )
        return cls(**given)


@lru_cache(256)
def _compiled(source: str) -> tuple[Template, set[str]]:
    """A template, and the variables that it reads."""
    try:
        return _jinja.from_string(source), meta.find_undeclared_variables(_jinja.parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"Line {error.lineno} of the prompt {source!r:.60}: {error}") from None


class PromptTask(CaseTask):
    """Fills a prompt in from a case, and asks a model.

    Args:
        prompt: The templates.
        model: The model that answers.
        parameters: The request's other fields, such as `temperature`.
        columns: The file's own names for its fields, which a template may use too.
    """

    def __init__(
        self, prompt: Prompt, model: LLM, parameters: Mapping[str, Any], columns: Columns
    ) -> None:
        self.prompt, self.model, self.parameters = prompt, model, parameters
        self._fields = {name_key(column): field for field, column in columns.items() if column}
        self._variables = _compiled(prompt.template)[1] | _compiled(prompt.system or "")[1]

    async def answer(self, case: LLMTestCase) -> dict[str, Any]:
        reply = await self.model.chat(self.request(case))
        cost, seconds = reply.spent or (None, None)
        notes = {"token_cost": cost, "completion_time": seconds}
        return {"actual_output": reply.text, "metadata": notes}

    def request(self, case: LLMTestCase) -> ChatRequest:
        values = {name: self._value(case, name) for name in self._variables}
        values = {name: "" if value is None else value for name, value in values.items()}
        system = case.system_prompt
        if self.prompt.system is not None:
            system = _compiled(self.prompt.system)[0].render(values)
        messages = [Message("system", system)] if system else []
        messages += [Message(turn.role, turn.content) for turn in case.history or ()]
        messages.append(Message("user", _compiled(self.prompt.template)[0].render(values)))
        return ChatRequest(messages=messages, parameters=self.parameters)

    def _value(self, case: Case, variable: str) -> Any:
        key, metadata = name_key(variable), case.metadata or {}
        for name, cell in metadata.items():
            if name_key(str(name)) == key:
                return cell
        if key == "metadata":
            return metadata
        field = self._fields.get(key) or field_of(variable)
        if field == "context" and getattr(case, field, None) is None:
            field = "retrieval_context"
        return getattr(case, field, None) if field in _SHOWN else None

    def check(self, cases: Iterable[tuple[str, Case]]) -> None:
        """Refuse a variable that no case has, and a template that fails on any."""
        unseen, known = set(self._variables), set[str]()
        for place, case in cases:
            unseen = {name for name in unseen if self._value(case, name) is None}
            if unseen:
                known.update(name for name in _SHOWN if getattr(case, name, None))
                known.update(map(str, case.metadata or ()))
            try:
                if isinstance(case, LLMTestCase):
                    self.request(case)
            except Exception as error:
                raise InputError(
                    f"The prompt {self.prompt.name} fails on {place}: {describe(error)}"
                ) from None
        if unseen:
            raise InputError(
                f"The prompt {self.prompt.name} uses `{min(unseen)}`, which no case has. "
                f"They have: {', '.join(sorted(known)):.300}."
            )
