"""Reading SQLite's values."""

from collections.abc import Iterable, Sequence
from typing import Any

import apsw
import numpy as np

from mossbook.store.rows import to_json
from mossbook.store.search import Integers


def bound(bindings: Sequence[Any]) -> list[Any]:
    return [to_json(each) if isinstance(each, list | tuple) else each for each in bindings]


def integers(db: apsw.Connection, query: str, bindings: Iterable[Any]) -> Integers:
    """The column `n` of a query. One joined string is far quicker to fetch than many rows."""
    joined = db.execute(f"SELECT group_concat(n) FROM ({query})", tuple(bindings)).get
    return np.fromstring(joined, dtype=np.int64, sep=",") if joined else np.empty(0, np.int64)


def meta(db: apsw.Connection, name: str) -> Any:
    return db.execute("SELECT value FROM meta WHERE name = ?", (name,)).get
