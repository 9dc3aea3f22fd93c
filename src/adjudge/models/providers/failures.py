"""A server's complaint, read out of any provider's envelope and sorted by what to do about it."""

from __future__ import annotations

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from adjudge.errors import JudgeError
from adjudge.models.chat import AccessError, RejectedError, ThrottledError, TransientError


@dataclass(eq=False)
class Failure(Exception):
    status: int
    body: Any
    """Parsed, if it is JSON."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def error(self) -> Mapping[str, Any]:
        body = self.body[0] if isinstance(self.body, list) and self.body else self.body
        if not isinstance(body, dict):
            return {"message": body}
        error = body.get("error") or body.get("detail") or body
        if isinstance(error, list):  # FastAPI's, which would echo the whole request.
            problems = (f"{e.get('loc')} {e.get('msg')}" for e in error if isinstance(e, dict))
            return {"message": "; ".join(problems)}
        return error if isinstance(error, dict) else {**body, "message": error}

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
    def kind(self) -> type[JudgeError]:
        """What the status alone means."""
        if self.status == 429:
            return ThrottledError
        if self.status in (408, 409, 425, 498) or self.status >= 500:
            return TransientError
        if self.status in (401, 402, 403, 404, 405, 407) or 300 <= self.status < 400:
            return AccessError
        return RejectedError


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
