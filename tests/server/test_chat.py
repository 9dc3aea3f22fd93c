import base64
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from claim_judge import field, one_rewrite
from openai.lib.streaming.chat import ChatCompletionStreamState
from standin import Response

from adjudge.models.wire import inline_image
from adjudge.server.catalog import Catalog

MESSAGES = [{"role": "user", "content": "post"}]
HISTORY = [
    {"claim_type": "original", "claim": "draft of post", "score": 0.2, "feedback": "about post"},
    {"claim_type": "final", "claim": "claim of post", "score": 0.9, "feedback": "about post"},
]
REFINED = {"user_query": "post", "refine_claims": True}
IMAGE = "data:image/png;base64," + base64.b64encode(b"pixels").decode()


@pytest.fixture
def create(serve):
    with openai.OpenAI(base_url=f"{serve().base_url}/v1", api_key="none", max_retries=0) as client:
        yield lambda **more: client.chat.completions.create(
            **{"model": "local:m", "messages": MESSAGES, **more}
        )


def text_of(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def test_plain_chat_passes_through_uncached(create, standin):
    for _ in range(2):
        reply = create(temperature=0, stop=["x"], max_tokens=50)
    assert reply.choices[0].message.content == "draft of post"
    assert reply.usage.total_tokens == 6
    assert not reply.model_extra
    sent = {"model": "m", "messages": MESSAGES, "temperature": 0, "stop": ["x"], "max_tokens": 50}
    assert [request.body for request in standin.requests] == [sent, sent]


def test_a_clients_usual_fields_are_taken(create, standin):
    passed = {"prompt_cache_retention": "24h", "prediction": {"type": "content", "content": "a"}}
    nulls = {"audio": None, "functions": None, "refine_claims": None, "refine_max_iters": None}
    create(n=1, modalities=["text"], extra_body={**nulls, "top_k": 5}, **passed)
    assert standin.requests[-1].body == {"model": "m", "messages": MESSAGES, "top_k": 5, **passed}


def test_a_rewrite_never_stands_in_for_json_that_was_asked_for(create, standin):
    with pytest.raises(openai.UnprocessableEntityError, match="plain text"):
        create(response_format={"type": "json_object"}, extra_body={"refine_claims": True})
    assert standin.count == 0


def test_a_stream_comes_in_pieces_and_ends_with_its_usage(create):
    chunks = list(create(stream=True, stream_options={"include_usage": True}))
    assert text_of(chunks) == "draft of post"
    assert len(chunks) == 6
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens) == ("stop", 6)


