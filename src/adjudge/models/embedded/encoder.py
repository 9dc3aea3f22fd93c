"""Run one converted model: a prompt goes in, and its head's probabilities come out."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from adjudge.models.embedded.prompts import LABELS, OUTPUTS, TextPair


@dataclass(frozen=True, slots=True)
class Prediction:
    probabilities: dict[str, float]
    """Of each label of the prompt's head."""
    tokens: int
    features: NDArray[np.float16]
    """The pooled vector that the head reads."""


class PairTokenizer:
    """Joins a prompt's two texts. A control token that stands in either is read as unknown."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        marks = (self._tokenizer.token_to_id(mark) for mark in ("[CLS]", "[SEP]", "[UNK]"))
        self._start, self._end, self._unknown = (mark or 0 for mark in marks)

    def ids(self, prompt: TextPair) -> list[int]:
        ids = [self._start]
        for text in (prompt.premise, prompt.hypothesis):
            found = self._tokenizer.encode(
                text, add_special_tokens=False, truncation=None, padding=None
            ).ids
            ids += [self._unknown if n in (self._start, self._end) else n for n in found]
            ids.append(self._end)
        return ids


class Encoder:
    """A converted model. Each call runs on its caller's thread, and many may call at once."""

    def __init__(self, folder: Path) -> None:
        # ONNX Runtime reports to its maker unless it is told not to before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # A core for each prompt: threads that share one spend their time waiting on each other.
        options.intra_op_num_threads = 1
        # Without this, 8-bit products overflow on x86 processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(
            folder / "model.onnx", options, providers=["CPUExecutionProvider"]
        )
        self._tokenizer = PairTokenizer(folder)

    def predict(self, prompt: TextPair) -> Prediction:
        ids = self._tokenizer.ids(prompt)
        [logits], [features] = self._session.run(None, {"ids": np.array(ids, np.int64)})
        return Prediction(by_label(logits, prompt.head), len(ids), features.astype(np.float16))


def by_label(logits: NDArray[np.floating], head: str) -> dict[str, float]:
    """The probability of each of one head's labels."""
    own = logits[[OUTPUTS.index((head, label)) for label in LABELS[head]]].astype(float)
    probabilities = np.exp(own - np.logaddexp.reduce(own)).tolist()
    return dict(zip(LABELS[head], probabilities, strict=True))
