"""Turns a request in OpenAI's terms into the parts that other APIs take."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from adjudge.images import MLLMImage
from adjudge.models.chat import ChatRequest, Json, RejectedError


def turns(
    request: ChatRequest, write: Callable[[str | MLLMImage], Json]
) -> tuple[list[Json], list[tuple[str, list[Json]]]]:
    """The system messages' parts, and each other message's role and parts."""
    system, others = [], []
    for message in request.messages:
        if message.role == "tool" or message.fields:
            raise RejectedError("Tool calls and named messages need an OpenAI-compatible model.")
        parts = [write(part) for part in message.parts if not isinstance(part, str) or part.strip()]
        if message.role == "system":
            system += parts
        else:
            others.append((str(message.role), parts))
    return system, others


def parameters(request: ChatRequest, names: Mapping[str, str], model: str) -> Json:
    """The caller's own fields under another API's `names`. One that it lacks is an error."""
    fields = {
        name: value
        for name, value in request.parameters.items()
        if value is not None and (name in names or not _neutral(name, value))
    }
    if unknown := sorted(fields.keys() - names.keys()):
        raise RejectedError(
            f"{model} can't take {', '.join(unknown)}. It takes: {', '.join(names)}."
        )
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    return {names[name]: value for name, value in fields.items()}


def _neutral(name: str, value: object) -> bool:
    """Whether a field asks for nothing, as many that OpenAI's clients send by default do."""
    usual = (name, value) in (("n", 1), ("response_format", {"type": "text"}))
    return usual or (not value and name != "seed")
