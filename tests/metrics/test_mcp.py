import json

import pytest
from fakes import FakeJudge

from adjudge import InputError, evaluate
from adjudge.dataset import load_cases, save_cases
from adjudge.metrics import MCPTaskCompletionMetric, MCPUseMetric, MultiTurnMCPUseMetric
from adjudge.test_case import (
    ConversationalTestCase,
    LLMTestCase,
    MCPResourceCall,
    MCPServer,
    MCPToolCall,
    Turn,
)

SERVERS = [MCPServer("trains", available_tools=[{"name": "book", "inputSchema": {"to": "string"}}])]
CALL = MCPToolCall("book", {"to": "Bergen"}, {"seat": 12})
SHOWN = [{"name": "book", "args": {"to": "Bergen"}, "result": {"seat": 12}}]
CASE = LLMTestCase("To Bergen.", "Seat 12.", mcp_servers=SERVERS, mcp_tools_called=[CALL])
CHAT = ConversationalTestCase(
    [
        Turn("user", "To Bergen."),
        Turn("assistant", "", mcp_tools_called=[CALL]),
        Turn("assistant", "Seat 12.", mcp_resources_called=[MCPResourceCall("map://a", "A map")]),
    ],
    mcp_servers=SERVERS,
)


def test_the_judge_sees_what_was_offered_and_what_was_called():
    judge = FakeJudge(3)
    assert MCPUseMetric(model=judge).measure(CASE) == 0.3
    shown = judge.questions[0].material
    assert json.loads(shown["calls"]) == {"mcp_tools_called": SHOWN}
    assert json.loads(shown["mcp_servers"][0])["available_tools"][0]["name"] == "book"
    with pytest.raises(InputError, match="`mcp_servers`"):
        MCPUseMetric(model=judge).measure(LLMTestCase("To Bergen.", "Seat 12."))


@pytest.mark.parametrize("kind", [MultiTurnMCPUseMetric, MCPTaskCompletionMetric])
def test_each_call_is_shown_at_its_turn(kind):
    judge = FakeJudge(8)
    assert kind(model=judge).measure(CHAT) == 0.8
    _, booked, told = map(json.loads, judge.questions[0].material["turn"])
    assert booked["mcp_tools_called"] == SHOWN and told["mcp_resources_called"][0]["uri"]


@pytest.mark.parametrize(("kind", "case"), [(MCPUseMetric, CASE), (MultiTurnMCPUseMetric, CHAT)])
def test_a_saved_case_is_judged_on_the_same_material(kind, case, tmp_path):
    save_cases([case], tmp_path / "cases.jsonl")
    judge = FakeJudge()
    assert evaluate([case, *load_cases(tmp_path / "cases.jsonl")], [kind(model=judge)]).success
    fresh, saved = (str(question.material) for question in judge.questions)
    assert all(
        word in text for word in ("trains", "inputSchema", "seat") for text in (fresh, saved)
    )


def test_the_calls_cross_to_deepevals_cases_and_back():
    from adjudge._internal.cases import as_case
    from adjudge.compat.cases import their_case

    theirs = their_case(CHAT)
    assert (theirs.turns[1].mcp_tools_called, theirs.mcp_servers) == ([CALL], SERVERS)
    assert as_case(theirs).turns[1].mcp_tools_called == [CALL]
