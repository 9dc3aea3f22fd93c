"""A run's settings for its judge calls. They travel in the context, past the metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adjudge.models.calling.call import Send
    from adjudge.models.calling.limits import Limiter
    from adjudge.questions import Judge


@dataclass(frozen=True, slots=True)
class CallOptions:
    cache: bool = True
    repeat: int = 0
    """Which repeat this is. Each has its own cache entry."""
    limits: tuple[Limiter, ...] = ()
    """The run's limits on concurrency, rate and spend. Each request must pass them all."""
    admitted: bool = False
    """A user's judge is at work on a request that has passed them. Its own calls must not wait."""
    batch: Send | None = None
    """Sends requests through the provider's batch API, where it has one."""
    has_fallback: bool = False
    """Another judge is next in line, so an outage is not worth waiting out."""
    skip_multimodal_check: bool = False
    """Send images without first checking that the model can see them."""
    resolve: Callable[[str | None], Judge] | None = None
    """Decides what each model spec means, where the specs come from someone untrusted."""


_options = ContextVar("adjudge_call_options", default=CallOptions())  # noqa: B039
current_options = _options.get


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change options for this block and the tasks that it starts."""
    token = _options.set(replace(_options.get(), **changes))
    try:
        yield
    finally:
        _options.reset(token)
