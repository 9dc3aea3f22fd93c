"""A server's complaint, read out of any provider's envelope and sorted by what to do about it."""

from __future__ import annotations

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from adjudge.errors import JudgeError
from adjudge.models.chat import (
    AccessError,
    BadReplyError,
    RejectedError,
    ThrottledError,
    TooLongError,
    TransientError,
    TruncatedError,
)

LONGEST_RETRY_AFTER = 300.0
"""Seconds. A longer wait means that a quota is spent, not that the server is busy."""

# Words that mean more than the status does. Gateways relay other providers' errors, so one table
# serves them all. The first match counts.
_NAMED_KINDS: tuple[tuple[str, type[JudgeError]], ...] = (
    (r"max completion tokens reached|could not finish the message because max_tok", TruncatedError),
    (r"json_validate_failed", BadReplyError),
    (r"context.length.exceeded|maximum context|exceed_context_size|context.?window", TooLongError),
    (r"exceeds? (the )?(available |model's )?context|(prompt|input) is too long", TooLongError),
    (r"maximum (prompt|model) length|reduce the length of|input token count", TooLongError),
    (r"request.too.large|`inputs` tokens \+|string_above_max_length", TooLongError),
    # Azure's answer to one request that is larger than its tokens a minute.
    (r"exceeded (the )?token rate limit.*retry after 86400 seconds", TooLongError),
    (r"content_filter|ResponsibleAIPolicy|invalid_prompt|moderation|flagged", RejectedError),
    # A text model given an image: llama.cpp's and Ollama's 500, and OpenRouter's 404.
    (r"image input|data required for image|not support (image|multimodal|vision)", RejectedError),
    (r"insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_exceeded", AccessError),
    (r"billing_(hard_limit|error)|credit balance is too low|api usage limits", AccessError),
    (r"used all available credits|prepayment credits are depleted|budget_exceeded", AccessError),
    # Gemini's 429 for the minute also speaks of quota and billing, so only the quota's id tells.
    (r"\((TPD|RPD)\)|quotaId': '[^']*PerDay", AccessError),
    (r"invalid_api_key|incorrect api key|API_KEY_INVALID|API key not valid", AccessError),
    (r"model.not.(found|exist)|model_decommissioned|invalid.model\b", AccessError),
    (r"not a valid model ID|model identifier is invalid", AccessError),
)


@dataclass(eq=False)
class Failure(Exception):
    """An error response."""

    status: int
    body: Any
    """Parsed, if it is JSON."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def error(self) -> Mapping[str, Any]:
        """The error object. From a gateway, it is overlaid with the one that was relayed."""
        error = _error_in(self.body)
        metadata = error.get("metadata")
        if not (raw := isinstance(metadata, dict) and metadata.get("raw")):  # OpenRouter's.
            return error
        with contextlib.suppress(TypeError, ValueError):
            raw = json.loads(raw)
        return {**error, "metadata": None, **_error_in(raw)}

    @property
    def message(self) -> str:
        error = self.error
        message = error["message"] if "message" in error else json.dumps(error)
        return " ".join(str(message or "").split())[:600]

    def says(self, pattern: str) -> bool:
        """Whether this is anywhere in the error's message, codes or details."""
        return re.search(pattern, str(self.error)[:8000], re.IGNORECASE) is not None

    @property
    def retry_after(self) -> float | None:
        from email.utils import parsedate_to_datetime

        in_body = re.search(r"retryDelay': '([\d.]+)s", str(self.error))
        for read in (
            lambda: float(self.headers["retry-after-ms"]) / 1000,
            lambda: float(self.headers["retry-after"]),
            lambda: parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time(),
            lambda: float(in_body[1]) if in_body else math.nan,
        ):
            with contextlib.suppress(KeyError, ValueError):
                if math.isfinite(seconds := read()):  # type: ignore[no-untyped-call]
                    return max(seconds, 0)
        return None

    @property
    def named_kind(self) -> type[JudgeError] | None:
        """What the error's own words mean, if they are known."""
        return next((kind for words, kind in _NAMED_KINDS if self.says(words)), None)

    @property
    def kind(self) -> type[JudgeError]:
        """The error to raise, which decides what is done about it."""
        if named := self.named_kind:
            return named
        status, wait = self.status, self.retry_after
        throttled = status == 429 or (status == 402 and wait is not None)
        if throttled or status in (408, 409, 425, 498) or status >= 500:
            if (wait or 0) > LONGEST_RETRY_AFTER:
                return AccessError
            return ThrottledError if throttled else TransientError
        if status in (401, 402, 403, 404, 405, 407) or 300 <= status < 400:
            return AccessError
        return TooLongError if status == 413 else RejectedError


def _error_in(body: Any) -> Mapping[str, Any]:
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, dict):
        return {"message": body}
    error = body.get("error") or body.get("detail") or body
    if isinstance(error, list):  # FastAPI's, which would echo the whole request.
        problems = (f"{e.get('loc')} {e.get('msg')}" for e in error if isinstance(e, dict))
        return {"message": "; ".join(problems)}
    return error if isinstance(error, dict) else {**body, "message": error}


def failure_in(body: Any) -> Failure:
    """An error that came inside a 200, or in the middle of a stream."""
    code = str(Failure(0, body).error.get("code"))
    return Failure(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, body)


def failure_of(error: Exception) -> Failure | None:
    """What the server said, if this error of an SDK's holds that."""
    if isinstance(error, Failure):
        return error
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", 200)
    if response is None or status == 200:
        body = getattr(error, "body", None) or getattr(error, "details", None)
        return failure_in(body) if body else None
    try:
        body = response.json()
    except ValueError:
        body = response.text
    return Failure(status, body, response.headers)
