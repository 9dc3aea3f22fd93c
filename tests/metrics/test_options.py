"""A metric's options: as dataclass fields, in a hand-written constructor, and as stored."""

import inspect
import json
import runpy
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pytest
from fakes import FakeJudge

from adjudge import InputError
from adjudge.metrics import BaseMetric, GEval, JudgedMetric, MisuseMetric, create_metric
from adjudge.metrics._core.definition import definition
from adjudge.metrics._core.options import option_help, options_of
from adjudge.metrics._core.registry import BUILT_IN, configure, find_metric

HERE = Path(__file__).parent
STORED = [json.loads(line) for line in (HERE / "definitions-0.1.0.jsonl").read_text().splitlines()]
RESCORED = {
    *("answer-relevancy", "contextual-relevancy", "prompt-alignment", "meteor"),
    *("role-adherence", "topic-adherence", "knowledge-retention", "conversation-completeness"),
    *("argument-correctness", "task-completion", "step-efficiency", "misuse", "role-violation"),
}


@dataclass
class Limit(BaseMetric):
    most: int
    threshold: float = 0.9
    least: int | None = 1
    banned: list[str] = field(default_factory=list)
    api_key: str = field(default="", kw_only=True)


def test_fields_are_arguments_config_and_definition():
    made = Limit(3, 0.8, None, include_reason=False, api_key="sk-canary")
    assert (made.most, made.threshold, made.least, made.include_reason) == (3, 0.8, None, False)
    assert made.banned is not Limit(3).banned
    assert definition(made).options == {
        "most": 3,
        "threshold": 0.8,
        "banned": [],
        "strict_mode": False,
    }
    assert "sk-canary" not in repr(made)
    assert configure(Limit, {"most": "4", "threshold": None}, {}).most == 4
    assert list(inspect.signature(Limit).parameters)[:2] == ["most", "threshold"]
    assert len({Limit(3), Limit(3)}) == 2


def test_bad_options_are_named():
    with pytest.raises(TypeError, match=r"Limit.*'most'"):
        Limit()
    with pytest.raises(InputError, match="no option 'mots'"):
        Limit(3, mots=3)
    with pytest.raises(InputError, match="`most`"):
        configure(Limit, {"most": "many"}, {})


def test_a_class_attribute_is_a_new_default_whatever_post_init_does():
    @dataclass
    class Plain(JudgedMetric):
        threshold = 0.8
        instructions = "Decide whether each is plain."
        audience: str = " Children "

        def __post_init__(self):
            self.audience = self.audience.strip()

    made = Plain(threshold=None, model=FakeJudge())
    assert (made.threshold, made.audience) == (0.8, "Children")
    assert made.instructions == "Decide whether each is plain."
    assert Plain(strict_mode=True).threshold == 1
    with pytest.raises(InputError, match="threshold"):
        Plain(threshold=5)


def test_a_hand_written_constructor_passes_options_on():
    class Tone(GEval):
        def __init__(self, tone: str = "polite", **options):
            self.tone = tone
            super().__init__("Tone", None, f"It is {tone}.", **options)

    class Bank(MisuseMetric):
        def __init__(self, threshold=0.7, model=None):
            super().__init__("banking", threshold, model)

    made = configure(Tone, {"tone": "curt", "threshold": "0.2"}, {"model": FakeJudge()})
    assert (made.criteria, made.threshold) == ("It is curt.", 0.2)
    assert definition(made).options["tone"] == "curt"
    assert "name" not in options_of(Tone)
    assert definition(Bank(model=FakeJudge())).options == {"threshold": 0.7}


@pytest.mark.parametrize("entry", STORED, ids=lambda entry: entry["given"]["metric"])
def test_a_definition_matches_the_one_that_an_old_run_holds(entry):
    """Or comparisons with that run would be refused. So a new option's default is `None`."""
    given = entry["given"]
    if given["metric"] == "tool-correctness":  # Two of its defaults have changed.
        given = {"evaluation_params": [], "threshold": 0.5} | given
    made = asdict(definition(create_metric(given, model="gpt-6-luna")))
    for options in (made["options"], made["options"].get("base_metric", {})):
        options.pop("instructions", None)
        options.pop("scoring_version", None)
    assert made.pop("scoring_version") == 1 + (entry["given"]["metric"] in RESCORED)
    assert made == entry["stored"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_option_has_help(name):
    kind = find_metric(name)
    assert options_of(kind).keys() <= option_help(kind).keys()


def test_the_stub_for_type_checkers_follows_the_registry():
    script = runpy.run_path(str(HERE.parents[1] / "scripts" / "write_metrics_stub.py"))
    assert script["STUB"].read_text() == script["stub"](), "Run scripts/write_metrics_stub.py"
