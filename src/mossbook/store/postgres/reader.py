"""Reads within one snapshot, and PostgreSQL's own conditions."""

from collections.abc import Iterator, Sequence
from typing import Any

from mossbook.store.filters import Conditions
from mossbook.store.index import Floats
from mossbook.store.postgres.connection import Connection
from mossbook.store.postgres.vectors import unit_vectors
from mossbook.store.reader import SqlReader
from mossbook.store.rows import fingerprint, to_json
from mossbook.store.sql import Clause, Row

_HASHED = ("author", "session", "source_key")


class PostgresConditions(Conditions):
    SUCCESSOR = "details::json ->> 'superseded_by'"

    def one_of(self, column: str, values: tuple[str, ...]) -> Clause:
        if not values:
            return "false", ()
        exact, _ = super().one_of(column, values)
        if column not in _HASHED:
            return exact, values
        # The CASE hides the second test from the planner, which would take the two for independent.
        hashes = ",".join(["hashtextextended(?, 0)"] * len(values))
        hashed = f"hashtextextended(r.{column}, 0) IN ({hashes})"
        return f"{hashed} AND CASE WHEN {exact} THEN true END", values * 2

    def tagged(self, tag: str) -> Clause:
        return "r.key IN (SELECT revision FROM tags WHERE digest = ?)", (fingerprint(tag),)

    def with_extra(self, name: str, value: Any) -> Clause:
        # Containment finds rows through the index, but is looser than equality for lists and objects.
        return (
            """r.key IN (SELECT key FROM texts WHERE extra IS NOT NULL AND (extra @> ? OR extra @> ?)
                AND (extra -> ?::text = ? OR CASE jsonb_typeof(extra -> ?::text) WHEN 'array'
                    THEN ?::jsonb IN (SELECT jsonb_array_elements(extra -> ?::text)) END))""",
            (to_json({name: value}), to_json({name: [value]}), *(name, to_json(value)) * 2, name),
        )


where = PostgresConditions().where


class PostgresReader(SqlReader):
    _filters = PostgresConditions()
    _vector_bytes = "halfvec_send(vector)"
    # With the offset, it stays one look-up for each start whatever the planner expects.
    _records_starting = """SELECT seq FROM unnest(?1::text[]) start, LATERAL (
        SELECT seq FROM records WHERE left(key, 200) BETWEEN left(start, 200) AND left(start || ?2::text, 200)
        AND key BETWEEN start AND start || ?2::text AND {within} OFFSET 0) r"""

    def __init__(self, session: Connection) -> None:
        self.session = session

    def _rows(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings)

    def _filtered(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings, replan=True)

    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return self.session.stream(sql, *bindings)

    def _unit_vectors(self, stored: Sequence[bytes]) -> Floats:
        return unit_vectors(stored)
