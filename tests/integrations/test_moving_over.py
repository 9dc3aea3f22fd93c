from pathlib import Path

import pytest

from adjudge import CacheConfig, DisplayConfig, ErrorConfig, InputError, assert_test, evaluate
from adjudge.dataset import Golden
from adjudge.metrics import BiasMetric
from adjudge.models import LocalModel
from adjudge.test_case import LLMTestCase

PROGRAM = (Path(__file__).parent / "moving_over.py").read_text("utf-8")


@pytest.mark.parametrize("package", ["deepeval", "adjudge"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_deepeval_program_runs_with_only_its_imports_changed(
    package, standin, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STANDIN_URL", standin.base_url)

    def respond(request):  # DeepEval's schema for a rating does not bound the score.
        return {"reason": "Fine.", "score": 10} if '"score"' in request.prompt else None

    standin.respond = respond
    names = {"__name__": "program"}
    exec(PROGRAM.replace("deepeval", package), names)
    assert len(names["scores"]) == 10 and set(names["scores"].values()) == {1}
    assert names["scores"].keys() >= {"Clear [GEval]", "Short", "Faithfulness", "Contextual Recall"}


def test_config_objects_take_effect_or_are_refused(standin, capsys):
    metrics = [BiasMetric(model=LocalModel("m", base_url=standin.base_url))]
    cases = [LLMTestCase("q", "Yes."), LLMTestCase("q")]
    skipping = {"error_config": ErrorConfig(skip_on_missing_params=True)}
    calls = [
        evaluate(cases, metrics, cache_config=CacheConfig(use_cache=use), **skipping).usage.calls
        for use in (True, True, False)
    ]
    assert calls == [1, 0, 1] and not any(capsys.readouterr())
    evaluate(cases[:1], metrics, display_config=DisplayConfig())
    assert "Bias" in "".join(capsys.readouterr())
    with pytest.raises(InputError, match="`output` file"):
        DisplayConfig(results_folder="results")


def test_what_is_missing_says_what_to_do_instead():
    with pytest.raises(ImportError, match=r"import it from deepeval\.metrics"):
        from adjudge.metrics import PlanQualityMetric  # noqa: F401
    with pytest.raises(InputError, match="task=your_app"):
        assert_test(golden=Golden("q"))


def test_a_star_import_gives_every_metric_and_case():
    names = {}
    exec("from adjudge.metrics import *; from adjudge.test_case import *", names)
    assert names.keys() >= {"GEval", "BleuMetric", "BaseMetric", "Rubric", "ArenaTestCase"}
