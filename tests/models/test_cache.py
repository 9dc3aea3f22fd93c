import asyncio
import contextlib
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from standin import Response, StandIn

from adjudge._internal.call_options import using
from adjudge._internal.loop import run_sync
from adjudge._internal.paths import cache_dir
from adjudge.errors import InputError, JudgeError
from adjudge.models import LocalModel, ScriptedModel
from adjudge.models.calling import reply_store
from adjudge.models.chat import ChatRequest, Message
from adjudge.questions import Rate, Write
from adjudge.usage import Usage

RATE = Rate(instructions="Rate.", steps=["Look."], material={"output": "A private text."})
STEPS = Write(instructions="Write steps.", lasting=True)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and file modes")


@pytest.fixture
def model(standin):
    return LocalModel("m", base_url=standin.base_url, api_key="secret-key")


def sql(query):
    with (
        contextlib.closing(sqlite3.connect(cache_dir() / reply_store.FILE_NAME)) as connection,
        connection,
    ):
        return connection.execute(query).fetchall()


async def test_a_second_call_is_free_and_the_same(standin, model):
    reply = {"reason": "word " * 100, "score": 7}
    standin.script(Response(reply, probabilities={"7": {"7": 0.6, "8": 0.4}}, model="m-2"))
    first, second = await model.answer(RATE), await model.answer(RATE)
    assert second == replace(first, usage=Usage(cached_calls=1))
    assert (second.value.score, second.model, standin.count) == (0.74, "m-2", 1)
    assert sql("SELECT length(reply) FROM replies")[0][0] < 4000


async def test_any_change_misses(standin, model):
    await model.answer(RATE)
    changes = [{"steps": ["Read."]}, {"material": {"output": "Other."}}, {"top_logprobs": 0}]
    for change in changes:
        await model.answer(replace(RATE, **change))
    await LocalModel("n", base_url=standin.base_url).answer(RATE)
    with StandIn() as other:
        await LocalModel("m", base_url=other.base_url).answer(RATE)
    assert (standin.count, other.count) == (5, 1)


async def test_each_repeat_has_its_own_entry_but_steps_are_shared(standin, model):
    for repeat in [0, 1, 2] * 2:
        with using(repeat=repeat):
            await model.answer(RATE)
            await model.answer(STEPS)
    assert standin.count == 3 + 1


async def test_with_the_cache_off_nothing_is_read_or_written(standin, model):
    with using(cache=False):
        await asyncio.gather(model.answer(RATE), model.answer(RATE))
    assert standin.count == 2
    assert not cache_dir().exists()


@pytest.mark.parametrize("bad", ["No verdict.", Response(finish="length")])
async def test_only_valid_replies_are_kept(standin, model, bad):
    standin.respond = lambda request: bad
    with pytest.raises(JudgeError):
        await model.answer(RATE)
    assert sql("SELECT * FROM replies") == []


async def test_plain_chat_keeps_all_its_logprobs(standin, model):
    request = ChatRequest(messages=[Message("user", "Hi")], top_logprobs=2)
    first, second = await model.chat(request), await model.chat(request)
    assert len(first.logprobs) > 5
    assert second == replace(first, usage=Usage(cached_calls=1))


def test_identical_calls_in_flight_are_made_and_billed_once(standin, model):
    standin.latency = 0.2

    async def several():
        return await asyncio.gather(*(model.answer(RATE) for _ in range(5)))

    with ThreadPoolExecutor(3) as pool:
        answers = [a for some in pool.map(lambda _: asyncio.run(several()), range(3)) for a in some]
    usage = sum((answer.usage for answer in answers), Usage())
    assert (standin.count, usage.calls, usage.cached_calls) == (1, 1, 14)


async def test_a_shared_failure_is_billed_once(standin, model):
    standin.respond = lambda request: "No verdict."
    errors = await asyncio.gather(*(model.answer(RATE) for _ in range(4)), return_exceptions=True)
    assert sum(error.usage.calls for error in errors) == standin.count <= 4


async def test_anothers_bad_key_is_not_our_failure(standin, model):
    standin.respond = lambda r: (
        Response(status=401) if "bad" in r.headers["authorization"] else None
    )
    stranger = LocalModel("m", base_url=standin.base_url, api_key="bad-key")
    error, answer = await asyncio.gather(
        stranger.answer(RATE), model.answer(RATE), return_exceptions=True
    )
    assert error.fatal
    assert answer.value.chosen == 10


