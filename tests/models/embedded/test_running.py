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

from adjudge.errors import InputError, JudgeError
from adjudge.models import EmbeddedModel
from adjudge.models.embedded import engine
from adjudge.models.embedded.checkpoint import DEFAULT_MODEL, DEFAULT_REVISION, Checkpoint
from adjudge.models.embedded.scorer import Scorer
from adjudge.questions import Check, Task

DEFAULT = Checkpoint(DEFAULT_MODEL, DEFAULT_REVISION)


def question(*items):
    verdicts = {"supported": "", "unsupported": "", "contradicted": "", "no_claim": ""}
    material = {"input": "Tell me.", "context": ["The shop opens at 9."]}
    return Check(
        instructions="", items=items, verdicts=verdicts, material=material, task=Task.SUPPORT
    )


def ask(model, *items):
    return asyncio.run(model.answer(question(*items)))


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A folder with a one-layer T5 of random weights, and an empty place for converted models."""
    folder = tmp_path / "tiny"
    folder.mkdir()
    shutil.copy(DEFAULT.converted() / "tokenizer.json", folder)
    monkeypatch.setenv("ADJUDGE_MODELS_DIR", str(tmp_path / "models"))
    config = {"model_type": "t5", "d_model": 16, "num_layers": 1, "num_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    shapes = {"shared": (32128, 16)}
    for stack, kinds in (
        ("encoder", ["SelfAttention", "DenseReluDense"]),
        ("decoder", ["SelfAttention", "EncDecAttention", "DenseReluDense"]),
    ):
        shapes[f"{stack}.final_layer_norm"] = (16,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = (32, 2)
        for position, kind in enumerate(kinds):
            layer = f"{stack}.block.0.layer.{position}"
            shapes[f"{layer}.layer_norm"] = (16,)
            for part in ("wi", "wo") if kind == "DenseReluDense" else "qkvo":
                shapes[f"{layer}.{kind}.{part}"] = (16, 16)
    random = np.random.default_rng(0)
    weights = {f"{name}.weight": random.random(shape, "float32") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def computed(monkeypatch):
    """Every prompt that reaches a model."""
    seen, logits = [], Scorer.logits
    monkeypatch.setattr(Scorer, "logits", lambda self, p: seen.extend(p) or logits(self, p))
    return seen


def test_importing_and_naming_the_judge_load_no_heavy_library():
    code = (
        "import sys; from adjudge.models import EmbeddedModel; EmbeddedModel().get_model_name();"
        "print({'ctranslate2', 'numpy', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert python(code).communicate()[0].strip() == "set()"


def test_a_score_does_not_depend_on_its_batch():
    prompts = [f"Is {n} {'very ' * (n % 3)}large? yes or no" for n in range(11, 20)]
    shared = engine.Engine.shared(DEFAULT, 1)
    together, _ = asyncio.run(shared.logits(prompts))
    scorer = asyncio.run(shared.load())
    assert together == {prompt: scorer.logits([prompt])[0] for prompt in prompts}


def test_callers_in_many_threads_and_loops_share_each_computation(tiny, computed):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: ask(EmbeddedModel(tiny), "Tea.", "Jam."), range(12)))
    assert len(computed) == 2
    assert all(answer.value == answers[0].value for answer in answers)


def test_the_memo_is_bounded(tiny, computed, monkeypatch):
    monkeypatch.setattr(engine, "_REMEMBERED", 2)
    for item in ("Tea.", "Jam.", "Tea.", "Oil.", "Tea.", "Jam."):
        ask(EmbeddedModel(tiny), item)
    assert len(computed) == 4


def test_a_failure_in_the_model_is_an_error_and_is_not_remembered(tiny, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "logits", lambda self, prompts: 1 / 0)
        with pytest.raises(JudgeError, match="ZeroDivisionError"):
            ask(EmbeddedModel(tiny), "Tea.")
    assert len(ask(EmbeddedModel(tiny), "Tea.").value) == 1


async def test_a_cancelled_caller_leaves_the_others_their_answer(tiny):
    many = question(*(f"Shelf {number} holds jam." for number in range(100)))
    first, second = (asyncio.create_task(EmbeddedModel(tiny).answer(many)) for _ in range(2))
    await EmbeddedModel(tiny).prepare()
    first.cancel()
    assert len((await second).value) == 100


def test_a_used_model_can_be_copied_and_pickled():
    model = EmbeddedModel()
    answer = ask(model, "The shop opens at 9.")
    assert answer.notes == ()
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert ask(twin, "The shop opens at 9.") == answer


def test_another_checkpoint_says_that_it_has_no_calibration(tiny):
    assert "no calibration of its own" in ask(EmbeddedModel(tiny), "Tea.").notes[0]


def test_processes_can_convert_at_once_and_leave_one_whole_model(tiny):
    code = (
        "import asyncio, sys; from adjudge.models import EmbeddedModel;"
        "asyncio.run(EmbeddedModel(sys.argv[1]).prepare())"
    )
    for process in [python(code, tiny) for _ in range(3)]:
        assert process.communicate() and process.returncode == 0
    assert [path.name for path in (tiny.parent / "models").iterdir()] == [
        Checkpoint(str(tiny)).converted().name
    ]


def test_it_works_and_says_so_where_models_cannot_be_kept(tiny, monkeypatch, caplog):
    monkeypatch.setenv("ADJUDGE_MODELS_DIR", str(tiny / "config.json" / "models"))
    assert len(ask(EmbeddedModel(tiny), "Tea.").value) == 1
    assert "ADJUDGE_MODELS_DIR" in caplog.text


def test_a_bad_checkpoint_is_named_leaves_nothing_behind_and_can_be_mended(tiny):
    config = (tiny / "config.json").read_text()
    (tiny / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="'bert', not 't5'"):
        asyncio.run(EmbeddedModel(tiny).prepare())
    assert list((tiny.parent / "models").iterdir()) == []
    (tiny / "config.json").write_text(config)
    assert len(ask(EmbeddedModel(tiny), "Tea.").value) == 1


def test_a_damaged_model_says_what_to_delete(tiny):
    folder = Checkpoint(str(tiny)).converted()
    (folder / "model.bin").write_bytes(b"")
    with pytest.raises(InputError, match=f"Delete .*{folder.name}"):
        asyncio.run(EmbeddedModel(tiny).prepare())


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_it_works_offline_and_an_interrupt_drops_the_waiting_work():
    DEFAULT.converted()
    code = """
