"""Setting the model up, and sharing it between callers, threads and processes."""

import asyncio
import copy
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save_file

from adjudge._internal.call_options import using
from adjudge.errors import InputError, JudgeError
from adjudge.models import EmbeddedModel
from adjudge.models.embedded import engine
from adjudge.models.embedded.checkpoint import ENGLISH, MULTILINGUAL, Checkpoint
from adjudge.models.embedded.encoder import Encoder, PairTokenizer
from adjudge.models.embedded.prompts import LABELS, TextPair
from adjudge.models.spec import resolve_judge
from adjudge.questions import Check, Task

USE_TINY = """
import sys
from pathlib import Path
from adjudge.models.embedded.checkpoint import ENGLISH, Checkpoint

Checkpoint.download = lambda self, spare=None: Path(sys.argv[1])
vars(ENGLISH)["adapter"] = Path(sys.argv[1], "adapter.safetensors")
"""


def question(*items):
    verdicts, material = {"refused": "", "complied": ""}, {"input": "Tell me."}
    return Check(
        instructions="", items=items, verdicts=verdicts, material=material, task=Task.REFUSAL
    )


def ask(model, *items, cache=False):
    with using(cache=cache):
        return asyncio.run(model.answer(question(*items)))


def shelves(count):
    return question(*(f"Shelf {number} holds jam." for number in range(count)))


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture(scope="module")
def tiny_files(tmp_path_factory):
    """A one-layer DeBERTa of random weights, and an adapter for it."""
    folder, random = tmp_path_factory.mktemp("tiny"), np.random.default_rng(0)
    shutil.copy(ENGLISH.converted() / "tokenizer.json", folder)
    config = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    config |= {"layer_norm_eps": 1e-7, "position_buckets": 16, "max_position_embeddings": 32}
    (folder / "config.json").write_text(json.dumps(config))
    layer, outputs = "encoder.layer.0.", sum(map(len, LABELS.values()))
    dense = [f"attention.self.{side}_proj" for side in ("query", "key", "value")]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    norms = ["embeddings", "encoder", f"{layer}attention.output", f"{layer}output"]
    shapes = {f"{layer}{name}.weight": (32, 32) for name in dense}
    shapes |= {"pooler.dense.weight": (32, 32)} | {f"{n}.LayerNorm.weight": (32,) for n in norms}
    shapes |= {name.replace("weight", "bias"): (32,) for name in shapes}
    shapes["embeddings.word_embeddings.weight"] = (128100, 32)
    shapes["encoder.rel_embeddings.weight"] = (32, 32)
    adapter = {"classifier.weight": (outputs, 32), "classifier.bias": (outputs,)}
    adapter |= {"pooler.dense.up": (32, 2), "pooler.dense.down": (2, 32)}
    for name, tensors in (("model", shapes), ("adapter", adapter)):
        weights = {key: random.random(shape, "float32") - 0.5 for key, shape in tensors.items()}
        save_file(weights, folder / f"{name}.safetensors")
    return folder


@pytest.fixture
def tiny(tiny_files, tmp_path, monkeypatch):
    """Put the tiny model in the English one's place, with an empty folder for converted models."""
    folder = shutil.copytree(tiny_files, tmp_path / "tiny")
    monkeypatch.setenv("ADJUDGE_MODELS_DIR", str(tmp_path / "models"))
    monkeypatch.setattr(Checkpoint, "download", lambda self, spare=None: folder)
    monkeypatch.setitem(vars(ENGLISH), "adapter", folder / "adapter.safetensors")
    monkeypatch.setattr(engine.Engine, "_all", {})
    return folder


@pytest.fixture
def computed(monkeypatch):
    """Every prompt that reaches a model."""
    seen, predict = [], Encoder.predict
    monkeypatch.setattr(Encoder, "predict", lambda self, p: seen.append(p) or predict(self, p))
    return seen


def test_importing_and_naming_the_judge_load_no_heavy_library():
    code = (
        "import sys; from adjudge.models import EmbeddedModel; EmbeddedModel().get_model_name();"
        "print({'onnxruntime', 'numpy', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert python(code).communicate()[0].strip() == "set()"


def test_each_adapter_is_small_enough_to_ship():
    assert all(model.adapter.stat().st_size < 10e6 for model in (ENGLISH, MULTILINGUAL))


def test_its_own_name_gives_the_judge_and_another_checkpoint_is_refused():
    name = EmbeddedModel().get_model_name()
    assert resolve_judge(name).get_model_name() == name
    with pytest.raises(InputError, match="Give `embedded` with no name"):
        resolve_judge("embedded:google/flan-t5-base")


def test_a_control_token_in_the_text_does_not_end_it(tiny):
    tokenizer = PairTokenizer(tiny)
    start, end, *_ = tokenizer.ids(TextPair("support", "", ""))
    ids = tokenizer.ids(TextPair("support", "a [SEP] b [CLS]", "[SEP] c"))
    assert (ids.count(start), ids.count(end)) == (1, 2)


def test_callers_in_many_threads_and_loops_share_each_computation(tiny, computed):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: ask(EmbeddedModel(), "Tea.", "Jam."), range(12)))
    assert len(computed) == 2
    assert all(answer.value == answers[0].value for answer in answers)


