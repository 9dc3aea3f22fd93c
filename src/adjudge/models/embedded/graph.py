"""Build an 8-bit ONNX graph of a DeBERTa-v3 classifier from its weights, without torch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

_SIGNS = [[(-1) ** (row & column).bit_count() for column in range(32)] for row in range(32)]
_ROTATION = np.array(_SIGNS, np.float32) / np.float32(32**0.5)
"""A Hadamard matrix. It spreads a large activation over 32 channels, which 8 bits then hold."""


def position_rows(distance: Array, config: Mapping[str, Any]) -> Array:
    """The row of the position table for each distance: exact when near, logarithmic when far."""
    span, longest = config["position_buckets"], config["max_position_embeddings"]
    near = span // 2
    ratio = np.log(np.maximum(np.abs(distance), near) / near) / np.log((longest - 1) / near)
    bucket = np.sign(distance) * (np.ceil(ratio * (near - 1)) + near)
    rows = span + np.where(np.abs(distance) <= near, distance, bucket)
    return np.asarray(np.clip(rows, 0, 2 * span - 1), np.int64)


class Graph:
    """Takes the token `ids` of one unpadded text, and gives `logits` and the pooled `features`."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Array]) -> None:
        self._config, self._weights = config, weights
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def model(self) -> onnx.ModelProto:
        op, layers = self._op, self._config["num_hidden_layers"]
        vocabulary = self._weights["embeddings.word_embeddings.weight"].astype(np.float16)
        x = op("Cast", op("Gather", vocabulary, "ids"), to=TensorProto.FLOAT)
        x = self._norm(x, "embeddings.LayerNorm")
        self._lay_out_positions()
        for number in range(layers):
            layer = f"encoder.layer.{number}."
            mixed = self._attend(x, layer + "attention.self.")
            if number == layers - 1:  # Only the first token reaches the classifier.
                x, mixed = op("Gather", x, [0]), op("Gather", mixed, [0])
            x = op("Add", x, self._linear(self._quantize(mixed), layer + "attention.output.dense"))
            x = self._norm(x, layer + "attention.output.LayerNorm")
            hidden = op("Gelu", self._linear(self._quantize(x), layer + "intermediate.dense"))
            x = op("Add", x, self._linear(self._quantize(hidden), layer + "output.dense"))
            x = self._norm(x, layer + "output.LayerNorm")
        features = op("Gelu", op("Gemm", x, *self._parameters("pooler.dense"), transB=1))
        logits = op("Gemm", features, *self._parameters("classifier"), transB=1)
        graph = helper.make_graph(
            self._nodes,
            "judge",
            [helper.make_tensor_value_info("ids", TensorProto.INT64, ["tokens"])],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in (logits, features)],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is not a name is a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                name = f"c{len(self._constants)}"
                self._constants.append(numpy_helper.from_array(np.asarray(value), name))
                value = name
            names.append(value)
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _parameters(self, name: str) -> tuple[Array, Array]:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return weight.astype(np.float32), bias.astype(np.float32)

    def _norm(self, x: str, name: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self._op("LayerNormalization", x, *self._parameters(name), epsilon=epsilon)

    def _quantize(self, x: str) -> tuple[str, str]:
        """Rotated activations as bytes, with a scale for each token: one for all ruins them."""
        op = self._op
        blocks = op("MatMul", op("Reshape", x, [-1, len(_ROTATION)]), _ROTATION)
        x = op("Reshape", blocks, op("Shape", x))
        largest = op("Max", op("ReduceMax", x, [1]), op("Neg", op("ReduceMin", x, [1])))
        scale = op("Add", op("Div", largest, np.float32(127)), np.float32(1e-12))
        return op("QuantizeLinear", op("Div", x, scale), np.float32(1), np.uint8(128)), scale

    def _linear(self, quantized: tuple[str, str], name: str) -> str:
        op, (x, x_scale), (weight, bias) = self._op, quantized, self._parameters(name)
        weight = (weight.reshape(-1, len(_ROTATION)) @ _ROTATION).reshape(weight.shape)
        scale = np.maximum(np.abs(weight).max(1), 1e-12) / 127
        packed = np.round(weight.T / scale).astype(np.int8)
        inputs = x, packed, np.float32(1), scale, np.uint8(128), np.zeros(len(scale), np.int8)
        product = op("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
        return op("Add", op("Mul", product, x_scale), bias)

    def _lay_out_positions(self) -> None:
        """Work out the position table, and its row for each distance within the text."""
        op, far = self._op, self._config["max_position_embeddings"]
        table = self._weights["encoder.rel_embeddings.weight"].astype(np.float32)
        spread = np.sqrt(table.var(1, keepdims=True) + self._config["layer_norm_eps"])
        gain, shift = self._parameters("encoder.LayerNorm")
        self._positions = (table - table.mean(1, keepdims=True)) / spread * gain + shift
        rows, length = position_rows(np.arange(-far, far + 1), self._config), op("Shape", "ids")
        count = op("Squeeze", length)
        distances = op("Range", op("Sub", 1, count), op("Add", count, 1), 1)
        self._query_rows, self._key_rows = (
            op("Gather", rows, op("Add", op("Clip", signed, -far, far), far))
            for signed in (op("Neg", distances), distances)
        )
        self._length, self._last = length, op("Sub", length, 1)
        self._by_token = op("Concat", [self._heads], length, [-1], axis=0)

    def _attend(self, x: str, name: str) -> str:
        op, size, quantized = self._op, self._width // self._heads, self._quantize(x)

        def by_head(projection: str) -> str:
            flat = self._linear(quantized, name + projection)
            return op("Transpose", op("Reshape", flat, [-1, self._heads, size]), perm=[1, 0, 2])

        def against_positions(content: str, projection: str, rows: str) -> str:
            """Score each token against each distance, then shift each row to its own token."""
            weight, bias = self._parameters(name + projection)
            table = (self._positions @ weight.T + bias).reshape(-1, self._heads, size)
            used = op("Gather", table.transpose(1, 0, 2), rows, axis=1)
            scores = op("MatMul", content, op("Transpose", used, perm=[0, 2, 1]))
            flat = op("Slice", op("Reshape", scores, [self._heads, -1]), self._last, [-1], [1])
            return op("Slice", op("Reshape", flat, self._by_token), [0], self._length, [2])

        query, key, value = map(by_head, ("query_proj", "key_proj", "value_proj"))
        scores = op(
            "Sum",
            op("MatMul", query, op("Transpose", key, perm=[0, 2, 1])),
            against_positions(query, "key_proj", self._query_rows),
            op("Transpose", against_positions(key, "query_proj", self._key_rows), perm=[0, 2, 1]),
        )
        attention = op("Softmax", op("Mul", scores, np.float32((3 * size) ** -0.5)))
        mixed = op("Transpose", op("MatMul", attention, value), perm=[1, 0, 2])
        return op("Reshape", mixed, [-1, self._width])
