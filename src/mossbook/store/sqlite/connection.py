"""Connections to the file that now has the store's name, and where SQLite's errors become ours."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

import apsw

from mossbook.core.errors import StoreError
from mossbook.store.checks import DAMAGED, Damaged
from mossbook.store.sqlite import files

_FULL = "cannot grow: the disk is full. Free some space and try again."
_EXPLANATIONS: dict[type[Exception], str] = {
    apsw.BusyError: "is locked by another process. Try again, or stop the process that holds it.",
    apsw.ReadOnlyError: "is read-only. Make the file and its folder writable.",
    apsw.FullError: _FULL,
    apsw.IOError: "could not be read or written. The disk may be full or failing; check it and try again.",
    apsw.CantOpenError: "cannot be opened. Check the permissions of the file and its folder.",
    apsw.NotADBError: (
        "is not a Mossbook store, or its start is damaged. The file was not touched. "
        "Give another path, or run `mossbook doctor --repair`."
    ),
    apsw.CorruptError: DAMAGED,
}
_SCHEMA_FAULTS = ("unsupported file format", "no such table", "no such column", "vtable constructor", "fts5")
_INDEX_BYTES = 32_768  # the least that a usable `-shm` holds
_POSITION = (
    "SELECT value, (SELECT seq FROM sqlite_sequence WHERE name = 'changes') FROM meta WHERE name = 'id'"
)

_pools: "WeakSet[Connections]" = WeakSet()
_pools_lock = threading.Lock()


class Connection(apsw.Connection):
    held = files.Identity(None, None, None)
    is_logged = False
    is_cramped = False  # it only reads, for want of room for the side files
    era = 0


class Connections:
    """A pool, so that each thread works on a connection of its own."""

    def __init__(self, path: Path, lock_timeout: float) -> None:
        self.path = path
        self.lock_timeout = lock_timeout
        self._idle: list[Connection] = []
        self._lock = threading.Lock()
        self._closed = False
        self._era = 0  # rises whenever what was read before may have come from other contents
        self._seen: tuple[files.Inode, int, tuple[str, int] | None] = (None, 0, None)
        with _pools_lock:
            _pools.add(self)

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        """A connection, whose unfinished transaction is rolled back when it is returned."""
        db = None
        try:
            db = self._take()
            yield db
        except apsw.Error as error:
            raise self._explained(error, db) from error
        finally:
            if db is not None:
                self._take_back(db)

    def is_current(self, db: Connection) -> bool:
        """Whether what this connection writes is what the next process to open the store will read."""
        try:
            now = files.identity(self.path)
            if any(held and held != found for held, found in zip(db.held, now, strict=True)):
                return False
            if db.held != now:  # it has only now taken to a log
                db.held, db.is_logged = now, db.is_logged or files.journal_kind(self.path) == files.LOGGED
                files.claim_side_files(self.path, now)
            return not self._was_overwritten(db) and db.era == self._era
        except (OSError, apsw.Error):
            return False

    def release(self) -> None:
        """Close the idle connections."""
        with self._lock:
            idle, self._idle = self._idle, []
        for db in idle:
            self._close(db)

    def close(self) -> None:
        self._closed = True
        self.release()

    def _explained(self, error: apsw.Error, db: Connection | None) -> StoreError:
        if isinstance(error, apsw.SQLError) and any(each in str(error) for each in _SCHEMA_FAULTS):
            error = apsw.CorruptError()
        explanation = _EXPLANATIONS.get(type(error), f"failed: {error}. Run `mossbook doctor`.")
        if db and db.is_cramped and isinstance(error, apsw.ReadOnlyError):
            explanation = _FULL
        kind = Damaged if isinstance(error, apsw.CorruptError | apsw.NotADBError) else StoreError
        return kind(f"The store {self.path} {explanation}")

    def _take(self) -> Connection:
        while True:
            with self._lock:
                if self._closed:
                    raise StoreError(f"The store {self.path} was closed. Open it again.")
                db = self._idle.pop() if self._idle else None
            if db and self.is_current(db):
                return db
            try:
                if db:
                    self._close(db)
                else:
                    return self._connect()
            except OSError as error:
                raise StoreError(
                    f"Cannot reach the store {self.path}: {error.strerror}. Check its folder."
                ) from error

    def _take_back(self, db: Connection) -> None:
        if db.in_transaction:
            with suppress(apsw.Error):
                db.execute("ROLLBACK")
        with self._lock:
            # A half-read cursor would pin this connection to an old snapshot.
            if not self._closed and not db.is_cramped and db.txn_state() == apsw.SQLITE_TXN_NONE:
                self._idle.append(db)
                return
        self._close(db)

    def _was_overwritten(self, db: Connection) -> bool:
        """A file that is copied over the store keeps its identity, but its header or its journal differs."""
        changed = self.path.stat().st_mtime_ns
        inode, then, before = self._seen
        if (inode, then) == (db.held.database, changed):
            return False
        if db.is_logged and files.journal_kind(self.path) != files.LOGGED:
            return True
        now = _position(self.path)
        if inode != db.held.database:
            before = None
        if before and now and (now[0] != before[0] or now[1] < before[1]):
            return True
        self._seen = (db.held.database, changed, now or before)
        return False

    def _close(self, db: Connection) -> None:
        """An ordinary close copies the log into the file, and deletes whatever has the side files' names."""
        try:
            if not self.is_current(db):
                db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                with suppress(OSError, apsw.Error), files.guarded(self.path):
                    self._let_go(db)
        finally:
            db.close(force=True)

    def _let_go(self, db: Connection) -> None:
        now = files.identity(self.path)
        if db.era != self._era and now == db.held:
            return
        self._era += db.era == self._era
        if now.database != db.held.database:
            if now.database:  # otherwise it may yet be put back
                files.displace(self.path, db.held)
        elif self._was_overwritten(db):
            if files.journal_kind(self.path):  # otherwise it is damaged, and its log is still its own
                if now.log and now.log == db.held.log:
                    os.truncate(files.side_files(self.path)[0], 0)  # or another holder would save it
                files.displace(self.path, db.held)
            self._seen = (None, 0, None)
        elif now.log in (None, db.held.log):
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # only we can still read that log

    def _drop_stale(self) -> None:
        with self._lock:
            stale = [db for db in self._idle if not self.is_current(db)]
            self._idle = [db for db in self._idle if db not in stale]
        for db in stale:
            self._close(db)

    def _connect(self) -> Connection:
        deadline = time.monotonic() + self.lock_timeout
        while True:
            for pool in pools_of(self.path):
                pool._drop_stale()
            try:
                with files.guarded(self.path):
                    if db := self._open():
                        return db
            except apsw.BusyError:
                if time.monotonic() >= deadline:
                    raise
            if time.monotonic() >= deadline + 0.2:
                raise StoreError(
                    f"The -wal or -shm file of {self.path} was removed while another program had it open. "
                    "Close that program, which saves what it holds, and try again."
                )
            time.sleep(0.01)

    def _open(self) -> Connection | None:
        """None while the files are in flux."""
        if not self.path.exists():
            raise StoreError(
                f"The store {self.path} was moved or deleted. Put it back, run `mossbook restore` with a "
                "backup, or restart this program to begin an empty one."
            )
        if not (is_frozen := _is_frozen(self.path)):
            files.displace(self.path, files.foreign_side_files(self.path))
            if files.is_held_without_log(self.path):
                return None
        before = files.identity(self.path)
        db = _opened(self.path, "immutable=1") if is_frozen else _opened_on_any_disk(self.path)
        db.held, db.is_logged = files.identity(self.path), files.journal_kind(self.path) == files.LOGGED
        if any(first and first != then for first, then in zip(before, db.held, strict=True)):
            db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            db.close(force=True)
            return None
        files.claim_side_files(self.path, db.held)
        if self._seen[0] != db.held.database or self._was_overwritten(db):
            self._era += 1
            self._seen = (db.held.database, self.path.stat().st_mtime_ns, _position(self.path))
        db.era = self._era
        db.set_busy_timeout(int(self.lock_timeout * 1000))
        return db


