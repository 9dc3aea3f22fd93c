"""The routes."""

from contextlib import AbstractContextManager
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response

import adjudge
from adjudge._internal.guard import SameOriginGuard
from adjudge.errors import InputError
from adjudge.run_record import EvaluationResult
from adjudge.server import chat, evaluation
from adjudge.server.admission import REQUESTS_PER_MINUTE, Admission
from adjudge.server.bodies import Caller, Completion, CompletionBody, Error, EvaluateBody, PostBody
from adjudge.server.catalog import Catalog
from adjudge.server.failures import EXPECTED, error_response

_CHAT: dict[int | str, Any] = {200: {"model": Completion, "content": {"text/event-stream": {}}}}


def create_app(
    catalog: Catalog, *, key: str | None = None, requests_per_minute: int = REQUESTS_PER_MINUTE
) -> FastAPI:
    """With `key`, callers must give it. Without one, serve only on loopback."""

    app = FastAPI(
        title="adjudge",
        version=adjudge.__version__,
        redoc_url=None,
        responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
        exception_handlers=dict.fromkeys((*EXPECTED, Exception), _handle),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Admission, key=key, requests_per_minute=requests_per_minute)
    app.add_middleware(SameOriginGuard, any_host=key is not None)

    def serving(body: Caller) -> AbstractContextManager[None]:
        own = body.api_key.get_secret_value().strip() if body.api_key else None
        return catalog.serving(body.model, own)

    @app.post("/v1/chat/completions", responses=_CHAT)
    async def chat_completions(body: CompletionBody) -> Response:
        """OpenAI's chat completions. The reply can be refined and scored as a claim."""
        with serving(body):
            return await chat.complete(body)

    @app.post("/chat", responses=_CHAT)
    async def normalize(body: PostBody) -> Response:
        """Turn a post into a checkable claim."""
        with serving(body):
            return await chat.normalize(body)

    @app.post("/v1/evaluate", responses={200: {"model": EvaluationResult}})
    async def evaluate(body: EvaluateBody) -> Response:
        """Score test cases."""
        with serving(body):
            return chat.json_response(await evaluation.evaluate(body))

    card = {"object": "model", "created": 0, "owned_by": "adjudge"}

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        """The models that the service was started with, the default first."""
        return {"object": "list", "data": [{"id": spec, **card} for spec in catalog.specs]}

    @app.get("/v1/models/{model:path}")
    async def model(model: str) -> dict[str, Any]:
        """Whether a request may name this model."""
        try:
            catalog.identify(model)
        except InputError as error:
            raise HTTPException(404, str(error)) from None
        return {"id": model, **card}

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "version": adjudge.__version__}

    if key is not None:  # So that the docs page asks for it.
        spec = app.openapi()
        spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"key": []}]
    return app


async def _handle(request: Request, error: Exception) -> Response:
    return error_response(error)
