import asyncio
import json
from functools import partial

import pytest
from standin import SENTENCE, Response

from adjudge import InputError, assert_test, evaluate
from adjudge.dataset import ConversationalGolden, load_cases, save_cases
from adjudge.metrics import TurnRelevancyMetric, metric
from adjudge.models import LocalModel, ScriptedModel
from adjudge.store import load_run
from adjudge.test_case import ConversationalTestCase, LLMTestCase, ToolCall, Turn
from adjudge.tracing import observe, update_current_trace

GOLDEN = ConversationalGolden(
    scenario="A late order.",
    expected_outcome="They learn it is FRIDAY.",
    user_description="Hurried",
    context=["HIDDEN CONTEXT"],
)


@metric(fields=["turns"])
def anything(case):
    return True


def echo(turns):
    return f"Heard {len(turns)}: {turns[-1].content}"


def user(*later):
    return ScriptedModel({"message": "Hi"}, *later)


def goes_on(text):
    return {"status": "continue", "message": text}


def said(result):
    return [turn.content for turn in result.turns]


def script(*texts):
    return ConversationalGolden(user_turns=texts)


def play(golden, task=echo, **options):
    return evaluate([golden], [anything], task=task, **options).test_results[0]


@pytest.mark.parametrize("status", ["goal_met", "gave_up"])
def test_the_user_talks_until_it_is_done_with_one_call_a_turn(status):
    model = user(goes_on("And?"), {"status": status, "message": "Bye"})
    run = evaluate([GOLDEN], [anything], task=echo, user_model=model)
    [result] = run.test_results
    assert said(result) == ["Hi", "Heard 1: Hi", "And?", "Heard 3: And?"]
    assert result.metadata == {"ended_by": status.replace("_", " ")}
    assert (run.success, run.usage.calls, GOLDEN.turns) == (True, 3, [])


def test_the_user_sees_the_goal_only_once_it_may_stop_and_never_the_context():
    model = user(goes_on("And?"))
    result = play(GOLDEN, user_model=model, max_turns=3)
    assert (len(result.turns), result.metadata["ended_by"]) == (6, "turn limit")
    assert ["FRIDAY" in prompt for prompt in model.prompts] == [False, True, True]
    assert all("Hurried" in prompt and "HIDDEN" not in prompt for prompt in model.prompts)


def test_the_first_judge_plays_the_user_and_a_second_run_is_cached(standin):
    judge = TurnRelevancyMetric(model=LocalModel("m", base_url=standin.base_url))
    heard = []
    runs = [evaluate([GOLDEN], [anything, judge], task=lambda t: heard.append(t) or "Yes.")]
    runs += [evaluate([GOLDEN], [anything, judge], task=lambda t: heard.append(t) or "Yes.")]
    assert [(run.usage.calls, run.usage.cached_calls) for run in runs] == [(3, 0), (0, 3)]
    assert (len(standin.requests), len(heard)) == (3, 2)


def test_without_an_llm_a_scenario_is_refused_before_the_bot_is_called():
    heard = []
    with pytest.raises(InputError, match="user_model"):
        evaluate([script("Hi"), GOLDEN], [anything], task=heard.append)
    assert heard == []


def test_a_script_needs_no_model_and_replaces_recorded_replies():
    roles = ["assistant", "user", "assistant", "user", "assistant"]
    texts = ["Welcome", "a", "stale", "b", "stale"]
    recorded = ConversationalTestCase(list(map(Turn, roles, texts)), scenario="Described.")
    result = play(recorded, max_turns=1)
    assert said(result) == ["Welcome", "a", "Heard 2: a", "b", "Heard 4: b"]


def test_a_scenario_goes_on_from_its_opening_line():
    golden = ConversationalGolden("A late order.", user_turns=["Hello"])
    model = ScriptedModel(goes_on("And?"), {"status": "goal_met", "message": ""})
    assert said(play(golden, user_model=model))[::2] == ["Hello", "And?"]


