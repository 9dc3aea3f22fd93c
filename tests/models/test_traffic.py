"""Pacing against simulated servers, on a clock that jumps instead of waiting."""

import asyncio
import collections
import math
import random
import selectors

import pytest
from calls import ask

from adjudge.errors import JudgeError
from adjudge.models import LLM, FallbackModel, ScriptedModel
from adjudge.models.chat import ChatReply, ThrottledError, TransientError
from adjudge.models.providers.base import Provider


class Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += math.ceil(timeout * 1000) / 1000
        return []


@pytest.fixture
def simulate(monkeypatch):
    """Runs cases against `await serve(now)`. Gives the seconds taken and the cases lost."""
    clock = Clock()
    for module in ("endpoint", "limits", "breaker"):
        monkeypatch.setattr(f"adjudge.models.calling.{module}.monotonic", lambda: clock.now)
    monkeypatch.setattr("adjudge.models.calling.retry.random", random.Random(1))

    def run(serve, cases, concurrency=20, fallback=None, **settings):
        class Simulated(Provider):
            async def send(self, request, abilities, on_text):
                await asyncio.sleep(0.002)
                await serve(clock.now)
                return ChatReply(text="Yes", model="m")

        model, waiting, lost = LLM(Simulated("m"), **settings), iter(range(cases)), []
        model = FallbackModel(model, fallback) if fallback else model

        async def work():
            for case in waiting:
                try:
                    await model.chat(ask())
                except JudgeError:
                    lost.append(case)

        async def everyone():
            await asyncio.gather(*(work() for _ in range(concurrency)))

        loop = asyncio.SelectorEventLoop(clock)
        loop.time = lambda: clock.now
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(everyone())
        return clock.now, len(lost)

    return run


def server(allows, latency, retry_after=None):
    async def serve(now):
        if not allows(now):
            error = ThrottledError("Slow down.")
            error.retry_after = retry_after
            raise error
        await asyncio.sleep(latency)

    return serve


def sliding_window(rate):
    admitted = collections.deque([-1.0], maxlen=rate)

    def allows(now):
        return (len(admitted) < rate or admitted[0] <= now - 1) and not admitted.append(now)

    return allows


