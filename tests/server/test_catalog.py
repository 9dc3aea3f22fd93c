"""What a request can name, and where keys go."""

import logging
import os
from pathlib import Path

from standin import Response

from adjudge.server.catalog import Catalog

CASE = {"input": "post", "actual_output": "claim"}
POST = {"user_query": "post", "refine_claims": True}


def composites(leaf, spec):
    node = {"criteria": "Clear?", "verdicts": {"yes": leaf, "no": 0}}
    return [
        {"metric": "jury", "base_metric": "clarity", "models": ["local:m", spec]},
        {"metric": "dag", "name": "d", "dag": {"root": node}},
    ]


def keys(server):
    return {request.headers.get("authorization") for request in server.requests}


def test_no_place_in_a_request_can_name_an_unserved_model(serve, standin, elsewhere, tmp_path):
    http = serve()
    for spec in (
        *("local:other", "ollama:llama3", f"embedded:{tmp_path}", "os:getcwd", elsewhere.url),
        *(f"openai:{elsewhere.url}", "gemini:../files", "gemini:a?b", "openai:acme/model"),
    ):
        nested = {"metric": "clarity", "model": spec}
        for path, body in (
            ("/chat", {**POST, "model": spec}),
            ("/chat", {**POST, "refine_model": spec}),
            ("/chat", {**POST, "refine_metrics": [nested]}),
            *(
                ("/v1/evaluate", {"test_cases": [CASE], "metrics": [metric]})
                for metric in (nested, *composites(nested, spec))
            ),
        ):
            response = http.post(path, json={**body, "api_key": "callers-key"})
            assert response.status_code == 422, body
            assert "not served here" in response.text, body
    assert standin.count == elsewhere.count == 0


def test_a_request_names_no_url_file_or_code(serve, standin, elsewhere, tmp_path):
    http, file = serve(), tmp_path / "a.png"
    file.write_bytes(b"pixels")
    chat = {"messages": [{"role": "user", "content": "hi"}]}
    completions = [
        {**chat, "base_url": elsewhere.url},
        {**chat, "tools": [{"type": "mcp", "server_url": elsewhere.url}]},
        {**chat, "response_format": {"json_schema": {"schema": {"$ref": elsewhere.url}}}},
        *(
            {"messages": [{"role": "user", "content": [part]}]}
            for url in (elsewhere.url, str(file), file.as_uri())
            for part in [{"type": "image_url", "image_url": {"url": url}}]
        ),
    ]
    evaluations = [
        {"test_cases": str(file)},
        {"test_cases": [{**CASE, "images": [str(file)]}]},
        {"test_cases": [{**CASE, "images": [{"url": str(file), "id": "0" * 32}]}]},
        {"metrics": ["os:getcwd"]},
        {"metrics": [{"metric": "clarity", "model": {"base_url": elsewhere.url}}]},
        {"metrics": [{"metric": "clarity", "verbose_mode": True}]},
        {"output": str(tmp_path / "out.json")},
    ]
    for body in completions:
        assert http.post("/v1/chat/completions", json=body).status_code == 422, body
    for body in evaluations:
        body = {"test_cases": [CASE], "metrics": ["clarity"], **body}
        assert http.post("/v1/evaluate", json=body).status_code == 422, body
    assert standin.count == elsewhere.count == 0


def test_the_operators_key_stays_with_its_provider_and_url(serve, standin, elsewhere, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "lying-around")
    http = serve(Catalog(["gpt-a"], standin.base_url, "operators-key"))
    assert http.post("/chat", json={**POST, "refine_model": "gpt-b"}).status_code == 200
    refused = http.post("/chat", json={**POST, "refine_model": "groq:x"})
    assert "no key for groq" in refused.text
    own = {**POST, "model": "groq:acme/x", "api_key": "callers-key", "refine_model": "gpt-c"}
    assert http.post("/chat", json=own).status_code == 200
    assert keys(standin) == {"Bearer operators-key"}
    assert keys(elsewhere) == {"Bearer callers-key"}


def test_with_no_model_named_a_providers_own_variable_serves_it(serve, elsewhere, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "operators-key")
    http = serve(Catalog())
    assert "XAI_API_KEY" in http.post("/chat", json={**POST, "model": "grok-1"}).text
    assert http.post("/chat", json={**POST, "model": "gpt-a"}).status_code == 200
    assert keys(elsewhere) == {"Bearer operators-key"}


def test_a_callers_key_is_not_echoed_logged_kept_or_cached(serve, standin, caplog):
    caplog.set_level(logging.INFO)
    http, own = serve(), {**POST, "api_key": "callers-key"}
    replies = [http.post("/chat", json=own), http.post("/chat", json=own)]
    assert (standin.count, keys(standin)) == (8, {"Bearer callers-key"})
    assert not list(Path(os.environ["ADJUDGE_CACHE_DIR"]).glob("*"))
    standin.requests.clear()
    replies.append(http.post("/chat", json=POST))
    assert (standin.count, keys(standin)) == (12, {None})
    standin.script(Response(status=401, error="Wrong key: callers-key"))
    replies.append(http.post("/chat", json=own))
    replies.append(http.post("/chat", json={"api_key": "callers-key"}))
    replies.append(http.post("/chat", json={**POST, "api_key": ["callers-key"]}))
    assert [reply.status_code for reply in replies] == [200, 200, 200, 502, 422, 422]
    assert "callers-key" not in caplog.text + "".join(reply.text for reply in replies)


def test_a_served_model_goes_by_any_spelling(serve, standin, elsewhere):
    http = serve(Catalog(["local:Qwen:latest", "local:acme/gpt-b"], standin.base_url))
    for meant, names in {
        "Qwen:latest": [None, "LOCAL:Qwen:latest", " qwen ", "local/qwen", "models/Qwen"],
        "acme/gpt-b": ["acme/gpt-b", "Local:ACME/gpt-b", "local/acme/gpt-b"],
    }.items():
        for name in names:
            chat = {"model": name, "messages": [{"role": "user", "content": "hi"}]}
            assert http.post("/v1/chat/completions", json=chat).status_code == 200, name
            assert standin.requests[-1].body["model"] == meant
    assert elsewhere.count == 0
    listed = [model["id"] for model in http.get("/v1/models").json()["data"]]
    assert listed == ["local:Qwen:latest", "local:acme/gpt-b", "embedded"]
    assert [http.get(f"/v1/models/{name}").json()["id"] for name in listed] == listed
    assert http.get("/v1/models/local:other").status_code == 404