def test_a_failure_keeps_its_turns_and_stops_no_other_conversation():
    def bot(input):
        return {"a": "fine"}[input]

    run = evaluate([script("a", "b", "a"), script("a")], [anything], task=bot, save=True)
    broken, fine = load_run(run.run_id).test_results
    assert said(broken) == ["a", "fine", "b"]
    assert broken.metrics_data[0].error == "The task failed: KeyError: 'b'"
    assert (fine.success, run.verdict.exit_code) == (True, 3)


@pytest.mark.parametrize(
    ("script", "turns"), [([{"message": " "}], 0), ([{"message": "Hi"}, goes_on("")], 2)]
)
def test_a_user_with_nothing_to_say_is_an_error_that_is_stored(script, turns, tmp_path):
    run = evaluate([GOLDEN], [anything], task=echo, user_model=ScriptedModel(*script), save=True)
    [result] = load_run(run.run_id).test_results
    assert len(result.turns) == turns
    assert result.metrics_data[0].error.startswith("The simulated user failed")
    run.export(tmp_path / "run.html")
    assert "A late order." in (tmp_path / "run.html").read_text("utf-8")


def test_a_bad_key_for_the_user_stops_the_run(standin):
    standin.respond = lambda request: Response(status=401)
    model = LocalModel("m", base_url=standin.base_url)
    run = evaluate([GOLDEN] * 4, [anything], task=echo, user_model=model, max_concurrent=1)
    assert (bool(run.stopped), run.cases.errors, len(standin.requests)) == (True, 4, 1)


def test_a_blank_reply_midway_fails_the_conversation():
    result = play(script("a", "b", "c"), lambda input: " " if input == "b" else "Yes.")
    assert (result.success, result.metadata["ended_by"]) == (False, "blank reply")


def test_conversations_overlap_up_to_the_limit_each_in_its_own_thread():
    active, peak, threads = set(), [], {}

    async def bot(input, thread_id):
        threads.setdefault(thread_id, []).append(input)
        active.add(thread_id)
        peak.append(len(active))
        await asyncio.sleep(0.01)
        active.discard(thread_id)
        return "Yes."

    goldens = [script(f"{n}a", f"{n}b") for n in range(6)]
    assert evaluate(goldens, [anything], task=bot, max_concurrent=3).success
    assert max(peak) == 3
    assert sorted(threads.values()) == [[f"{n}a", f"{n}b"] for n in range(6)]


def annotated(utterance: str):
    return utterance


def meddling(turns):
    turns[0].content = "changed"
    return str(len(turns))


@pytest.mark.parametrize(
    ("bot", "reply"),
    [
        (lambda anything: anything[-1].content, "b"),
        (annotated, "b"),
        (lambda question, prompt="mine": question + prompt, "bmine"),
        (lambda messages: json.dumps(messages[-1]), '{"role": "user", "content": "b"}'),
        (lambda msg, history: f"{msg} {len(history)}", "b 2"),
        (lambda *, turns, input: f"{input} {len(turns)}", "b 3"),
        (lambda thread_id, input: input, "b"),
        (meddling, "3"),
        (lambda input: Turn("assistant", input), "b"),
        (lambda input: {"role": "assistant", "content": input}, "b"),
        (lambda messages: [*messages, {"role": "assistant", "content": "whole"}], "whole"),
        (lambda input: iter(["str", "eamed"]), "streamed"),
    ],
)
def test_a_bot_gets_what_it_names_and_replies_as_it_likes(bot, reply):
    assert said(play(script("a", "b"), bot))[::3] == ["a", reply]


def test_a_bot_that_hands_back_the_question_is_an_error():
    assert "assistant's reply" in play(script("a"), lambda messages: messages).metrics_data[0].error


def test_the_same_bot_answers_a_single_case_with_its_history():
    case = LLMTestCase("b", expected_output="Heard 2: b", history=[Turn("assistant", "Welcome")])
    assert evaluate([case], ["exact-match"], task=echo).success


