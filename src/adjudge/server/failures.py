"""Every error as a status and a body in OpenAI's shape."""

from __future__ import annotations

import math
import re

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from adjudge._internal.guard import error_body
from adjudge.errors import InputError, JudgeError, MissingExtraError, describe
from adjudge.models.chat import AccessError, DeadlineError, RejectedError, ThrottledError

EXPECTED = (RequestValidationError, HTTPException, InputError, JudgeError, MissingExtraError)

_BRANCH = re.compile(r".*\[|(constrained-)?str$")
"""The names that pydantic gives to a union's members."""
_PLAINER = {
    "extra_forbidden": "this route takes no such field. /docs lists those that it takes",
    "model_attributes_type": "expected a JSON object",
}
_UPSTREAM = (
    (RejectedError, 400, "upstream_rejected"),
    (ThrottledError, 429, "upstream_rate_limit"),
    (DeadlineError, 504, "upstream_timeout"),
    (AccessError, 502, "upstream_access"),
    (JudgeError, 502, "upstream_error"),
)


def explained(error: Exception) -> Exception:
    """A metric's failure, whatever its kind, as one that the caller is told about."""
    return error if isinstance(error, EXPECTED) else JudgeError(describe(error))


def error_response(error: Exception) -> JSONResponse:
    status, message, code, headers = 500, "The service failed. Its log says why.", None, {}
    if isinstance(error, RequestValidationError):
        status, message = 422, _first_problem(error)
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, dict(error.headers or {})
        if message == "Not Found":
            message = "No such route: see /docs. An OpenAI client's base URL ends in /v1."
    elif isinstance(error, InputError | MissingExtraError):
        status, message = 422, str(error)
    elif isinstance(error, JudgeError):
        _, status, code = next(row for row in _UPSTREAM if isinstance(error, row[0]))
        message = str(error)
        if isinstance(error, ThrottledError):
            headers = {"retry-after": str(math.ceil(error.retry_after or 1))}
        else:  # It has been retried here, so OpenAI's clients need not.
            headers = {"x-should-retry": "false"}
    body = error_body(status, message.encode(errors="replace").decode(), code)
    return JSONResponse(body, status, headers)


def _first_problem(error: RequestValidationError) -> str:
    """Never with the value, which may be a key. Of a union's problems, the deepest says most."""
    problems = error.errors()
    field = problems[0]["loc"][:2]
    problem = max(
        (problem for problem in problems if problem["loc"][:2] == field),
        key=lambda problem: (len(problem["loc"]), problem["type"] == "value_error"),
    )
    place = ".".join(str(step) for step in problem["loc"][1:] if not _BRANCH.match(str(step)))
    why = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    return f"`{place[:200] or 'body'}`: {why}."
