import csv
import json
import re
from itertools import combinations, product
from pathlib import Path

import pytest

from adjudge import InputError
from adjudge.dataset import ConversationalGolden
from adjudge.experiment import Matrix, Prompt, estimate_experiment, run_experiment
from adjudge.models import ScriptedModel
from adjudge.store import list_runs
from adjudge.store.catalog import find_experiment
from adjudge.test_case import LLMTestCase

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "experiment"
COMMAND = "run", EXAMPLE / "cases.csv", "--config", EXAMPLE / "matrix.toml"
ROWS = list(csv.DictReader((EXAMPLE / "cases.csv").read_text("utf-8").splitlines()))
RIGHT = {
    ("bare", "gpt-6-luna"): 0,
    ("bare", "gpt-6-sol"): 1,
    ("terse", "gpt-6-luna"): 2,
    ("terse", "gpt-6-sol"): 3,
    ("grounded", "gpt-6-luna"): 10,
    ("grounded", "gpt-6-sol"): 12,
}
"""How many cases, from the first, the stand-in gets right."""


@pytest.fixture
def shop(standin, monkeypatch):
    def respond(request):
        [number] = [n for n, row in enumerate(ROWS) if row["question"] in request.prompt]
        marks = {"terse": "one word", "grounded": "bike shop", "bare": ""}
        prompt = next(name for name, mark in marks.items() if mark in request.prompt)
        return ROWS[number]["policy"] if number < RIGHT[prompt, request.model] else "Ask us."

    monkeypatch.setenv("OPENAI_BASE_URL", standin.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "stand-in")
    standin.respond = respond
    return standin


def worked_p_values():
    """Westfall and Young's step-down test over all 15 pairs, from all 4,096 changes of sign."""
    pairs = list(combinations(RIGHT.values(), 2))

    def statistic(signs, low, high):
        return abs(sum(signs[low:high])) / (high - low) ** 0.5

    pairs.sort(key=lambda pair: pair[0] - pair[1])
    table = [[statistic(signs, *pair) for pair in pairs] for signs in product((1, -1), repeat=12)]
    found, highest = {}, 0
    for place, pair in enumerate(pairs):
        share = sum(max(row[place:]) >= table[0][place] - 1e-9 for row in table) / len(table)
        found[pair] = highest = max(highest, share)
    return found


def test_the_docs_example_agrees_with_a_worked_calculation(cli, shop, tmp_path):
    code, printed = cli(*COMMAND, "-o", tmp_path / "rank.json")
    standings = json.loads((tmp_path / "rank.json").read_text("utf-8"))["standings"]
    expected, worked = list(RIGHT.items())[::-1], worked_p_values()
    assert (code, len(shop.requests)) == (0, 72)
    assert [one["name"] for one in standings] == [f"{p}@{m}" for (p, m), _ in expected]
    assert [one["score"] for one in standings] == pytest.approx([n / 12 for _, n in expected])
    assert [one["p_value"] for one in standings[1:]] == [worked[n, 12] for _, n in expected[1:]]
    docs = (ROOT / "docs" / "experiments.md").read_text("utf-8")
    for one in standings:
        [shown, documented] = (
            re.search(rf"^{one['name']} .*", text, re.MULTILINE)[0] for text in (printed, docs)
        )
        figures = [re.sub(r"\$[\d.]+|[\d,]+ ms", "", line).split() for line in (shown, documented)]
        assert figures[0] == figures[1]


def test_the_runs_are_one_experiment_and_a_rerun_is_free_but_keeps_its_costs(cli, shop):
    printed = cli(*COMMAND)[1]
    experiment = re.search(r"Experiment (\S+)\.", printed)[1]
    first = [stored.run for stored in find_experiment(experiment)]
    assert [(run.variant.settings["prompt"], run.variant.settings["model"]) for run in first] == [
        *RIGHT
    ]
    assert cli(*COMMAND)[0] == 0 and len(shop.requests) == 72
    again = [stored.run for stored in find_experiment("latest")]
    assert again[0].variant.experiment != experiment
    for old, new in zip(first, again, strict=True):
        assert new.application_cost == pytest.approx(old.application_cost) and old.application_cost
        assert new.mean_latency == pytest.approx(old.mean_latency, abs=1e-3)
    code, compared = cli("compare", experiment, "--slice", "topic")
    assert (
        code == 0 and "1 other can't be told from it" in compared and "topic: repairs" in compared
    )
    assert cli("compare", "grounded@gpt-6-sol", "bare@gpt-6-sol")[0] == 1


def test_a_dry_run_prices_every_variant_and_calls_nothing(cli, shop):
    code, printed = cli(*COMMAND, "--dry-run", "-m", "toxicity", "--model", "gpt-6-luna")
    assert (code, shop.requests, list_runs()[0]) == (0, [], [])
    assert re.search(r"Total +144 .*\$\d", printed) and printed.count("@gpt-6-sol") == 3


def test_one_budget_holds_for_all_variants(cli, shop):
    cli(*COMMAND, "--no-cache")
    whole = sum(stored.run.application_cost for stored in find_experiment("latest"))
    shop.requests.clear()
    assert cli(*COMMAND, "--no-cache", "--max-cost", whole / 2)[0] == 3
    spent = sum(stored.run.application_cost or 0 for stored in find_experiment("latest"))
    assert spent <= whole / 2 and len(shop.requests) < 72