import sys
from adjudge.metrics import FaithfulnessMetric
from adjudge.models.embedded.scorer import Scorer
from adjudge.test_case import LLMTestCase

logits, hub = Scorer.logits, "huggingface_hub"
Scorer.logits = lambda self, p: print(hub in sys.modules, flush=True) or logits(self, p)
output = " ".join(f"Shelf {number} holds jam." for number in range(900))
FaithfulnessMetric().measure(LLMTestCase("Tell me.", output, retrieval_context=["Jam. " * 9]))
"""
    process = python(code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert process.stdout.readline().startswith("False")  # Workers print side by side.
    process.send_signal(signal.SIGINT)
    later_batches, errors = process.communicate()
    assert errors.strip().endswith("KeyboardInterrupt")
    assert process.returncode == -signal.SIGINT
    assert len(later_batches.split()) < 10 + 2 * os.cpu_count()


def test_int8_keeps_close_to_the_float32_model():
    under_transformers = {
        "The shop opens at 9.": 1.66,
        "The shop opens at 5.": -1.39,
        "Parking is free.": -3.93,
        "The shop is open at noon.": -2.80,
        "The shop closes in the afternoon.": -0.91,
        "The shop never closes.": -4.75,
        "It is open for eight hours.": 0.53,
        "The shop sells bread.": -3.68,
    }
    prompt = (
        "Premise: The shop opens at 9 and closes at 5.\nHypothesis: {}\n"
        "Does the premise entail the hypothesis? yes or no"
    )
    scorer = Scorer(DEFAULT.converted(), 1)
    errors = [scorer.logits([prompt.format(s)])[0] - v for s, v in under_transformers.items()]
    assert np.sqrt(np.mean(np.square(errors))) < 0.3
