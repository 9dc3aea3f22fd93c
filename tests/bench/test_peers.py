"""Every real framework, in its own environment. The first run installs about 2 GB.

ADJUDGE_TEST_PEERS=1 pytest tests/bench/test_peers.py -rP
"""

import os

import pytest

from adjudge._internal.paths import cache_dir
from adjudge.bench.families import FAMILIES
from adjudge.bench.frameworks import FRAMEWORKS

pytestmark = [
    pytest.mark.skipif(not os.environ.get("ADJUDGE_TEST_PEERS"), reason="installs the peers"),
    pytest.mark.timeout(1800),
]
KEPT = cache_dir()
EVERY = " ".join(FRAMEWORKS)


@pytest.fixture(autouse=True)
def kept_environments(monkeypatch):
    monkeypatch.setattr("adjudge.bench.environments.cache_dir", lambda: KEPT)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_framework_scores_good_rows_above_bad_ones(family, bench, cases, oracle):
    embedder = ("--embedding-model", "local:embedder", "--embedding-url", oracle.base_url)
    run = bench(cases(family), family, EVERY, *embedder)
    assert run.code == 0, run.printed
    having = [name for name, framework in FRAMEWORKS.items() if family in framework.metrics]
    agreement, work = run.result["agreement"]["all rows"], run.result["work"]
    assert {name: agreement[name]["auc"] for name in having} == dict.fromkeys(having, 1)
    assert run.result["common_rows"] == 6
    assert sum(each["calls"] for each in work.values()) == oracle.count
    assert {request.body.get("temperature", 0) for request in oracle.requests} == {0}
    manifest = run.read("run_manifest.json")
    for name, each in work.items():
        assert name in manifest["packages"][name]
        print(family, name, *(each[n] / 6 for n in ("calls", "input_tokens", "output_tokens")))


def test_a_reply_that_cannot_be_read_is_never_a_score(bench, cases, oracle):
    oracle.respond = lambda request: "Who can say?"
    run = bench(cases(count=2), "faithfulness", EVERY)
    assert [line["score"] for line in run.read("scores.jsonl")] == [None] * 10
    assert run.code == 3


def test_promptfoo_takes_templates_and_file_names_as_text(bench, cases, oracle, tmp_path):
    (secret := tmp_path / "private.txt").write_text("opened")
    texts = {"input": f"file://{secret}", "expected_output": "{{ 6 * 7 }} {% broken {# too"}
    run = bench(cases(count=2, **texts), "correctness", "promptfoo")
    assert run.code == 0, run.printed
    for request in oracle.requests:
        assert "private.txt" in request.prompt
        assert "6 * 7" in request.prompt
        assert "opened" not in request.prompt
