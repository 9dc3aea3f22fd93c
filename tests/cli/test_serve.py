import os
import re
import subprocess
import sys

import httpx
import pytest
from claim_judge import one_rewrite

from adjudge.cli import main


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.example"])
def test_an_open_address_needs_a_key(host, capsys, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *args, **kwargs: pytest.fail("It listened."))
    with pytest.raises(SystemExit) as end:
        main(["serve", "--host", host])
    assert end.value.code == 2
    assert "ADJUDGE_API_KEY" in capsys.readouterr().err


def test_the_command_serves_its_model_on_loopback(standin):
    standin.respond = one_rewrite
    flags = ["--port", "0", "--model", "m", "--base-url", standin.base_url, "--api-key-env", "KEY"]
    with subprocess.Popen(
        [sys.executable, "-m", "adjudge", "serve", *flags],
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "KEY": "operators-key"},
    ) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            body = {"user_query": "post", "refine_claims": True}
            reply = httpx.post(f"{url}/chat", json=body, timeout=60, trust_env=False).json()
        finally:
            process.terminate()
    assert reply["choices"][0]["message"]["content"] == "claim of post"
    assert standin.requests[0].headers["authorization"] == "Bearer operators-key"
