from pathlib import Path

import pytest

PROGRAM = (Path(__file__).parent / "moving_over.py").read_text("utf-8")


@pytest.mark.parametrize("package", ["deepeval", "adjudge"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_deepeval_program_runs_with_only_its_imports_changed(
    package, standin, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STANDIN_URL", standin.base_url)
    monkeypatch.setattr("adjudge.spans.opener", None)
    monkeypatch.setattr("adjudge.tracing.export.destination", None)

    def respond(request):  # DeepEval's schema for a rating does not bound the score.
        return {"reason": "Fine.", "score": 10} if '"score"' in request.prompt else None

    standin.respond = respond
    names = {"__name__": "program"}
    changed = PROGRAM.replace("deepeval.evaluate", "adjudge").replace("deepeval", "adjudge")
    exec(changed if package == "adjudge" else PROGRAM, names)
    assert len(names["scores"]) == 10 and set(names["scores"].values()) == {1}
    assert names["scores"].keys() >= {"Clear [GEval]", "Short", "Faithfulness", "Contextual Recall"}