async def test_replies_expire_and_steps_do_not(standin, model, monkeypatch):
    for days_on, calls in [(0, 2), (6, 2), (2, 3)]:
        if days_on:
            sql(f"UPDATE replies SET written = written - {days_on * reply_store.DAY}")
        await model.answer(RATE)
        await model.answer(STEPS)
        assert standin.count == calls
    monkeypatch.setenv("ADJUDGE_CACHE_DAYS", "0")
    await model.answer(RATE)
    assert standin.count == 4
    monkeypatch.setenv("ADJUDGE_CACHE_DAYS", "soon")
    with pytest.raises(InputError, match="ADJUDGE_CACHE_DAYS"):
        await model.answer(RATE)


def test_expired_replies_are_pruned_daily(monkeypatch):
    reply_store.store.put(b"old", "[]", lasting=False)
    reply_store.store.put(b"steps", "[]", lasting=True)
    later = time.time() + 8 * reply_store.DAY
    monkeypatch.setattr(time, "time", lambda: later)
    reply_store.store.put(b"new", "[]", lasting=False)
    assert sql("SELECT key FROM replies ORDER BY key") == [(b"new",), (b"steps",)]


@posix
async def test_the_cache_is_private_and_holds_no_prompt_or_key(model):
    await model.answer(RATE)
    assert cache_dir().stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in cache_dir().iterdir()} == {0o600}
    stored = b"".join(file.read_bytes() for file in cache_dir().iterdir())
    assert b"stand-in" in stored
    assert b"private text" not in stored and b"secret-key" not in stored


@pytest.mark.parametrize("fault", ["damaged", "not a folder", "newer"])
async def test_an_unusable_cache_says_so_once_and_scoring_goes_on(standin, model, caplog, fault):
    if fault == "not a folder":
        cache_dir().write_text("")
    else:
        cache_dir().mkdir()
        sql("PRAGMA user_version = 99")
    if fault == "damaged":
        (cache_dir() / reply_store.FILE_NAME).write_text("not a database " * 100)
    assert [(await model.answer(RATE)).value.chosen for _ in range(2)] == [10, 10]
    assert (standin.count, caplog.text.count("without the reply cache")) == (2, 1)


@pytest.mark.parametrize("junk", ["{", "7", '["nonsense","m","stop",null,[],[]]'])
async def test_an_unreadable_entry_is_replaced(standin, model, junk):
    await model.answer(RATE)
    sql(f"UPDATE replies SET reply = '{junk}'")
    assert [(await model.answer(RATE)).usage.calls for _ in range(2)] == [1, 0]


def test_format_one_still_opens():
    cache_dir().mkdir()
    sql("CREATE TABLE replies (key BLOB PRIMARY KEY, written REAL, lasting INTEGER, reply TEXT)")
    sql("CREATE TABLE pruned AS SELECT 0.0 AS at")
    sql("PRAGMA user_version = 1")
    key = "46618a085c7f7c093ecc2a2a0ec8a41e0091cb558420024b9af623a2a90880e7"
    sql(f"""INSERT INTO replies VALUES (x'{key}', 0, 1, '["Hello.","m","stop",null,[],[]]')""")
    request = ChatRequest(messages=[Message("user", "Hi")], lasting=True)
    model = ScriptedModel("Not from the cache.")
    model.provider.identity = lambda: "id"
    assert run_sync(model.chat(request)).text == "Hello."


def write_many(name):
    for number in range(100):
        reply_store.store.put(f"{name} {number}".encode(), "[]", lasting=False)


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("already_open", [False, True])
def test_forked_processes_share_the_cache(already_open):
    if already_open:
        write_many("parent")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=write_many, args=(n,)) for n in range(4)]
    for child in children:
        child.start()
    write_many("parent")
    for child in children:
        child.join()
    assert sql("SELECT count(*) FROM replies") == [(500,)]


RUN = """
import sys
from adjudge import evaluate
from adjudge.metrics import GEval
from adjudge.models import LocalModel, ScriptedModel
from adjudge.test_case import LLMTestCase

metric = GEval("Tone", criteria="Is it kind?", model=LocalModel("m", base_url=sys.argv[1]))
cases = [LLMTestCase(input=f"Question {n}", actual_output="Hello.") for n in range(40)]
assert all(result.success for result in evaluate(cases, [metric], max_concurrent=4).test_results)
"""


def test_after_a_kill_only_the_calls_in_flight_are_repeated(standin):
    answered = 1 + 20
    standin.respond = lambda request: Response(hang=request.number >= answered)
    command = [sys.executable, "-c", RUN, standin.base_url]
    with subprocess.Popen(command) as process:
        while standin.count < answered + 4 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    paid = {request.prompt for request in standin.requests[:answered]}
    standin.respond = None
    standin.requests.clear()
    subprocess.run(command, check=True)
    assert len(standin.requests) == 20
    assert not paid & {request.prompt for request in standin.requests}
