"""Vectors in pgvector. They are quantised as in SQLite, and `halfvec` holds those small integers exactly."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mossbook.store.index import Bytes, Floats, restore
from mossbook.store.postgres.connection import Connection
from mossbook.store.rows import check_dimensions

INDEXED_DIMENSIONS = 4_000  # pgvector's limit; wider vectors are scanned

_HEADER = 2  # of `halfvec_send`, in two-byte words


class Model(NamedTuple):
    key: int
    dimensions: int

    @property
    def graph(self) -> str:
        """The name of its index."""
        return f"vectors_of_model_{self.key}"

    @property
    def indexed(self) -> str:
        """The expression that a query must order by to use the index."""
        return f"(vector::halfvec({self.dimensions}))"


def find_model(session: Connection, name: str, dimensions: int) -> Model | None:
    if model := every_model(session).get(name):
        check_dimensions(name, model.dimensions, dimensions)
    return model


def every_model(session: Connection) -> dict[str, Model]:
    return {name: Model(*row) for name, *row in session.rows("SELECT name, key, dimensions FROM models")}


def lacks_index(session: Connection, model: Model) -> bool:
    is_absent: bool = session.value("SELECT to_regclass(?) IS NULL", model.graph)
    return is_absent and model.dimensions <= INDEXED_DIMENSIONS


def ensure_index(session: Connection, model: Model) -> None:
    if lacks_index(session, model):
        session.script(
            f"CREATE INDEX {model.graph} ON vectors USING hnsw ({model.indexed} halfvec_cosine_ops)"
            f" WHERE model = {model.key}"
        )


def literal(vector: NDArray[Any]) -> str:
    return str(vector.tolist())


def cosines_from(distances: Sequence[float | None]) -> Floats:
    """NaN without a vector. A zero vector, whose distance is NaN, counts as unrelated."""
    missing = np.array([each is None for each in distances], bool)
    cosines = np.nan_to_num(1 - np.array(distances, np.float64)).astype(np.float32)
    cosines[missing] = np.nan
    return cosines


def unit_vectors(sent: Sequence[bytes]) -> Floats:
    """From what `halfvec_send` makes of one or more vectors."""
    halves = np.frombuffer(b"".join(sent), ">u2").reshape(len(sent), -1)[:, _HEADER:]
    return restore(_INTEGERS.take(halves))


def integers(sent: bytes, model: Model) -> Bytes:
    """Likewise, run together, and left as they are stored."""
    return _INTEGERS.take(np.frombuffer(sent, ">u2").reshape(-1, _HEADER + model.dimensions)[:, _HEADER:])


def _integers() -> NDArray[np.int8]:
    """Each small integer at the place of its half-precision bits. NumPy converts halves slowly."""
    integers, table = np.arange(-127, 128, dtype=np.int8), np.zeros(2**16, np.int8)
    table[integers.astype(np.float16).view(np.uint16)] = integers
    return table


_INTEGERS = _integers()
