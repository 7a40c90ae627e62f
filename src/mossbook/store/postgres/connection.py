"""The server's address, the pool, its transactions, and who may write at once.

No message holds the password. The driver's exceptions carry the connection's parameters, so ours are raised
outside the `except` block and are never chained to them.

Durable writes take turns on the journal's lock, and hold it until they commit. Changes and revisions are
therefore numbered in commit order, and no reader can see one without all those before it.

Best-effort writes run beside them and each other. They share a second lock, which a durable write takes for
itself before it erases anything or touches their tables.
"""

import os
import re
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import numpy as np
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from mossbook.core.errors import StoreError
from mossbook.store.index import Integers
from mossbook.store.postgres.schema import SCHEMA
from mossbook.store.sql import EACH, Row

BUSY = "is locked by another process. Try again, or stop the process that holds it."

# A silent server is noticed in half a minute, rather than in the system's two hours.
_DEFAULTS = {
    "application_name": "mossbook",
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_CONNECT_SECONDS = "5"
_PORTS = re.compile(r"[0-9,]*")

# A failure to connect has no code, only its text.
_REFUSALS = {
    "password authentication failed": "refused the password. Check the user and the password",
    "no password supplied": "needs a password. Give it in the URL, in PGPASSWORD or in ~/.pgpass",
    "pg_hba.conf": "does not admit this client. Ask its administrator to allow it in pg_hba.conf",
    'FATAL:  database "': "has no such database. Create it with `createdb`, or correct the URL",
    'FATAL:  role "': "does not admit this user. Create it with `createuser`, or correct the URL",
    "the database system is": "is starting or stopping. Try again in a moment",
    "too many": "has no connection to spare. Try again, or raise max_connections",
    "connection slots": "has no connection to spare. Try again, or raise max_connections",
}
_UNREACHABLE = "cannot be reached. Check that PostgreSQL is running, and the URL's host, port and options"
_EXPLANATIONS: dict[type[Exception], str] = {
    errors.LockNotAvailable: BUSY,
    errors.DeadlockDetected: BUSY,
    errors.ReadOnlySqlTransaction: "is read-only. Connect to the primary server, as a user who may write.",
    errors.DiskFull: "cannot grow: the server's disk is full. Free some space and try again.",
}

T = TypeVar("T")

_PLACEHOLDER = re.compile(r"\?([0-9]*)")
_INDEX_HINT = re.compile(r"\+(?=[a-z])")
_FETCHED = 200
_ARRAY_HEADER = 20
_ARRAY_ITEM = np.dtype([("size", ">i4"), ("value", ">i8")])

_MOST = 16
_PATIENCE = 0.3  # seconds without a connection, before the server is asked what is wrong
_LEAST_WAIT = 5.0

# Every statement is written for an index. Statistics lag behind a growing store, and a plan that was
# kept from when a table was small would otherwise read all of it.
_SETTINGS = """
SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
SET random_page_cost = 1.1; SET max_parallel_workers_per_gather = 0;
SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 100; SET hnsw.scan_mem_multiplier = 4;
SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
WHOLE_TABLES = (
    "SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL enable_mergejoin = on"
)
SEARCH_PATH = f"""SELECT set_config('search_path', '{SCHEMA}, ' || extnamespace::regnamespace, false)
FROM pg_extension WHERE extname = 'vector'"""


JOURNAL = 0x4D4F5353_00000001  # "MOSS"; advisory locks belong to one database
ASIDE = JOURNAL + 1

BEST_EFFORT_WAIT = 0.1

_TRIES = 10


class Address:
    def __init__(self, url: str) -> None:
        given = _parsed(url)
        timeout = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
        self.parameters: dict[str, Any] = {
            **_DEFAULTS,
            "connect_timeout": timeout,
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
        }
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.shown = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"

    def connect(self) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(**self.parameters)
        except (psycopg.Error, UnicodeError) as error:
            said = str(error)
        advice = next((advice for sign, advice in _REFUSALS.items() if sign in said), _UNREACHABLE)
        raise StoreError(f"The server of {self.shown} {advice}. ({_first_line(said)})")

    def failure(self, problem: str) -> StoreError:
        return StoreError(f"The store {self.shown} {problem}")

    def explain(self, error: psycopg.Error | UnicodeError, *, is_lost: bool) -> StoreError:
        if is_lost:
            return self.failure("lost its connection. Try again; Mossbook reconnects by itself.")
        said = _first_line(str(error))  # later lines may quote a memory
        if isinstance(error, errors.InsufficientPrivilege):
            return self.failure(f"refused this user: {said}. Ask its administrator to grant that.")
        return self.failure(_EXPLANATIONS.get(type(error), f"failed: {said}. Run `mossbook doctor`."))


def _parsed(url: str) -> dict[str, Any]:
    """A stray `@` or `/` in a password would make part of it the host or database, which messages name."""
    before, at, after = url.partition("://")[2].partition("@")
    if not (at and ("/" in before or "@" in after)):
        with suppress(psycopg.Error, UnicodeError):
            given = conninfo_to_dict(url)
            if _PORTS.fullmatch(str(given.get("port", ""))):
                return given
    raise StoreError(
        "The store's URL is malformed, or has an option that PostgreSQL does not know. Write it as "
        "postgresql://user:password@host:5432/database, with %40 for @, %2F for /, %20 for a space "
        "and %25 for % in any part."
    )


def _first_line(text: str) -> str:
    return " ".join(text.partition("\n")[0].split())[:300]


class Connection:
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


def waiting(seconds: float) -> str:
    """The setting for how long a statement waits for a lock. To PostgreSQL, 0 means for ever."""
    return f"lock_timeout = {max(1, int(seconds * 1000))}"


class Connections:
    def __init__(self, address: Address, lock_timeout: float) -> None:
        self.address = address
        self.lock_timeout = lock_timeout
        self._is_doubted = False
        settings = f"SET {waiting(lock_timeout)}; {_SETTINGS}; {SEARCH_PATH}"
        self._pool = ConnectionPool(
            kwargs=address.parameters,
            configure=lambda connection: _configure(Connection(connection, address), settings),
            min_size=1,
            max_size=_MOST,
            num_workers=1,
            # The pool's waits between attempts double. Giving up soon lets the next borrower start afresh.
            reconnect_timeout=1,
            name="mossbook",
            open=True,
        )
        self.close = weakref.finalize(self, self._pool.close)

    @contextmanager
    def borrow(self, opening: str) -> Iterator[tuple[Connection, list[Row]]]:
        """A session on which `opening` has run, with its rows. An unfinished transaction is rolled back.

        A connection that died while it was idle fails at the opening, where another can take its place.
        """
        deadline = time.monotonic() + max(self.lock_timeout, _LEAST_WAIT)
        while True:
            connection = self._take(deadline)
            session = Connection(connection, self.address)
            try:
                try:
                    opened = session.script(opening)
                except StoreError:
                    if session.is_lost and time.monotonic() < deadline:
                        self._is_doubted = True
                        continue
                    raise
                self._is_doubted = False
                yield session, opened
                return
            finally:
                session.end()
                self._take_back(connection)

    def _take(self, deadline: float) -> psycopg.Connection[Any]:
        while True:
            try:
                return self._pool.getconn(_PATIENCE)
            except PoolClosed:
                raise self.address.failure("was closed. Open it again.") from None
            except PoolTimeout:
                is_late = time.monotonic() > deadline
            if self._is_doubted or is_late:
                self.address.connect().close()  # the pool keeps the cause of a failure to itself
            if is_late:
                raise self.address.failure(f"is busy: all {_MOST} connections are in use. Try again.")

    def _take_back(self, connection: psycopg.Connection[Any]) -> None:
        if connection.info.transaction_status != TransactionStatus.IDLE:
            with suppress(psycopg.Error):
                connection.rollback()
        if connection.closed:
            self._is_doubted = True
        self._pool.putconn(connection)


def _configure(session: Connection, settings: str) -> None:
    session.script(settings)


class Locks:
    def __init__(self, session: Connection, *, best_effort: bool) -> None:
        self.best_effort = best_effort
        self._session = session
        self._held = set() if best_effort else {JOURNAL}

    def take(self, *locks: int) -> None:
        for lock in locks:
            if lock in self._held:
                continue
            if self.best_effort:
                self._try(lock)
            else:
                self._session.rows("SELECT pg_advisory_xact_lock(?)", lock)
            self._held.add(lock)

    def _try(self, lock: int) -> None:
        """Never joining the queue, a best-effort write cannot close a circle of waiters."""
        for _ in range(_TRIES):
            if self._session.value("SELECT pg_try_advisory_xact_lock(?)", lock):
                return
            time.sleep(BEST_EFFORT_WAIT / _TRIES)
        raise self._session.address.failure(BUSY)
