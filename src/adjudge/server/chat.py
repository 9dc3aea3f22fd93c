"""Both chat routes: get a draft, refine and score it if asked, and reply whole or as a stream."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from fastapi.responses import Response, StreamingResponse

from adjudge._internal.call_options import using
from adjudge._internal.loop import in_thread
from adjudge._internal.serialize import to_json
from adjudge.errors import InputError, JudgeError
from adjudge.images import MLLMImage
from adjudge.metrics._core.base import BaseMetric, attempt_all
from adjudge.metrics._core.ledger import Ledger
from adjudge.models import wire
from adjudge.models.chat import ChatReply, ChatRequest, Json
from adjudge.models.llm import LLM
from adjudge.models.prompting.extract import without_thinking
from adjudge.models.spec import resolve_judge
from adjudge.refine.claims import INSTRUCTIONS, claim_refiner
from adjudge.refine.loop import Refiner, source_case, write
from adjudge.runner.scorer import distinct_names
from adjudge.server.bodies import CompletionBody, Extras, PostBody, has_options
from adjudge.server.catalog import llm_behind, writer
from adjudge.server.failures import error_response, explained
from adjudge.server.work import check_work
from adjudge.test_case import LLMTestCase

Draft = Callable[[], Awaitable[ChatReply]]


def json_response(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")


async def complete(body: CompletionBody) -> Response:
    model = writer()
    try:
        request = body.request()
    except ValueError as error:
        raise InputError(f"`messages`: {error}.") from None
    if body.refine_claims and (body.response_format or {}).get("type", "text") != "text":
        raise InputError("A refined claim is plain text, so it can't follow `response_format`.")
    if body.stream and not (body.refine_claims or body.post_norm_eval_metrics):
        pieces = model.stream(request)
        first = await anext(pieces)  # Until now, a failure can still have its own status.
        return _stream(body, model.get_model_name(), first, pieces, {})

    async def draft() -> ChatReply:
        with using(cache=False):
            return await model.chat(request)

    return await _respond(body, model, partial(_last_post, request), draft)


async def normalize(body: PostBody) -> Response:
    model, case = writer(), source_case(body.user_query)
    if not body.user_query.strip():
        raise InputError("`user_query` is empty.")

    async def draft() -> ChatReply:
        answer = await write(model, case, INSTRUCTIONS)
        return ChatReply(text=answer.value, model=answer.model, usage=answer.usage)

    return await _respond(body, model, lambda: case, draft)


def _last_post(request: ChatRequest) -> LLMTestCase:
    said = [message.parts for message in request.messages if message.role == "user"]
    if not said:
        raise InputError("The post is the last user message, and there is none.")
    text = "\n".join(part if isinstance(part, str) else part.placeholder for part in said[-1])
    return source_case(text, images=[p for p in said[-1] if isinstance(p, MLLMImage)])


async def _respond(
    body: Extras, model: LLM, post: Callable[[], LLMTestCase], draft: Draft
) -> Response:
    added: Json = {}
    if body.refine_claims or body.post_norm_eval_metrics:
        reply, added = await _improved(body, model, post(), draft)
    else:
        reply = await draft()
    if not body.stream:
        return json_response(wire.completion(reply) | added)

    async def rest() -> AsyncIterator[ChatReply]:
        yield reply

    return _stream(body, reply.model, reply.text, rest(), added)


def _stages(body: Extras, model: LLM) -> tuple[Refiner | None, Refiner | None]:
    """What refines the claim, and what scores it afterwards."""
    judge = resolve_judge(body.refine_model)
    settings: Json = {
        "model": llm_behind(judge) or model,
        "judge": judge,
        "threshold": body.refine_threshold,
        "max_iters": body.refine_max_iters,
    }
    reported = body.post_norm_eval_metrics
    return (
        claim_refiner(metrics=body.refine_metrics, **settings) if body.refine_claims else None,
        Refiner(metrics=reported, **settings) if reported else None,
    )


async def _improved(
    body: Extras, model: LLM, case: LLMTestCase, draft: Draft
) -> tuple[ChatReply, Json]:
    metrics = [*(body.refine_metrics or ["claim-quality"]), *(body.post_norm_eval_metrics or ())]
    check_work([case.input], metrics, rounds=1 + body.refine_max_iters * body.refine_claims)
    slow = has_options(metrics)
    refiner, reporter = await in_thread(_stages, body, model) if slow else _stages(body, model)
    for stage in filter(None, (refiner, reporter)):
        await stage.check(case)
    reply, added = await draft(), {}
    if reply.tool_calls:  # The claim comes in a later turn.
        return reply, {}
    if (claim := without_thinking(reply.text)) != reply.text:
        reply = replace(reply, text=claim, logprobs=None)
    if refiner:
        reply, added["refinement_metadata"] = await _refined(refiner, case, reply)
    if reporter:
        case = replace(case, actual_output=reply.text)
        with Ledger(case) as ledger:
            report = await _report(reporter.metrics, case)
        names = {"model": reply.model, "evaluation_model": reporter.judge.get_model_name()}
        added["evaluation_report"] = report | {"model_info": names}
        reply = replace(reply, usage=reply.usage + ledger.usage)
    return reply, added


async def _refined(refiner: Refiner, case: LLMTestCase, draft: ChatReply) -> tuple[ChatReply, Json]:
    result = await refiner.run(case, draft.text)
    if result.exception and result.score is None:
        raise explained(result.exception)
    reply = replace(draft, usage=draft.usage + result.usage)
    if result.claim != draft.text:
        reply = replace(reply, text=result.claim or "", finish="stop", logprobs=None)
    return reply, {
        "metric_used": ", ".join(metric.__name__ for metric in refiner.metrics),
        "threshold": min(used.threshold for used in result.history[0].results),
        "refinement_model": refiner.judge.get_model_name(),
        "refinement_history": [version.entry() for version in result.history],
        "success": result.success,
        "error": result.error,
    }


async def _report(metrics: Sequence[BaseMetric], case: LLMTestCase) -> Json:
    attempts = await attempt_all(metrics, case)
    results = dict(zip(distinct_names(metrics), (a.result for a in attempts), strict=True))
    return {
        "metrics_used": list(results),
        "scores": {name: result.score for name, result in results.items()},
        "detailed_results": results,
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _stream(
    body: Extras,
    model: str,
    first: str | ChatReply,
    rest: AsyncIterator[str | ChatReply],
    added: Json,
) -> Response:
    head = wire.head("chat.completion.chunk", model)

    def event(**fields: object) -> bytes:
        return b"data: %b\n\n" % to_json(head | fields)

    def delta(fields: Json, **more: object) -> bytes:
        return event(choices=[{"index": 0, "delta": fields, "finish_reason": None}], **more)

    async def events() -> AsyncIterator[bytes]:
        # OpenAI's stream helper keeps the first chunk's extra fields, and a loop keeps the last's.
        yield delta({"role": "assistant", "content": ""}, **added)
        piece = first
        try:
            while isinstance(piece, str):
                yield delta({"content": piece})
                piece = await anext(rest)
        except JudgeError as error:
            yield b"data: %b\n\n" % bytes(error_response(error).body)
            return
        if piece.tool_calls:
            yield delta({"tool_calls": [{**c, "index": n} for n, c in enumerate(piece.tool_calls)]})
        yield event(choices=wire.choices(piece, delta={}), **added)
        if body.stream_options and body.stream_options.include_usage:
            yield event(choices=[], usage=wire.tokens(piece.usage))
        yield b"data: [DONE]\n\n"

    headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)
