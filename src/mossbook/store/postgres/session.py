"""One borrowed connection: the one place where statements run, and the driver's errors become ours."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import numpy as np
import psycopg

from mossbook.core.errors import StoreError
from mossbook.store.postgres.address import Address
from mossbook.store.search import Integers
from mossbook.store.sql import EACH, Row

T = TypeVar("T")

_PLACEHOLDER = re.compile(r"\?([0-9]*)")
_INDEX_HINT = re.compile(r"\+(?=[a-z])")
_FETCHED = 200
_ARRAY_HEADER = 20
_ARRAY_ITEM = np.dtype([("size", ">i4"), ("value", ">i8")])


class Session:
    def __init__(self, connection: psycopg.Connection[Any], address: Address) -> None:
        self.address = address
        self._connection = connection
        self._cursor: psycopg.RawCursor[Row] | None = psycopg.RawCursor(connection)
        self._streams = count()

    @property
    def is_lost(self) -> bool:
        return self._connection.closed

    def rows(self, sql: str, *bindings: Any, replan: bool = False) -> list[Row]:
        """With `replan`, the plan is made for these values: the best one for a filter depends on them."""

        def fetch(cursor: psycopg.RawCursor[Row]) -> list[Row]:
            values = [_bound(each) for each in bindings]
            cursor.execute(_translated(sql), values, prepare=not replan, binary=True)
            return cursor.fetchall() if _has_rows(cursor) else []

        return self._attempt(fetch)

    def value(self, sql: str, *bindings: Any) -> Any:
        found = self.rows(sql, *bindings)
        return found[0][0] if found else None

    def integers(self, query: str, *bindings: Any) -> Integers:
        """A column of bigints. One array is far quicker to fetch than many rows."""
        return unpacked(self.value(f"SELECT array_send(ARRAY({query}))", *bindings))

    def script(self, sql: str) -> list[Row]:
        """Statements without bindings, in one round trip. Returns the rows of the last."""

        def fetch(cursor: psycopg.RawCursor[Row]) -> list[Row]:
            cursor.execute(sql.encode(), prepare=False)
            while cursor.nextset():
                pass
            return cursor.fetchall() if _has_rows(cursor) else []

        return self._attempt(fetch)

    def stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        """Through a cursor on the server, which ends with the transaction."""
        name = f"stream_{next(self._streams)}"
        self.rows(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", *bindings, replan=True)
        while len(page := self.script(f"FETCH {_FETCHED} FROM {name}")) == _FETCHED:
            yield from page
        self.script(f"CLOSE {name}")
        yield from page

    def copy(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        def send(cursor: psycopg.RawCursor[Row]) -> None:
            with cursor.copy(f"COPY {table} FROM STDIN".encode()) as copy:
                for row in rows:
                    copy.write_row(row)

        self._attempt(send)

    def commit(self) -> None:
        # PostgreSQL answers COMMIT without complaint when an earlier failure has undone the transaction.
        if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise self.address.failure("could not finish a write, and kept none of it. Try again.")
        try:
            self.script("COMMIT")
        except StoreError:
            if not self.is_lost:
                raise
            raise self.address.failure(
                "lost its connection while committing, so the write is there either whole or not at all. "
                "Look for it before you repeat it."
            ) from None

    def end(self) -> None:
        """Whoever still holds this session must not reach the connection's next borrower."""
        self._cursor = None

    def _attempt(self, work: Callable[[psycopg.RawCursor[Row]], T]) -> T:
        if self._cursor is None:
            raise self.address.failure("was read after its transaction had ended. Read it within the block.")
        try:
            return work(self._cursor)
        except (psycopg.Error, UnicodeError) as error:
            failure = self.address.explain(error, is_lost=self.is_lost)
        raise failure


def unpacked(array: bytes) -> Integers:
    """What `array_send` makes of bigints."""
    return np.frombuffer(array[_ARRAY_HEADER:], _ARRAY_ITEM)["value"].astype(np.int64)


def _has_rows(cursor: psycopg.RawCursor[Row]) -> bool:
    return cursor.pgresult is not None and cursor.pgresult.status == psycopg.pq.ExecStatus.TUPLES_OK


@lru_cache(maxsize=1_000)
def _translated(sql: str) -> bytes:
    """From the spelling that `store.sql` describes."""
    highest = 0

    def numbered(placeholder: re.Match[str]) -> str:
        nonlocal highest
        number = int(placeholder[1] or highest + 1)
        highest = max(highest, number)
        return f"${number}"

    sql = sql.replace(f"IN {EACH}", "= ANY(?)").replace("CROSS JOIN", "JOIN").replace("instr(", "strpos(")
    return _PLACEHOLDER.sub(numbered, _INDEX_HINT.sub("", sql)).encode()


def _bound(value: Any) -> Any:
    """Integers are joined here, which is many times quicker than the driver's way with a list."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return value
    return f"{{{','.join(map(str, value))}}}" if value and isinstance(value[0], int) else list(value)
