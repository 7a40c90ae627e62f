"""Writing an ONNX model: the little of its protobuf that an encoder needs.

The `onnx` package would do it, and add 24 MB to every install. The numbers are those of onnx.proto.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLOAT, INT8, INT64 = 1, 3, 7
Attribute = int | float | list[int]

_ELEMENT_TYPES = {"float32": FLOAT, "int8": INT8, "int64": INT64}
_IR_VERSION = 8

_Pieces = list[bytes]  # joined once, at the end, since a vocabulary can fill 100 MB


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