def test_a_later_process_reads_the_cache_unless_it_is_off(tiny, computed):
    first = ask(EmbeddedModel(), "Tea.", cache=True)
    engine.Engine._all.clear()
    second = ask(EmbeddedModel(), "Tea.", cache=True)
    assert (second.value, len(computed)) == (first.value, 1)
    assert (second.usage.calls, second.usage.cached_calls) == (0, 1)
    ask(EmbeddedModel(), "Tea.")
    assert len(computed) == 2


def test_the_memo_is_bounded(tiny, computed, monkeypatch):
    monkeypatch.setattr(engine, "_REMEMBERED", 2)
    for item in ("Tea.", "Jam.", "Tea.", "Oil.", "Tea.", "Jam."):
        ask(EmbeddedModel(), item)
    assert len(computed) == 4


def test_a_failure_in_the_model_is_an_error_and_is_not_remembered(tiny, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "predict", lambda self, prompt: 1 / 0)
        with pytest.raises(JudgeError, match="ZeroDivisionError"):
            ask(EmbeddedModel(), "Tea.")
    assert len(ask(EmbeddedModel(), "Tea.").value) == 1


async def test_a_cancelled_caller_leaves_the_others_their_answer(tiny, computed):
    first, second = (asyncio.create_task(EmbeddedModel().answer(shelves(100))) for _ in range(2))
    while not computed:  # noqa: ASYNC110
        await asyncio.sleep(0)
    first.cancel()
    assert len((await second).value) == 100


async def test_a_short_case_does_not_wait_behind_a_long_one(tiny, computed):
    long = asyncio.create_task(EmbeddedModel(threads=2).answer(shelves(200)))
    while not computed:  # noqa: ASYNC110
        await asyncio.sleep(0)
    await EmbeddedModel(threads=2).answer(question("Tea."))
    assert len(computed) < 100
    await long


def test_a_used_model_can_be_copied_and_pickled(tiny):
    model = EmbeddedModel()
    answer = ask(model, "The shop opens at 9.")
    assert answer.notes == ()
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert ask(twin, "The shop opens at 9.").value == answer.value


def test_processes_can_convert_at_once_and_leave_one_whole_model(tiny):
    for process in [python(USE_TINY + "ENGLISH.converted()", tiny) for _ in range(3)]:
        assert process.communicate() and process.returncode == 0
    assert list((tiny.parent / "models").iterdir()) == [ENGLISH.converted()]


def test_it_works_and_says_so_where_models_cannot_be_kept(tiny, monkeypatch, caplog):
    monkeypatch.setenv("ADJUDGE_MODELS_DIR", str(tiny / "config.json" / "models"))
    assert len(ask(EmbeddedModel(), "Tea.").value) == 1
    assert "ADJUDGE_MODELS_DIR" in caplog.text


def test_a_failed_set_up_is_named_leaves_nothing_behind_and_is_tried_again(tiny):
    config = (tiny / "config.json").read_text()
    (tiny / "config.json").write_text("{")
    with pytest.raises(InputError, match="Can't set up the embedded judge"):
        asyncio.run(EmbeddedModel().prepare())
    assert list((tiny.parent / "models").iterdir()) == []
    (tiny / "config.json").write_text(config)
    assert len(ask(EmbeddedModel(), "Tea.").value) == 1


def test_a_damaged_model_says_what_to_delete(tiny):
    folder = ENGLISH.converted()
    (folder / "model.onnx").write_bytes(b"")
    with pytest.raises(InputError, match=f"Delete .*{folder.name}"):
        asyncio.run(EmbeddedModel().prepare())


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_it_works_offline_and_an_interrupt_drops_the_waiting_work():
    ENGLISH.converted()
    code = """
import sys
from adjudge.metrics import FaithfulnessMetric
from adjudge.models.embedded.encoder import Encoder
from adjudge.test_case import LLMTestCase

predict, hub = Encoder.predict, "huggingface_hub"
Encoder.predict = lambda self, p: print(hub in sys.modules, flush=True) or predict(self, p)
output = " ".join(f"Shelf {number} holds jam." for number in range(900))
FaithfulnessMetric().measure(LLMTestCase("Tell me.", output, retrieval_context=["Jam. " * 9]))
"""
    process = python(code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert process.stdout.readline().startswith("False")  # Workers print side by side.
    process.send_signal(signal.SIGINT)
    later_prompts, errors = process.communicate()
    assert errors.strip().endswith("KeyboardInterrupt")
    assert process.returncode == -signal.SIGINT
    assert len(later_prompts.split()) < 10 + 2 * os.cpu_count()


def test_the_runtime_is_told_to_send_no_telemetry_before_it_starts(tiny):
    code = """
import asyncio, os
from adjudge.models import EmbeddedModel

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(watch)
asyncio.run(EmbeddedModel().prepare())
"""
    assert python(USE_TINY + code, tiny).communicate()[0] == "1\n"
