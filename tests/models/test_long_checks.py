"""Long cases keep to the limits, and cost in proportion to their size."""

import random
import re
import threading
import time

import pytest
from standin import Response

from adjudge import evaluate
from adjudge.metrics import FaithfulnessMetric
from adjudge.models import FallbackModel, LocalModel, OllamaModel, ScriptedModel
from adjudge.models.chat import TooLongError
from adjudge.models.custom import as_judge
from adjudge.models.prompting.long_checks import EXCERPTED
from adjudge.models.prompting.render import as_text
from adjudge.questions import Check
from adjudge.test_case import LLMTestCase

OVERFLOW = {
    "code": "context_length_exceeded",
    "message": "This model's maximum context length is 8192 tokens. However, your messages "
    "resulted in 30000 tokens. Please reduce the length of the messages.",
}


def facts(count):
    chance = random.Random(count)
    return [f"Depot {n} holds {chance.randrange(10_000, 99_999)} crates." for n in range(count)]


def case(answer, context):
    return LLMTestCase("How many crates?", " ".join(answer), retrieval_context=[" ".join(context)])


def verdicts(prompt):
    """What a judge that reads exactly what it is shown would say."""
    shown, items = prompt.partition("</context>")[0], re.findall(r"<\d+>(.*)", prompt)
    labels = ("supported" if item in shown else "unsupported" for item in items)
    return {str(n): {"reason": "", "verdict": label} for n, label in enumerate(labels, 1)}


def reader():
    return ScriptedModel(lambda request: verdicts(as_text(request)))


def test_ten_times_the_case_is_about_ten_times_the_prompt_text():
    sizes = []
    for count in (160, 1600):
        judge, known = reader(), facts(count)
        answer = random.Random(0).sample([*known, "Depot 7 holds 3 crates."], count + 1)
        metric = FaithfulnessMetric(model=judge)
        assert metric.measure(case(answer, known)) == pytest.approx(count / (count + 1))
        sizes.append(sum(map(len, judge.prompts)) / len(" ".join(answer + known)))
    assert sizes[1] < 2 * sizes[0] and sizes[1] < 10
    assert EXCERPTED in metric.result.notes


def test_a_context_that_fits_is_shown_whole_to_a_few_parts():
    metric = FaithfulnessMetric(model=(judge := reader()))
    known = facts(1500)
    assert metric.measure(case(known[:160], known)) == 1
    assert all(fact in prompt for prompt in judge.prompts for fact in known)
    assert not metric.result.notes


@pytest.mark.parametrize("width", [1, 3])
def test_max_concurrent_counts_requests(standin, width):
    standin.latency = 0.02
    metric = FaithfulnessMetric(model=LocalModel("m", base_url=standin.base_url))
    evaluate([case(facts(n), ["None."]) for n in (200, 201)], [metric], max_concurrent=width)
    assert (standin.count, standin.peak_concurrency) == (11, width)


class NotThreadSafe:
    def __init__(self, first_takes):
        self.busy, self.overlaps, self.seconds = threading.Lock(), 0, iter([first_takes])

    def generate(self, prompt):
        self.overlaps += self.busy.locked()
        with self.busy:
            time.sleep(next(self.seconds, 0.005))
        return verdicts(prompt)


@pytest.mark.parametrize(("first_takes", "timeout"), [(0.05, 120), (1.2, 0.5)])
def test_an_own_judge_gets_one_thread_at_a_time_even_past_a_deadline(first_takes, timeout):
    own = NotThreadSafe(first_takes)
    metric = FaithfulnessMetric(model=as_judge(own, timeout=timeout))
    run = evaluate([case(facts(200), facts(200))], [metric], max_concurrent=1)
    assert (run.test_results[0].metrics_data[0].score, own.overlaps) == (1, 0)


def test_an_own_judge_may_call_a_model_within_its_slot():
    class Wrapper:
        async def a_generate(self, prompt):
            return await reader().a_generate(prompt)

    metric = FaithfulnessMetric(model=as_judge(Wrapper(), timeout=5, max_retries=0))
    assert evaluate([case(facts(2), facts(2))], [metric], max_concurrent=1).test_results[0].success


@pytest.mark.parametrize("sentences", [2, 30])
@pytest.mark.parametrize("kind", [LocalModel, OllamaModel])
def test_a_context_too_large_for_the_judge_is_judged_on_its_passages(standin, kind, sentences):
    def respond(request):
        if len(request.prompt) < 6000:
            return verdicts(request.prompt)
        if kind is OllamaModel:  # It reads half of its context, and says nothing.
            return Response(input_tokens=2050)
        return Response(status=400, error=OVERFLOW)

    standin.respond, known = respond, facts(2000)
    answer = [*known[-700 :: 700 // (sentences - 1)][: sentences - 1], "Depot 1999 holds 3 crates."]
    metric = FaithfulnessMetric(model=kind("m", base_url=standin.base_url))
    assert metric.measure(case(answer, known)) == pytest.approx(1 - 1 / sentences)
    assert EXCERPTED in metric.result.notes and metric.result.calls == standin.count < 25


def test_a_larger_fallback_reads_the_context_whole():
    small, known = ScriptedModel(TooLongError("Too long.")), facts(500)
    metric = FaithfulnessMetric(model=FallbackModel(small, reader()))
    assert (metric.measure(case(known[:2], known)), len(small.requests)) == (1, 1)
    assert EXCERPTED not in metric.result.notes


async def test_only_evidence_is_excerpted_for_a_small_judge():
    judge = ScriptedModel(TooLongError("Too long."))
    output = {"actual_output": " ".join(facts(500))}
    check = Check(
        instructions="Is it obeyed?",
        material=output,
        items=["Name no depot.", "Be brief."],
        verdicts={"yes": "", "no": ""},
    )
    with pytest.raises(TooLongError):
        await judge.answer(check)
    assert len(judge.requests) == 1


def test_a_judge_that_takes_nothing_is_an_error_after_a_few_tries():
    judge = ScriptedModel(TooLongError("Too long."))
    with pytest.raises(TooLongError) as raised:
        FaithfulnessMetric(model=judge).measure(case(facts(40), facts(1000)))
    assert raised.value.usage.calls == len(judge.requests) < 12