def pools_of(path: Path) -> list[Connections]:
    """Every handle that this process has on a store."""
    with _pools_lock:
        return [each for each in _pools if each.path == path]


@contextmanager
def borrowed(path: Path, lock_timeout: float = 20.0) -> Iterator[Connection]:
    with closing(Connections(path, lock_timeout)) as pool, pool.borrow() as db:
        yield db


def read_only(path: Path) -> apsw.Connection:
    """For a file that no connection of ours may change."""
    path = path.resolve()
    is_whole = _is_frozen(path) or files.journal_kind(path) == files.UNLOGGED
    if is_whole and not Path(f"{path}-journal").exists():
        return _opened(path, "immutable=1")
    return _opened_on_any_disk(path, "mode=ro", wait=20_000)


def _opened(path: Path, reading: str = "", wait: int = 50) -> Connection:
    """`reading` holds the URI parameters of a connection that only reads."""
    flags = apsw.SQLITE_OPEN_READONLY if reading else apsw.SQLITE_OPEN_READWRITE
    name = f"{path.as_uri()}?{reading}" if reading else str(path)
    db = Connection(name, flags=flags | (apsw.SQLITE_OPEN_URI if reading else 0), statementcachesize=256)
    try:
        db.set_busy_timeout(wait)
        db.execute(
            "PRAGMA secure_delete = ON; PRAGMA trusted_schema = OFF; PRAGMA cache_size = -16000;"
            "PRAGMA journal_size_limit = 33554432; PRAGMA fullfsync = ON; PRAGMA schema_version"
        ).fetchall()
    except BaseException as error:
        db.close(force=True)
        if isinstance(error, UnicodeDecodeError):  # SQLite's complaint quotes the damaged schema
            raise apsw.CorruptError from error
        raise
    return db


