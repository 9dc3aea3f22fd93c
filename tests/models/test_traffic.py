"""Pacing against simulated servers, on a clock that jumps instead of waiting."""

import asyncio
import collections
import math
import random
import selectors
from types import SimpleNamespace

import pytest
from calls import ask

from adjudge.errors import JudgeError
from adjudge.models.chat import ChatReply, ThrottledError, TransientError
from adjudge.models.endpoint import Endpoint


class Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += math.ceil(timeout * 1000) / 1000
        return []


@pytest.fixture
def simulate(monkeypatch):
    """Runs cases against `await serve(now)`. Gives the seconds taken and the cases lost."""
    clock = Clock()
    monkeypatch.setattr("adjudge.models.traffic.monotonic", lambda: clock.now)
    monkeypatch.setattr("adjudge.models.limits.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("adjudge.models.retry.random", random.Random(1))

    def run(serve, cases, concurrency=20, **settings):
        class Simulated(Endpoint):
            async def send(self, request):
                await asyncio.sleep(0.002)
                await serve(clock.now)
                return ChatReply(text="Yes", model="m")

        model, waiting, lost = Simulated("m", **settings), iter(range(cases)), []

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


def small_bucket(rate):
    empty_at = -1.0

    def allows(now):
        nonlocal empty_at
        after = max(empty_at, now - 0.2) + 1 / rate
        if after <= now:
            empty_at = after
        return after <= now

    return allows


@pytest.mark.parametrize("limiter", [sliding_window, fixed_window, small_bucket])
@pytest.mark.parametrize("retry_after", [None, 1])
def test_an_unknown_rate_limit_is_found(simulate, limiter, retry_after):
    seconds, lost = simulate(server(limiter(30), 0.3, retry_after), 900, concurrency=64)
    assert lost == 0 and 900 / seconds > 0.9 * 30


@pytest.mark.parametrize("retry_after", [None, 60])
def test_a_limit_by_the_minute_loses_no_case(simulate, retry_after):
    seconds, lost = simulate(server(fixed_window(1, 60), 1, retry_after), 200, concurrency=8)
    assert lost == 0 and seconds < 300


@pytest.mark.parametrize(("retry_after", "allowed"), [(None, 12), (1, 20), (2, 32)])
def test_stray_throttling_slows_only_its_own_calls(simulate, retry_after, allowed):
    chance = random.Random(2)
    seconds, lost = simulate(server(lambda now: chance.random() > 0.2, 0.3, retry_after), 500)
    assert lost == 0 and seconds < allowed  # 7.5 s with no faults, plus the waits asked for.


def test_a_serial_server_is_given_fewer_calls_at_once(simulate):
    free_at = 0.0

    async def serve(now):
        nonlocal free_at
        free_at = max(free_at, now) + 1  # It works through abandoned requests too.
        await asyncio.sleep(free_at - now)

    seconds, lost = simulate(serve, 50, concurrency=50, timeout=5)
    assert lost == 0 and seconds < 150  # It spends 50 s on the first, abandoned, attempts.


async def failing(now):
    raise TransientError("503")


async def hanging(now):
    await asyncio.sleep(1e6)


@pytest.mark.parametrize(
    ("serve", "allowed"), [(failing, 10), (server(lambda now: False, 0), 90), (hanging, 250)]
)
def test_a_judge_that_is_down_ends_the_run_soon(simulate, serve, allowed):
    seconds, lost = simulate(serve, 500)
    assert lost == 500 and seconds < allowed


def test_a_short_outage_loses_no_case(simulate):
    async def serve(now):
        await (failing(now) if 1 < now < 5 else asyncio.sleep(0.3))

    assert simulate(serve, 200)[1] == 0


def test_requests_a_minute_are_spread_evenly(simulate):
    times = []
    simulate(server(lambda now: not times.append(now), 0.3), 30, requests_per_minute=120)
    assert times == pytest.approx([n / 2 for n in range(30)], abs=0.02)
