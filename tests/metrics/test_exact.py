import asyncio
import http.server
import json
import threading

import pytest
from pydantic import BaseModel

from adjudge import InputError, evaluate
from adjudge.metrics import ExactMatchMetric, JsonCorrectnessMetric, PatternMatchMetric
from adjudge.metrics.exact import timed
from adjudge.test_case import LLMTestCase

BACKTRACKS, TRAP = "^(a|aa)+$", "a" * 200 + "!"
FANS_OUT = {
    "$ref": "#/$defs/0",
    "$defs": {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    | {"60": {}},
}


class City(BaseModel):
    name: str
    people: int


def output(text):
    return LLMTestCase("Well?", text, "Oslo")


def test_exact_match_ignores_only_surrounding_space():
    metric = ExactMatchMetric()
    assert [metric.measure(output(text)) for text in (" Oslo\n", "oslo", "Oslo.")] == [1, 0, 0]
    assert (metric.threshold, metric.reason) == (1, 'The output is not "Oslo".')


def test_a_pattern_must_match_the_whole_output():
    metric = PatternMatchMetric(r"[A-Z]\w-\d+")
    assert [metric.measure(output(text)) for text in (" AЖ-12\n", "ab-12", "AB-12!")] == [1, 0, 0]
    assert PatternMatchMetric("ab", True).measure(output("AB")) == 1
    with pytest.raises(InputError, match="pattern can't be used: missing \\)"):
        PatternMatchMetric("(a")


@pytest.mark.parametrize("schema", [City, City.model_json_schema()])
def test_json_must_parse_and_fit(schema):
    metric = JsonCorrectnessMetric(schema)
    assert metric.measure(output('{"name": "Oslo", "people": 7}')) == 1
    for text in ('{"name": "Oslo"}', '{"name": "Oslo", "people": NaN}', "Oslo", ""):
        assert metric.measure(output(text)) == 0
    assert metric.measure(output('{"name": "Oslo", "people": "many"}')) == 0
    assert "people" in metric.reason


class Reading(BaseModel):
    p: float
    history: list[float] = []


@pytest.mark.parametrize("schema", [Reading, Reading.model_json_schema()])
@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity"])
def test_what_is_not_json_fits_no_kind_of_schema(schema, word):
    metric = JsonCorrectnessMetric(schema)
    assert metric.measure(output(f'{{"p": 1, "note": "{word}"}}')) == 1
    for text in ('{"p": %s}', '{"p": 1, "history": [%s]}', '{"p": 1, "other": %s}'):
        assert metric.measure(output(text % word)) == 0
        assert "not JSON" in metric.reason


def test_recursive_schemas_and_older_drafts_work():
    tree = JsonCorrectnessMetric({"type": "array", "items": {"$ref": "#"}})
    assert (tree.measure(output("[[], [[]]]")), tree.measure(output("[[1]]"))) == (1, 0)
    pair = {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}
    assert JsonCorrectnessMetric(pair).measure(output("[1]")) == 0


@pytest.mark.parametrize(
    "schema", [{"type": "strnig"}, {"pattern": "("}, "{}", None, {"$ref": "#/x"}]
)
def test_a_bad_schema_is_refused_when_built(schema):
    with pytest.raises(InputError, match="schema"):
        JsonCorrectnessMetric(schema)


def test_a_schema_that_is_only_itself_is_an_error_and_no_score():
    with pytest.raises(InputError, match="without end"):
        JsonCorrectnessMetric({"$ref": "#"}).measure(output("1"))


@pytest.mark.parametrize(
    ("check", "text"),
    [
        (BACKTRACKS, TRAP),
        ({"pattern": BACKTRACKS}, json.dumps(TRAP)),
        ({"patternProperties": {BACKTRACKS: {}}}, json.dumps({TRAP: 1})),
        ({"uniqueItems": True}, json.dumps([{"n": n} for n in range(20_000)])),
        (FANS_OUT, "1"),
    ],
    ids=["pattern", "in a schema", "property names", "unique items", "references"],
)
async def test_endless_work_is_stopped_and_never_blocks_the_loop(check, text, monkeypatch):
    metric = (PatternMatchMetric if isinstance(check, str) else JsonCorrectnessMetric)(check)
    monkeypatch.setattr(timed, "TIME_LIMIT", 0.2)
    work, turns = asyncio.ensure_future(metric.a_measure(output(text))), 0
    while not work.done():
        turns += await asyncio.sleep(0.001, 1)
    with pytest.raises(InputError, match="was stopped"):
        await work
    assert turns > 2
    monkeypatch.setattr(timed, "TIME_LIMIT", 2)
    assert PatternMatchMetric("a").measure(output("a")) == 1


def test_a_run_does_not_wait_out_every_endless_check(monkeypatch):
    metric = PatternMatchMetric(BACKTRACKS)
    monkeypatch.setattr(timed, "TIME_LIMIT", 0.05)
    run = evaluate([output(TRAP)] * 100, [metric])
    assert run.cases.errors == 100
    assert sum("was stopped" in case.metrics_data[0].error for case in run.test_results) in (3, 4)


def test_a_reference_is_never_fetched(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    (file := tmp_path / "schema.json").write_text("{}")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/s.json"
        for schema in (
            {"$ref": url},
            {"$ref": file.as_uri()},
            {"$id": url, "items": {"$ref": "other.json"}},
            {"$dynamicRef": url},
            {"$ref": "#/hidden", "hidden": {"$ref": url}},
        ):
            with pytest.raises(InputError, match="can't be used"):
                JsonCorrectnessMetric(schema).measure(output("[1]"))
        assert JsonCorrectnessMetric({"$schema": url}).measure(output("1")) == 1
        server.shutdown()
    assert asked == []


def test_concurrent_checks_keep_their_answers_apart_even_after_a_process_dies():
    metric = PatternMatchMetric(r"\d*[02468]")
    for process in timed._idle:
        process.kill()
        process.wait()
    run = evaluate([output(str(n)) for n in range(200)], [metric])
    assert [case.success for case in run.test_results] == [True, False] * 100


@pytest.mark.parametrize("schema", [{"name": "string"}, {"name": "a", "schema": {"type": "array"}}])
def test_a_dict_that_any_json_would_fit_is_refused(schema):
    with pytest.raises(InputError, match="any JSON would fit"):
        JsonCorrectnessMetric(schema)
    assert JsonCorrectnessMetric({}).measure(output("3")) == 1
