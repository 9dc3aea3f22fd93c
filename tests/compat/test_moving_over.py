import sys
from pathlib import Path

import pytest

import adjudge.metrics
from adjudge import CacheConfig, DisplayConfig, ErrorConfig, InputError, assert_test, evaluate
from adjudge.dataset import Golden
from adjudge.metrics import AnswerRelevancyMetric, BaseMetric, ExactMatchMetric
from adjudge.models import DeepEvalBaseLLM, GPTModel, LiteLLMModel, LocalModel
from adjudge.test_case import (
    ConversationalTestCase,
    LLMTestCase,
    MLLMImage,
    RetrievedContextData,
    ToolCall,
    ToolCallType,
    Turn,
)
from adjudge.utils import convert_to_multi_modal_array

SCORED = {
    "rag": {"Faithfulness", "Contextual Precision", "Turn Faithfulness", "Turn Contextual Recall"},
    "agents": {"Argument Correctness"},
    "chatbots": {
        "Role Adherence",
        "Courtesy [Conversational GEval]",
        "Booking [ConversationalDAG]",
    },
}
LOOPS = {
    "rag": ["Faithfulness", "search: Contextual Relevancy", "write: Answer Relevancy"],
    "agents": ["Task Completion"],
}


@pytest.fixture(params=["deepeval", "adjudge"])
def run_program(request, standin, tmp_path, monkeypatch, tracing_off_afterwards):
    """Runs a program that was written for DeepEval, as it is or with its imports changed."""
    monkeypatch.chdir(tmp_path)
    for name in ("STANDIN_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, standin.base_url)
    for name in ("ADJUDGE_MODEL", "OPENAI_MODEL_NAME"):
        monkeypatch.setenv(name, "gpt-4.1")
    monkeypatch.setenv("OPENAI_API_KEY", "k")

    def respond(asked):  # DeepEval's schema for a rating does not bound the score.
        wanted = asked.body.get("response_format")
        rating = '"score"' in asked.prompt and (not wanted or "'score'" in str(wanted))
        return {"reason": "Fine.", "score": 10} if rating else None

    standin.respond = respond

    def run(name):
        source = Path(__file__).with_name("programs").joinpath(f"{name}.py").read_text("utf-8")
        exec(source.replace("deepeval", request.param), names := {"__name__": "program"})
        return names

    yield run
    if patch := sys.modules.get("deepeval.openai.patch"):  # Its import changed OpenAI's classes.
        patch.unpatch_openai_classes()
        sys.modules.pop("deepeval.openai", None)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_tour_of_deepeval_runs_with_only_its_imports_changed(run_program):
    names = run_program("tour")
    assert len(names["scores"]) == 10 and set(names["scores"].values()) == {1}
    assert names["scores"].keys() >= {"Clear [GEval]", "Short", "Faithfulness", "Contextual Recall"}


@pytest.mark.parametrize("name", SCORED)
def test_a_first_program_runs_with_only_its_imports_changed(run_program, name):
    names = run_program(name)
    results = [data for run in names["runs"] for data in run.test_results[0].metrics_data]
    assert all(data.score is not None and not data.error for data in results)
    assert {data.name for data in results} >= SCORED[name]
    if last_loop := getattr(names.get("dataset"), "result", None):  # Only adjudge keeps it.
        assert last_loop.success and list(last_loop.summary) == LOOPS[name]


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
        DisplayConfig(file_output_dir="results")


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


def test_a_conversations_images_may_be_in_its_scenario():
    image = MLLMImage(dataBase64="c2hvZXM=", mimeType="image/png")
    case = ConversationalTestCase([Turn("user", "Hi")], scenario=f"See {image}.", flaky=True)
    assert (case.images, case.flaky) == ([image], True)
    assert convert_to_multi_modal_array(case.scenario) == ["See ", image, "."]


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("openai/gpt-4.1", "gpt-4.1"),
        ("gpt-4.1", "gpt-4.1"),
        ("together_ai/meta/llama", "meta/llama"),
        ("litellm_proxy/team-judge", "team-judge"),
        ("hosted_vllm/qwen", "qwen"),
        ("cohere/command-r", "cohere/command-r"),
    ],
)
def test_litellms_names_reach_the_service(standin, name, sent):
    standin.respond = lambda asked: asked.body["model"]
    model = LiteLLMModel(model=name, api_key="k", api_base=standin.base_url, temperature=0)
    assert model.generate("Who are you?") == sent
    assert isinstance(model, DeepEvalBaseLLM) and isinstance(GPTModel("m"), DeepEvalBaseLLM)


def test_a_service_that_only_litellm_knows_is_refused():
    with pytest.raises(InputError, match="LiteLLM proxy"):
        LiteLLMModel("cohere/command-r")


def test_the_wrapper_keeps_its_judges_and_takes_other_keywords(standin):
    from adjudge.integrations.deepeval import DeepEvalLLMWrapper

    first, second = (LocalModel(name, base_url=standin.base_url) for name in "ab")
    wrapper = DeepEvalLLMWrapper(first, [second])
    assert (wrapper.lm_invoker, wrapper.fallback_lms) == (first, [second])
    standin.script("Hello.")
    reply, _ = wrapper.generate_raw_response("Hi", top_logprobs=2, temperature=0)
    assert reply.choices[0].message.content == "Hello."