def fixed_window(rate, length=1):
    counts = collections.Counter()

    def allows(now):
        counts[now // length] += 1
        return counts[now // length] <= rate * length

    return allows


def bucket(rate, seconds=1):
    empty_at = -math.inf

    def allows(now):
        nonlocal empty_at
        after = max(empty_at, now - seconds) + 1 / rate
        if after <= now:
            empty_at = after
        return after <= now

    return allows


def small_bucket(rate):
    return bucket(rate, 0.2)


@pytest.mark.parametrize("limiter", [sliding_window, fixed_window, bucket, small_bucket])
@pytest.mark.parametrize(("retry_after", "refused"), [(None, 0.15), (1, 0.03)])
@pytest.mark.parametrize(("cases", "concurrency"), [(900, 64), (1800, 32)])
def test_an_unknown_rate_limit_is_found(
    simulate, limiter, retry_after, refused, cases, concurrency
):
    allows, answers = limiter(30), []
    serve = server(lambda now: answers.append(allows(now)) or answers[-1], 0.3, retry_after)
    seconds, lost = simulate(serve, cases, concurrency)
    assert lost == 0 and cases / seconds > 0.9 * 30
    assert cases < 1800 or answers.count(False) < refused * len(answers)


@pytest.mark.parametrize("retry_after", [None, 1, 60])
@pytest.mark.parametrize("limiter", [lambda: fixed_window(1, 60), lambda: bucket(0.5, 2.5)])
def test_a_low_limit_loses_no_case(simulate, limiter, retry_after):
    assert simulate(server(limiter(), 1, retry_after), 130, concurrency=32)[1] == 0


@pytest.mark.parametrize("retry_after", [None, 60])
def test_a_limit_by_the_minute_is_used_in_full(simulate, retry_after):
    seconds, lost = simulate(server(fixed_window(1, 60), 1, retry_after), 200, concurrency=8)
    assert lost == 0 and seconds < 300


@pytest.mark.parametrize(("retry_after", "allowed"), [(None, 12), (1, 1.2 * 31), (2, 1.2 * 62)])
def test_stray_throttling_costs_only_the_waits_asked_for(simulate, retry_after, allowed):
    """It takes 625 requests. Nearly every wave of 20 has a 429, so 31 pauses can't be avoided."""
    chance = random.Random(2)
    seconds, lost = simulate(server(lambda now: chance.random() > 0.2, 0.3, retry_after), 500)
    assert lost == 0 and seconds < allowed


@pytest.mark.parametrize(
    ("retry_after", "latency", "allowed"), [(None, 0.3, 12), (1, 0.3, 35), (1, 5, 120)]
)
def test_stray_throttling_is_not_taken_for_a_limit(simulate, retry_after, latency, allowed):
    chance = random.Random(2)

    async def serve(now):
        took = latency * chance.uniform(0.5, 1.5)
        await server(lambda now: chance.random() > 0.2, took, retry_after)(now)

    seconds, lost = simulate(serve, 500, concurrency=32)
    assert lost == 0 and seconds < allowed


def test_nothing_is_sent_during_any_retry_after(simulate):
    chance, arrivals, refusals = random.Random(3), [], []

    def allows(now):
        arrivals.append(now)
        return chance.random() > 0.2 or refusals.append(now)

    simulate(server(allows, 0.3, 1), 300)
    assert len(refusals) > 50
    in_flight = 0.004
    assert not [
        t for t in arrivals for refused in refusals if refused + in_flight < t < refused + 1
    ]


def test_a_serial_server_is_waited_for_while_its_queue_moves(simulate):
    free_at = 0.0

    async def serve(now):
        nonlocal free_at
        free_at = max(free_at, now) + 1  # It works through abandoned requests too.
        await asyncio.sleep(free_at - now)

    seconds, lost = simulate(serve, 50, concurrency=50, timeout=5)
    assert lost == 0 and seconds < 1.25 * 50


@pytest.mark.parametrize("order", ["in turn", "at random"])
@pytest.mark.parametrize(
    ("slots", "seconds_each", "cases"),
    [(1, 10, 40), (1, 60, 40), (1, 100, 20), (1, 5, 300), (4, 40, 100)],
)
def test_a_slow_server_wastes_no_work_at_default_settings(
    simulate, order, slots, seconds_each, cases
):
    chance, queue, workers = random.Random(4), [], set()

    async def work():
        while queue:
            done = queue.pop(0 if order == "in turn" else chance.randrange(len(queue)))
            await asyncio.sleep(seconds_each * chance.uniform(0.85, 1.15))
            done.set()  # Even if its client has left.
        workers.remove(asyncio.current_task())

    async def serve(now):
        queue.append(done := asyncio.Event())
        if len(workers) < slots:
            workers.add(asyncio.create_task(work()))
        await done.wait()

    seconds, lost = simulate(serve, cases, concurrency=32)
    assert lost == 0 and seconds < 1.25 * cases * seconds_each / slots


def test_a_slow_model_on_a_wide_server_keeps_its_concurrency(simulate):
    chance = random.Random(5)
    seconds, lost = simulate(lambda now: asyncio.sleep(chance.uniform(60, 140)), 320, 32)
    assert lost == 0 and seconds < 1.5 * 320 * 100 / 32


def test_a_lost_request_on_a_busy_server_times_out_on_time(simulate):
    arrivals = []

    async def serve(now):
        arrivals.append(now)
        await asyncio.sleep(1e6 if len(arrivals) == 1 else 1)

    seconds, lost = simulate(serve, 150, concurrency=2)
    assert lost == 0 and seconds < 140


async def failing(now):
    raise TransientError("503")


async def hanging(now):
    await asyncio.sleep(1e6)


@pytest.mark.parametrize(
    ("serve", "allowed"), [(failing, 10), (server(lambda now: False, 0), 10), (hanging, 250)]
)
def test_a_judge_that_is_down_ends_the_run_soon(simulate, serve, allowed):
    seconds, lost = simulate(serve, 500)
    assert lost == 500 and seconds < allowed


def outage(seconds):
    return lambda now: failing(now) if 1 < now < 1 + seconds else asyncio.sleep(0.3)


@pytest.mark.parametrize("concurrency", [4, 32])
@pytest.mark.parametrize("seconds", [4, 60])
def test_an_outage_of_up_to_a_minute_loses_no_case(simulate, concurrency, seconds):
    assert simulate(outage(seconds), 200, concurrency)[1] == 0


@pytest.mark.parametrize(("settings", "allowed"), [({}, 80), ({"max_retries": 2}, 5)])
def test_a_judge_that_dies_in_a_run_ends_it(simulate, settings, allowed):
    seconds, lost = simulate(outage(math.inf), 500, **settings)
    assert lost > 400 and seconds < allowed


def test_a_chain_does_not_wait_out_an_outage(simulate):
    seconds, lost = simulate(outage(60), 200, fallback=ScriptedModel())
    assert lost == 0 and seconds < 12


def test_one_request_that_always_fails_is_no_outage(simulate):
    seconds, lost = simulate(outage(math.inf), 5, concurrency=1)
    assert lost == 1 and seconds < 10


def test_requests_a_minute_are_spread_evenly(simulate):
    times = []
    simulate(server(lambda now: not times.append(now), 0.3), 30, requests_per_minute=120)
    assert times == pytest.approx([n / 2 for n in range(30)], abs=0.02)
