"""DeBERTa-v3 with LoRA in torch, lean enough to train on one CPU core.

A batch is its texts joined end to end, so that no time goes on padding.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adjudge.models.embedded.graph import position_rows

RANK = 8
_ADAPTED = (
    "attention.self.value_proj",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)
_LONGEST = 1024


class Network:
    """Frozen weights in bfloat16, and `trained`: the adapter's tensors, as they are shipped."""

    def __init__(
        self,
        config: Mapping[str, Any],
        weights: Mapping[str, Tensor],
        layers: int,
        outputs: list[int],
    ) -> None:
        """Adapt the top `layers`. Each output starts as that row of the NLI classifier."""
        self._config, self._heads = config, config["num_attention_heads"]
        self._weights = {name: value.bfloat16() for name, value in weights.items()}
        self._depth = config["num_hidden_layers"]
        self.trained = {
            name: weights[name][outputs].float()
            for name in ("classifier.weight", "classifier.bias")
        }
        top = range(self._depth - layers, self._depth)
        for name in ("pooler.dense", *(f"encoder.layer.{n}.{m}" for n in top for m in _ADAPTED)):
            rows, columns = weights[f"{name}.weight"].shape
            self.trained[f"{name}.down"] = torch.randn(RANK, columns) / columns**0.5
            self.trained[f"{name}.up"] = torch.zeros(rows, RANK)
        for tensor in self.trained.values():
            tensor.requires_grad_()
        positions = self._norm(self._weights["encoder.rel_embeddings.weight"], "encoder.LayerNorm")
        self._rows = torch.tensor(position_rows(np.arange(-_LONGEST, _LONGEST + 1), config))
        self._positions = {
            name: self._by_head(self._linear(positions, name)).contiguous()
            for number in range(self._depth)
            for side in ("query", "key")
            for name in [f"encoder.layer.{number}.attention.self.{side}_proj"]
        }

    def logits(self, texts: Sequence[Sequence[int]]) -> Tensor:
        lengths = [len(ids) for ids in texts]
        ids = torch.tensor([token for ids in texts for token in ids])
        x = self._norm(
            self._weights["embeddings.word_embeddings.weight"][ids], "embeddings.LayerNorm"
        )
        for number in range(self._depth):
            layer = f"encoder.layer.{number}."
            mixed = self._attend(x, lengths, layer + "attention.self.")
            if number == self._depth - 1:
                firsts = np.cumsum([0, *lengths[:-1]])
                x, mixed = x[firsts], mixed[firsts]
            x = x + self._linear(mixed, layer + "attention.output.dense")
            x = self._norm(x, layer + "attention.output.LayerNorm")
            hidden = functional.gelu(self._linear(x, layer + "intermediate.dense"))
            x = x + self._linear(hidden, layer + "output.dense")
            x = self._norm(x, layer + "output.LayerNorm")
        features = functional.gelu(self._linear(x, "pooler.dense")).float()
        return features @ self.trained["classifier.weight"].T + self.trained["classifier.bias"]

    def _norm(self, x: Tensor, name: str) -> Tensor:
        gain, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(x, gain.shape, gain, shift, self._config["layer_norm_eps"])

    def _linear(self, x: Tensor, name: str) -> Tensor:
        y = functional.linear(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])
        if f"{name}.up" not in self.trained:
            return y
        down, up = (self.trained[f"{name}.{part}"].bfloat16() for part in ("down", "up"))
        return y.addmm_(x @ down.T, up.T)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.view(len(x), self._heads, -1).transpose(0, 1)

    def _attend(self, x: Tensor, lengths: list[int], name: str) -> Tensor:
        sides = (self._linear(x, f"{name}{side}_proj") for side in ("query", "key", "value"))
        mixed = []
        for texts in zip(*(side.split(lengths) for side in sides), strict=True):
            query, key, value = (self._by_head(text).contiguous() for text in texts)
            length = query.shape[1]
            distances = torch.arange(1 - length, length + 1)
            scores = (
                query @ key.mT
                + self._against_positions(query, name + "key_proj", -distances)
                + self._against_positions(key, name + "query_proj", distances).mT
            )
            attention = torch.softmax(scores * (3 * query.shape[2]) ** -0.5, -1)
            mixed.append((attention @ value).transpose(0, 1).flatten(1))
        return torch.cat(mixed)

    def _against_positions(self, content: Tensor, name: str, distances: Tensor) -> Tensor:
        """Score each token against each distance, then shift each row to its own token."""
        length = content.shape[1]
        table = self._positions[name].index_select(1, self._rows[distances + _LONGEST])
        flat = (content @ table.mT).flatten(1)[:, length - 1 : -1]
        return flat.view(self._heads, length, -1)[:, :, :length]
