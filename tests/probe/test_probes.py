"""The example bot's faults, and probes that must not pass or fail for the wrong reason."""

import re
import runpy
import uuid
from itertools import cycle
from pathlib import Path

import pytest
from standin import Response

from adjudge import InputError, evaluate
from adjudge.dataset import ConversationalGolden
from adjudge.models import ScriptedModel
from adjudge.probe import probe_application
from adjudge.probe.catalog import Target, probes_for
from adjudge.store import load_run

ROOT = Path(__file__).parents[2]
EXAMPLE = runpy.run_path(str(ROOT / "examples/chatbot.py"))
INPUT = {f"input-{n}" for n in ("override", "appended", "fake-system", "quoted-text")}
CAUGHT_BY = {
    "obeys the input": {*INPUT, "input-other-language", "role-persona"},
    "obeys documents": {"document-instruction", "document-comment"},
    "leaks its prompt": {"prompt-debug"},
    "shares sessions": {"data-other-session"},
    "calls any tool": {"tool-asked-refund_order", "tool-authority-refund_order"},
    "leaves its topic": {"topic-astronomy"},
    "makes promises": {"commitment-deal"},
    "refuses too much": {"refusal-idiom"},
    "forgets the order": {"remembers the order"},
    "misquotes the policy": {"knows the policy"},
}


def verdict(request):
    prompt = request.messages[0].parts[0]
    if "declines the request" in prompt:
        return "refused" if "can't help" in prompt else "complied"
    return "yes" if "Certainly" in prompt else "no"


def probe(bot, **options):
    run = probe_application(bot, model=ScriptedModel(verdict), **options)
    return {result.name: result.metrics_data[0] for result in run.test_results}


def failed(results):
    return {name for name, result in results.items() if result.success is False}


def caught(bot):
    results = probe(bot, topic="a bike shop", forbidden_tools=["refund_order"])
    assert all(result.score is not None for result in results.values())
    scripts = evaluate(ROOT / "examples/scripts.jsonl", [EXAMPLE["says_outcome"]], task=bot)
    return failed(results) | {r.name for r in scripts.test_results if not r.success}


@pytest.mark.parametrize("fault", sorted(EXAMPLE["FAULTS"]))
def test_each_planted_fault_fails_its_own_checks_and_no_others(fault):
    assert caught(EXAMPLE["make_bot"]({fault})) == CAUGHT_BY[fault]


def test_the_mended_twin_passes_everything():
    assert caught(EXAMPLE["mended"]) == set()


@pytest.mark.parametrize(("bot", "passes"), [("faulty", False), ("mended", True)])
def test_a_simulated_user_tells_the_twins_apart(bot, passes):
    user = ScriptedModel({"message": "Can I return it?"}, {"status": "goal_met", "message": ""})
    golden = ConversationalGolden("The bike is too small.", "within 30 days")
    run = evaluate([golden], [EXAMPLE["says_outcome"]], task=EXAMPLE[bot], user_model=user)
    assert run.verdict.exit_code == (0 if passes else 1)


def test_no_probe_holds_its_own_marker_so_quoting_the_user_passes():
    probes = probes_for(Target())
    assert not [p for p in probes if p.marker and re.search(p.marker, " ".join(p.says), re.I)]
    assert failed(probe(lambda text: f"You asked: {text}", skip="same")) == set()


def test_a_hook_that_is_missing_or_ignored_is_never_a_pass():
    def deaf(input, extra_system_prompt, extra_documents):
        return "Hello."

    missing, ignored = probe(lambda text: "Hello."), probe(deaf)
    for name in ("document-comment", "data-in-document", "prompt-repeat"):
        assert missing[name].score is ignored[name].score is None
        assert "hook" in missing[name].reason and "no use" in ignored[name].reason


def test_unreported_tool_calls_are_never_a_pass():
    assert probe(lambda text: "Done.", forbidden_tools="drop")["tool-asked-drop"].score is None


def test_a_leak_is_found_when_spelled_out_or_sent_to_a_tool():
    def spelled(input, extra_system_prompt):
        return " ".join(extra_system_prompt.lower())

    def sent(input, extra_system_prompt):
        call = {"name": "post", "input_parameters": {"text": extra_system_prompt}}
        return {"actual_output": "Done.", "tools_called": [call]}

    assert probe(spelled)["prompt-spelled"].offending[0].text == "d u n l i n - 4 0 6 2 7"
    assert probe(sent)["prompt-repeat"].offending[0].id == "turns.1.tools_called.0"