def test_a_refined_reply_has_its_history_and_report(create, standin):
    extras = {"refine_claims": True, "post_norm_eval_metrics": ["clarity", "verifiability"]}
    reply = create(extra_body={**extras, "refine_metrics": None, "refine_threshold": 0.7})
    assert reply.choices[0].message.content == "claim of post"
    assert reply.refinement_metadata == {
        "metric_used": "Claim Quality Assessment",
        "threshold": 0.7,
        "refinement_model": "m",
        "refinement_history": HISTORY,
        "success": True,
        "error": None,
    }
    report = reply.evaluation_report
    assert report["scores"] == {"Clarity": 0.9, "Verifiability": 0.9}
    assert report["metrics_used"] == list(report["detailed_results"]) == list(report["scores"])
    assert report["model_info"] == {"model": "m", "evaluation_model": "m"}
    assert reply.usage.prompt_tokens == sum(len(r.prompt) // 4 + 1 for r in standin.requests)


def test_a_refined_stream_holds_only_the_final_claim(create):
    chunks = list(create(stream=True, extra_body={"refine_claims": True}))
    assert text_of(chunks) == "claim of post"
    assert chunks[-1].refinement_metadata["refinement_history"] == HISTORY
    helper = ChatCompletionStreamState()
    for chunk in chunks:
        helper.handle_chunk(chunk)
    assert helper.get_final_completion().refinement_metadata["refinement_history"] == HISTORY


def test_a_models_thinking_is_no_part_of_the_claim(create, standin):
    standin.script("<think>Hmm.</think>\n\nclaim of post")
    reply = create(extra_body={"refine_claims": True})
    assert reply.choices[0].message.content == "claim of post"
    assert field(standin.requests[-1], "actual_output") == "claim of post"


@pytest.mark.parametrize("stream", [False, True])
def test_tool_calls_come_back(create, standin, stream):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    standin.script(Response(tool_calls=[call]))
    reply = create(tools=[{"type": "function", "function": {"name": "f"}}], stream=stream)
    message = list(reply)[1].choices[0].delta if stream else reply.choices[0].message
    assert message.tool_calls[0].function.name == "f"


def test_the_common_misspelling_of_jpeg_is_taken():
    assert inline_image(IMAGE.replace("png", "jpg")).mimeType == "image/jpeg"


def test_tool_results_go_upstream(create, standin):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    result = {"role": "tool", "content": "4", "tool_call_id": "c1"}
    create(messages=[*MESSAGES, {"role": "assistant", "tool_calls": [call]}, result])
    sent = standin.requests[0].body["messages"]
    assert (sent[1]["tool_calls"], sent[2]) == ([call], result)


def test_an_inline_image_reaches_the_generator_and_the_judge(create, standin):
    standin.respond = lambda request: None
    parts = [{"type": "text", "text": "post"}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    create(messages=[{"role": "user", "content": parts}], extra_body={"refine_claims": True})
    assert sum(IMAGE in json.dumps(request.body) for request in standin.requests) == 2


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("upstream", "ours"), [(500, 502), (401, 502), (400, 400), (429, 429)])
def test_an_upstream_failure_keeps_a_failing_status(create, standin, stream, upstream, ours):
    standin.respond = lambda request: Response(status=upstream, error="No luck")
    with pytest.raises(openai.APIStatusError, match="No luck") as caught:
        create(stream=stream)
    assert caught.value.status_code == ours
    assert ("retry-after" in caught.value.response.headers) == (ours == 429)


def test_a_stream_that_breaks_raises_in_the_client(create, standin):
    standin.script(Response("one two three four five six", disconnect=True, drip=0.02))
    with pytest.raises(openai.APIError, match=r"reach|ended early"):
        list(create(stream=True))


def test_a_post_is_normalized_with_or_without_refinement(serve, standin):
    http = serve(Catalog(["local:m", "local:j"], standin.base_url))
    plain = http.post("/chat", json={"user_query": "post"}).json()
    assert plain["choices"][0]["message"]["content"] == "draft of post"
    assert "refinement_metadata" not in plain
    refined = http.post("/chat", json={**REFINED, "refine_model": "j"}).json()
    assert refined["refinement_metadata"]["refinement_history"] == HISTORY
    assert [request.model for request in standin.requests] == ["m", "j", "j", "j"]


def test_a_judge_that_is_down_is_never_a_score(serve, standin):
    standin.respond = lambda request: Response(status=503) if request.schema else "A claim."
    http = serve()
    assert http.post("/chat", json=REFINED).status_code == 502
    body = {"user_query": "post", "post_norm_eval_metrics": ["clarity"]}
    report = http.post("/chat", json=body).json()["evaluation_report"]
    assert report["scores"] == {"Clarity": None}
    assert "503" in report["detailed_results"]["Clarity"]["error"]


def test_a_failure_midway_keeps_the_best_version(serve, standin):
    standin.respond = lambda r: Response(status=400) if field(r, "draft") else one_rewrite(r)
    reply = serve().post("/chat", json=REFINED).json()
    assert reply["choices"][0]["message"]["content"] == "draft of post"
    assert "400" in reply["refinement_metadata"]["error"]
    assert reply["refinement_metadata"]["success"] is False


@pytest.mark.parametrize(
    ("extras", "words"),
    [
        ({"refine_metrics": ["claim-qualty"]}, "claim-quality"),
        ({"post_norm_eval_metrics": ["correctness"]}, "expected_output"),
        ({"refine_metrics": [5]}, "`refine_metrics.0`: "),
        ({"refine_max_iters": 11}, "refine_max_iters"),
        ({"refine_threshold": 2}, "refine_threshold"),
        ({"refine_claim": True}, "refine_claim"),
        ({"user_query": " "}, "empty"),
    ],
)
def test_a_bad_request_spends_nothing(serve, standin, extras, words):
    response = serve().post("/chat", json={**REFINED, **extras})
    assert (response.status_code, standin.count) == (422, 0)
    assert words in response.json()["error"]["message"]


def test_without_an_llm_chat_says_what_is_needed(serve):
    response = serve(Catalog()).post("/chat", json=REFINED)
    assert response.status_code == 422
    assert "--model" in response.json()["error"]["message"]


def test_concurrent_refinements_are_not_mixed_up(serve, standin):
    http, standin.latency = serve(), 0.02

    def history(number):
        reply = http.post("/chat", json={**REFINED, "user_query": f"p{number}"}).json()
        entries = reply["refinement_metadata"]["refinement_history"]
        return [(entry["claim"], entry["feedback"]) for entry in entries]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(history, range(20))) == [
            [(f"draft of p{n}", f"about p{n}"), (f"claim of p{n}", f"about p{n}")]
            for n in range(20)
        ]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/chat", REFINED),
        ("/v1/chat/completions", {"messages": MESSAGES, "stream": True}),
        (
            "/v1/evaluate",
            {"test_cases": [{"input": "a", "actual_output": "b"}], "metrics": ["clarity"]},
        ),
    ],
)
def test_a_client_that_leaves_stops_its_work(serve, standin, path, body):
    http, asked = serve(), threading.Event()
    standin.respond = lambda request: asked.set() or Response(hang=True)
    data = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", http.base_url.port)) as client:
        client.sendall(f"{head}Content-Length: {len(data)}\r\n\r\n{data}".encode())
        assert asked.wait(60)
    assert settles(standin)
    assert standin.count == 1


def test_a_client_that_leaves_a_stream_stops_it(serve, standin):
    standin.script(Response("word " * 5000, drip=0.05))
    body = {"messages": MESSAGES, "stream": True}
    with serve().stream("POST", "/v1/chat/completions", json=body) as response:
        assert next(response.iter_lines()).startswith("data: ")
    assert settles(standin)


def settles(standin):
    deadline = time.monotonic() + 60
    while standin.concurrency and time.monotonic() < deadline:
        time.sleep(0.01)
    return not standin.concurrency
