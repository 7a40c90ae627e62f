"""Reads, within one snapshot."""

from collections.abc import Iterator, Sequence
from typing import Any

import apsw
import numpy as np

from mossbook.core.space import Space
from mossbook.store.protocol import Order
from mossbook.store.quantising import restore
from mossbook.store.reader import SqlReader
from mossbook.store.rows import decoding
from mossbook.store.search import Floats
from mossbook.store.sql import Clause, Row
from mossbook.store.sqlite.filtering import SqliteFilters
from mossbook.store.sqlite.rows import bound


class SqliteReader(SqlReader):
    _filters = SqliteFilters()
    _vector_bytes = "vector"

    def __init__(self, db: apsw.Connection) -> None:
        self.db = db

    def _rows(self, sql: str, *bindings: Any) -> list[Row]:
        try:
            return self.db.execute(sql, bound(bindings)).fetchall()
        except UnicodeDecodeError as error:
            raise apsw.CorruptError from error

    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return _decoded(self.db.execute(sql, bound(bindings)))

    @decoding
    def spaces(self) -> list[Space]:
        return super().spaces()

    def _record_keys(self, first: str, last: str) -> Clause:
        return "key BETWEEN ? AND ?", (first, last)

    def _paging(self, order: Order) -> tuple[str, str]:
        # Walking by key must not sort the whole selection for each page.
        return ("revisions r NOT INDEXED", "r.key") if order == "written" else ("revisions r", "+r.key")

    def _unit_vectors(self, stored: Sequence[bytes]) -> Floats:
        return restore(np.stack([np.frombuffer(each, np.int8) for each in stored]))


def _decoded(found: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from found
    except UnicodeDecodeError as error:
        raise apsw.CorruptError from error
