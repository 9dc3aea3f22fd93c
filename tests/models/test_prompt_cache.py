"""Providers' prompt caches, against a stand-in that bills by their published rules."""

import asyncio
import json

import pytest
from standin import Response

from adjudge import evaluate
from adjudge.metrics import (
    AnswerRelevancyMetric,
    ContextualRecallMetric,
    FaithfulnessMetric,
    HallucinationMetric,
)
from adjudge.models import AnthropicModel, GeminiModel, LocalModel, OpenAIModel
from adjudge.models.calling.prompt_cache import MAX_MISSES
from adjudge.test_case import LLMTestCase

MARKS = ("cache_control", "prompt_cache_breakpoint")
JUDGES = {
    "claude": lambda server: AnthropicModel("claude-sonnet-5-6", "key", server.url),
    "gpt": lambda server: OpenAIModel("gpt-6-luna", "key", server.base_url),
    "earlier gpt": lambda server: OpenAIModel("gpt-5.4", "key", server.base_url),
    "gemini": lambda server: GeminiModel("gemini-3.8-flash", "key", server.url),
}


def case(lines=400, name="shop"):
    context = " ".join(
        f"The {name}'s <b>rule</b> {n} holds on every weekday." for n in range(lines)
    )
    return LLMTestCase("When?", "At 9. Not later.", "At 9.", retrieval_context=[context])


def marked(request):
    return any(mark in json.dumps(request.body) for mark in MARKS)


class Billing:
    """An entry is the schema and the prompt's start. It can be read once its writer is answered."""

    def __init__(self, automatic=False):
        self.automatic, self.entries, self.reads = automatic, set(), 0

    async def __call__(self, request):
        if not (self.automatic or marked(request)):
            return None
        start = request.prompt.partition("<item")[0]
        if marked(request):
            [first, rest] = request.body["messages"][0]["content"]
            assert any(mark in first for mark in MARKS)
            assert list(rest) == ["type", "text"]
            start = first["text"]
        if (entry := (json.dumps(request.schema), start)) in self.entries:
            self.reads += 1
            return Response(cache_read=len(start) // 4)
        await asyncio.sleep(0.05)
        self.entries.add(entry)
        return Response(cache_write=0 if self.automatic else len(start) // 4)


def run(judge, cases, kinds=(FaithfulnessMetric, ContextualRecallMetric), **options):
    done = evaluate(cases, [kind(model=judge) for kind in kinds], cache=False, **options)
    results = [data for result in done.test_results for data in result.metrics_data]
    assert all(data.score == 1 for data in results), results
    return sum(data.evaluation_cost or 0 for data in results)


@pytest.mark.parametrize("name", JUDGES)
def test_two_metrics_pay_for_a_long_context_little_more_than_once(standin, name):
    judge = JUDGES[name](standin)
    standin.respond = billing = Billing(automatic=name in ("earlier gpt", "gemini"))
    together = run(judge, [case()])
    assert billing.reads == 1
    assert list(map(marked, standin.requests)) == [not billing.automatic] * 2
    standin.respond = None
    apart = sum(run(judge, [case()], [k]) for k in (FaithfulnessMetric, ContextualRecallMetric))
    assert together < 0.75 * apart


@pytest.mark.parametrize("name", ["claude", "gpt"])
def test_nothing_is_written_that_no_call_would_read(standin, name):
    judge = JUDGES[name](standin)
    run(judge, [case(), case(name="bank")], [FaithfulnessMetric, AnswerRelevancyMetric])
    run(judge, [case(lines=20)])
    assert standin.count == 6
    assert not any(map(marked, standin.requests))


def test_a_reply_from_our_own_cache_is_no_reader(standin):
    judge = JUDGES["claude"](standin)
    evaluate([case()], [FaithfulnessMetric(model=judge)])
    evaluate([case()], [FaithfulnessMetric(model=judge), ContextualRecallMetric(model=judge)])
    assert list(map(marked, standin.requests)) == [False, False]


def test_a_check_is_asked_the_same_way_alone_and_in_company(standin):
    judge = JUDGES["gpt"](standin)
    run(judge, [case()], [FaithfulnessMetric])
    run(judge, [case()])
    alone, first, _ = standin.requests
    assert alone.schema == first.schema
    assert alone.prompt == "".join(part["text"] for part in first.body["messages"][0]["content"])


def test_probabilities_are_read_from_rows(standin):
    reply = {"rows": [[1, 1, "supported"], [2, 2, "supported"]]}
    standin.script(Response(reply, probabilities={"supported": {"supported": 0.8, "uns": 0.2}}))
    assert HallucinationMetric(model=JUDGES["gpt"](standin)).measure(case()) == pytest.approx(0.8)


def test_a_cache_that_is_never_read_is_given_up(standin):
    cases = [case(100, f"shop {n}") for n in range(MAX_MISSES + 6)]
    judge = JUDGES["claude"](standin)
    for each in cases:
        run(judge, [each])
    assert list(map(marked, standin.requests)) == [True] * 2 * MAX_MISSES + [False] * 12


@pytest.mark.parametrize(("name", "mark"), [("claude", MARKS[0]), ("gpt", MARKS[1])])
def test_a_server_that_refuses_the_mark_is_asked_without_it(standin, name, mark):
    refusal = Response(status=400, error=f"Unknown parameter: messages[0].content[0].{mark}")
    standin.respond = lambda request: refusal if marked(request) else None
    run(JUDGES[name](standin), [case()])
    assert list(map(marked, standin.requests)) == [True, False, False]


def test_the_others_go_on_if_the_first_call_fails(standin):
    standin.script(Response(finish="content_filter"))
    judge = JUDGES["gpt"](standin)
    metrics = [FaithfulnessMetric(model=judge), ContextualRecallMetric(model=judge)]
    [result] = evaluate([case()], metrics).test_results
    assert [data.score for data in result.metrics_data] == [None, 1]
    assert list(map(marked, standin.requests)) == [True, False]


@pytest.mark.parametrize("width", [1, 4])
def test_every_case_of_a_busy_run_reads_the_cache(standin, width):
    standin.respond = billing = Billing()
    kinds = (FaithfulnessMetric, AnswerRelevancyMetric, ContextualRecallMetric)
    cases = [case(100, f"shop {n}") for n in range(8)]
    run(JUDGES["gpt"](standin), cases, kinds, max_concurrent=width)
    assert billing.reads == len(cases)
    assert standin.peak_concurrency <= width


def test_a_self_hosted_server_gets_plain_requests(standin):
    run(LocalModel("m", base_url=standin.base_url), [case()])
    assert not any(marked(r) or "rows" in r.schema["properties"] for r in standin.requests)
