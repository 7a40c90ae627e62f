"""Who may write at once. Every lock is advisory, and ends with its transaction.

A writer holds `STORE` alone, or shares it and holds the lock of each space that it changes. Within a space,
changes and revisions are therefore numbered in commit order; across spaces they are not.

Locks are taken in one order, so that nobody waits in a circle: `STORE`, the list of spaces, projects, and
last a person's `global`, which can so be taken when it turns out to be needed.

Best-effort writes run beside these and each other. They share `ASIDE`, which a durable write takes for
itself before it erases anything or touches their tables.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakValueDictionary

from mossbook.core.space import Space
from mossbook.store.postgres.address import BUSY, Address
from mossbook.store.postgres.connection import MOST_CONNECTIONS, Connection
from mossbook.store.rows import fingerprint

STORE = 0x4D4F5353_00000001  # "MOSS"; advisory locks belong to one database. Version 0.1 takes these two.
ASIDE = STORE + 1
MARKS = STORE + 2  # see `PostgresWriter.finish`
MODELS = STORE + 3

BEST_EFFORT_WAIT = 0.1

_TRIES = 10


def in_order(wanted: Iterable[str], spaces: Sequence[Space]) -> list[str]:
    ranks = {each.id: 2 if each.owner else 1 for each in spaces}
    return sorted(set(wanted), key=lambda each: (ranks.get(each, 0), each))


class Locks:
    """Those of one transaction. Each is taken on its next trip, before the statements that follow."""

    def __init__(self, session: Connection, *, best_effort: bool) -> None:
        self.best_effort = best_effort
        self._session = session
        self._alone, self._shared = set[int](), set[int]()

    def covers(self, spaces: Iterable[str]) -> bool:
        return STORE in self._alone or self._alone.issuperset(map(fingerprint, spaces))

    def take_spaces(self, spaces: Sequence[str]) -> None:
        if STORE not in self._alone:
            self.take(*map(fingerprint, spaces), sharing=STORE)

    def take(self, *locks: int, sharing: int | None = None) -> None:
        shared = [] if sharing is None or sharing in self._shared else [sharing]
        alone = [each for each in locks if each not in self._alone]
        wanted = [("_shared", each) for each in shared] + [("", each) for each in alone]
        if not self.best_effort:
            for manner, lock in wanted:
                self._session.send(f"SELECT pg_advisory_xact_lock{manner}(?)", lock)
        elif wanted:
            self._try(wanted)
        self._shared.update(shared)
        self._alone.update(alone)

    def _try(self, wanted: list[tuple[str, int]]) -> None:
        """Never joining the queue, a best-effort write cannot close a circle of waiters."""
        taken = " AND ".join(f"pg_try_advisory_xact_lock{manner}(?)" for manner, _ in wanted)
        tries = f"""EXISTS (SELECT FROM generate_series(1, {_TRIES})
            WHERE CASE WHEN {taken} THEN true ELSE pg_sleep({BEST_EFFORT_WAIT / _TRIES}) IS NULL END)"""
        self._session.require(tries, *(lock for _, lock in wanted), otherwise=BUSY)


class Turns:
    """One process's durable writers queue here, where they hold no connection that a reader could use."""

    def __init__(self, address: Address, seconds: float) -> None:
        self._address, self._seconds = address, seconds
        self._queues: WeakValueDictionary[object, threading.Semaphore] = WeakValueDictionary()
        self._listing = threading.Lock()
        # A writer may search, on a second connection.
        self._room = threading.Semaphore(MOST_CONNECTIONS * 3 // 4)

    @contextmanager
    def taking(self, spaces: Sequence[str] | None) -> Iterator[None]:
        with self._listing:
            name = None if spaces is None else tuple(spaces) or object()
            queue = self._queues.setdefault(name, threading.Semaphore())
        with self._one_of(queue), self._one_of(self._room):
            yield

    @contextmanager
    def _one_of(self, places: threading.Semaphore) -> Iterator[None]:
        if not places.acquire(timeout=self._seconds):
            raise self._address.failure(BUSY)
        try:
            yield
        finally:
            places.release()
