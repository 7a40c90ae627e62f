"""Building the int8 ONNX graph of a BERT-family encoder from its safetensors weights.

The graph reads one text at a time. The `onnx` package could write it, and would add 24 MB to every install.
The field numbers are those of onnx.proto.
"""

import json
import math
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mossbook.inference.model_files import ModelFiles, first_position

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_MAX_HEADER = 100_000_000  # the format's own limit

FLOAT, INT8, INT64 = 1, 3, 7
Attribute = int | float | list[int]

_ELEMENT_TYPES = {"float32": FLOAT, "int8": INT8, "int64": INT64}
_IR_VERSION = 8

_Pieces = list[bytes]  # joined once, at the end, since a vocabulary can fill 100 MB


_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators
_ACTIVATIONS = {
    "gelu": f"{_RUNTIME}.Gelu",
    "gelu_new": f"{_RUNTIME}.FastGelu",
    "gelu_pytorch_tanh": f"{_RUNTIME}.FastGelu",
    "relu": "Relu",
}
# x86 without VNNI adds pairs of products in 16 bits, which weights of the full 8 bits would overflow.
_MATRIX_RANGE = 64
_TABLE_RANGE = 127
_MAX_BYTES = 4_000_000_000  # of weights: 16-bit ones then fill the 2 GB that one graph can hold


class Tensors:
    """Tensors by name, as float32, whichever prefix and spelling the checkpoint uses."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            if length > min(_MAX_HEADER, path.stat().st_size):
                raise ValueError(f"{path.name} is not a safetensors file")
            self._entries = {
                _plain(name): entry for name, entry in dict(json.loads(file.read(length))).items()
            }
        self._start = 8 + length

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self:
            raise ValueError(f"{self._path.name} lacks the tensor {name}")
        entry = self._entries[name]
        if entry["dtype"] not in _TYPES:
            raise ValueError(f"the tensor {name} is {entry['dtype']}, not one of {', '.join(_TYPES)}")
        kind, count = np.dtype(_TYPES[entry["dtype"]]), math.prod(entry["shape"])
        offset = self._start + entry["data_offsets"][0]
        if offset + count * kind.itemsize > self._path.stat().st_size:
            raise ValueError(f"{self._path.name} is cut short")
        values = np.fromfile(self._path, kind, count, offset=offset).reshape(entry["shape"])
        if entry["dtype"] == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        if not np.isfinite([values.min(), values.max()]).all():
            raise ValueError(f"the tensor {name} holds values that are not numbers")
        return values.astype(np.float32, copy=False)


def _plain(name: str) -> str:
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


class OnnxFile:
    def __init__(self, opsets: Mapping[str, int]) -> None:
        self._opsets = opsets
        self._graph = _text(2, "encoder")
        self._names = 0

    def input(self, name: str, element_type: int, shape: Sequence[int | str]) -> None:
        sizes = [_whole(1, each) if isinstance(each, int) else _text(2, each) for each in shape]
        shaped = _message(2, *(_message(1, size) for size in sizes))
        self._graph += _message(11, _text(1, name), _message(2, _message(1, _whole(1, element_type), shaped)))

    def output(self, name: str, element_type: int) -> None:
        self._graph += _message(12, _text(1, name), _message(2, _message(1, _whole(1, element_type))))

    def constant(self, values: NDArray[Any]) -> str:
        name = self._fresh("constant")
        self._graph += _message(
            5,
            *(_whole(1, size) for size in values.shape),
            _whole(2, _ELEMENT_TYPES[values.dtype.name]),
            _text(8, name),
            _message(9, [np.asarray(values, values.dtype.newbyteorder("<")).tobytes()]),
        )
        return name

    def node(
        self, operator: str, inputs: Sequence[str], attributes: Mapping[str, Attribute], output: str = ""
    ) -> str:
        """`operator` may start with its domain. Returns the name of the output."""
        domain, _, kind = operator.rpartition(".")
        output = output or self._fresh(kind)
        self._graph += _message(
            1,
            *(_text(1, each) for each in inputs),
            _text(2, output),
            _text(4, kind),
            *(_message(5, _text(1, name), *_attribute(value)) for name, value in attributes.items()),
            _text(7, domain),
        )
        return output

    def to_bytes(self) -> bytes:
        opsets = [_message(8, _text(1, name), _whole(2, number)) for name, number in self._opsets.items()]
        return b"".join(_joined(_whole(1, _IR_VERSION), _message(7, self._graph), *opsets))

    def _fresh(self, stem: str) -> str:
        self._names += 1
        return f"{stem}_{self._names}"


def _attribute(value: Attribute) -> list[_Pieces]:
    """The value, then its type."""
    if isinstance(value, list):
        return [*(_whole(8, each) for each in value), _whole(20, 7)]
    if isinstance(value, float):
        return [[_varint(2 << 3 | 5), struct.pack("<f", value)], _whole(20, 1)]
    return [_whole(3, value), _whole(20, 2)]


def _whole(field: int, value: int) -> _Pieces:
    return [_varint(field << 3), _varint(value % 2**64)]


def _text(field: int, value: str) -> _Pieces:
    return _message(field, [value.encode()])


def _message(field: int, *fields: _Pieces) -> _Pieces:
    body = _joined(*fields)
    return [_varint(field << 3 | 2), _varint(sum(map(len, body))), *body]


def _joined(*fields: _Pieces) -> _Pieces:
    return [piece for each in fields for piece in each]


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def build_graph(files: ModelFiles) -> bytes:
    config = files.settings("config.json")
    if config.get("position_embedding_type") not in (None, "absolute"):
        raise files.unsupported("uses relative positions, which need an ONNX export")
    if str(config.get("hidden_act", "gelu")) not in _ACTIVATIONS:
        raise files.unsupported(f"uses an activation other than {', '.join(_ACTIVATIONS)}")
    for key in ("num_hidden_layers", "num_attention_heads"):
        if not isinstance(config.get(key), int) or config[key] < 1:
            raise files.damaged(f"config.json needs a positive whole number for {key}")
    if files.weights().stat().st_size > _MAX_BYTES:
        raise files.unsupported("is too large to convert: the limit is 4 GB")
    try:
        return _Builder(config, Tensors(files.weights())).build()
    except (KeyError, IndexError, TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"its weights are described without {error}" if isinstance(error, KeyError) else error
        raise files.damaged(cause) from error


def _quantise(rows: NDArray[np.float32], limit: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers and one scale for each row. Works in place, since a vocabulary can fill 400 MB."""
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    scales = np.maximum(largest / np.float32(limit), np.float32(1e-12))
    rows /= scales[:, None]
    return np.rint(rows, out=rows).astype(np.int8), scales


