"""The pool, and the transactions that run on it."""

import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from mossbook.core.errors import StoreError
from mossbook.store.postgres.address import Address
from mossbook.store.postgres.schema import SCHEMA
from mossbook.store.postgres.session import Session
from mossbook.store.sql import Row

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
            configure=lambda connection: _configure(Session(connection, address), settings),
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
    def borrow(self, opening: str) -> Iterator[tuple[Session, list[Row]]]:
        """A session on which `opening` has run, with its rows. An unfinished transaction is rolled back.

        A connection that died while it was idle fails at the opening, where another can take its place.
        """
        deadline = time.monotonic() + max(self.lock_timeout, _LEAST_WAIT)
        while True:
            connection = self._take(deadline)
            session = Session(connection, self.address)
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


def _configure(session: Session, settings: str) -> None:
    session.script(settings)