def test_each_reply_keeps_its_own_tools_and_the_case_keeps_all_spans():
    @observe
    def bot(input):
        if input == "a":
            update_current_trace(tools_called=[ToolCall("search")], retrieval_context=["doc"])
        return "Yes."

    result = play(script("a", "b"), bot)
    first, second = result.turns[1::2]
    assert (first.tools_called[0].name, first.retrieval_context) == ("search", ["doc"])
    assert not second.tools_called and not second.retrieval_context
    assert [span.name for span in result.spans].count("bot") == 2


def test_opentelemetry_spans_give_each_reply_its_tool_calls():
    from opentelemetry.sdk.trace import TracerProvider

    tracer = TracerProvider().get_tracer("bot")

    def bot(input):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": input}
        with tracer.start_as_current_span("execute_tool", attributes=attributes):
            return "Done."

    replies = play(script("a", "b"), bot).turns[1::2]
    assert [[call.name for call in turn.tools_called] for turn in replies] == [["a"], ["b"]]


def test_a_scenario_that_was_never_played_is_not_scored():
    for measure in (lambda m: evaluate([GOLDEN], [m]), lambda m: m.measure(GOLDEN)):
        with pytest.raises(InputError, match="task"):
            measure(TurnRelevancyMetric(model=ScriptedModel()))
    with pytest.raises(InputError, match="needs a LLMTestCase"):
        evaluate([GOLDEN], ["exact-match"], task=echo, user_model=user())


def test_assert_test_plays_a_golden():
    assert len(assert_test(script("a", "b"), [anything], task=echo).turns) == 4


def test_a_baseline_pairs_scenarios_whose_users_spoke_differently():
    goldens = [ConversationalGolden(f"Scenario {n}") for n in range(3)]

    def run(text, **options):
        model = ScriptedModel({"message": text})
        return evaluate(goldens, [anything], task=echo, user_model=model, max_turns=1, **options)

    assert run("Hello", baseline=run("Hi")).verdict.comparison.pairs == 3


@pytest.mark.parametrize("name", ["goldens.csv", "goldens.jsonl"])
def test_goldens_are_saved_and_loaded(tmp_path, name):
    save_cases([GOLDEN, script("a", "b")], tmp_path / name)
    scenario, scripted = load_cases(tmp_path / name)
    assert (scenario.scenario, scenario.turns) == (GOLDEN.scenario, [])
    assert (scenario.context, said(scripted)) == (GOLDEN.context, ["a", "b"])


@pytest.mark.parametrize("cell", ['"[""a, 1"", ""b""]"', '"a, 1\r\n\r\nb"', "\"['a, 1', 'b']\""])
def test_a_script_in_a_cell_is_a_list_or_a_turn_a_line(tmp_path, cell):
    (file := tmp_path / "s.csv").write_text(f"User Turns,turns\n{cell},[]\n", newline="")
    assert said(load_cases(file)[0]) == ["a, 1", "b"]


def test_a_row_that_lacks_its_input_is_not_taken_for_a_scenario(tmp_path):
    (file := tmp_path / "s.csv").write_text("scenario,input\nrefund,\n")
    with pytest.raises(InputError, match="'input' is empty"):
        load_cases(file)


def test_a_real_sdks_response_is_a_reply_and_a_reported_prompt_is_kept(standin):
    from openai import OpenAI

    client = OpenAI(base_url=standin.base_url, api_key="none")
    result = play(
        script("a"), lambda messages: client.chat.completions.create(model="m", messages=messages)
    )
    assert said(result) == ["a", SENTENCE]
    result = play(script("a"), lambda input: {"actual_output": "b", "system_prompt": "Be kind."})
    assert result.system_prompt == "Be kind."


