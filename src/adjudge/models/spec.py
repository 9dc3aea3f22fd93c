"""Find the judge that a `model=` argument names."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from adjudge._internal.call_options import current_options, using
from adjudge._internal.lazy import load
from adjudge.errors import InputError
from adjudge.models.providers.registry import split_spec, unknown_model
from adjudge.questions import Judge

if TYPE_CHECKING:
    from adjudge.models.llm import LLM


def parse_spec(spec: str) -> tuple[str, str] | None:
    """The prefix and the model's name (empty for the default embedded judge), if it has them."""
    prefix, _, name = spec.partition(":")
    return ("embedded", name) if prefix.lower() == "embedded" else split_spec(spec)


def default_spec() -> str:
    return os.environ.get("ADJUDGE_MODEL") or "embedded"


def resolve_judge(model: Any = None, **settings: Any) -> Judge:
    """A judge from a spec, a judge, or a user's object. `settings` go to a spec's constructor."""
    if isinstance(model, Judge):
        return model
    if model is not None and not isinstance(model, str):
        judge: Judge = load("adjudge.models.custom:as_judge")(model)
        return judge
    if vet := current_options().resolve:
        with using(resolve=None):
            return vet(model)
    spec = (default_spec() if model is None else model).strip()
    settings = {name: value for name, value in settings.items() if value is not None}
    parsed = parse_spec(spec) or (("local", spec) if spec and "base_url" in settings else None)
    if parsed is None:
        raise unknown_model(spec)
    prefix, name = parsed
    if prefix != "embedded":
        from adjudge.models.llm import LLM
        from adjudge.models.named import BY_PREFIX

        named = BY_PREFIX.get(prefix)
        return named(name, **settings) if named else LLM(f"{prefix}:{name}", **settings)
    if settings:
        raise InputError(
            f"The embedded judge takes no {' or '.join(settings)}. Name the LLM too, "
            "as in model='local:my-model' or --model local:my-model."
        )
    embedded: Judge = load("adjudge.models.embedded:EmbeddedModel")(*filter(None, [name]))
    return embedded


def resolve_llm(model: Any = None, **settings: Any) -> LLM:
    """As `resolve_judge`, for work that needs a model that can write."""
    from adjudge.models.llm import LLM

    judge = resolve_judge(model, **settings)
    if not isinstance(judge, LLM):
        raise InputError(
            f"This needs an LLM, and {judge.get_model_name()} can't write text. Name one, as in "
            "model='openai:gpt-6-luna' or --model ollama:qwen3:8b, or set ADJUDGE_MODEL."
        )
    return judge
