"""PostgreSQL's own conditions."""

from typing import Any

from mossbook.store.filtering import Filters
from mossbook.store.rows import fingerprint, to_json
from mossbook.store.sql import Clause

_HASHED = ("author", "session", "source_key")


class PostgresFilters(Filters):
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


where = PostgresFilters().where
