"""Reads, within one snapshot."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from mossbook.store.postgres.filtering import PostgresFilters
from mossbook.store.postgres.session import Session
from mossbook.store.postgres.vectors import unit_vectors
from mossbook.store.reader import SqlReader
from mossbook.store.search import Floats
from mossbook.store.sql import Clause, Row


class PostgresReader(SqlReader):
    _filters = PostgresFilters()

    def __init__(self, session: Session) -> None:
        self.session = session

    def _rows(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings)

    def _filtered(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings, replan=True)

    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return self.session.stream(sql, *bindings)

    def _record_keys(self, first: str, last: str) -> Clause:
        return "left(key, 200) BETWEEN left(?, 200) AND left(?, 200) AND key BETWEEN ? AND ?", (
            first,
            last,
        ) * 2

    def vectors(self, model: str, keys: Sequence[int]) -> dict[int, Floats]:
        found = self._rows(
            "SELECT revision, halfvec_send(vector) FROM vectors WHERE revision = ANY(?) AND part >= 0"
            " AND model = (SELECT key FROM models WHERE name = ?) ORDER BY revision, part",
            *(keys, model),
        )
        return {
            key: unit_vectors([vector for _, vector in parts])
            for key, parts in groupby(found, key=lambda row: int(row[0]))
        }
