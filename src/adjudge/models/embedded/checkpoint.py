"""Find a checkpoint's converted model, downloading and converting it the first time."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from adjudge._internal.paths import models_dir
from adjudge.errors import InputError

_FORMAT = 1
"""Raise it when graph.py changes, so that models are converted again."""


@dataclass(frozen=True)
class Checkpoint:
    """Base weights on the Hugging Face hub, and the adapter that we trained for them."""

    name: str
    revision: str
    adapter: Path

    @property
    def identity(self) -> str:
        """A name that changes with the weights or the graph."""
        return f"{self.adapter.stem}-{_digest(self)}-v{_FORMAT}"

    def converted(self) -> Path:
        """The converted model's folder. It appears whole or not at all."""
        folder = models_dir() / self.identity
        if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a forbidden folder)
            return folder
        if not _writable(folder.parent):
            logging.getLogger("adjudge").warning(
                "Can't write to %s, so the embedded judge is set up anew for this process. "
                "Set ADJUDGE_MODELS_DIR to a folder that can keep it.",
                folder.parent,
            )
            folder = Path(_scratch().name) / folder.name
        try:
            self._build(folder)
        except Exception as error:  # The hub, safetensors and onnx each have their own.
            raise InputError(
                f"Can't set up the embedded judge from {self.name!r}: {error}\n"
                "It is downloaded once from huggingface.co. For a machine with no network, copy "
                f"{models_dir()} from one that has run it."
            ) from error
        return folder

    def download(self, spare: str | None = None) -> Path:
        """The base weights' folder: in the hub's cache, or in `spare` if that is read-only."""
        from huggingface_hub import constants, hf_hub_download

        keep = None if _writable(Path(constants.HF_HUB_CACHE)) else spare
        for file in ("config.json", "tokenizer.json", "model.safetensors"):
            path = hf_hub_download(self.name, file, revision=self.revision, cache_dir=keep)
        return Path(path).parent

    def _build(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as staging:
            print(f"Setting up the embedded judge ({self.name}), once.", file=sys.stderr)
            ready = Path(staging) / "model"
            ready.mkdir()
            self._convert(self.download(staging), ready)
            try:
                ready.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process got there first.
                    raise

    def _convert(self, source: Path, target: Path) -> None:
        """Add the adapter to the base weights, and write the result as an 8-bit graph."""
        from safetensors.numpy import load_file

        from adjudge.models.embedded.graph import Graph

        base, adapter = load_file(source / "model.safetensors"), load_file(self.adapter)
        weights = {name.removeprefix("deberta."): value for name, value in base.items()} | adapter
        for name in (key.removesuffix(".up") for key in adapter if key.endswith(".up")):
            up, down = (adapter[f"{name}.{part}"].astype("float32") for part in ("up", "down"))
            weights[f"{name}.weight"] = weights[f"{name}.weight"] + up @ down
        graph = Graph(json.loads((source / "config.json").read_bytes()), weights)
        (target / "model.onnx").write_bytes(graph.model().SerializeToString())
        shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


_ADAPTERS = Path(__file__).with_name("adapters")
ENGLISH = Checkpoint(
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
    "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7",
    _ADAPTERS / "english.safetensors",
)
MULTILINGUAL = Checkpoint(
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    _ADAPTERS / "multilingual.safetensors",
)


@cache
def _digest(checkpoint: Checkpoint) -> str:
    weights = checkpoint.revision.encode() + checkpoint.adapter.read_bytes()
    return hashlib.sha256(weights).hexdigest()[:12]


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder that is removed when the process ends."""
    return tempfile.TemporaryDirectory(prefix="adjudge-", ignore_cleanup_errors=True)


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
