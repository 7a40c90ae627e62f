"""Reads, within one snapshot."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import apsw
import numpy as np

from mossbook.store.protocol import Order
from mossbook.store.quantising import restore
from mossbook.store.reader import SqlReader
from mossbook.store.search import Floats
from mossbook.store.sql import EACH, Clause, Row
from mossbook.store.sqlite.filtering import SqliteFilters
from mossbook.store.sqlite.rows import bound, to_json


class SqliteReader(SqlReader):
    _filters = SqliteFilters()

    def __init__(self, db: apsw.Connection) -> None:
        self.db = db

    def _rows(self, sql: str, *bindings: Any) -> list[Row]:
        return list(self._stream(sql, *bindings))

    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return self.db.execute(sql, bound(bindings))

    def _record_keys(self, first: str, last: str) -> Clause:
        return "key BETWEEN ? AND ?", (first, last)

    def _paging(self, order: Order) -> tuple[str, str]:
        # Walking by key must not sort the whole selection for each page.
        return ("revisions r NOT INDEXED", "r.key") if order == "written" else ("revisions r", "+r.key")

    def vectors(self, model: str, keys: Sequence[int]) -> dict[int, Floats]:
        found = self.db.execute(
            f"SELECT revision, vector FROM vectors WHERE revision IN {EACH} AND part >= 0"
            " AND model = (SELECT key FROM models WHERE name = ?) ORDER BY revision, part",
            (to_json(keys), model),
        )
        return {
            key: restore(np.stack([np.frombuffer(vector, np.int8) for _, vector in parts]))
            for key, parts in groupby(found, key=lambda row: int(row[0]))
        }
