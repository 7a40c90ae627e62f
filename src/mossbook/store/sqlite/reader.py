"""Reads within one snapshot, and SQLite's own conditions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apsw

from mossbook.core.space import Space
from mossbook.store.filters import Conditions
from mossbook.store.index import Floats, Integers, restore
from mossbook.store.protocol import Order
from mossbook.store.reader import SqlReader
from mossbook.store.rows import check_dimensions, decoding, to_json
from mossbook.store.sql import Clause, Row


class SqliteConditions(Conditions):
    SUCCESSOR = "details ->> 'superseded_by'"

    def one_of(self, column: str, values: tuple[str, ...]) -> Clause:
        """A partial index is used only for `=`."""
        return (f"r.{column} = ?", values) if len(values) == 1 else super().one_of(column, values)

    def among(self, ids: tuple[str, ...]) -> Clause:
        return super().among(ids)[0], (to_json(ids),)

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


where = SqliteConditions().where


def bound(bindings: Sequence[Any]) -> list[Any]:
    return [to_json(each) if isinstance(each, list | tuple) else each for each in bindings]


def integers(db: apsw.Connection, query: str, bindings: Iterable[Any]) -> Integers:
    """The column `n` of a query. One joined string is far quicker to fetch than many rows."""
    import numpy as np

    joined = db.execute(f"SELECT group_concat(n) FROM ({query})", tuple(bindings)).get
    return np.fromstring(joined, dtype=np.int64, sep=",") if joined else np.empty(0, np.int64)


def meta(db: apsw.Connection, name: str) -> Any:
    return db.execute("SELECT value FROM meta WHERE name = ?", (name,)).get


def model_key(db: apsw.Connection, model: str, dimensions: int | None) -> int | None:
    found = db.execute("SELECT key, dimensions FROM models WHERE name = ?", (model,)).get
    key, stored = found or (None, None)
    check_dimensions(model, stored, dimensions)
    return key


class SqliteReader(SqlReader):
    _filters = SqliteConditions()
    _vector_bytes = "vector"
    _records_starting = """SELECT seq FROM json_each(?1) start CROSS JOIN records r
        WHERE r.key BETWEEN start.value AND start.value || ?2 AND {within}"""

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

    def _paging(self, order: Order) -> tuple[str, str]:
        # Walking by key must not sort the whole selection for each page.
        return ("revisions r NOT INDEXED", "r.key") if order == "written" else ("revisions r", "+r.key")

    def _unit_vectors(self, stored: Sequence[bytes]) -> Floats:
        import numpy as np

        return restore(np.stack([np.frombuffer(each, np.int8) for each in stored]))


def _decoded(found: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from found
    except UnicodeDecodeError as error:
        raise apsw.CorruptError from error
