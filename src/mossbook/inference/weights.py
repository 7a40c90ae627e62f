"""Reading a safetensors file without loading it whole."""

import json
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_MAX_HEADER = 100_000_000  # the format's own limit


class Weights:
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
