"""The stand-in's replies in each provider's wire format."""

import json
import math
import re

TOKEN = re.compile(r"\d+|\s?[^\W\d]+|\s+|.", re.DOTALL)


class Answer:
    """A successful reply, whole or as events, in each protocol."""

    def __init__(self, request, response):
        content = request.default() if response.content is None else response.content
        self.text = content if isinstance(content, str) else json.dumps(content)
        if response.finish == "length" and response.content is None:
            self.text = self.text[: len(self.text) // 2]
        self.body, self.response = request.body, response
        self.model = response.model or request.model
        self.read, self.written = response.input_tokens, response.output_tokens
        self.cached = response.cache_read, response.cache_write
        if self.read is None:
            self.read = len(request.prompt) // 4 + 1
        if self.written is None:
            self.written = len(self.text) // 4 + 1

    def logprobs(self, count):
        for token in TOKEN.findall(self.text):
            given = (self.response.probabilities or {}).get(token, {token: 1})
            top = [(name, math.log(p)) for name, p in given.items()]
            top += [(f"<{'x' * n}>", -30.0) for n in range(len(top), count)]
            yield token, math.log(given.get(token, 1)), top

    def openai(self, stream):
        def entry(token, logprob):
            return {"token": token, "logprob": logprob, "bytes": list(token.encode())}

        calls = self.response.tool_calls
        finish = "tool_calls" if calls else self.response.finish
        head = {"id": "chatcmpl-1", "created": 1, "model": self.model}
        usage = {"prompt_tokens": self.read, "completion_tokens": self.written}
        usage["total_tokens"] = self.read + self.written
        if any(self.cached):
            names = ("cached_tokens", "cache_write_tokens")
            usage["prompt_tokens_details"] = dict(zip(names, self.cached, strict=True))
        if stream:
            deltas = [{"content": token} for token in TOKEN.findall(self.text)]
            if calls:
                deltas = [{"tool_calls": [{"index": n, **call}]} for n, call in enumerate(calls)]
            deltas = [{"role": "assistant", "content": ""}, *deltas]
            choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
            choices.append({"index": 0, "delta": {}, "finish_reason": finish})
            head["object"] = "chat.completion.chunk"
            events = [{**head, "choices": [choice]} for choice in choices]
            if self.body.get("stream_options", {}).get("include_usage"):
                events.append({**head, "choices": [], "usage": usage})
            return [*events, "[DONE]"]
        message = {"role": "assistant", "content": None if calls else self.text}
        if calls:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "finish_reason": finish, "logprobs": None}
        if self.body.get("logprobs") and self.response.logprobs:
            choice["logprobs"] = {
                "content": [
                    {**entry(token, logprob), "top_logprobs": [entry(*each) for each in top]}
                    for token, logprob, top in self.logprobs(self.body.get("top_logprobs", 0))
                ]
            }
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def anthropic(self, stream):
        words = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
        end = {"stop_reason": words.get(self.response.finish, self.response.finish)}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model}
        usage = {"input_tokens": self.read - sum(self.cached), "output_tokens": self.written}
        if any(self.cached):
            names = ("cache_read_input_tokens", "cache_creation_input_tokens")
            usage |= dict(zip(names, self.cached, strict=True))
        if not stream:
            content = [{"type": "text", "text": self.text}]
            return {**message, **end, "content": content, "usage": usage}
        start = {**message, "content": [], "usage": {**usage, "output_tokens": 0}}
        deltas = [{"type": "text_delta", "text": token} for token in TOKEN.findall(self.text)]
        block = {"type": "text", "text": ""}
        return [
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": end, "usage": {"output_tokens": self.written}},
            {"type": "message_stop"},
        ]

    def gemini(self, stream):
        def entry(token, logprob):
            return {"token": token, "logProbability": logprob}

        def reply(text, **end):
            candidate = {"content": {"role": "model", "parts": [{"text": text}]}, **end}
            return {"candidates": [candidate], "modelVersion": self.model, "usageMetadata": usage}

        words = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
        end = {"finishReason": words.get(self.response.finish, self.response.finish)}
        usage = {"promptTokenCount": self.read, "candidatesTokenCount": self.written}
        if self.cached[0]:
            usage["cachedContentTokenCount"] = self.cached[0]
        if stream:
            return [*map(reply, TOKEN.findall(self.text)), reply("", **end)]
        config = self.body.get("generationConfig", {})
        if config.get("responseLogprobs") and self.response.logprobs:
            tokens = list(self.logprobs(config.get("logprobs", 0)))
            end["logprobsResult"] = {
                "chosenCandidates": [entry(token, logprob) for token, logprob, _ in tokens],
                "topCandidates": [{"candidates": [entry(*e) for e in top]} for *_, top in tokens],
            }
        return reply(self.text, **end)


def event_bytes(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
