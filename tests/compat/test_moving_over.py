from pathlib import Path

import pytest

import adjudge.metrics
from adjudge import CacheConfig, DisplayConfig, ErrorConfig, InputError, assert_test, evaluate
from adjudge.dataset import Golden
from adjudge.metrics import AnswerRelevancyMetric, BaseMetric, ExactMatchMetric
from adjudge.models import LocalModel
from adjudge.test_case import LLMTestCase, RetrievedContextData, ToolCall, ToolCallType, Turn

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
    metrics = [AnswerRelevancyMetric(model=LocalModel("m", base_url=standin.base_url))]
    cases = [LLMTestCase("q", "Yes."), LLMTestCase("q")]
    skipping = {"error_config": ErrorConfig(skip_on_missing_params=True)}
    calls = [
        evaluate(cases, metrics, cache_config=CacheConfig(use_cache=use), **skipping).usage.calls
        for use in (True, True, False)
    ]
    assert calls == [1, 0, 1] and not any(capsys.readouterr())
    evaluate(cases[:1], metrics, display_config=DisplayConfig())
    assert "Answer Relevancy" in "".join(capsys.readouterr())
    with pytest.raises(InputError, match="`output` file"):
        DisplayConfig(results_folder="results")


def test_what_is_missing_says_what_to_do_instead():
    assert getattr(adjudge.metrics, "NopeMetric", None) is None
    with pytest.raises(InputError, match="task=your_app"):
        assert_test(golden=Golden("q"))


def test_a_star_import_gives_every_metric_and_case():
    names = {}
    exec("from adjudge.metrics import *; from adjudge.test_case import *", names)
    assert names.keys() >= {"GEval", "BleuMetric", "BaseMetric", "Rubric", "ArenaTestCase"}


def test_assert_test_leaves_the_score_on_the_metric_and_not_in_the_next_case():
    class Adding(BaseMetric):
        def __init__(self):
            self.threshold, self.score = 0.5, 0

        def measure(self, test_case):
            self.score += 0.5

    for metric, score in ((ExactMatchMetric(), 1), (Adding(), 0.5)):
        for _ in range(2):
            assert_test(LLMTestCase("q", "a", "a"), [metric], run_async=False)
            assert (metric.score, metric.success) == (score, True)


def test_cases_and_results_have_deepevals_other_fields():
    turn = Turn("user", "Hi", additional_metadata={"a": 1})
    assert turn.metadata == turn.additional_metadata == {"a": 1}
    found = LLMTestCase("q", retrieval_context=[RetrievedContextData("Text.", "a.md"), "More."])
    assert found.retrieval_context == ["Text.", "More."]
    case = LLMTestCase("q", "a", "b", tools_called=[ToolCall("find", type=ToolCallType.MCP)])
    metrics = [ExactMatchMetric(strict_mode=True, flaky=True), ExactMatchMetric(0)]
    [result] = evaluate([case], metrics).test_results
    assert (result.success, result.conversational, result.turns) == (True, False, None)
    assert [data.strict_mode for data in result.metrics_data] == [True, False]
    assert result.tools_called[0].type == ToolCallType.MCP
