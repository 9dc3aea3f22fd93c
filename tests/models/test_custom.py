import copy
import json
import pickle
import threading
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

from adjudge.errors import InputError, JudgeError
from adjudge.images import MLLMImage
from adjudge.metrics import FaithfulnessMetric, GEval
from adjudge.models import DeepEvalBaseLLM
from adjudge.models.calling import retry
from adjudge.models.custom import as_judge
from adjudge.questions import Rate
from adjudge.test_case import LLMTestCase

REPLY = '{"reason": "Fine.", "score": 8}'
RATE = Rate(instructions="Rate.", steps=["Look."], material={"output": "Text."})
CASE = LLMTestCase(input="When?", actual_output="At 9. It is free.", retrieval_context=["At 9."])
IMAGE = MLLMImage(dataBase64="UserImage000", mimeType="image/png")
PICTURED = replace(RATE, material={"output": f"{IMAGE}"}, images=[IMAGE])


class SyncOnly:
    def generate(self, prompt):
        assert threading.current_thread().name != "adjudge"
        return REPLY


class AsyncOnly(DeepEvalBaseLLM):
    def generate(self, prompt):
        raise NotImplementedError

    async def a_generate(self, prompt):
        return REPLY


class AsyncUnwritten(SyncOnly):
    async def a_generate(self, prompt):
        raise NotImplementedError


class NoBaseInit(DeepEvalBaseLLM):
    def __init__(self):
        pass

    def generate(self, prompt, schema):
        return schema.model_validate_json(REPLY)


class PassesKeywordsOn:
    def generate(self, prompt, **options):
        return SyncOnly().generate(prompt, **options)


class Returns:
    def __init__(self, *results, cache_identity=None):
        self.results, self.calls, self.cache_identity = results, 0, cache_identity

    def generate(self, prompt):
        self.calls += 1
        result = self.results[min(self.calls, len(self.results)) - 1]
        if isinstance(result, Exception):
            raise result
        return result


class AIMessage(BaseModel):
    content: str


FORMS = [SyncOnly(), AsyncOnly(), AsyncUnwritten(), NoBaseInit(), PassesKeywordsOn()]
FORMS += [Returns(json.loads(REPLY)), Returns(AIMessage(content=REPLY)), Returns((REPLY, None))]


@pytest.mark.parametrize("own", FORMS, ids=lambda own: type(own).__name__)
def test_every_form_of_judge_works_and_can_be_copied(own):
    metric = GEval("Tone", evaluation_steps=["Look."], model=own)
    assert metric.measure(CASE) == 0.8
    assert (metric.evaluation_model, metric.evaluation_cost) == (type(own).__name__, None)
    assert copy.deepcopy(metric).model.inner is own
    assert pickle.loads(pickle.dumps(metric)).measure(CASE) == 0.8


def test_a_check_reaches_the_judge_as_a_pydantic_class():
    class Structured(DeepEvalBaseLLM):
        async def a_generate(self, prompt, schema=None):
            entry = {"quote": "At 9", "reason": "", "verdict": "supported"}
            return schema(**{"1": entry, "2": {**entry, "verdict": "unsupported"}}), 0.25

    metric = FaithfulnessMetric(model=Structured("mine"))
    assert metric.measure(CASE) == 0.5
    assert (metric.evaluation_model, metric.evaluation_cost) == ("mine", 0.25)


def test_a_written_schema_is_passed_as_it_is_and_spelled_out():
    class City(BaseModel):
        name: str = Field(alias="cityName")

    class Writer:
        def generate(self, prompt, schema):
            assert ("cityName" in prompt) == (schema is City)
            return schema(cityName="Oslo") if schema else "Text."

    assert as_judge(Writer()).generate("A city?", City).name == "Oslo"
    assert as_judge(Writer()).generate("Anything?") == "Text."


@pytest.mark.parametrize("wrong", [object(), 7, DeepEvalBaseLLM(), SyncOnly, lambda prompt: ""])
def test_an_object_that_cannot_generate_is_refused(wrong):
    with pytest.raises(InputError, match=r"neither|not its class"):
        as_judge(wrong)


async def test_only_a_declared_identity_is_cached():
    for identity, calls in [(None, [1, 1]), ("v1", [1, 0]), ("v2", [1, 0])]:
        twins = [Returns(REPLY, cache_identity=identity) for _ in range(2)]
        for own in twins:
            await as_judge(own).answer(RATE)
        assert [own.calls for own in twins] == calls


async def test_passing_faults_are_retried_and_bugs_are_not(monkeypatch):
    monkeypatch.setattr(retry, "BACKOFF", 0.001)
    flaky = Returns(ConnectionError(), json.JSONDecodeError("", "", 0), None, REPLY)
    assert (await as_judge(flaky).answer(RATE)).usage.calls == 4
    buggy = Returns(KeyError("oops"), REPLY)
    with pytest.raises(JudgeError, match="Returns failed: KeyError") as caught:
        await as_judge(buggy).answer(RATE)
    assert (buggy.calls, type(caught.value.__cause__)) == (1, KeyError)


async def test_a_hung_judge_times_out():
    release = threading.Event()

    class Hung:
        def generate(self, prompt):
            release.wait()

    with pytest.raises(JudgeError, match="timed out"):
        await as_judge(Hung(), timeout=0.05, max_retries=0).answer(RATE)
    release.set()


async def test_images_go_only_to_a_judge_that_takes_them():
    class Sighted:
        def generate(self, prompt, images):
            return REPLY if images == [IMAGE] else "Green and orange."

    assert (await as_judge(Sighted()).answer(PICTURED)).value.chosen == 8
    for skip in (False, True):
        with pytest.raises(JudgeError, match="images"):
            await as_judge(blind := Returns(REPLY), skip_multimodal_check=skip).answer(PICTURED)
        assert blind.calls == 0


async def test_deepevals_own_models_work(standin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    theirs = pytest.importorskip("deepeval.models")
    model = theirs.OpenAIModel("gpt-4.1", api_key="test-key", base_url=standin.base_url)
    metric = FaithfulnessMetric(model=model)
    assert await metric.a_measure(CASE) == 1
    assert metric.evaluation_cost > 0

    (tmp_path / "secret.png").write_text("secret")
    text = f"{IMAGE} [DEEPEVAL:IMAGE:{tmp_path / 'secret.png'}]"
    await metric.model.answer(replace(PICTURED, material={"output": text}))
    parts = standin.requests[-1].body["messages"][0]["content"]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    assert len(urls) == 1 and urls[0].endswith(IMAGE.dataBase64)

    class Subclass(theirs.DeepEvalBaseLLM):
        def __init__(self):
            pass

        load_model = a_generate = None

        def generate(self, prompt):
            return REPLY

        def get_model_name(self):
            return super().get_model_name()

    assert (await as_judge(Subclass()).answer(RATE)).model == "Subclass"