def _opened_on_any_disk(path: Path, reading: str = "", wait: int = 50) -> Connection:
    """Even a reader makes the side files. With no room for them, it keeps the log's index in memory."""
    log, index = map(Path, files.side_files(path))
    try:
        db = _opened(path, reading, wait)
        with suppress(FileNotFoundError):  # it may share the index of a cramped connection in this process
            db.is_cramped = index.stat().st_size < _INDEX_BYTES
        return db
    except (apsw.IOError, apsw.FullError, apsw.CantOpenError):
        if log.exists() and index.exists():
            db = _opened(path, "readonly_shm=1", wait)
        elif _has_no_room(path) and not (log.exists() and log.stat().st_size):
            db = _opened(path, "immutable=1")
        else:
            raise
    db.is_cramped = True
    db.execute("PRAGMA temp_store = MEMORY")
    return db


def _has_no_room(path: Path) -> bool:
    import shutil

    is_out_of_names = hasattr(os, "statvfs") and not os.statvfs(path).f_favail
    return is_out_of_names or shutil.disk_usage(path.parent).free < _INDEX_BYTES


def _position(path: Path) -> tuple[str, int] | None:
    """Which store the file holds without its log, and how far its journal has come, which only grows."""
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    with (
        suppress(apsw.Error, UnicodeDecodeError, TypeError),  # it is new, damaged or being written
        closing(apsw.Connection(f"{path.as_uri()}?immutable=1", flags=flags)) as db,
    ):
        name, changes = db.execute(_POSITION).get
        if len(name) == 32 and name.isalnum():
            return name, int(changes)
    return None


def _is_frozen(path: Path) -> bool:
    """Read-only with no writer about: SQLite could not make the side files that it reads through."""
    effective = os.access in os.supports_effective_ids
    writable = all(os.access(each, os.W_OK, effective_ids=effective) for each in (path, path.parent))
    return not writable and not path.with_name(f"{path.name}-wal").exists()
