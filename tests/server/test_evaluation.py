import json

import pytest
from claim_judge import field, one_rewrite
from standin import Response

from adjudge._internal.serialize import from_json
from adjudge.metrics._core.options import options_of
from adjudge.metrics._core.registry import BUILT_IN, find_metric
from adjudge.run_record import EvaluationResult
from adjudge.server.bodies import MAX_CASES
from adjudge.server.catalog import Catalog

CASES = [{"input": "a", "actual_output": "claim of a"}, {"question": "b", "answer": "no", "id": 7}]


def evaluate(http, **more):
    return http.post("/v1/evaluate", json={"test_cases": CASES, "metrics": ["clarity"], **more})


def test_names_and_definitions_give_the_runs_json(serve):
    tone = {"name": "Tone", "criteria": "Polite?", "threshold": 0.1}
    run = from_json(EvaluationResult, evaluate(serve(), metrics=["clarity", tone]).content)
    assert [[(d.name, d.score, d.success) for d in c.metrics_data] for c in run.test_results] == [
        [("Clarity", 0.9, True), ("Tone [GEval]", 0.9, True)],
        [("Clarity", 0.2, False), ("Tone [GEval]", 0.2, True)],
    ]
    assert run.test_results[1].id == "7"


def test_the_embedded_judge_needs_no_key(serve):
    context = ["The shop opens at 9 and closes at 5."]
    cases = [
        {"input": "When does it open?", "actual_output": output, "retrieval_context": context}
        for output in ("The shop opens at 9.", "Parking is free on Sundays.")
    ]
    run = evaluate(serve(Catalog()), test_cases=cases, metrics=["faithfulness"]).json()
    assert [case["success"] for case in run["test_results"]] == [True, False]


def test_a_failure_is_an_error_in_its_case_or_else_in_the_status(serve, standin):
    http, down = serve(), {"b"}
    standin.respond = lambda r: (
        Response(status=503) if field(r, "input") in down else one_rewrite(r)
    )
    results = [case["metrics_data"][0] for case in evaluate(http).json()["test_results"]]
    assert [(data["status"], data["score"]) for data in results] == [
        ("scored", 0.9),
        ("error", None),
    ]
    assert evaluate(http, test_cases=CASES[1:]).status_code == 502


def test_an_inline_image_reaches_the_judge(serve, standin):
    standin.respond, image = None, "data:image/png;base64,cGl4ZWxz"
    assert evaluate(serve(), test_cases=[{**CASES[0], "images": [image]}]).status_code == 200
    assert image in json.dumps(standin.requests[-1].body)


def test_what_is_over_a_limit_or_incomplete_is_refused(serve, standin):
    http = serve()
    for more, words in (
        ({"test_cases": CASES[:1] * (MAX_CASES + 1)}, "1000"),
        ({"metrics": ["clarity"] * 21}, "20"),
        ({"metrics": [{"metric": "clarity", "repeats": 11}]}, "at most 10"),
        ({"metrics": [{"metric": "clarity", "repeats": "11"}]}, "at most 10"),
        ({"metrics": ["faithfulness"]}, "retrieval_context"),
        ({"test_cases": [{"actual_output": "x"}]}, "test case 0"),
    ):
        response = evaluate(http, **more)
        assert response.status_code == 422
        assert words in response.json()["error"]["message"]
    assert standin.count == 0


def test_one_request_can_ask_only_so_much(serve, standin, monkeypatch):
    monkeypatch.setattr("adjudge.server.catalog.MAX_QUESTIONS", 1)
    run = evaluate(serve()).json()
    assert (standin.count, run["cases"]["errors"]) == (1, 1)
    assert "questions" in run["stopped"]


def test_no_option_of_any_metric_crashes_the_service(serve, standin):
    http, standin.respond = serve(), None
    case = {"input": "a", "actual_output": "b", "expected_output": "c", "context": ["d"]}
    tried = set()
    for name in BUILT_IN:
        for option, owner in options_of(find_metric(name)).items():
            if (option, owner) not in tried:
                tried.add((option, owner))
                for value in (None, -1, "x", [[]], {"a": [1]}):
                    spec = {"metric": name, option: value}
                    response = evaluate(http, test_cases=[case], metrics=[spec])
                    assert response.status_code != 500, spec
    assert len(tried) > 20


def judged(text, cases=1):
    return [{"input": "When?", "actual_output": text, "retrieval_context": [text]}] * cases


JURY = {"metric": "jury", "base_metric": {"metric": "faithfulness", "repeats": 10}}


@pytest.mark.parametrize(
    ("cases", "metric", "words"),
    [
        (judged("The shop on the corner opens at nine. " * 29_000), "faithfulness", "One case"),
        (judged("A. " * 6000), "faithfulness", "One case"),
        (
            judged("It opens at nine. " * 99, 500),
            {"metric": "faithfulness", "repeats": 5},
            "in all",
        ),
        (judged("It opens at nine. " * 99, 50), JURY | {"models": ["local:m"] * 5}, "in all"),
        (judged("Hi", 1000), {"name": "Long", "criteria": "x" * 60_000}, "in all"),
    ],
    ids=["long", "many sentences", "repeats", "jury", "long criteria"],
)
def test_too_much_work_is_refused_before_any_starts(serve, standin, cases, metric, words):
    response = evaluate(serve(), test_cases=cases, metrics=[metric])
    assert (response.status_code, standin.count) == (422, 0)
    assert words in response.json()["error"]["message"]


def test_a_post_too_long_to_refine_is_refused_before_its_draft(serve, standin):
    body = {"messages": [{"role": "user", "content": "A. " * 20_000}], "refine_claims": True}
    assert (serve().post("/v1/chat/completions", json=body).status_code, standin.count) == (422, 0)
