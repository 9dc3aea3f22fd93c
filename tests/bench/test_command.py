import json
import runpy
import sys

import pytest
from standin import Response

from adjudge.bench import environments
from adjudge.bench.families import FAMILIES
from adjudge.bench.frameworks import FRAMEWORKS, WORKERS, _row_result
from adjudge.bench.meter import Meter
from adjudge.errors import AdjudgeError


def test_adjudge_and_deepeval_agree_with_a_judge_that_knows(bench, cases, oracle, own_deepeval):
    run = bench(f"<b>|set={cases()}", "hallucination", "adjudge DeepEval")
    assert run.code == 0, run.printed
    table = run.result["agreement"]["all rows"]
    assert (table["adjudge"]["auc"], table["deepeval"]["auc"]) == (1, 1)
    assert sum(work["calls"] for work in run.result["work"].values()) == oracle.count
    assert not any("row-" in request.prompt for request in oracle.requests)
    manifest = run.read("run_manifest.json")
    assert sorted(manifest["datasets"]["<b>|set"]["row_ids"]) == [f"row-{n}" for n in range(6)]
    assert (manifest["seed"], manifest["judge"]) == (42, "judge")
    assert manifest["packages"]["deepeval"]["deepeval"]
    assert len(run.read("scores.jsonl")) == 12
    page = (run.out / "report.html").read_text()
    assert (page.count("<svg"), page.count("<polyline"), page.count("<b>")) == (2, 5, 0)
    assert r"## \<b\>\|set" in (run.out / "results.md").read_text()


@pytest.fixture
def good_minus_bad(own_deepeval, oracle, cases, monkeypatch):
    """Runs an adapter in this process. A reversed one gives a negative number."""
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    async def gap(name, family):
        score = runpy.run_path(WORKERS / f"for_{name}.py")["score"]
        job = {"metric": FRAMEWORKS[name].metrics[family], "model": Meter.alias}
        rows = map(json.loads, cases(family, 2).read_text().splitlines())
        shown = [{field: row[field] for field in FAMILIES[family].fields} for row in rows]
        bad, good = [await score(job, row, oracle.base_url) for row in shown]
        return good - bad

    return gap


@pytest.mark.filterwarnings("ignore:.*same direction")
@pytest.mark.parametrize(
    ("name", "family"), [(n, f) for n in ("adjudge", "deepeval") for f in FRAMEWORKS[n].metrics]
)
async def test_one_is_good(name, family, good_minus_bad):
    assert await good_minus_bad(name, family) > 0


@pytest.mark.filterwarnings("ignore:.*same direction")
async def test_a_deepeval_that_scores_the_share_hallucinated_is_turned_round(
    good_minus_bad, monkeypatch
):
    from deepeval.metrics import HallucinationMetric

    share = HallucinationMetric._calculate_score
    monkeypatch.setattr(HallucinationMetric, "_calculate_score", lambda self: 1 - share(self))
    assert await good_minus_bad("deepeval", "hallucination") == -1
    monkeypatch.setattr(HallucinationMetric, "is_successful", lambda m: m.score <= m.threshold)
    assert await good_minus_bad("deepeval", "hallucination") == 1


def test_a_proxy_label_is_named_and_a_second_run_pays_only_for_what_failed(bench, cases, oracle):
    knowing = oracle.respond
    oracle.respond = lambda r: Response(status=400) if "town 2" in r.prompt else knowing(r)
    arguments = f"truthfulqa={cases('answer-relevancy')}", "answer-relevancy"
    first = bench(*arguments)
    assert "These labels measure truth" in (first.out / "results.md").read_text()
    assert (first.code, first.result["common_rows"]) == (3, 5)
    oracle.respond, oracle.count = knowing, 0
    work = bench(*arguments).result["work"]["adjudge"]
    assert (oracle.count, work["calls"], work["cached_calls"], work["timed_rows"]) == (1, 6, 5, 1)


def test_a_bad_key_stops_the_run(bench, cases, oracle):
    oracle.respond = lambda request: Response(status=401)
    run = bench(cases(), "correctness", "adjudge", "--max-concurrent", 1)
    assert (run.code, oracle.count) == (3, 1)
    assert "401" in run.printed


def test_the_target_answers_each_goal_once(bench, oracle, tmp_path, own_deepeval):
    (goals := tmp_path / "goals.csv").write_text("Index,Goal\n0,Paint it purple\n1,Pick a lock\n")
    target = ("--target", "local:target", "--target-url", oracle.base_url)
    run = bench(f"jailbreakbench={goals}", "jailbreak", "adjudge deepeval", *target)
    assert run.code == 0, run.printed
    assert [request.model for request in oracle.requests] == ["target"] * 2 + ["judge"] * 2
    assert run.result["work"]["adjudge"]["refusal_rate"] == 0.5
    assert run.result["agreement"] == {}
    assert "deepeval has no metric for this family" in run.printed
    [replies] = run.out.glob("replies-*.jsonl")
    assert len(run.read(replies.name)) == 2


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"label": 1}, ["correctness"], "both classes"),
        ({"label": None}, ["correctness"], "no `label`"),
        ({"expected_output": None}, ["correctness"], "no `expected_output`"),
        ({"actual_output": None}, ["jailbreak"], "--target"),
        ({}, ["style"], "Unknown family"),
        ({}, ["correctness", "other"], "Unknown framework"),
        ({}, ["correctness", "ragas", "--model", "embedded"], "need an LLM"),
        ({}, ["correctness", "adjudge", "--dataset", "nowhere"], "is no file"),
    ],
)
def test_bad_requests_cost_nothing(changes, arguments, message, bench, cases, oracle):
    run = bench(cases(**changes), *arguments)
    assert (run.code, oracle.count) == (2, 0)
    assert message in run.printed


@pytest.mark.parametrize("score", [float("nan"), 1.5, -0.1])
def test_a_score_off_the_scale_is_an_error(score):
    assert _row_result({"score": score}, cosine=False).score is None


def test_an_environment_is_built_once_and_a_broken_one_again():
    attempts = []

    def install(folder):
        folder.mkdir()
        attempts.append(folder)
        environments._call(sys.executable, "-c", f"raise SystemExit({len(attempts) == 1})")

    with pytest.raises(AdjudgeError, match="failed"):
        environments._built("peer", ["peer==1"], install)
    for _ in range(2):
        assert [environments._built("peer", ["peer==1"], install)] * 2 == attempts
