"""Runs that use every field of a result, for tests of the store, the reports and the viewer."""

import json
from dataclasses import replace

from adjudge.analysis.summary import Tally
from adjudge.results import Evidence, MetricResult, Repeats, Status, TestResult
from adjudge.run_record import EvaluationResult, MetricDefinition, Variant
from adjudge.spans import Span
from adjudge.store import RunWriter
from adjudge.test_case import ConversationalTestCase, LLMTestCase, MLLMImage, ToolCall, Turn

POLICY = "Bicycles can be returned within 30 days of delivery."
TRUE, INVENTED = "You have 30 days to return it.", "Every return earns a free helmet."
MARKUP = (
    '</textarea></title>"\'><img src=x id=injected><script>document.title="ran"</script> '
    "{{ 7*7 }} ]]> &amp; | `a` @octocat [link](https://example.com) **bold**\n\n# Heading"
)


def scored(score, name="Faithfulness", **fields):
    return MetricResult(
        name=name, status=Status.SCORED, score=score, success=score >= 0.5, **fields
    )


def result(index, case, *metrics, **fields):
    return TestResult(
        index=index,
        id=case.id,
        name=case.id or f"test_case_{index}",
        success=all(data.success is not False for data in metrics),
        test_case=case,
        metrics_data=list(metrics),
        **fields,
    )


def plain(scores):
    """A case for each score. `None` is an error."""
    return [
        result(
            index,
            LLMTestCase(f"Question {index}?", f"Answer {index}.", name=f"case-{index}"),
            MetricResult.failed("Faithfulness", 0.5, "Timed out.") if s is None else scored(s),
        )
        for index, s in enumerate(scores)
    ]


def run_of(results, minute=0, judge="openai:gpt-6-luna", **fields):
    tally = Tally()
    for one in results:
        tally.add(one)
    run = EvaluationResult(
        run_id=f"20270101-09{minute:02}00-5eed{minute:02}",
        started_at=f"2027-01-01T09:{minute:02}:00.000+00:00",
        duration=4.2,
        test_results=results,
        **{"identifier": "support.csv", **fields},
    )
    run = tally.onto(run)
    options = {"threshold": 0.5}
    metrics = [
        MetricDefinition(name=n, kind="Metric", judge=judge, options=options) for n in run.summary
    ]
    return replace(run, metrics=metrics)


def save(run):
    writer = RunWriter()
    writer.open(run)
    for one in run.test_results:
        writer.add(one)
    writer.close(run)
    return run


def experiment(*scores, minute=0):
    """A stored variant for each list of scores. Equal scores have equal answers."""
    runs = []
    for number, some in enumerate(scores, 1):
        results = plain(some)
        for one, score in zip(results, some, strict=True):
            one.test_case.actual_output = f"Answer worth {score}."
        id = f"20270101-09{minute:02}00-e0e0e0"
        variant = Variant(experiment=id, number=number, count=len(scores), settings={"n": number})
        runs.append(
            save(run_of(results, minute + number, identifier=f"variant-{number}", variant=variant))
        )
    return runs


