"""Which models a request may name, and whose key pays for each."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from adjudge._internal.call_options import using
from adjudge.errors import InputError
from adjudge.models.chat import BudgetError
from adjudge.models.llm import LLM
from adjudge.models.spec import default_spec, parse_spec, resolve_judge
from adjudge.questions import Answer, Judge, Question, Task

MAX_QUESTIONS = 20_000

_WORD = r"[A-Za-z0-9][\w.:@-]{0,99}"
_HOSTED = {
    **dict.fromkeys(
        ("openai", "azure", "anthropic", "gemini", "xai", "mistral", "deepseek"), _WORD
    ),
    **dict.fromkeys(("groq", "openrouter", "together"), f"{_WORD}(/{_WORD})?"),
}
"""The names that callers may choose freely. Other servers may download what they are asked for."""


class Catalog:
    """The operator's models. The first is the default; the URL and key are its provider's."""

    def __init__(
        self, specs: Sequence[str] = (), base_url: str | None = None, api_key: str | None = None
    ) -> None:
        self.specs = [spec.strip() for spec in specs or [default_spec()]]
        self._settings = {"base_url": base_url, "api_key": api_key}
        served = {spec: parse_spec(spec) or ("local", spec) for spec in self.specs}
        self.default = served[self.specs[0]]
        if ("embedded", "") not in served.values():
            served["embedded"] = ("embedded", "")
            self.specs.append("embedded")
        self._named = {
            name: resolve_judge(spec, **self._settings_for(name[0]))
            for spec, name in served.items()
        }
        self._providers = {provider for provider, _ in self._named} - {"embedded"}
        self._spellings: dict[str, tuple[str, str]] = {}
        for form in ("{spec}", "{0}:{1}", "{1}", "{0}/{1}"):
            for spec, name in served.items():
                self._spellings.setdefault(_plain(form.format(*name, spec=spec)), name)

    def _settings_for(self, provider: str) -> dict[str, Any]:
        return self._settings if provider == self.default[0] else {}

    def warm(self) -> None:
        """Load the SDKs now: in a request, that would hold up every other."""
        for judge in self._named.values():
            if isinstance(judge, LLM):
                judge.provider.load()

    def identify(self, spec: str) -> tuple[str, str]:
        """The provider and name of a model that may be used."""
        found = parse_spec(spec.strip())
        if found is not None and found in self._named:
            return found
        if same := self._spellings.get(_plain(spec)):
            return same
        if found and found[0] in _HOSTED and re.fullmatch(_HOSTED[found[0]], found[1], re.ASCII):
            return found
        raise InputError(
            f"The model {spec!r:.100} is not served here. Use {', '.join(self.specs)}, "
            f"or `provider:name` with one of: {', '.join(_HOSTED)}."
        )

    def judge(self, provider: str, name: str, key: str | None) -> Judge:
        """With the caller's `key`, else the operator's."""
        if key is None and (known := self._named.get((provider, name))):
            return known
        if key is None and self._providers and provider not in self._providers:
            raise InputError(
                f"This service has no key for {provider}. Name that model in `model` and send "
                f"your own as `api_key`, or start the service with --model {provider}:{name} too."
            )
        settings = self._settings_for(provider) | ({"api_key": key} if key else {})
        return resolve_judge(f"{provider}:{name}", **settings)

    @contextmanager
    def serving(self, model: str | None, key: str | None) -> Iterator[None]:
        """Within this block every model spec, however deep in a metric, is the caller's."""
        judges = _RequestJudges(self, model, key or None)
        with using(resolve=judges.resolve, cache=not key):
            yield


def _plain(spec: str) -> str:
    """Without what Gemini's and Ollama's own lists add to a name."""
    return spec.strip().lower().removeprefix("models/").removesuffix(":latest")


class _RequestJudges:
    """One request's judges. Its key goes to one provider: that of the first LLM that it names."""

    def __init__(self, catalog: Catalog, model: str | None, key: str | None) -> None:
        self._catalog, self._key = catalog, key
        self._default = catalog.identify(model) if model else catalog.default
        self._payer = None if self._default[0] == "embedded" else self._default[0]
        self._judges: dict[tuple[str, str], Judge] = {}
        self._asked = itertools.count(1)

    def resolve(self, spec: str | None) -> Judge:
        found = provider, name = self._catalog.identify(spec) if spec else self._default
        if found not in self._judges:
            if provider != "embedded":
                self._payer = self._payer or provider
            key = self._key if provider == self._payer else None
            self._judges[found] = _Quota(self._catalog.judge(provider, name, key), self._asked)
        return self._judges[found]


class _Quota(Judge):
    """Wraps a judge to count a request's questions, which graphs, juries and repeats multiply."""

    def __init__(self, judge: Judge, asked: Iterator[int]) -> None:
        self.judge, self._asked = judge, asked

    def get_model_name(self) -> str:
        return self.judge.get_model_name()

    def declines(self, task: Task | None) -> str | None:
        return self.judge.declines(task)

    async def prepare(self) -> None:
        await self.judge.prepare()

    async def answer(self, question: Question[Any]) -> Answer[Any]:
        if next(self._asked) > MAX_QUESTIONS:
            raise BudgetError(f"One request may ask its judges {MAX_QUESTIONS:,} questions.")
        return await self.judge.answer(question)


def llm_behind(judge: Judge) -> LLM | None:
    """The model of one of a request's judges, if it can write."""
    model = judge.judge if isinstance(judge, _Quota) else judge
    return model if isinstance(model, LLM) else None


def writer() -> LLM:
    """The request's model, for work that needs text written."""
    if not (model := llm_behind(resolve_judge())):
        raise InputError(
            "Chat needs an LLM, and the embedded judge only scores. Name one in `model`, such as "
            "gpt-6-luna with your `api_key`, or start the service with --model."
        )
    return model
