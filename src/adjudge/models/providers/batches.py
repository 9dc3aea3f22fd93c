"""OpenAI's and Anthropic's batch APIs. Each outcome is a reply's body or a `Failure`."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge.models.chat import Json
from adjudge.models.providers.failures import Failure

Outcomes = dict[str, Json | Failure]
"""By line. Under the empty name is the outcome of every line that is not named."""

_CANCELLED = Failure(400, "The batch job was cancelled.")
_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class BatchQueueFullError(Exception):
    """The job was turned away whole, because the account may not queue that many tokens."""


@dataclass
class OpenAIBatches:
    client: Any
    headers: dict[str, Any]
    max_lines, max_bytes = 50_000, 190_000_000

    @staticmethod
    def line(name: str, body: Json) -> Json:
        return {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}

    async def submit(self, label: str, lines: Sequence[bytes]) -> str:
        file = await self.client.files.create(
            file=(f"adjudge-{label}.jsonl", b"\n".join(lines) + b"\n"),
            purpose="batch",
            extra_headers=self.headers,
        )
        job = await self.client.batches.create(
            input_file_id=file.id,
            endpoint="/v1/chat/completions",
            completion_window="24h",
            metadata={"adjudge": label},
            extra_headers=self.headers,
        )
        return str(job.id)

    async def find(self, label: str, size: int, since: float) -> AsyncIterator[str]:
        async for job in self.client.batches.list(limit=100, extra_headers=self.headers):
            if job.created_at < since:
                return
            if (job.metadata or {}).get("adjudge") == label:
                yield job.id

    async def outcomes(self, job_id: str) -> Outcomes | None:
        job = await self.client.batches.retrieve(job_id, extra_headers=self.headers)
        if job.status not in ("completed", "failed", "expired", "cancelled"):
            return None
        errors = (job.errors and job.errors.data) or ()
        why = [f"{error.message} ({error.code})" for error in errors]
        if job.status == "failed" and any(e.code == "token_limit_exceeded" for e in errors):
            raise BatchQueueFullError(why[0])
        unanswered = Failure(500, " ".join([f"No reply in the {job.status} batch job.", *why[:3]]))
        found: Outcomes = {"": _CANCELLED if job.status == "cancelled" else unanswered}
        for file in filter(None, (job.error_file_id, job.output_file_id)):
            content = await self.client.files.content(file, extra_headers=self.headers)
            for line in _parsed(content.content):
                if response := line.get("response"):
                    status, body = response["status_code"], response["body"]
                    found[line["custom_id"]] = body if status == 200 else Failure(status, body)
                elif job.status != "cancelled":
                    found[line["custom_id"]] = Failure(500, line)
        return found


@dataclass
class AnthropicBatches:
    client: Any
    headers: dict[str, Any]
    max_lines, max_bytes = 100_000, 245_000_000

    @staticmethod
    def line(name: str, body: Json) -> Json:
        return {"custom_id": name, "params": body}

    async def submit(self, label: str, lines: Sequence[bytes]) -> str:
        job = await self.client.messages.batches.create(
            requests=[json.loads(line) for line in lines], extra_headers=self.headers
        )
        return str(job.id)

    async def find(self, label: str, size: int, since: float) -> AsyncIterator[str]:
        """A job can't be labelled, so any of this size may be ours. Its lines' names will tell."""
        async for job in self.client.messages.batches.list(limit=100, extra_headers=self.headers):
            if job.created_at.timestamp() < since:
                return
            if sum(job.request_counts.to_dict().values()) == size:
                yield job.id

    async def outcomes(self, job_id: str) -> Outcomes | None:
        job = await self.client.messages.batches.retrieve(job_id, extra_headers=self.headers)
        if job.processing_status != "ended":
            return None
        # The SDK's own method would take the key to whatever URL the job names.
        path, options = f"/v1/messages/batches/{job_id}/results", {"headers": self.headers}
        found: Outcomes = {"": Failure(500, "No reply before the batch job expired.")}
        for line in _parsed(await self.client.get(path, cast_to=bytes, options=options)):
            name, result = line["custom_id"], line["result"]
            if result["type"] == "succeeded":
                found[name] = result["message"]
            elif result["type"] == "errored":
                status = _STATUS.get(result["error"]["error"]["type"], 500)
                found[name] = Failure(status, result["error"])
            elif result["type"] == "canceled":
                found[name] = _CANCELLED
        return found


def _parsed(content: bytes) -> list[Json]:
    return [json.loads(line) for line in content.splitlines() if line.strip()]


Batches = OpenAIBatches | AnthropicBatches
APIS: dict[str | None, type[Batches]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}
