"""`POST /v1/traces`: OTLP over HTTP, in protobuf or JSON."""

from __future__ import annotations

import hashlib
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic_core import from_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from adjudge._internal.guard import App, SameOriginGuard
from adjudge._internal.loop import in_thread
from adjudge._internal.secrets import Secrets
from adjudge.monitor.queue import QueueFullError, TraceQueue
from adjudge.server.admission import Admission
from adjudge.spans import Span
from adjudge.transcript.otel import otlp_records, otlp_span
from adjudge.transcript.traces import ANSWERING

MAX_BODY = 64 * 2**20
"""An SDK sends up to 512 spans at once, and a span may hold a whole prompt."""
MAX_IN_FLIGHT = 32

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_TOP_KEYS = {"resourceSpans", "resource_spans"}
_LATER = {"retry-after": "5"}


def create_app(
    queue: TraceQueue, health: Callable[[], Any], *, sample: float = 1, key: str | None = None
) -> App:
    """The receiver. It answers once the spans are in the queue, and never waits for a score.

    Args:
        queue: Takes the spans.
        health: Gives the body of `GET /health`.
        sample: The share of traces to keep.
        key: Senders must give it as a Bearer token. Without one, serve only on loopback.
    """
    secrets = Secrets()

    def accept(body: bytes, kind: str, encoding: str) -> None:
        traces = defaultdict[str, list[Span]](list)
        try:
            with queue.receiving:  # One at a time also bounds the memory of decoded bodies.
                for id, record in otlp_records(_decoded(_inflated(body, encoding), kind)):
                    if is_sampled(id, sample):
                        traces[id].append(_without_secrets(otlp_span(record), Secrets(secrets)))
                queue.put(traces)
        except (ValueError, DecodeError, zlib.error) as error:
            raise HTTPException(400, f"The body is not OTLP. {error}") from None
        except QueueFullError as error:
            raise HTTPException(429, str(error), _LATER) from None
        except sqlite3.Error as error:
            raise HTTPException(503, f"The queue can't be written: {error}.", _LATER) from None

    async def receive(request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in (_PROTOBUF, _JSON):
            raise HTTPException(415, f"Send {_PROTOBUF} or {_JSON}.")
        encoding = request.headers.get("content-encoding", "identity").lower()
        await in_thread(accept, await request.body(), kind, encoding)
        return Response(b"{}" if kind == _JSON else b"", media_type=kind)

    routes = [
        Route("/v1/traces", receive, methods=["POST"]),
        Route("/health", lambda request: JSONResponse(health())),
    ]
    admitted = Admission(
        Starlette(routes=routes),
        key=key,
        json_bodies=False,
        max_body=MAX_BODY,
        max_in_flight=MAX_IN_FLIGHT,
    )
    return SameOriginGuard(admitted, any_host=key is not None, json_only=False)


def is_sampled(trace_id: str, share: float) -> bool:
    """The same for all spans of a trace. The hash keeps it apart from any sampler upstream."""
    return int.from_bytes(hashlib.sha256(trace_id.encode()).digest()[:6]) < share * 2**48


def _inflated(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in ("gzip", "deflate"):
        raise HTTPException(415, "Compress with gzip or deflate, or not at all.")
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # With either kind of header.
    if len(body := stream.decompress(body, MAX_BODY + 1)) > MAX_BODY:
        raise HTTPException(413, f"A body may be at most {MAX_BODY // 2**20} MiB, uncompressed.")
    if not stream.eof or stream.unused_data:
        raise ValueError("It is not one whole compressed stream.")
    return body


def _decoded(body: bytes, kind: str) -> Any:
    if kind == _PROTOBUF:
        return MessageToDict(ExportTraceServiceRequest.FromString(body))
    request = from_json(body)
    if request != {} and not (isinstance(request, dict) and request.keys() & _TOP_KEYS):
        raise ValueError("It has no `resourceSpans`.")
    return request


def _without_secrets(span: Span, secrets: Secrets) -> Span:
    """What may be the answer is kept as it is until it is scored, so a metric can see a leak."""
    hidden = secrets.data(span)
    return replace(hidden, output=span.output) if span.kind in ANSWERING else hidden
