"""SQLite's own conditions."""

from typing import Any

from mossbook.store.filtering import Filters
from mossbook.store.rows import to_json
from mossbook.store.sql import Clause


class SqliteFilters(Filters):
    def one_of(self, column: str, values: tuple[str, ...]) -> Clause:
        """A partial index is used only for `=`."""
        return (f"r.{column} = ?", values) if len(values) == 1 else super().one_of(column, values)

    def tagged(self, tag: str) -> Clause:
        return "r.key IN (SELECT revision FROM tags WHERE tag = ?)", (tag,)

    def with_extra(self, name: str, value: Any) -> Clause:
        return (
            """EXISTS (
                SELECT 1 FROM texts, json_each(texts.details, '$.extra') e
                WHERE texts.key = r.key AND e.key = ? AND (e.value IS (? ->> '$') OR CASE e.type WHEN 'array'
                    THEN EXISTS (SELECT 1 FROM json_each(e.value) i WHERE i.value IS (? ->> '$')) END))""",
            (name, to_json(value), to_json(value)),
        )


where = SqliteFilters().where
