import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from adjudge.server.admission import MAX_BODY

POST = {"user_query": "post"}
JSON = {"content-type": "application/json"}


def refusal(response):
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}
    return response.status_code


def test_the_key_is_a_bearer_token_or_a_field(serve, standin):
    http = serve(key="sesame")
    assert refusal(http.post("/chat", json=POST)) == 401
    assert refusal(http.post("/chat", json={**POST, "checkthat_api_key": "sésame"})) == 401
    assert refusal(http.get("/v1/models", headers={"authorization": "Bearer sesam"})) == 401
    assert standin.count == 0
    named = {"authorization": "Bearer sesame", "host": "claims.test"}
    assert http.post("/chat", json=POST, headers=named).status_code == 200
    assert http.post("/chat", json={**POST, "checkthat_api_key": "sesame"}).status_code == 200
    assert "sesame" not in str([(r.headers, r.body) for r in standin.requests])
    assert {http.get(path).status_code for path in ("/health", "/docs", "/openapi.json")} == {200}


def test_a_page_on_another_origin_cannot_spend(serve, standin, elsewhere):
    http = serve()
    for headers, status in (
        ({"origin": elsewhere.url}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.test", "origin": "http://rebound.test"}, 403),
        ({"host": "localhost.rebound.test"}, 403),
        ({"content-type": "text/plain"}, 415),
    ):
        assert refusal(http.post("/chat", json=POST, headers=headers)) == status, headers
    assert standin.count == 0
    for host in ("localhost:8000", "[::1]:8000"):
        own = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
        assert http.post("/chat", json=POST, headers=own).status_code == 200
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert http.get("/docs", headers=link).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(serve, chunked):
    body = b" " * (MAX_BODY + 1)
    response = serve().post("/chat", content=iter([body]) if chunked else body, headers=JSON)
    assert refusal(response) == 413


def test_what_is_not_plain_json_is_refused(serve):
    http = serve()
    for body in (b"", b"{", b"\xff", b"[" * 9999, b'{"a":NaN}', rb'{"user_query":"\ud800"}'):
        assert refusal(http.post("/chat", content=body, headers=JSON)) == 400, body
    assert refusal(http.get("/chat")) == 405
    assert refusal(http.get("/nowhere")) == 404


def test_a_body_saved_with_a_byte_order_mark_is_read(serve):
    body = '{"user_query": "post"}'.encode("utf-8-sig")
    assert serve().post("/chat", content=body, headers=JSON).status_code == 200


def slow_upload(http, key):
    """A connection on which the service has begun to wait for a body."""
    line = socket.create_connection((http.base_url.host, http.base_url.port), timeout=60)
    line.sendall(
        b"POST /chat HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Authorization: Bearer %b\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n" % key
    )
    assert b" 100 " in line.recv(999)
    return line


def test_a_slow_upload_holds_a_place_but_a_strangers_crowds_no_caller_out(serve, monkeypatch):
    monkeypatch.setattr("adjudge.server.admission.MAX_IN_FLIGHT", 1)
    http, bearer = serve(key="sesame"), {"authorization": "Bearer sesame"}
    with slow_upload(http, b"wrong"):
        assert refusal(http.post("/chat", json=POST)) == 429
        assert http.post("/chat", json=POST, headers=bearer).status_code == 200
    http = serve(key="sesame")
    with slow_upload(http, b"sesame"):
        assert refusal(http.post("/chat", json=POST, headers=bearer)) == 429


def test_an_upload_that_stalls_is_ended(serve, monkeypatch):
    monkeypatch.setattr("adjudge.server.admission.UPLOAD_SECONDS", 0.2)
    with slow_upload(serve(), b"none") as line:
        assert b" 408 " in line.recv(999)


def test_too_many_requests_are_told_when_to_come_back(serve):
    http = serve(requests_per_minute=1)
    assert http.post("/chat", json=POST).status_code == 200
    response = http.post("/chat", json=POST)
    assert refusal(response) == 429
    assert 1 <= int(response.headers["retry-after"]) <= 60
    assert http.get("/health").status_code == 200


def test_too_many_at_once_are_refused_until_one_ends(serve, standin, monkeypatch):
    monkeypatch.setattr("adjudge.server.admission.MAX_IN_FLIGHT", 1)
    http, asked, done = serve(), threading.Event(), threading.Event()

    async def respond(request):
        asked.set()
        await asyncio.to_thread(done.wait, 60)

    standin.respond = respond
    with ThreadPoolExecutor() as pool:
        first = pool.submit(http.post, "/chat", json=POST)
        asked.wait(60)
        second = http.post("/chat", json=POST)
        done.set()
    assert (first.result().status_code, refusal(second)) == (200, 429)
    assert http.post("/chat", json=POST).status_code == 200


@pytest.mark.parametrize(
    "sent",
    [b"", b"GET /health HTTP/1.1\r\nHo", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGE"],
)
def test_a_connection_that_never_finishes_its_headers_is_closed(serve, monkeypatch, sent):
    monkeypatch.setattr("adjudge.server.protocol.HEADER_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", serve().base_url.port), timeout=4) as connection:
        connection.sendall(sent)
        received = b"".join(iter(lambda: connection.recv(4096), b""))
    assert (b"200 OK" in received) == sent.endswith(b"GE")


def test_a_slow_answer_outlasts_the_deadline_for_headers(serve, standin, monkeypatch):
    monkeypatch.setattr("adjudge.server.protocol.HEADER_SECONDS", 1)
    standin.latency = 1.3
    assert serve().post("/chat", json=POST).status_code == 200
