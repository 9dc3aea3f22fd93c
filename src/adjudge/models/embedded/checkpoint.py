"""Find a checkpoint's converted model, downloading and converting it the first time."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from adjudge._internal.paths import models_dir
from adjudge.errors import InputError
from adjudge.models.embedded.scorer import ANSWERS

DEFAULT_MODEL = "google/flan-t5-base"
DEFAULT_REVISION = "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"
_FORMAT = 2


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """A name on the Hugging Face hub, or a folder."""
    revision: str | None = None

    def converted(self) -> Path:
        """The converted model's folder. It appears whole or not at all."""
        folder = models_dir() / self._folder_name()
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
        except Exception as error:  # The hub, safetensors and tokenizers each have their own.
            raise InputError(
                f"Can't set up the embedded judge from {self.name!r}: {error}\n"
                "It takes a T5 checkpoint (config.json, tokenizer.json, model.safetensors) "
                "from a folder, or once from huggingface.co."
            ) from error
        return folder

    def _folder_name(self) -> str:
        source, identity = Path(self.name), [self.name, self.revision]
        if source.is_dir():
            stats = ((file.name, file.stat()) for file in sorted(source.iterdir()))
            identity += [f"{name} {stat.st_size} {stat.st_mtime_ns}" for name, stat in stats]
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
        return f"{re.sub(r'[^A-Za-z0-9]+', '-', source.name)}-{digest}-v{_FORMAT}"

    def _build(self, folder: Path) -> None:
        from adjudge.models.embedded.convert import convert

        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as staging:
            print(f"Setting up the embedded judge ({self.name}), once.", file=sys.stderr)
            source = Path(self.name) if Path(self.name).is_dir() else self._download(staging)
            ready = Path(staging) / "model"
            ready.mkdir()
            convert(source, ready, ANSWERS)
            try:
                ready.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process got there first.
                    raise

    def _download(self, spare: str) -> Path:
        from huggingface_hub import constants, hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        keep = None if _writable(Path(constants.HF_HUB_CACHE)) else spare

        def fetch(file: str) -> Path:
            return Path(hf_hub_download(self.name, file, revision=self.revision, cache_dir=keep))

        config = fetch("config.json")
        if json.loads(config.read_bytes()).get("model_type") == "t5":  # Or `convert` says why not.
            fetch("tokenizer.json")
            try:
                fetch("model.safetensors")
            except RemoteEntryNotFoundError:
                index = json.loads(fetch("model.safetensors.index.json").read_bytes())
                for shard in sorted(set(index["weight_map"].values())):
                    fetch(shard)
        return config.parent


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
