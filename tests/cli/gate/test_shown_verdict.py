"""Every command and report shows the same verdict."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

from fakes import FakeJudge
from fastapi.testclient import TestClient
from shop import CONTEXT, DUNNO, GOOD, GROUNDING, INVENTED, cases

from adjudge import JudgeError, evaluate
from adjudge.models import FallbackModel
from adjudge.store import load_run
from adjudge.test_case import LLMTestCase
from adjudge.viewer.app import create_app


def test_every_report_shows_the_one_verdict(cli):
    cli(*cases([GOOD] * 12), *GROUNDING, "-o", "base.json")
    outputs = [part for end in ("md", "html", "xml", "json") for part in ("-o", f"pr.{end}")]
    command = cases([GOOD] * 4 + [INVENTED] * 8)
    code, printed = cli(*command, *GROUNDING, "--baseline", "base.json", *outputs)
    stored = load_run("latest")
    assert (code, stored.success, stored.gate) == (1, False, load_run("pr.json").gate)
    assert cli("runs", "export", "latest", "later.md")[0] == 0
    again, compared = cli("compare", "base.json", "latest", "-o", "c.md", "-o", "c.html")
    viewer = TestClient(create_app(), base_url="http://localhost").get("/runs/latest").text
    files = [Path(name).read_text("utf-8") for name in ("pr.md", "pr.html", "c.html")]
    for text in (printed, compared, viewer, *files):
        for part in ("Gate failed", "fell significantly", "-0.667", "8 cases newly fail", "q11"):
            assert part in text
    assert again == 1 and str(stored.verdict) in Path("pr.xml").read_text("utf-8")
    assert Path("c.md").read_bytes() == Path("later.md").read_bytes() == Path("pr.md").read_bytes()
    assert files[0].index("Gate failed") < files[0].index("newly fail") < files[0].index("Mean")


def test_junit_and_csv_are_not_green_when_the_gate_is_red(cli):
    cli(*cases([GOOD, DUNNO, DUNNO]), *GROUNDING, "-o", "out.xml")
    assert ElementTree.parse("out.xml").getroot().get("failures") == "1"
    cli(*cases([GOOD, ""]), "-m", "faithfulness", "-o", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[1]["case_success"], rows[1]["case_failure"]) == ("false", "The answer is blank.")


def test_compare_and_calibrate_say_that_a_run_was_interrupted(cli):
    cli(*cases([GOOD, INVENTED], label=[1, 0]), *GROUNDING, "-o", "whole.json")
    whole = json.loads(Path("whole.json").read_text())
    Path("cut.json").write_text(json.dumps(whole | {"stopped": "Interrupted.", "gate": None}))
    for pair in (("cut.json", "whole.json"), ("whole.json", "cut.json")):
        code, printed = cli("compare", *pair)
        assert code == 3 and "is unfinished" in printed
    assert "unfinished" in cli("calibrate", "cut.json")[1]


def test_a_run_is_labelled_with_the_judge_that_answered(capsys, judge):
    from adjudge.metrics import FaithfulnessMetric

    class Primary(FakeJudge):
        def get_model_name(self):
            return "primary"

    metric = FaithfulnessMetric(model=FallbackModel(Primary(JudgeError("Down.")), judge))
    evaluate([LLMTestCase("q", GOOD, retrieval_context=[CONTEXT])], metric, save=True, display=True)
    viewer = TestClient(create_app(), base_url="http://localhost").get("/runs/latest").text
    assert "Judge: fake-1;" in capsys.readouterr().out
    assert "Judge: fake-1;" in viewer and "primary" not in viewer


def test_a_forced_unfinished_baseline_is_named_in_every_report(cli):
    cli(*cases([GOOD]), *GROUNDING, "-o", "base.json")
    whole = json.loads(Path("base.json").read_text())
    Path("base.json").write_text(json.dumps(whole | {"stopped": "Interrupted."}))
    forced = "--baseline", "base.json", "--force", "-o", "pr.md", "-o", "pr.html"
    printed = cli(*cases([GOOD]), *GROUNDING, *forced)[1]
    for text in (printed, *(Path(name).read_text("utf-8") for name in ("pr.md", "pr.html"))):
        assert "The baseline is unfinished: " in text
