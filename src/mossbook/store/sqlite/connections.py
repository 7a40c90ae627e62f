"""Connections to the file, and the one place where SQLite's errors become ours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError

_EXPLANATIONS: dict[type[Exception], str] = {
    apsw.BusyError: "is locked by another process. Try again, or stop the process that holds it.",
    apsw.ReadOnlyError: "is read-only. Make the file and its folder writable.",
    apsw.FullError: "cannot grow: the disk is full. Free some space and try again.",
    apsw.IOError: "could not be read or written. The disk may be full or failing; check it and try again.",
    apsw.CantOpenError: "cannot be opened. Check the permissions of the file and its folder.",
    apsw.NotADBError: "is not a Mossbook store. Give another path; the file was not touched.",
    apsw.CorruptError: "is damaged. Run `mossbook doctor`, and restore a backup if it cannot be repaired.",
}


class Connections:
    """A pool, so that each thread works on a connection of its own."""

    def __init__(self, path: Path, lock_timeout: float) -> None:
        self.path = path
        self.lock_timeout = lock_timeout
        self._idle: list[apsw.Connection] = []
        self._lock = threading.Lock()
        self._closed = False

    @contextmanager
    def borrow(self) -> Iterator[apsw.Connection]:
        """A connection, whose unfinished transaction is rolled back when it is returned."""
        with self._lock:
            if self._closed:
                raise StoreError(f"The store {self.path} was closed. Open it again.")
            db = self._idle.pop() if self._idle else None
        try:
            db = db or self._connect()
            yield db
        except apsw.Error as error:
            explanation = _EXPLANATIONS.get(type(error), f"failed: {error}. Run `mossbook doctor`.")
            raise StoreError(f"The store {self.path} {explanation}") from error
        finally:
            if db is not None:
                self._take_back(db)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
        for db in idle:
            db.close(force=True)

    def _take_back(self, db: apsw.Connection) -> None:
        if db.in_transaction:
            with suppress(apsw.Error):
                db.execute("ROLLBACK")
        with self._lock:
            # A half-read cursor would pin this connection to an old snapshot.
            if not self._closed and db.txn_state() == apsw.SQLITE_TXN_NONE:
                self._idle.append(db)
                return
        db.close(force=True)

    def _connect(self) -> apsw.Connection:
        if _is_frozen(self.path):
            db = read_only(self.path)
        else:
            db = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
        db.set_busy_timeout(int(self.lock_timeout * 1000))
        db.execute(
            "PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF; PRAGMA cache_size = -16000;"
            "PRAGMA journal_size_limit = 33554432; PRAGMA fullfsync = ON"
        ).fetchall()
        return db


def read_only(path: Path) -> apsw.Connection:
    path = path.resolve()
    if not _is_frozen(path):
        return apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    return apsw.Connection(f"{path.as_uri()}?immutable=1", flags=flags)


def _is_frozen(path: Path) -> bool:
    """Read-only with no writer about: SQLite could not make the side files that it reads through."""
    effective = os.access in os.supports_effective_ids
    writable = all(os.access(each, os.W_OK, effective_ids=effective) for each in (path, path.parent))
    return not writable and not path.with_name(f"{path.name}-wal").exists()