class _Builder:
    def __init__(self, config: dict[str, Any], weights: Tensors) -> None:
        self._config = config
        self._weights = weights
        self._file = OnnxFile({"": 17, _RUNTIME: 1})

    def build(self) -> bytes:
        for name in ("input_ids", "token_type_ids"):
            self._file.input(name, INT64, [1, "tokens"])
        states = self._embeddings()
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{number}")
        logits = self._classifier(states)
        name = "logits" if logits else "last_hidden_state"
        self._file.output(self._file.node("Identity", [logits or states], {}, name), FLOAT)
        return self._file.to_bytes()

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Attribute) -> str:
        names = [each if isinstance(each, str) else self._file.constant(each) for each in inputs]
        return self._file.node(operator, names, attributes)

    def _embeddings(self) -> str:
        table, scales = _quantise(self._weights["embeddings.word_embeddings.weight"], _TABLE_RANGE)
        words = self._node("Cast", self._node("Gather", table, "input_ids"), to=FLOAT)
        words = self._node("Mul", words, self._node("Gather", scales[:, None], "input_ids"))
        positions = self._weights["embeddings.position_embeddings.weight"][first_position(self._config) :]
        length = self._node("Shape", "input_ids", start=1)
        positions_used = self._node("Slice", positions, np.zeros(1, np.int64), length)
        types = self._weights["embeddings.token_type_embeddings.weight"]
        types_used = types[0] if len(types) == 1 else self._node("Gather", types, "token_type_ids")
        return self._norm(self._node("Add", words, types_used), positions_used, "embeddings")

    def _layer(self, states: str, name: str) -> str:
        parts = [self._linear(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self._config["num_attention_heads"]
        attended = self._node(f"{_RUNTIME}.MultiHeadAttention", *parts, num_heads=heads)
        attended = self._linear(attended, f"{name}.attention.output.dense")
        states = self._norm(attended, states, f"{name}.attention.output")
        activation = _ACTIVATIONS[self._config.get("hidden_act", "gelu")]
        inner = self._node(activation, self._linear(states, f"{name}.intermediate.dense"))
        return self._norm(self._linear_by_token(inner, f"{name}.output.dense"), states, f"{name}.output")

    def _norm(self, values: str, residual: str, name: str) -> str:
        scale, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        return self._node(
            "LayerNormalization", self._node("Add", values, residual), scale, bias, epsilon=epsilon
        )

    def _product(self, values: str, name: str, *rest: str | NDArray[np.float32]) -> str:
        matrix, scales = _quantise(self._weights[f"{name}.weight"], _MATRIX_RANGE)
        return self._node(f"{_RUNTIME}.DynamicQuantizeMatMul", values, matrix.T, scales, *rest)

    def _linear(self, values: str, name: str) -> str:
        return self._product(values, name, "", self._weights[f"{name}.bias"])

    def _linear_by_token(self, values: str, name: str) -> str:
        """Scales each token apart: a few have huge activations, which would leave the rest no precision."""
        largest = self._node("Max", self._node("ReduceMax", values, axes=[-1]), np.ones(1, np.float32))
        product = self._product(self._node("Div", values, largest), name)
        return self._node("Add", self._node("Mul", product, largest), self._weights[f"{name}.bias"])

    def _classifier(self, states: str) -> str | None:
        """The head of a cross-encoder, in full precision."""
        if "classifier.out_proj.weight" in self._weights:
            hidden, last = "classifier.dense", "classifier.out_proj"
        elif "classifier.weight" in self._weights:
            hidden, last = "pooler.dense", "classifier"
        else:
            return None
        first_token = self._node("Gather", states, np.array(0, np.int64), axis=1)
        return self._dense(self._node("Tanh", self._dense(first_token, hidden)), last)

    def _dense(self, values: str, name: str) -> str:
        return self._node(
            "Gemm", values, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"], transB=1
        )