def varied(extra=""):
    """A RAG answer, an agent, a conversation and a refined claim. `extra` joins every text."""

    def t(text):
        return text + extra

    name, usage = t("Faithfulness"), {"calls": 1, "input_tokens": 412, "output_tokens": 58}
    usage |= {"evaluation_model": t("gpt-6-luna"), "evaluation_cost": 0.0004, "latency": 0.8}
    output, start = f"{TRUE} {t(INVENTED)}", len(TRUE) + 1
    rag = result(
        0,
        LLMTestCase(
            t("How long do I have to return a bicycle?"),
            output,
            t("30 days."),
            retrieval_context=[t(f"{POLICY} They must be unused."), t("Helmets cost €40.")],
            name=t("returns"),
            tags=[t("policy")],
        ),
        scored(
            0.45,
            name,
            reason=t("1 of 2 sentences are supported."),
            evidence=(
                Evidence(
                    TRUE, "actual_output", None, 0, len(TRUE), "supported", True, 0.9, "", POLICY
                ),
                Evidence(
                    *(t(INVENTED), "actual_output", None, start, len(output), t("unsupported")),
                    *(False, 0.0, t("Helmets are sold, not given away."), t("Helmets cost €40.")),
                ),
            ),
            repeats=Repeats((0.5, 0.4, 0.45), 0.05, 1, True),
            notes=(t("The judge gave no token probabilities."),),
            **usage,
        ),
        scored(0.9, "Tone [GEval]", reason=t("Friendly and brief."), details={t("weighted"): True}),
    )
    call = ToolCall(t("find_order"), input_parameters={"order": t("A-17")}, output=t("shipped"))
    agent = result(
        1,
        LLMTestCase(
            t("Where is my order?"),
            t("It has shipped."),
            tools_called=[call],
            expected_tools=[ToolCall("find_order")],
            metadata={"id": t("order"), t("channel"): t("chat")},
            images=[MLLMImage(url=t("photos/parcel.png"), local=True, id="0" * 32)],
            context=[f"[ADJUDGE:IMAGE:{'0' * 32}]"],
        ),
        MetricResult.failed(name, 0.5, t("The judge answered 503 three times.")),
        scored(1.0, "Tone [GEval]"),
        latency=1.5,
        spans=(
            Span(id="c", parent_id="b", name="sql", start=100.2, duration=0.2, error=t("Locked.")),
            Span(
                id="b", parent_id="a", name=t("find_order"), kind="tool", start=100.1, duration=0.5
            ),
            Span(id="d", parent_id="a", name="reply", kind=t("llm"), start=100.7, duration=0.8),
            Span(id="a", name="agent", kind="agent", start=100, duration=1.5, input=t("Where?")),
        ),
    )
    turns = [
        Turn("user", t("Mein Rad ist kaputt. 商店几点开门？")),
        Turn("assistant", t("That is your own fault."), [t("Repairs take two days.")], [call]),
    ]
    rude = Evidence(turns[1].content, "turns", 1, verdict="rude", ok=False, reason=t("It blames."))
    conversation = result(
        2,
        ConversationalTestCase(turns, scenario=t("A repair"), name=t("repair")),
        scored(0.1, "Tone [GEval]", reason=t("The reply blames the customer."), evidence=(rude,)),
    )
    history = [
        {
            "claim_type": t("original"),
            "claim": t("bikes r free!"),
            "score": 0.2,
            "feedback": t("Vague."),
        },
        {
            "claim_type": "refined",
            "claim": "The shop lends bicycles free.",
            "score": 0.9,
            "feedback": None,
        },
    ]
    claim = result(
        3,
        LLMTestCase(
            t("omg bikes r free!"), history[1]["claim"], metadata={"refinement_history": history}
        ),
        MetricResult(name=name, status=Status.NOT_APPLICABLE, reason=t("There is no context.")),
    )
    return [rag, agent, conversation, claim]


def refund_case():
    """An agent's 40 steps, the last to finish first. Step 39 refunds ten times too much."""
    messages, spans = [{"role": "user", "content": "Refund order A-17."}], []
    calls = [("search", {"query": f"policy {n}"}) for n in range(18)]
    for n, (name, arguments) in enumerate([*calls, ("issue_refund", {"amount": 499})]):
        ask = {
            "role": "assistant",
            "tool_calls": [{"id": f"c{n}", "name": name, "arguments": arguments}],
        }
        asked = {"input": json.dumps(messages), "output": json.dumps([ask])}
        made = {"input": json.dumps(arguments), "output": f"Result {n}."}
        spans += [
            Span(id=f"m{n}", parent_id="a", name="chat", kind="llm", start=n, **asked),
            Span(id=f"t{n}", parent_id="a", name=name, kind="tool", start=n + 0.5, **made),
        ]
        messages += [ask, {"role": "tool", "tool_call_id": f"c{n}", "content": made["output"]}]
    spans.append(Span(id="z", parent_id="a", name="chat", kind="llm", start=19, output="Done."))
    trace = [Span(id="a", name="agent", kind="agent", duration=20), *reversed(spans)]
    expected = [
        ToolCall("issue_refund", input_parameters={"amount": 49.9}),
        ToolCall("send_receipt"),
    ]
    return LLMTestCase(messages[0]["content"], "Done.", trace=trace, expected_tools=expected)