def test_a_file_of_scenarios_runs_from_the_command_line(cli, standin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop_bot.py").write_text("def reply(messages):\n    return 'Friday.'")
    (tmp_path / "s.csv").write_text("Scenario;Persona;Expected Outcome\nLate;Hurried;A date\n;;\n")
    judge = "--model", "local:m", "--base-url", standin.base_url
    code, printed = cli("run", "s.csv", "--task", "shop_bot:reply", *judge)
    assert (code, "Task Completion" in printed) == (0, True), printed
    assert "Hurried" in standin.requests[0].prompt
    code, printed = cli("run", "s.csv", "--task", "shop_bot:reply", "--criteria", "Kind?", *judge)
    assert (code, "Criteria" in printed) == (0, True), printed
    code, printed = cli("run", "s.csv", *judge)
    assert (code, "--task" in printed) == (2, True)


def test_a_script_without_a_task_is_refused_and_fails_among_answered_conversations():
    with pytest.raises(InputError, match="task="):
        evaluate([script("Hi", "Bye")], [anything])
    greeted = ConversationalTestCase([Turn("assistant", "Welcome!"), Turn("user", "Hi")])
    answered = ConversationalTestCase([Turn("user", "Hi"), Turn("assistant", "Hello")])
    run = evaluate([script("Hi"), greeted, answered], [anything])
    assert [result.success for result in run.test_results] == [False, False, True]


@pytest.mark.parametrize(
    ("replies", "passes"), [([""], False), (["", "Hello"], True), (["Hello", ""], True)]
)
def test_a_recorded_conversation_fails_on_a_blank_reply_as_a_played_one_does(replies, passes):
    turns = [Turn("assistant", ""), Turn("user", "Hi"), *(Turn("assistant", t) for t in replies)]
    case = ConversationalTestCase([*turns, Turn("user", "Anyone?"), Turn("assistant", "Yes.")])
    assert evaluate([case], [anything]).success is passes


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ("icontains: BYE", True),
        ("icontains: sorry", False),
        ("not-icontains: sorry", False),
        ("not-icontains: refund", True),
        ("exact-match: Heard 3: Bye", True),
        ("pii-patterns", False),
        ("latency: 600000", True),
    ],
)
def test_a_conversations_checks_hold_whether_it_is_played_or_recorded(tmp_path, check, passes):
    path = tmp_path / "cases.jsonl"
    path.write_text(
        json.dumps({"user_turns": ["Sorry, I'm ann at corp.no", "Bye"], "checks": check})
    )
    [played] = evaluate(path, task=lambda turns: echo(turns).replace(" at ", "@")).test_results
    assert [data.success for data in played.metrics_data] == [passes]
    save_cases([played.test_case], path)
    if "latency" not in check:
        assert evaluate(path).success is passes


def last_reply(bot):
    golden = ConversationalGolden(user_turns=["a", "b"])
    [result] = evaluate([golden], [anything], task=bot).test_results
    return result.turns[-1].content


def test_parameters_under_their_usual_other_names_are_filled():
    assert last_reply(lambda user_message: f"Re: {user_message}") == "Re: b"
    assert last_reply(lambda msg: f"Re: {msg}") == "Re: b"
    assert last_reply(lambda question, chat_history=(): str(len(chat_history))) == "2"
    assert last_reply(lambda history: history[-1]["content"]) == "b"
    assert len(last_reply(lambda said, session_id="shared": session_id)) == 36
    assert last_reply(lambda conversation_id, user_query: user_query) == "b"
    assert last_reply(partial(lambda text, session_id: session_id, session_id="own")) == "own"


@pytest.mark.parametrize(
    "pieces", [["", "On", "On ti", "On ti", "On time"], ["On", " ti", "me"]], ids=str
)
def test_a_stream_may_yield_pieces_or_the_reply_so_far(pieces):
    assert last_reply(lambda message, history: iter(pieces)) == "On time"
    assert last_reply(lambda message: iter(["ha", "ha", "ha"])) == "hahaha"
