"""Who may write at once.

Durable writes take turns on the journal's lock, and hold it until they commit. Changes and revisions are
therefore numbered in commit order, and no reader can see one without all those before it.

Casual writes run beside them and each other. They share a second lock, which a durable write takes for
itself before it erases anything or touches their tables.
"""

import time

from mossbook.store.postgres.address import BUSY
from mossbook.store.postgres.session import Session

JOURNAL = 0x4D4F5353_00000001  # "MOSS"; advisory locks belong to one database
ASIDE = JOURNAL + 1

CASUAL_WAIT = 0.1

_TRIES = 10


class Locks:
    def __init__(self, session: Session, *, casual: bool) -> None:
        self.casual = casual
        self._session = session
        self._held = set() if casual else {JOURNAL}

    def take(self, *locks: int) -> None:
        for lock in locks:
            if lock in self._held:
                continue
            if self.casual:
                self._try(lock)
            else:
                self._session.rows("SELECT pg_advisory_xact_lock(?)", lock)
            self._held.add(lock)

    def _try(self, lock: int) -> None:
        """Never joining the queue, a casual write cannot close a circle of waiters."""
        for _ in range(_TRIES):
            if self._session.value("SELECT pg_try_advisory_xact_lock(?)", lock):
                return
            time.sleep(CASUAL_WAIT / _TRIES)
        raise self._session.address.failure(BUSY)
