import json

import pytest
from standin import Response

from adjudge.cli import main
from adjudge.dataset import load_cases

HOURS, CAFE = "The shop opens at nine every day.", "The café sells tea and cake."
PAIRS = {
    HOURS: [("When does it open?", "At nine."), ("Is parking free?", "It is MADE UP.")],
    CAFE: [("when does it  open", "At nine."), ("What is sold?", "Tea and cake.")],
}


def respond(request):
    text = json.dumps(request.body, ensure_ascii=False)
    if "<passage>" in text:
        pairs = PAIRS[HOURS if HOURS in text else CAFE]
        return {"pairs": [{"question": question, "answer": answer} for question, answer in pairs]}
    verdict = "unsupported" if "MADE UP" in text else "supported"
    return {"1": {"quote": "", "reason": "So.", "verdict": verdict}}


@pytest.fixture
def generate(tmp_path, monkeypatch, standin):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text(HOURS, "utf-8")
    (tmp_path / "docs/b.txt").write_text(CAFE, "utf-8")
    standin.respond = respond

    def run(*arguments, model=("--model", "local:m", "--base-url", standin.base_url)):
        with pytest.raises(SystemExit) as stop:
            main(["generate", "docs", *model, *arguments])
        return stop.value.code

    return run


@pytest.mark.parametrize("name", ["goldens.jsonl", "sets/goldens.csv"])
def test_it_keeps_supported_new_questions_and_marks_them(generate, capsys, name):
    assert generate("-o", name) == 0
    goldens = load_cases(name)
    assert [(case.input, case.expected_output, case.context) for case in goldens] == [
        ("When does it open?", "At nine.", [HOURS]),
        ("What is sold?", "Tea and cake.", [CAFE]),
    ]
    assert all(case.tags == ["model-written"] for case in goldens)
    assert goldens[1].metadata == {"source_file": "b.txt", "line": 1, "written_by": "m"}
    assert "1 as duplicates and 1 as unsupported. 6 calls" in capsys.readouterr().out


def test_scenarios_are_written_to_a_file_that_loads(generate, standin):
    standin.respond = lambda asked: None
    assert generate("--kind", "conversation", "--instructions", "In Dutch.", "-o", "s.csv") == 0
    [golden] = load_cases("s.csv")
    assert (golden.turns, golden.context, bool(golden.scenario)) == ([], [HOURS], True)
    assert "In Dutch." in standin.requests[0].prompt


def test_existing_work_and_bad_names_are_refused_before_any_call(generate, tmp_path, standin):
    (file := tmp_path / "goldens.jsonl").write_text("mine")
    assert generate() == generate("-o", "goldens.doc") == 2
    assert (file.read_text(), len(standin.requests)) == ("mine", 0)
    assert generate("--force", "--passages", "1") == 0
    assert len(load_cases(file)) == 1


def test_a_failed_passage_is_reported_and_the_rest_are_kept(generate, standin, capsys):
    standin.respond = lambda asked: (
        Response(status=400) if "cake" in str(asked.body) else respond(asked)
    )
    assert generate() == 3
    assert len(load_cases("goldens.jsonl")) == 1
    assert "b.txt, line 1" in capsys.readouterr().out


def test_a_bad_key_stops_the_work_and_replaces_nothing(generate, standin, tmp_path):
    (file := tmp_path / "goldens.jsonl").write_text("mine")
    standin.respond = lambda asked: Response(status=401)
    assert generate("--force", "--max-concurrent", "1") == 3
    assert (file.read_text(), len(standin.requests)) == ("mine", 1)


def test_it_says_that_it_needs_an_llm(generate, capsys, tmp_path):
    assert generate(model=()) == 2
    assert "needs an LLM" in capsys.readouterr().err
    assert not (tmp_path / "goldens.jsonl").exists()
