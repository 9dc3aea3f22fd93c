"""`evals_iterator`, `assert_test(golden=...)`, and the blocks and clients that go with them."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from adjudge import AsyncConfig, InputError
from adjudge.anthropic import Anthropic
from adjudge.dataset import EvaluationDataset, Golden, get_current_golden
from adjudge.metrics import ExactMatchMetric, FaithfulnessMetric, metric
from adjudge.models import ScriptedModel
from adjudge.openai import AsyncOpenAI, OpenAI
from adjudge.spans import awaiting_task, current_recording
from adjudge.tracing import (
    LlmSpanContext,
    next_agent_span,
    next_tool_span,
    observe,
    trace,
    update_current_trace,
)

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.usefixtures("tracing_off_afterwards")


def dataset(*pairs):
    return EvaluationDataset([Golden(text, expected_output=answer) for text, answer in pairs])


def outcomes(data):
    return [{m.name: m.error or m.score for m in r.metrics_data} for r in data.result.test_results]


def watcher(seen):
    return metric(name="watch")(lambda case: seen.append(case) or 1)


def test_each_golden_is_scored_on_its_own_call_even_if_inputs_repeat(capsys):
    answers = iter(["a", "x" * 20_000, "wrong"])
    app = observe(lambda text: observe(lambda: next(answers))())
    data = dataset(("q", "a"), ("q", "x" * 20_000), ("q", "c"))
    for golden in data.evals_iterator([ExactMatchMetric()]):
        assert get_current_golden() is golden
        app(golden.input)
    assert [row["Exact Match"] for row in outcomes(data)] == [1, 1, 0]
    assert not data.result.success and "Exact Match" in "".join(capsys.readouterr())
    assert get_current_golden() is current_recording() is None


def test_an_application_that_is_not_traced_or_fails_never_passes():
    @observe
    def app(text):
        if text == "fails":
            raise OSError("down")
        return "a"

    data = dataset(("works", "a"), ("skipped", "a"), ("fails", "a"))
    for golden in data.evals_iterator([ExactMatchMetric()]):
        if golden.input != "skipped":
            app("works")
        if golden.input == "fails":
            with pytest.raises(OSError):
                app(golden.input)
    works, skipped, fails = (row["Exact Match"] for row in outcomes(data))
    assert works == 1 and "Nothing was traced" in skipped and "nothing to score" in fails


def test_the_application_may_give_the_reference_and_the_metrics():
    @observe
    def app(text):
        with trace(expected_output="a", metrics=[ExactMatchMetric()]), ThreadPoolExecutor() as pool:
            pool.submit(update_current_trace, output="a").result()
        return object()

    data = dataset(("q", None))
    for golden in data.evals_iterator([ExactMatchMetric()]):
        app(golden.input)
    assert outcomes(data) == [{"Exact Match": 1, "trace: Exact Match": 1}]


def test_tasks_made_with_no_event_loop_run_within_the_limit():
    running, most, create_task = set(), [], asyncio.create_task

    @observe
    async def app(text):
        running.add(text)
        await asyncio.sleep(0)
        most.append(len(running))
        running.remove(text)
        return str(10 // int(text))

    data = dataset(("1", "10"), ("0", "?"), ("2", "5"), ("5", "3"))
    config = AsyncConfig(max_concurrent=2)
    for golden in data.evals_iterator([ExactMatchMetric()], async_config=config):
        data.evaluate(asyncio.create_task(app(golden.input)))
    first, failed, *rest = (row["Exact Match"] for row in outcomes(data))
    assert (first, rest, max(most)) == (1, [1, 0], 2) and "ZeroDivisionError" in failed
    assert asyncio.create_task is create_task and not awaiting_task


async def test_the_loop_may_await_in_a_running_event_loop():
    @observe
    async def app(text):
        return text

    data = dataset(("a", "a"), ("b", "b"))
    for golden in data.evals_iterator([ExactMatchMetric()]):
        data.evaluate(task := asyncio.create_task(app(golden.input)))
        if golden.input == "a":
            await task
    awaited, left = (row["Exact Match"] for row in outcomes(data))
    assert awaited == 1 and "had not finished" in left
    await task


def test_a_loop_that_is_left_or_cannot_work_scores_nothing():
    data, create_task = dataset(("q", "a"), ("r", "b")), asyncio.create_task
    for _ in data.evals_iterator([ExactMatchMetric()]):
        break
    assert data.result is current_recording() is None and asyncio.create_task is create_task
    with pytest.raises(InputError, match="Give metrics"):
        list(data.evals_iterator())
    with pytest.raises(InputError, match="LLM"):
        next(data.evals_iterator(["toxicity"]))
    with pytest.raises(InputError, match="no goldens"):
        next(EvaluationDataset().evals_iterator([FaithfulnessMetric(model=ScriptedModel())]))


def test_a_next_span_block_reaches_one_span_and_says_if_it_reached_none():
    seen, data = [], dataset(("q", None))
    agent = observe(type="agent", name="agent")(lambda text: text.upper())
    for _ in data.evals_iterator():
        with next_agent_span(metrics=[watcher(seen)], expected_output="A", available_tools=["x"]):
            agent("a"), agent("b")
        with next_tool_span(metrics=[watcher(seen)]):
            agent("c")
    [row] = outcomes(data)
    assert [(case.actual_output, case.expected_output) for case in seen] == [("A", "A")]
    assert row["agent: watch"] == 1 and "No tool span" in row["tool: watch"]


def test_the_clients_trace_each_call(standin):
    standin.respond = lambda request: "At nine."
    settings = {"api_key": "sk-canary", "base_url": standin.base_url}
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "When?"}]
    anthropic = Anthropic(api_key="sk-canary", base_url=standin.base_url.removesuffix("/v1"))

    async def ask():
        async with AsyncOpenAI(**settings) as client:
            await client.chat.completions.create(model="m", messages=messages)

    seen, data = [], dataset(("When?", "At nine."))
    for _ in data.evals_iterator([ExactMatchMetric()]):
        with trace(llm_span_context=LlmSpanContext(metrics=[watcher(seen)])):
            client = OpenAI(**settings).with_options(max_retries=0)
            reply = client.chat.completions.create(model="m", messages=messages)
            asyncio.run(ask())
            anthropic.messages.create(model="m", max_tokens=9, messages=messages[1:])
    assert reply.choices[0].message.content == "At nine."
    assert [(case.input, case.actual_output) for case in seen] == [("When?", "At nine.")] * 3
    assert data.result.success and "sk-canary" not in repr(data.result.test_results)


def test_assert_test_scores_what_its_own_test_traced(pytester):
    pytester.makepyfile(
        """
        from adjudge import assert_test, log_hyperparameters
        from adjudge.dataset import Golden
        from adjudge.tracing import observe

        app = observe(lambda text: text.upper())
        log_hyperparameters(lambda: {"prompt": "v2"})

        def check(text):
            assert_test(golden=Golden(text, expected_output=text.upper()), metrics=["exact-match"])

        def test_right():
            for text in "ab":
                app(text)
                check(text)
            app("c")

        def test_never_called():
            check("c")

        def test_wrong():
            app("d")
            check("e")
        """
    )
    plugins = ["-p", "no:deepeval", "-p", "no:schemathesis"]
    result = pytester.runpytest_subprocess(
        *plugins, "--adjudge-no-save", "--adjudge-output=run.json"
    )
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*Nothing was traced*", "*Exact Match scored 0*"])
    run = json.loads((pytester.path / "run.json").read_text())
    assert run["hyperparameters"] == {"prompt": "v2"}