def test_a_rows_text_is_never_a_template_and_templates_are_sandboxed():
    model, text = ScriptedModel("Yes"), "{{ 7 * 7 }} {% if %} <b>"
    rows = [
        {"Question": text, "contexts": ["One.", "Two."], "Tone Of Voice": "dry", "checks": "Yes"},
        {"Question": "q", "checks": "Yes"},
    ]
    prompt = Prompt("{{ question }}|{{ context }}|{{ tone_of_voice }}", system="Be {{ input }}")
    run_experiment(rows, Matrix(prompts=[prompt], models=[model]), max_concurrent=1)
    assert [[m.content for m in request.messages] for request in model.requests] == [
        [f"Be {text}", f"{text}|One.\n\nTwo.|dry"],
        ["Be q", "q||"],
    ]
    with pytest.raises(InputError, match="SecurityError"):
        run_experiment(rows, Matrix(prompts=["{{ input.__class__.__mro__ }}"], models=[model]))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ({"prompts": ["{{ input }}", "{{ questoin }}"]}, "uses `questoin`, which no case has"),
        ({"prompts": ["{{ input }}", "{{ input "]}, "Line 1 of the prompt"),
        ({"prompts": ["Answer briefly. " * 40]}, "is no file"),
        ({"prompts": [{"text": "{{ input }}"}]}, "takes `template` or `file`"),
        ({"prompts": "{{ input }}"}, "is a list"),
        ({"prompts": [Prompt("{{ input }}", "a")] * 2}, "its own `name`"),
        ({"tasks": [{"task": lambda text: text, "top_k": 1}]}, "can't be called"),
        ({"tasks": [{"task": lambda text, k: text, "k": list(range(60))}]}, "1 to 50 variants"),
    ],
)
def test_a_fault_in_any_variant_is_found_before_the_first_call(matrix, message):
    model = ScriptedModel()
    with pytest.raises(InputError, match=message):
        run_experiment([LLMTestCase("q", checks=["a"])], Matrix(models=[model], **matrix))
    assert model.requests == []


def test_a_task_is_tried_with_each_set_of_parameters(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("adder.py").write_text(
        "async def add(text, step, unit): return f'{int(text) + step}{unit}'"
    )
    Path("c.csv").write_text("input,reference\n" + "\n".join(f"{n},{n + 2} kg" for n in range(12)))
    Path("m.yaml").write_text(
        "matrix: {tasks: [{task: 'adder:add', name: add, step: [1, 2, 3], unit: ' kg'}]}"
    )
    command = "run", "c.csv", "--config", "m.yaml", "-m", "exact-match"
    code, printed = cli(*command)
    assert code == 0 and "add,step=2 is significantly better than every other." in printed
    assert "unknown" in cli(*command, "--dry-run")[1]
    for flags in (("--by", "bleu"), ("--baseline", "latest"), ("-o", "out.xml")):
        assert cli(*command, *flags)[0] == 2
    assert len(list_runs()[0]) == 3


def test_an_experiment_whose_best_variant_fails_or_that_has_errors_does_not_pass():
    cases = iter([LLMTestCase("q", checks=["Yes"])])
    wrong, worse = ScriptedModel("No", name="wrong"), ScriptedModel("Eh", name="worse")
    assert run_experiment(cases, Matrix(models=[wrong, worse])).exit_code == 1
    right, down = ScriptedModel("Yes", name="right"), ScriptedModel(OSError("Down"), name="down")
    cases = [LLMTestCase("q", checks=["Yes"])]
    experiment = run_experiment(cases, Matrix(models=[down, right]))
    assert (experiment.exit_code, experiment.ranking.best.name) == (3, "right")
    assert experiment.ranking.winner is None
    assert estimate_experiment(cases, Matrix(models=[right]))["right"].total.calls == 1


def test_a_task_with_parameters_still_gets_the_conversation():
    def bot(input, history, prefix):
        return f"{prefix}{len(history)}"

    golden = ConversationalGolden(user_turns=["Hi", "Bye"], checks=["a2"])
    found = run_experiment([golden], Matrix(tasks=[{"task": bot, "prefix": ["a", "b"]}]))
    assert [one.score for one in found.ranking.standings] == [1, 0]


def test_a_dry_run_prices_each_turn_of_a_script_and_refuses_a_simulated_user():
    matrix = Matrix(models=["openai:gpt-6-luna"])
    script = ConversationalGolden(user_turns=["Hi", "Why?", "Bye"], checks=["not-contains: sorry"])
    [found] = estimate_experiment([script], matrix).values()
    assert (found.cases, found.total.calls) == (1, 3) and found.total.cost > 0
    with pytest.raises(InputError, match="simulated user"):
        estimate_experiment([ConversationalGolden("A late order.")], matrix)


def test_a_key_among_a_tasks_parameters_is_in_no_name_or_result():
    def app(question, api_key):
        raise RuntimeError(f"{api_key} was rejected")

    matrix = Matrix(tasks=[{"task": app, "api_key": "Zq81LmXw2c4nR7tB"}])
    runs = run_experiment([LLMTestCase("q", None, "a")], matrix, ["exact-match"]).runs
    assert list(runs) == ["app,api_key=[hidden]"]
    assert "Zq81" not in repr([run.test_results for run in runs.values()])
