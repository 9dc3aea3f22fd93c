"""OpenAI's and Anthropic's batch APIs, as the `respond` function of a `StandIn`."""

import inspect
import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from standin import Request, Response
from standin_wire import Answer

EXPIRED, CANCELLED = "expired", "canceled"


@dataclass
class Job:
    id: str
    lines: list
    metadata: dict | None
    created: float
    results: list | None = None


class BatchAPI:
    def __init__(self):
        self.jobs, self.files, self.direct = [], {}, []
        self.ready = True
        """Whether jobs have ended."""
        self.answer = lambda request: None
        """For each line: what `StandIn.respond` may give, `EXPIRED` or `CANCELLED`."""
        self.before = lambda request: None
        self.accepted = lambda job: None
        """Each may give a `Response` to send instead: before any request, and on a new job."""

    @property
    def sizes(self):
        return [len(job.lines) for job in self.jobs]

    async def __call__(self, request):
        if instead := self.before(request):
            return instead
        theirs = "/messages" in request.path
        describe = self._anthropic if theirs else self._openai
        path = request.path.partition("?")[0].replace("/messages/", "/")
        match request.method, path.split("/")[2:]:
            case "POST", ["files"]:
                rows = [row for row in request.body.splitlines() if row.startswith(b"{")]
                self.files[name := f"file-{len(self.files)}"] = list(map(json.loads, rows))
                return Response(body={"id": name})
            case "POST", ["batches"]:
                body = request.body
                lines = body["requests"] if theirs else self.files[body["input_file_id"]]
                assert len({line["custom_id"] for line in lines}) == len(lines)
                assert all(len(line["custom_id"]) <= 64 for line in lines)
                job = Job(f"batch_{len(self.jobs)}", lines, body.get("metadata"), time.time())
                self.jobs.append(job)
                instead = self.accepted(job)
                instead = await instead if inspect.isawaitable(instead) else instead
                return instead or Response(body=describe(job))
            case "GET", ["batches"]:
                jobs = [describe(job) for job in reversed(self.jobs)]
                return Response(body={"data": jobs, "has_more": False})
            case "GET", ["batches", name]:
                return Response(body=describe(self._job(name)))
            case "GET", ["batches", name, "results"] | ["files", name, "content"]:
                job = self._job(name.removesuffix("-errors"))
                job.results = job.results or [self._result(line) for line in job.lines]
                rows = [row for row, ok in job.results if theirs or ok != name.endswith("-errors")]
                return Response(body="\n".join(map(json.dumps, reversed(rows))))
        self.direct.append(request)
        return None

    def _job(self, name):
        return self.jobs[int(name.removeprefix("batch_"))]

    def _openai(self, job):
        files = {"output_file_id": job.id, "error_file_id": f"{job.id}-errors"}
        state = {"status": "completed", **files} if self.ready else {"status": "in_progress"}
        return {"id": job.id, "created_at": int(job.created), "metadata": job.metadata, **state}

    def _anthropic(self, job):
        counts = dict.fromkeys(("canceled", "errored", "expired", "succeeded"), 0)
        return {
            "id": job.id,
            "created_at": datetime.fromtimestamp(job.created, UTC).isoformat(),
            "processing_status": "ended" if self.ready else "in_progress",
            "request_counts": {**counts, "processing": len(job.lines)},
        }

    def _result(self, line):
        theirs = "params" in line
        request = Request(
            "/messages" if theirs else line["url"], {}, line.get("body") or line["params"]
        )
        answer, name = self.answer(request), {"custom_id": line["custom_id"]}
        if answer in (EXPIRED, CANCELLED):
            error = {"code": "batch_expired", "message": "The completion window expired."}
            rest = {"result": {"type": answer}} if theirs else {"response": None, "error": error}
            return name | rest, False
        answer = answer if isinstance(answer, Response) else Response(answer)
        if ok := answer.status == 200:
            body = getattr(Answer(request, answer), request.protocol)(False)
            result = {"type": "succeeded", "message": body}
        else:
            kind = "invalid_request_error" if answer.status == 400 else "api_error"
            body = {"error": {"type": kind, "message": answer.error or "It failed."}}
            result = {"type": "errored", "error": body}
        response = {"status_code": answer.status, "body": body}
        return name | ({"result": result} if theirs else {"response": response}), ok
