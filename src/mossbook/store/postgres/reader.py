"""Reads, within one snapshot."""

from collections.abc import Iterator, Sequence
from typing import Any

from mossbook.store.postgres.filtering import PostgresFilters
from mossbook.store.postgres.session import Session
from mossbook.store.postgres.vectors import unit_vectors
from mossbook.store.reader import SqlReader
from mossbook.store.search import Floats
from mossbook.store.sql import Clause, Row


class PostgresReader(SqlReader):
    _filters = PostgresFilters()
    _vector_bytes = "halfvec_send(vector)"

    def __init__(self, session: Session) -> None:
        self.session = session

    def _rows(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings)

    def _filtered(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings, replan=True)

    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return self.session.stream(sql, *bindings)

    def _record_keys(self, first: str, last: str) -> Clause:
        indexed = "left(key, 200) BETWEEN left(?, 200) AND left(?, 200)"
        return f"{indexed} AND key BETWEEN ? AND ?", (first, last) * 2

    def _unit_vectors(self, stored: Sequence[bytes]) -> Floats:
        return unit_vectors(stored)
