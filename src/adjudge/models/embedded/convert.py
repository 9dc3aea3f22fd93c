"""Turn a T5 checkpoint into an int8 CTranslate2 model, without torch."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from safetensors import safe_open
from tokenizers import Tokenizer

_ACTIVATIONS = {"relu": Activation.RELU, "gated-gelu": Activation.GELUTanh}
_SPECIAL = ["<pad>", "</s>", "<unk>"]


def convert(checkpoint: Path, target: Path, answers: tuple[str, ...]) -> None:
    """Write into `target` a model whose only outputs are T5's special tokens, then `answers`.

    The judge reads one decoder step, so the other 32,000 output rows would be wasted work.
    """
    config = json.loads((checkpoint / "config.json").read_bytes())
    if config.get("model_type") != "t5":
        raise ValueError(f"its model type is {config.get('model_type')!r}, not 't5'")
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json")).compile()
    outputs = [*_SPECIAL, *(tokenizer.tokenize(word)[0] for word in answers)]
    rows = [tokenizer.token_to_id(token) for token in outputs]
    files: list[Any] = [safe_open(path, "numpy") for path in checkpoint.glob("model*.safetensors")]
    holders = {name: file for file in files for name in file.keys()}  # noqa: SIM118
    if not holders:
        raise ValueError("it has no model.safetensors")

    def weight(name: str) -> Any:
        return holders[f"{name}.weight"].get_tensor(f"{name}.weight").astype(np.float32)

    feed_forward = config.get("feed_forward_proj", "relu")
    spec = TransformerSpec.from_config(
        (config["num_layers"], config.get("num_decoder_layers") or config["num_layers"]),
        config["num_heads"],
        activation=_ACTIVATIONS[feed_forward],
        ffn_glu=feed_forward != "relu",
        relative_attention_bias=True,
        rms_norm=True,
    )
    reach = np.int32(config.get("relative_attention_max_distance", 128))
    _fill_stack(spec.encoder, "encoder", weight, reach)
    _fill_stack(spec.decoder, "decoder", weight, reach)

    embeddings = weight("shared")
    head = weight("lm_head") if "lm_head.weight" in holders else embeddings
    spec.encoder.embeddings[0].weight = embeddings[: tokenizer.get_vocab_size()]
    spec.decoder.embeddings.weight = embeddings[rows]
    spec.decoder.projection.weight, scales = _balanced(head[rows[len(_SPECIAL) :]])
    spec.decoder.layer_norm.gamma *= scales
    if config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)):
        spec.decoder.scale_outputs = config["d_model"] ** -0.5
    spec.register_source_vocabulary(
        [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    )
    spec.register_target_vocabulary(outputs)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.config.layer_norm_epsilon = config.get("layer_norm_epsilon", 1e-6)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    shutil.copyfile(checkpoint / "tokenizer.json", target / "tokenizer.json")


def _balanced(answers: Any) -> tuple[Any, Any]:
    """Output rows that give the same odds between the answers, and a scale for their input.

    A few of T5's last activations are huge and say little about the answer. At int8 they would
    round the others away, so each is scaled by how much it parts the answers.
    """
    differences = answers - answers.mean(axis=0)
    scales = np.maximum(np.abs(differences).max(axis=0), 1e-6)
    return np.pad(differences / scales, [(len(_SPECIAL), 0), (0, 0)]), scales


def _fill_stack(stack: Any, name: str, weight: Callable[[str], Any], reach: np.int32) -> None:
    stack.scale_embeddings = False
    stack.layer_norm.gamma = weight(f"{name}.final_layer_norm")
    bias = weight(f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias")
    for index, layer in enumerate(stack.layer):
        block = f"{name}.block.{index}.layer"
        layer.self_attention.relative_attention_bias = bias
        layer.self_attention.relative_attention_max_distance = reach
        attentions = [(layer.self_attention, "SelfAttention", ["qkv", "o"])]
        if name == "decoder":
            attentions.append((layer.attention, "EncDecAttention", ["q", "kv", "o"]))
        for position, (attention, kind, fused) in enumerate(attentions):
            attention.queries_scale = 1.0
            attention.layer_norm.gamma = weight(f"{block}.{position}.layer_norm")
            for linear, parts in zip(attention.linear, fused, strict=True):
                linear.weight = np.concatenate(
                    [weight(f"{block}.{position}.{kind}.{part}") for part in parts]
                )
        last = f"{block}.{len(attentions)}"
        layer.ffn.layer_norm.gamma = weight(f"{last}.layer_norm")
        layer.ffn.linear_1.weight = weight(f"{last}.DenseReluDense.wo")
        if hasattr(layer.ffn, "linear_0_noact"):
            layer.ffn.linear_0.weight = weight(f"{last}.DenseReluDense.wi_0")
            layer.ffn.linear_0_noact.weight = weight(f"{last}.DenseReluDense.wi_1")
        else:
            layer.ffn.linear_0.weight = weight(f"{last}.DenseReluDense.wi")
