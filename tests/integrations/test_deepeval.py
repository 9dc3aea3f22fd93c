import asyncio
import base64
import gc
import warnings

import pytest
from standin import Response

from adjudge import InputError, JudgeError, evaluate
from adjudge._internal.cases import as_case
from adjudge.compat.cases import their_case
from adjudge.integrations.dspy import create_metrics_function
from adjudge.metrics import AnswerRelevancyMetric
from adjudge.models import LocalModel, ScriptedModel
from adjudge.refine import refine
from adjudge.spans import Span
from adjudge.test_case import ConversationalTestCase, LLMTestCase, MLLMImage, ToolCall, Turn

PIXELS = base64.b64encode(b"not really a picture").decode()
RAG = {"input": "Where?", "actual_output": "In Paris.", "retrieval_context": ["It is in Paris."]}


@pytest.fixture(autouse=True)
def de(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # DeepEval writes where it runs.
    import deepeval.metrics
    import deepeval.models
    import deepeval.test_case

    return deepeval


@pytest.fixture
def wrap(de):
    from adjudge.integrations.deepeval import DeepEvalLLMWrapper

    return DeepEvalLLMWrapper


@pytest.fixture
def chain(wrap, standin):
    """Its primary is down."""

    def respond(request):
        if request.model == "down":
            return Response(status=503)
        rating = Response(
            {"reason": "Fine.", "score": 8}, probabilities={"8": {"8": 0.5, "6": 0.5}}
        )
        return rating if request.body.get("logprobs") else None

    standin.respond = respond
    prices = {"cost_per_input_token": 1e-6, "cost_per_output_token": 2e-6}
    down = LocalModel("down", base_url=standin.base_url, max_retries=0)
    return wrap(down, [LocalModel("up", base_url=standin.base_url, **prices)])


def g_eval(de, model, **options):
    params = [de.test_case.SingleTurnParams.ACTUAL_OUTPUT]
    return de.metrics.GEval("Clear", params, "Is it clear?", model=model, **options)


def answered(standin):
    return [request for request in standin.requests if request.model == "up"]


@pytest.mark.parametrize("async_mode", [True, False])
def test_their_metrics_score_through_our_chain_and_then_in_our_run(de, chain, standin, async_mode):
    case = de.test_case.LLMTestCase(**RAG)
    metrics = [
        g_eval(de, chain, async_mode=async_mode),
        de.metrics.FaithfulnessMetric(model=chain, async_mode=async_mode),
    ]
    with asyncio.Runner():
        scores = [metric.measure(case, _show_indicator=False) for metric in metrics]
    assert scores == pytest.approx([0.7, 1])
    assert chain.winning_invoker.get_model_name() == "up"
    assert isinstance(chain, de.models.DeepEvalBaseLLM)
    calls = len(answered(standin))
    run = evaluate([case, LLMTestCase(**RAG)], metrics)
    for result in run.test_results:
        assert [data.score for data in result.metrics_data] == pytest.approx(scores)
    assert list(run.summary) == ["Clear [GEval]", "Faithfulness"]
    assert len(answered(standin)) == calls and run.usage.cached_calls


def test_a_raw_reply_has_logprobs_and_its_true_cost(chain):
    reply, cost = asyncio.run(chain.a_generate_raw_response("Rate it.", top_logprobs=3))
    assert reply.choices[0].logprobs.content[0].top_logprobs[0].token
    assert cost == pytest.approx(
        reply.usage.prompt_tokens * 1e-6 + reply.usage.completion_tokens * 2e-6
    )
    assert cost > 0 and chain.generate_raw_response("Rate it.", top_logprobs=3)[1] == 0


def test_an_unreadable_rating_is_asked_for_again(de, wrap, standin):
    standin.script("I would rather not.", {"reason": "Fine.", "score": 10})
    judge = wrap(LocalModel("m", base_url=standin.base_url))
    assert evaluate([LLMTestCase(**RAG)], [g_eval(de, judge, evaluation_steps=["Read."])]).success


def test_a_run_keeps_cost_model_and_evidence_and_leaves_no_trace(de, chain, standin, capfd):
    metrics = [g_eval(de, chain), de.metrics.FaithfulnessMetric(model=chain)]
    cases = [LLMTestCase(**RAG | {"actual_output": f"Answer {n}."}) for n in range(6)]
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        run = evaluate(cases, metrics, cache=False)
        gc.collect()
    assert not [warning for warning in caught if "event loop" in str(warning.message)]
    faithful = run.test_results[0].metrics_data[1]
    assert faithful.evaluation_model == "up" and faithful.evaluation_cost > 0
    assert [(item.verdict, item.ok) for item in faithful.evidence] == [("yes", True)] * 2
    assert len(answered(standin)) == 1 + 6 * (1 + 4)  # The steps are written once.
    assert run.metrics[0].options["inner"]["evaluation_steps"]
    assert [metric.score for metric in metrics] == [None, None]
    assert metrics[0].evaluation_steps is None and capfd.readouterr() == ("", "")


def test_their_own_judge_serves_their_metric_and_ours(de, standin):
    prices = {"cost_per_input_token": 1e-6, "cost_per_output_token": 2e-6}
    judge = de.models.OpenAIModel("gpt-4o-mini", api_key="k", base_url=standin.base_url, **prices)
    metrics = [de.metrics.AnswerRelevancyMetric(model=judge), AnswerRelevancyMetric(model=judge)]
    for data in evaluate([LLMTestCase(**RAG)], metrics).test_results[0].metrics_data:
        assert (data.score, data.evaluation_model) == (1, "gpt-4o-mini")
        assert data.evaluation_cost > 0
    standin.respond = lambda request: Response(status=401)
    run = evaluate([LLMTestCase(**RAG)] * 3, metrics[:1], max_concurrent=1)
    assert run.cases.errors == 3 and "401" in run.stopped


def test_an_async_only_judge_works(de, wrap):
    class AsyncOnly(wrap):
        def generate(self, *args, **kwargs):
            raise NotImplementedError

        async def a_generate(self, prompt, schema=None):
            return await self.chain.a_generate(prompt, schema)

    metric = de.metrics.FaithfulnessMetric(model=AsyncOnly(ScriptedModel()))
    assert evaluate([LLMTestCase(**RAG)], [metric]).success


def test_missing_fields_and_old_versions_are_refused_before_any_call(de, wrap, monkeypatch):
    model = ScriptedModel()
    metric = de.metrics.FaithfulnessMetric(model=wrap(model))
    with pytest.raises(InputError, match="retrieval_context"):
        evaluate([LLMTestCase(**RAG), LLMTestCase("q", "a")], [metric])
    with pytest.raises(InputError, match="actual_output"):
        evaluate([LLMTestCase("q")], [g_eval(de, wrap(model))])
    with pytest.raises(InputError, match="ConversationalTestCase"):
        evaluate([LLMTestCase(**RAG)], [de.metrics.TurnRelevancyMetric(model=wrap(model))])
    monkeypatch.setattr(de, "__version__", "3.10.2")
    with pytest.raises(InputError, match=r"deepeval>=4\.3\.1"):
        evaluate([LLMTestCase(**RAG)], [metric])
    assert not model.requests


def test_their_metrics_drive_refinement_and_dspy(de, wrap):
    metric = de.metrics.FaithfulnessMetric(model=wrap(ScriptedModel()))
    assert refine("It is in Paris.", metrics=[metric], model=ScriptedModel("Paris.")).score == 1
    pair = {"question": "q"}, {"answer": "A.", "retrieved_context": ["A."]}
    assert create_metrics_function([metric])(*pair) == 1
    metric = de.metrics.FaithfulnessMetric(model=wrap(ScriptedModel(JudgeError("down"))))
    with pytest.raises(JudgeError, match="down"):
        create_metrics_function([metric])(*pair)


def test_tools_turns_and_images_convert_both_ways(de):
    image = MLLMImage(PIXELS, "image/png")
    tools = [ToolCall("search", output=[1], input_parameters={"q": "x"})]
    cases = [
        LLMTestCase(f"See {image}", "a", None, ["c"], [str(image)], tools, tools, tags=["t"]),
        ConversationalTestCase(
            [Turn("user", f"See {image}"), Turn("assistant", "a", ["c"], tools)],
            scenario="s",
            metadata={"id": 1},
        ),
    ]
    for case in cases:
        theirs = their_case(case)
        assert type(theirs) is getattr(de.test_case, type(case).__name__) and theirs.multimodal
        assert as_case(theirs) == case and as_case(theirs).images == [image]


def test_a_path_in_their_image_tag_stays_text(de, wrap, tmp_path):
    (tmp_path / "private.png").write_bytes(b"private")
    tag = f"[DEEPEVAL:IMAGE:{tmp_path / 'private.png'}]"
    assert not their_case(LLMTestCase("q", tag)).multimodal
    assert not as_case(de.test_case.LLMTestCase(input=tag)).images
    model = ScriptedModel()
    wrap(model).generate(f"{tag} {de.test_case.MLLMImage(PIXELS, 'image/png')}")
    assert [type(part) for part in model.requests[0].messages[0].parts] == [str, MLLMImage]


def test_their_goldens_and_the_fields_that_we_lack_are_kept(de):
    class Quick(de.metrics.BaseMetric):
        threshold = 0.5

        async def a_measure(self, test_case):
            return float(test_case.completion_time < 2)

    case = de.test_case.LLMTestCase(input="q", completion_time=1)
    assert evaluate([case], [Quick()]).summary["Quick"].mean == 1
    from deepeval.dataset import Golden

    assert as_case(Golden(input="q", additional_metadata={"id": "g"})).id == "g"


def test_their_agent_metrics_get_tools_and_the_trace(de, wrap):
    model = ScriptedModel()
    trace = [Span(id="1", name="agent"), Span(id="2", parent_id="1", name="lookup_order")]
    case = LLMTestCase("q", "a", tools_called=[ToolCall("x")], expected_tools=[ToolCall("y")])
    case.trace = trace
    kinds = de.metrics.ToolCorrectnessMetric, de.metrics.StepEfficiencyMetric
    run = evaluate([case], [kind(model=wrap(model)) for kind in kinds])
    assert [data.score for data in run.test_results[0].metrics_data] == [0, 1]
    assert "lookup_order" in model.prompts[-1]


def test_cases_walk_their_decision_graph_at_once_without_mixing(de, wrap):
    from deepeval.metrics.dag import BinaryJudgementNode, DeepAcyclicGraph

    async def verdict(request):
        await asyncio.sleep(0.02)
        return {"verdict": "GOOD" in str(request.messages), "reason": "So it is."}

    params = [de.test_case.SingleTurnParams.ACTUAL_OUTPUT]
    node = BinaryJudgementNode(criteria="Fine?", evaluation_params=params)
    node.add_verdict(verdict=True, score=10)
    node.add_verdict(verdict=False, score=0)
    judge = wrap(ScriptedModel(verdict))
    metric = de.metrics.DAGMetric("d", DeepAcyclicGraph([node]), judge, include_reason=False)
    run = evaluate([LLMTestCase("q", text) for text in ["GOOD", "bad"] * 3], [metric])
    assert [result.metrics_data[0].score for result in run.test_results] == [1, 0] * 3
