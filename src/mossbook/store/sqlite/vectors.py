"""One model's vectors, held ready for an exact scan.

Most are mapped from a cache file beside the store, which spares a new process from reading them row
by row. The file is disposable: whatever does not match the database is ignored and written again.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apsw
import numpy as np
from numpy.typing import NDArray

from mossbook.core.ids import new_id
from mossbook.core.workers import for_each
from mossbook.store.index import Bytes, Floats, inverse_norms, quantise
from mossbook.store.sqlite.reader import meta

Indices = NDArray[np.int32]

_HEADER_BYTES = 4096
_PAGE_ROWS = 20_000
_SCANNED_ROWS = 12_500  # at a time, by one thread
_UNCACHED_ROWS = 2_000  # with a twentieth of the cache's size, how many rows may wait outside it


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Block:
    revisions: Indices
    parts: Indices
    scales: Floats
    matrix: Bytes


def cache_files(store: Path) -> list[Path]:
    return [each for each in store.parent.iterdir() if each.name.startswith(f"{store.name}.vectors-")]


class VectorIndex:
    """Rows are only ever added; those of erased revisions are left for the caller to mask."""

    def __init__(self, db: apsw.Connection, store: Path, model: int) -> None:
        self.model = model
        self.scrubs = meta(db, "scrubs")
        self._store = store
        self._prefix = f"{store.name}.vectors-{model}-"
        self._blocks: list[_Block] = []
        self._seq = self._cached_rows = 0
        self.revisions = self.parts = np.empty(0, np.int32)
        self._map_cache(db)

    def catch_up(self, db: apsw.Connection) -> None:
        """Read the rows written since the last call."""
        known = self._seq
        while page := db.execute(
            "SELECT seq, revision, part, vector FROM vectors WHERE seq > ? AND +model = ?"
            " ORDER BY seq LIMIT ?",
            (self._seq, self.model, _PAGE_ROWS),
        ).fetchall():
            seqs, revisions, parts, blobs = zip(*page, strict=True)
            matrix = np.frombuffer(b"".join(blobs), np.int8).reshape(len(page), -1)
            self._add(
                _Block(
                    np.array(revisions, np.int32), np.array(parts, np.int32), inverse_norms(matrix), matrix
                )
            )
            self._seq = seqs[-1]
        if self._seq != known:
            self._list_rows()

    def cosines(self, vector: Floats) -> Floats:
        import numkong  # a search by keywords has no use for it

        query = quantise(vector)[None, :]
        cosines = np.empty(len(self.revisions), np.float32)
        pieces, start = [], 0
        for block in self._blocks:
            for first in range(0, len(block.scales), _SCANNED_ROWS):
                rows = slice(first, first + _SCANNED_ROWS)
                size = len(block.scales[rows])
                pieces.append((block.matrix[rows], block.scales[rows], cosines[start : start + size]))
                start += size
        own_scale = inverse_norms(query)[0]

        def scan(piece: int) -> None:
            matrix, scales, into = pieces[piece]
            dots = np.asarray(numkong.cdist(query, matrix, metric="dot", out_dtype="float32"))
            np.multiply(dots.reshape(-1), scales * own_scale, out=into)

        for_each(scan, len(pieces), threads=1 + len(cosines) // _SCANNED_ROWS // 2)
        return cosines

    def unit_vectors(self, rows: NDArray[np.intp], dimensions: int) -> Floats:
        vectors = np.empty((len(rows), dimensions), np.float32)
        start = 0
        for block in self._blocks:
            inside = (rows >= start) & (rows < start + len(block.scales))
            local = rows[inside] - start
            vectors[inside] = block.matrix[local] * block.scales[local, None]
            start += len(block.scales)
        return vectors

    def is_worth_caching(self) -> bool:
        return len(self.revisions) - self._cached_rows > _UNCACHED_ROWS + self._cached_rows // 20

    def write_cache(self, db: apsw.Connection) -> None:
        """Best effort, outside any transaction. Windows cannot replace a mapped file, so names vary."""
        path = self._store.with_name(self._prefix + new_id("vec"))
        partial = path.with_name(f"{path.name}.partial")
        self._cached_rows = len(self.revisions)  # a failure is not tried again at once
        with suppress(OSError):
            try:
                self._write(partial, {**self._stamp(db, self._seq), "rows": len(self.revisions)})
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            if meta(db, "scrubs") != self.scrubs:  # a purge overtook us, and these rows hold its vectors
                path.unlink()
            elif self._map(db, path):
                for older in cache_files(self._store):
                    if older != path:
                        older.unlink()

    def _add(self, block: _Block) -> None:
        last = self._blocks[-1] if self._blocks else None
        if last and not isinstance(last.matrix, np.memmap) and len(last.scales) < _UNCACHED_ROWS:
            self._blocks.pop()
            block = _Block(
                *(np.concatenate([getattr(last, each), getattr(block, each)]) for each in _Block.__slots__)
            )
        self._blocks.append(block)

    def _list_rows(self) -> None:
        self.revisions = np.concatenate([block.revisions for block in self._blocks])
        self.parts = np.concatenate([block.parts for block in self._blocks])

    def _stamp(self, db: apsw.Connection, seq: int) -> dict[str, Any]:
        """The last row tells this store from a copy that has gone its own way."""
        last = db.execute(
            "SELECT revision || hex(substr(vector, 1, 64)) FROM vectors WHERE seq = ?", (seq,)
        ).get
        return {"store": meta(db, "id"), "scrubs": self.scrubs, "seq": seq, "last": last}

    def _write(self, path: Path, header: dict[str, Any]) -> None:
        header["dimensions"] = self._blocks[0].matrix.shape[1]
        path.touch(mode=0o600)
        with path.open("wb") as file:
            file.write(json.dumps(header).encode().ljust(_HEADER_BYTES))
            for column in ("revisions", "parts", "scales", "matrix"):
                for block in self._blocks:
                    file.write(getattr(block, column).data)
            file.flush()
            os.fsync(file.fileno())

    def _map_cache(self, db: apsw.Connection) -> None:
        with suppress(OSError):
            for path in cache_files(self._store):
                if path.name.startswith(self._prefix) and path.suffix != ".partial" and self._map(db, path):
                    return

    def _map(self, db: apsw.Connection, path: Path) -> bool:
        try:
            data = np.memmap(path, np.int8, "r")
            header = json.loads(bytes(data[:_HEADER_BYTES]))
            count, dimensions = header.pop("rows"), header.pop("dimensions")
            columns = (
                np.asarray(data[_HEADER_BYTES : _HEADER_BYTES + 12 * count]).view(np.int32).reshape(3, count)
            )
            matrix = data[_HEADER_BYTES + 12 * count :].reshape(count, dimensions)
            if header != self._stamp(db, header["seq"]):
                return False
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return False
        self._blocks = [_Block(columns[0], columns[1], columns[2].view(np.float32), matrix)]
        self._seq, self._cached_rows = header["seq"], count
        self._list_rows()
        return True
