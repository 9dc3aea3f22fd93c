"""DeepEval's `Prompt`, without its account: a template to fill in, and to record with a run."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NoReturn

from adjudge._internal.values import as_records
from adjudge.dataset import read_text
from adjudge.errors import InputError


def _names(title: str, names: str) -> Any:
    return StrEnum(title, {name: name for name in names.split()}, module=__name__)


ModelProvider = _names("ModelProvider", "OPEN_AI ANTHROPIC GEMINI X_AI DEEPSEEK BEDROCK OPENROUTER")
OutputType = _names("OutputType", "TEXT JSON SCHEMA")
ReasoningEffort = _names("ReasoningEffort", "MINIMAL LOW MEDIUM HIGH")
Verbosity = _names("Verbosity", "LOW MEDIUM HIGH")
PromptInterpolationType = _names(
    "PromptInterpolationType", "FSTRING MUSTACHE MUSTACHE_WITH_SPACE DOLLAR_BRACKETS JINJA"
)

_MARKS = {
    "FSTRING": ("{", "}"),
    "MUSTACHE": ("{{", "}}"),
    "MUSTACHE_WITH_SPACE": ("{{ ", " }}"),
    "DOLLAR_BRACKETS": ("${", "}"),
}


@dataclass
class PromptMessage:
    """One message of a `Prompt`.

    Args:
        role: Who speaks, such as "system" or "user".
        content: The message's template.
    """

    role: str
    content: str


@dataclass(kw_only=True)
class ModelSettings:
    """How the application calls its model. These are only recorded.

    Args:
        provider: Who serves the model.
        name: The model's name.
        temperature: The sampling temperature.
        max_tokens: The cap on a reply.
        top_p: The cut-off for nucleus sampling.
        frequency_penalty: The penalty on frequent tokens.
        presence_penalty: The penalty on tokens already used.
        stop_sequence: Texts that end a reply.
        reasoning_effort: How much the model thinks.
        verbosity: How much it writes.
    """

    provider: str | None = None
    name: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    stop_sequence: list[str] | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None


@dataclass
class Prompt:
    """A template. In a run's `hyperparameters`, it is stored whole.

    Args:
        alias: Its name.
        text_template: The template, if it is one text.
        messages_template: The template, if it is messages.
        model_settings: Recorded with it.
        output_type: Recorded with it.
        output_schema: A pydantic class, recorded with it.
        interpolation_type: How the template marks a variable. By default, as `{name}`.
    """

    alias: str | None = None
    text_template: str | None = None
    messages_template: list[PromptMessage] | None = None
    model_settings: ModelSettings | None = None
    output_type: str | None = None
    output_schema: Any = None
    interpolation_type: str | None = None

    def __post_init__(self) -> None:
        if self.text_template and self.messages_template:
            raise InputError("Give `text_template` or `messages_template`, not both.")

    def load(self, file_path: str, messages_key: str | None = None) -> Any:
        """Take the template, and return it, from a text file or a JSON file of messages."""
        path = Path(file_path)
        self.alias = self.alias or path.stem
        self.text_template, self.messages_template = read_text(path), None
        if path.suffix.lower() == ".json":
            data = json.loads(self.text_template)
            messages = data[messages_key or "messages"] if isinstance(data, dict) else data
            self.messages_template = as_records("messages", messages, PromptMessage)
            self.text_template = None
        return self.text_template or self.messages_template

    def interpolate(self, **values: Any) -> Any:
        """The text, or the messages as dicts, with these values for their variables."""
        if self.text_template is not None:
            return self._fill(self.text_template, values)
        if self.messages_template is None:
            raise InputError("This prompt has no template.")
        return [
            {"role": message.role, "content": self._fill(message.content, values)}
            for message in self.messages_template
        ]

    def _fill(self, template: str, values: dict[str, Any]) -> str:
        if self.interpolation_type == "JINJA":
            from jinja2.sandbox import SandboxedEnvironment

            return SandboxedEnvironment().from_string(template).render(values)
        before, after = map(re.escape, _MARKS[self.interpolation_type or "FSTRING"])
        return re.sub(rf"{before}([A-Za-z_]\w*){after}", lambda m: str(values[m[1]]), template)

    def pull(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("adjudge has no account. Keep prompts in files, and `load` them.")

    push = update = pull
