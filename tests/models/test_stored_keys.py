"""Format 1 of the reply cache and the batch journal: a request keeps the name it was stored by.

The digests were made by the release that wrote that format. They must never be regenerated.
"""

import asyncio
from functools import partial

import pytest

from adjudge import models
from adjudge._internal.call_options import using
from adjudge.models.batch.batcher import Batcher
from adjudge.models.batch.journal import Journal
from adjudge.models.calling.reply_store import store
from adjudge.models.chat import ChatRequest, Message
from adjudge.models.providers.batches import APIS

REQUEST = ChatRequest(
    messages=[Message("user", "Hi")],
    schema={"type": "object", "properties": {"score": {"type": "integer"}}},
    top_logprobs=20,
    temperature=0,
    max_tokens=2048,
    judging=True,
)
GPT = partial(models.OpenAIModel, "gpt-6-luna")
CLAUDE = partial(models.AnthropicModel, "claude-haiku-5-5")


@pytest.fixture(autouse=True)
def nothing_is_sent(monkeypatch):
    monkeypatch.setattr("adjudge.models.providers.remote.RemoteProvider.connect", None)


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (GPT, "413ae07770748464"),
        (CLAUDE, "7eed9e9e0fb9cb83"),
        (partial(models.GeminiModel, "gemini-3.8-flash"), "46311153e16001d1"),
        (partial(models.GeminiModel, "g", project="p"), "21dc2eea7bd19ff8"),
        (
            partial(models.AzureOpenAIModel, "d", base_url="https://a.test", api_version="2025"),
            "13cddae7d1035ba4",
        ),
        (
            partial(models.OllamaModel, "q", generation_kwargs={"num_predict": 9}),
            "99c82ad51fbce4c7",
        ),
    ],
)
async def test_a_cached_reply_is_found(monkeypatch, make, key):
    stored = {key: '["Hello.","m","stop",null,[],[]]'}
    monkeypatch.setattr(store, "get", lambda digest: stored[digest.hex()[:16]])
    assert (await make().chat(REQUEST)).text == "Hello."


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (GPT, "31b72cab2c791a6336355b051b116f212f4470deebe347ff-0"),
        (CLAUDE, "36588cd62c237ae999a427116040e5372bc2249b21284e61-0"),
    ],
)
async def test_a_submitted_line_is_found(monkeypatch, make, name):
    journal = Journal()
    journal.resolve(journal.intend([name]), "batch_7")
    journal.close(())
    model, asked = make(api_key="dummy"), asyncio.Queue()

    async def api(self, provider):
        return APIS[provider.batch_api](None, {})

    async def outcomes(self, job_id):
        asked.put_nowait(job_id)

    monkeypatch.setattr("adjudge.models.batch.batcher.QUIET", 0.01)
    monkeypatch.setattr(Batcher, "_api", api)
    monkeypatch.setattr(APIS[model.provider.batch_api], "outcomes", outcomes)
    batcher = Batcher(lambda text: None, lambda: False)
    with using(batch=batcher, cache=False):
        tasks = [asyncio.create_task(work) for work in (model.chat(REQUEST), batcher.serve())]
    assert await asyncio.wait_for(asked.get(), 60) == "batch_7"
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    batcher.close(False)
