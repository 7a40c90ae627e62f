"""The `Store` protocol on PostgreSQL, which any number of servers may share."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress

from mossbook.core.errors import StoreError
from mossbook.core.records import Finding
from mossbook.store import temp_files
from mossbook.store.index import Candidates, Floats, Probe, quantise
from mossbook.store.postgres import maintenance, migrations, schema, vectors
from mossbook.store.postgres.connection import (
    ASIDE,
    BEST_EFFORT_WAIT,
    BUSY,
    JOURNAL,
    Address,
    Connection,
    Connections,
    waiting,
)
from mossbook.store.postgres.reader import PostgresReader
from mossbook.store.postgres.search import STATE, Gathering, StatsCache
from mossbook.store.postgres.writer import PostgresWriter
from mossbook.store.protocol import LESSONS_USED
from mossbook.store.rows import OLDEST_USABLE
from mossbook.store.sql import Row

_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# Each statement sees what was committed before it, so the lock comes first and the reads after.
_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"
_DURABLE = f"{_WRITING}; SELECT pg_advisory_xact_lock({JOURNAL}); {migrations.FORMAT}"
_BEST_EFFORT = (
    f"{_WRITING}; SET LOCAL synchronous_commit = off; SET LOCAL {waiting(BEST_EFFORT_WAIT)};"
    f"SELECT pg_advisory_xact_lock_shared({ASIDE}); {migrations.FORMAT}"
)
_BULK = 200  # rows in one write


class PostgresStore:
    """See `Store` for what each method promises."""

    def __init__(self, url: str, *, lock_timeout: float, migrate: bool = True) -> None:
        self._address = address = Address(url)
        self.location = address.shown
        with closing(address.connect()) as connection:
            migrations.prepare(Connection(connection, address), lock_timeout, migrate=migrate)
        self._connections = Connections(address, lock_timeout)
        self._surveys = StatsCache()
        self._turn = threading.Lock()

    @contextmanager
    def _snapshot(self, first: str = "") -> Iterator[tuple[Connection, list[Row]]]:
        with self._connections.borrow(f"{_READING}; {first}") as (session, found):
            yield session, found
            session.script("COMMIT")  # a rollback would make the driver drop its prepared statements

    @contextmanager
    def reading(self) -> Iterator[PostgresReader]:
        with self._snapshot() as (session, _):
            yield PostgresReader(session)

    @contextmanager
    def writing(self, *, best_effort: bool = False) -> Iterator[PostgresWriter]:
        with (
            nullcontext() if best_effort else self._taking_turns(),
            self._connections.borrow(_BEST_EFFORT if best_effort else _DURABLE) as (session, [(version,)]),
        ):
            if not OLDEST_USABLE <= version <= len(schema.MIGRATIONS):
                raise self._address.failure(
                    "was upgraded by another version of Mossbook. Restart this program to write again."
                )
            writer = PostgresWriter(session, best_effort=best_effort)
            writer.format = version
            yield writer
            session.commit()
        if writer.added >= _BULK:
            self._analyse()

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        """This process's writers queue here, where they hold no connection that a reader could use."""
        if not self._turn.acquire(timeout=self._connections.lock_timeout):
            raise self._address.failure(BUSY)
        try:
            yield
        finally:
            self._turn.release()

    def candidates(self, probe: Probe) -> Candidates:
        with self._snapshot(STATE) as (session, [(last_key,), (scrubs,)]):
            return Gathering(session, self._surveys, probe, last_key, scrubs).candidates()

    def learned(self, spaces: Sequence[str], model: str, vector: Floats, limit: int) -> dict[str, float]:
        with self._snapshot() as (session, _):
            vectors.find_model(session, model, len(vector))
            found = session.rows(
                """SELECT memory, vector <=> ?::halfvec distance FROM (
                    SELECT memory, vector FROM lessons WHERE space = ANY(?) AND model = ?
                    ORDER BY key DESC LIMIT ?
                ) newest ORDER BY distance LIMIT ?""",
                *(vectors.literal(quantise(vector)), spaces, model, LESSONS_USED, limit),
            )[::-1]
        cosines = vectors.cosines_from([distance for _, distance in found]).tolist()
        return {memory_id: cosine for (memory_id, _), cosine in zip(found, cosines, strict=True)}

    def warm(self, model: str) -> None:
        self._analyse()

    def _analyse(self) -> None:
        # What was written is safe whether or not this works.
        with suppress(StoreError), self._connections.borrow("SELECT") as (session, _):
            maintenance.analyse_if_grown(session)

    def scrub(self) -> bool:
        self._surveys.forget()
        try:
            with self._connections.borrow(maintenance.UNSCRUBBED) as (session, [(owed,)]):
                if not owed:
                    return True
                are_gone = temp_files.delete(temp_files.leftovers(self.location))
                if not (maintenance.scrub(session, self._connections.lock_timeout) and are_gone):
                    return False
            with self.writing() as writer:
                writer.session.rows("UPDATE meta SET value = 0 WHERE name = 'unscrubbed' AND value = ?", owed)
        except StoreError:
            return False
        return True

    def check(self) -> list[Finding]:
        with self._snapshot() as (session, _):
            return maintenance.check(session)

    def close(self) -> None:
        self._surveys.forget()
        self._connections.close()
