"""The stand-in judge as a process of its own, answering every framework in its own format."""

import json
import os
import re
import subprocess
import sys
import threading
import urllib.request
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


@contextmanager
def judge(latency=0, rate=None, logprobs=False):
    """Gives the base URL."""
    command = [sys.executable, __file__, json.dumps([latency, rate, logprobs])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def stats(url):
    with urllib.request.urlopen(url.removesuffix("/v1") + "/stats") as response:
        return json.load(response)


def serve(latency, rate, logprobs):
    from standin import SENTENCE, Response, StandIn, fill

    def respond(request):
        if request.path.endswith("/embeddings"):
            texts = request.body["input"]
            count = 1 if isinstance(texts, str) else len(texts)
            data = [{"index": n, "embedding": [0.6, 0.8]} for n in range(count)]
            return Response(body={"data": data, "model": "m", "object": "list"})
        if tools := request.body.get("tools"):
            tool = tools[0]["function"]
            call = {"name": tool["name"], "arguments": json.dumps(fill(tool["parameters"]))}
            return Response(tool_calls=[{"id": "1", "type": "function", "function": call}])
        content = None
        if "message" in (request.schema or {}).get("properties", ()):  # A user who never stops.
            content = {"status": "continue", "message": os.urandom(40).hex()}
        if not request.schema:
            content = {"score": 1, "reason": SENTENCE, "reasoning": SENTENCE}
            if spelled := re.search(r"json_schema:\s*", request.prompt):
                content = fill(json.JSONDecoder().raw_decode(request.prompt, spelled.end())[0])
        return Response(content, logprobs=logprobs)

    with StandIn(respond, latency=latency, rate=rate, record=False) as server:
        print(server.base_url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    serve(*json.loads(sys.argv[1]))
