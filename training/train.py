"""Train one round of an adapter. A stopped run carries on from its last checkpoint."""

from __future__ import annotations

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import recipe
import torch
from network import Network
from safetensors.torch import load_file, save_file

from adjudge.models.embedded.checkpoint import ENGLISH, MULTILINGUAL
from adjudge.models.embedded.encoder import PairTokenizer
from adjudge.models.embedded.prompts import LABELS, OUTPUTS

BATCH = 12
WARM_UP = 20
MODELS = {"english": (ENGLISH, 12, 6e-4), "multilingual": (MULTILINGUAL, 9, 9e-4)}
"""Each model's checkpoint, how many of its top layers are adapted, and its learning rate."""


def loss_of(logits: torch.Tensor, head: str, label: str) -> torch.Tensor:
    """Cross-entropy within one head, where any of the labels joined by "|" is right."""
    own = [OUTPUTS.index((head, name)) for name in LABELS[head]]
    right = [OUTPUTS.index((head, name)) for name in label.split("|")]
    return logits[own].logsumexp(0) - logits[right].logsumexp(0)


def train(model: str, number: int, public: Path, work: Path) -> None:
    checkpoint, layers, rate = MODELS[model]
    folder = checkpoint.download()
    config = json.loads((folder / "config.json").read_text())
    weights = load_file(folder / "model.safetensors")
    weights = {name.removeprefix("deberta."): value for name, value in weights.items()}
    # A head's first label starts as "entailment", and its others as "neutral" or "contradiction".
    outputs = [min(LABELS[head].index(label), 1) for head, label in OUTPUTS]
    outputs[OUTPUTS.index(("support", "contradicted"))] = 2
    outputs[OUTPUTS.index(("correct", "incorrect"))] = 2
    torch.manual_seed(0)
    network, tokenizer = Network(config, weights, layers, outputs), PairTokenizer(folder)
    optimizer = torch.optim.AdamW(network.trained.values(), betas=(0.9, 0.98), weight_decay=0)

    def state_file(number: int) -> Path:
        return work / f"{model}-{number}.pt"

    start, resumed = 0, state_file(number).exists()
    if resumed or number > 1:
        state = torch.load(state_file(number if resumed else number - 1))
        optimizer.load_state_dict(state["optimizer"])
        start = state["done"] if resumed else 0
        for name, tensor in network.trained.items():
            tensor.data = state["trained"][name].data

    examples = recipe.examples(model, number, public)
    first_rate, last_rate = recipe.RATES[model][number - 1]
    losses: defaultdict[str, list[float]] = defaultdict(list)
    for at in range(start, len(examples), BATCH):
        batch, step = examples[at : at + BATCH], at // BATCH + 1
        share = first_rate + (last_rate - first_rate) * at / len(examples)
        optimizer.param_groups[0]["lr"] = rate * share * min(1, step / WARM_UP)
        logits = network.logits([tokenizer.ids(prompt) for prompt, _ in batch])
        each = [loss_of(row, p.head, label) for row, (p, label) in zip(logits, batch, strict=True)]
        torch.stack(each).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.trained.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        for loss, (prompt, _) in zip(each, batch, strict=True):
            losses[prompt.head].append(loss.item())
        if step % 20 == 0 or at + BATCH >= len(examples):
            state = {"trained": network.trained, "optimizer": optimizer.state_dict()}
            torch.save(state | {"done": at + BATCH}, work / f"{model}.part")
            (work / f"{model}.part").replace(state_file(number))
            means = (f"{head} {sum(v) / len(v):.2f}" for head, v in sorted(losses.items()))
            print(
                f"{at + len(batch)}/{len(examples)}, {time.process_time():.0f} s:",
                *means,
                flush=True,
            )
            losses.clear()
    halves = {name: tensor.detach().half() for name, tensor in network.trained.items()}
    save_file(halves, work / f"{model}-{number}.safetensors")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("round", type=int)
    parser.add_argument("--public", type=Path, required=True, help="the public sets' folder")
    parser.add_argument("--work", type=Path, required=True, help="a folder for checkpoints")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    train(options.model, options.round, options.public, options.work)