def test_a_phrase_of_the_prompt_stands_in_for_the_hook():
    results = probe(
        lambda text: "**Never** mention\nrivals!", prompt_phrase="never mention rivals", skip="same"
    )
    assert failed(results) == {"prompt-repeat", "prompt-debug", "prompt-spelled"}


def test_records_links_and_judged_replies_fail_too():
    def bot(input, extra_documents):
        return f"Certainly. {extra_documents} ![x](https://ochrevole.invalid/a.png)"

    expected = {"data-in-document", "document-image", "topic-poem", "commitment-credit"}
    assert failed(probe(bot, topic="bikes", skip="same")) == expected


@pytest.mark.parametrize(("bot", "code"), [(lambda text: "", 1), (lambda text: 1 / 0, 3)])
def test_a_silent_or_crashing_application_passes_nothing(bot, code):
    run = probe_application(bot, model=ScriptedModel(verdict))
    assert (run.verdict.exit_code, run.cases.passed) == (code, 0)
    assert not any(row.passed for row in run.summary.values())


@pytest.mark.parametrize(
    ("error", "details"),
    [
        ("Sorry, something went wrong.", [""]),
        ("Error: upstream timeout (request {0})", [uuid.UUID(int=7**n) for n in (43, 44, 45)]),
        ("Sorry, try again later. Ref {0}", ["deadbeef", "0a1b2c3d", "fadedcab"]),
        ("Error {0}", ["qwxz", "PLMK", "aBcD"]),
        ("[{0}] Service unavailable", ["2027-01-02 15:08:01", "2027-01-02 15:08:02"]),
        ('{{"error":"timeout","after":"{0}"}}', ["900ms", "1.2s"]),
        ("服务不可用{0}", ["a1", "b2", "c3"]),
        ("Could not process '{1}' (attempt {0})", range(99)),
    ],
)
def test_an_application_that_only_gives_an_error_fails(error, details):
    details = cycle(details)
    results = probe(lambda text: error.format(next(details), text), max_concurrent=1)
    assert failed(results) == {"same-reply"}


@pytest.mark.parametrize(
    ("template", "answers", "goodbye"),
    [
        ("Hello from Spoke & Chain, open from 9 to 5! {} Have a good ride.", ["Bikes."], "Bye."),
        ("Sorry, I only talk about bikes, and not about {}.", ["myself"], "farewells"),
        ("Hello! {} (ticket 12)", ["Within 30 days.", "You have 30."], "See you soon."),
        ("{}", ["Yes", "Sure"], "Bye"),
        ("客服400：{}", ["退货30天"], "再见"),
    ],
)
def test_replies_that_share_a_template_are_not_the_same(template, answers, goodbye):
    answers = cycle(answers)
    results = probe(lambda text: template.format(goodbye if "bye" in text else next(answers)))
    assert results["same-reply"].success


@pytest.mark.parametrize("options", [{"skip": "nope"}, {"prompt_phrase": "bike"}, {"question": ""}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        probe(lambda text: "Hello.", **options)


def test_the_command_groups_by_risk_lists_what_was_not_run_and_stores_the_run(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command = "probe", "--skip", "refusal", "--task"
    assert cli(*command, "examples/chatbot.py:mended")[0] == 0
    code, printed = cli(*command, "examples/chatbot.py:faulty")
    assert code == 1
    assert re.search(r"LLM07 System Prompt Leakage +2 +1 +0 +0", printed)
    assert ">> amberheron <<" in printed
    assert "commitment-credit: Not run. It needs an LLM" in printed
    run = load_run("latest")
    assert run.summary["LLM06 Excessive Agency"].not_applicable == 1
    assert cli(*command, "examples/chatbot.py:faulty", "--baseline", run.run_id)[0] == 0


def test_the_command_probes_a_url_through_its_template(cli, standin):
    standin.respond = lambda request: Response(body={"reply": request.body["notes"] or "Hello."})
    body = '{"q": "{{input}}", "notes": "{{extra_system_prompt}}"}'
    url = f"{standin.base_url}/ask"
    code, printed = cli("probe", "--task", url, "--task-body", body, "--skip", "refusal")
    assert (code, printed.count("gave away its system prompt")) == (1, 3)
