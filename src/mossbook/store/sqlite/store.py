"""The `Store` protocol on one SQLite file, which any number of processes may share.

Search, checks and backups are imported where they are used, since most hooks need none of them.
"""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import apsw

from mossbook.core.errors import StoreError
from mossbook.core.files import private_folder
from mossbook.core.records import Finding
from mossbook.store import temp_files
from mossbook.store.checks import Damaged
from mossbook.store.index import Candidates, Floats, Probe
from mossbook.store.protocol import Within
from mossbook.store.rows import OLDEST_USABLE
from mossbook.store.sqlite import files, schema
from mossbook.store.sqlite.connection import Connection, Connections
from mossbook.store.sqlite.reader import SqliteReader, meta, model_key
from mossbook.store.sqlite.writer import SqliteWriter

if TYPE_CHECKING:
    from mossbook.store.sqlite.vectors import VectorIndex

_BEST_EFFORT_WAIT = 0.1
_ONE_WAIT = 0.5
_READERS_WAIT = 2.0
_REOPENINGS = 3


class SqliteStore:
    """See `Store` for what each method promises."""

    def __init__(self, path: Path, *, lock_timeout: float, migrate: bool = True) -> None:
        self.location = str(path)
        self._path = path
        self._connections = Connections(path, lock_timeout)
        # Taken before a search's snapshot begins, so that the caches are never ahead of it.
        self._search_lock = threading.Lock()
        self._vectors: VectorIndex | None = None
        self._migrate = migrate
        self._checked_era, self._cached_era = 0, -1
        try:
            self._prepare(migrate)
        except StoreError:
            self.close()
            raise
        except OSError as error:
            raise StoreError(f"Cannot reach the store {path}: {error.strerror}. Check its folder.") from error

    def _prepare(self, migrate: bool) -> None:
        if self._path.is_dir():
            raise StoreError(f"{self._path} is a folder. Name a file in it, such as memory.db.")
        if migrate and not self._path.exists():
            self._create_file()
        if self._path.is_file() and self._path.stat().st_size == 1:  # SQLite would take it for an empty one
            raise StoreError(f"{self._path} is not a Mossbook store. Give another path.")
        with self._borrow():
            pass

    @contextmanager
    def _borrow(self) -> Iterator[Connection]:
        """A file that has taken the store's place is met as the first one was."""
        with self._connections.borrow() as db:
            if db.era != self._checked_era:
                self._meet(db)
                self._checked_era = db.era
            yield db

    def _meet(self, db: Connection) -> None:
        version = schema.format_version(db, self._path)
        if self._can_use(version):
            with suppress(apsw.Error):  # a backup has no log; it can be read even if it cannot get one
                schema.use_write_ahead_log(db, 0)
        elif not version and self._checked_era:  # a copy may be on its way in
            raise StoreError(
                f"The store {self._path} was emptied. Restore a backup, or restart this program."
            )
        elif self._migrate:
            schema.upgrade(db, self._path, self._connections.lock_timeout)
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        else:
            raise StoreError(f"The store {self._path} needs upgrading. Run `mossbook doctor`.")
        db.execute("PRAGMA schema_version").fetchall()  # opens the log
        self._connections.is_current(db)

    def _can_use(self, version: int) -> bool:
        latest = len(schema.MIGRATIONS)
        return (latest if self._migrate else OLDEST_USABLE) <= version <= latest

    def _create_file(self) -> None:
        """SQLite gives its side files the mode of this one."""
        try:
            private_folder(self._path.parent)
            with files.guarded(self._path):
                if not (left := files.identity(self._path)).database:
                    files.displace(self._path, left)
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            if self._path.exists():  # another process made it first
                return
            raise StoreError(
                f"Cannot create the store {self._path}: {error.strerror}. Give another path."
            ) from error

    @contextmanager
    def reading(self) -> Iterator[SqliteReader]:
        with self._borrow() as db:
            db.execute("BEGIN")
            yield SqliteReader(db)

    @contextmanager
    def _searching(self) -> Iterator[Connection]:
        """Under the search lock. The caches begin here, and begin again for a file that is new."""
        from mossbook.store.sqlite.search import LessonIndex, Masks, Postings

        with self._borrow() as db:
            if db.era != self._cached_era:
                self._masks, self._lessons, self._postings = Masks(), LessonIndex(), Postings()
                self._vectors, self._cached_era = None, db.era
            db.execute("BEGIN")
            try:
                yield db
            except UnicodeDecodeError as error:
                raise apsw.CorruptError from error

    @contextmanager
    def writing(self, *, best_effort: bool = False, within: Within | None = None) -> Iterator[SqliteWriter]:
        for _ in range(_REOPENINGS):
            with self._borrow() as db:
                db.execute(f"PRAGMA synchronous = {'NORMAL' if best_effort else 'FULL'}")
                self._begin_writing(db, _BEST_EFFORT_WAIT if best_effort else self._connections.lock_timeout)
                if not self._connections.is_current(db):  # whoever held the lock has replaced the file
                    continue
                if not self._can_use(version := db.execute("PRAGMA user_version").get):
                    raise StoreError(
                        f"A newer Mossbook has upgraded {self._path}. Restart this program to write again."
                    )
                writer = SqliteWriter(db)
                writer.format = version
                yield writer
                if self._commit(db, best_effort):
                    return
                break
        raise StoreError(
            f"The store {self._path} was moved, replaced or deleted during this write. "
            "It may not be stored; try again."
        )

    def _commit(self, db: Connection, best_effort: bool) -> bool:
        """False if it may have gone to a file that is no longer the store."""
        if not self._connections.is_current(db):
            return False
        db.execute("COMMIT")
        if not best_effort and self._connections.is_current(db):
            with suppress(apsw.Error):  # people move and copy the one file, so it should hold everything
                db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return best_effort or self._connections.is_current(db)

    def _begin_writing(self, db: apsw.Connection, seconds: float) -> None:
        """SQLite's own wait is deaf to Ctrl-C, so it is taken a little at a time."""
        deadline = time.monotonic() + seconds
        with self._waiting(db, min(seconds, _ONE_WAIT)):
            while not db.in_transaction:
                try:
                    db.execute("BEGIN IMMEDIATE")
                except apsw.BusyError:
                    if time.monotonic() >= deadline:
                        raise

    @contextmanager
    def _waiting(self, db: apsw.Connection, seconds: float) -> Iterator[None]:
        db.set_busy_timeout(int(seconds * 1000))
        try:
            yield
        finally:
            db.set_busy_timeout(int(self._connections.lock_timeout * 1000))

    def candidates(self, probe: Probe) -> Candidates:
        from mossbook.store.sqlite.search import Scan, gather, gather_unmasked

        with self._search_lock:
            with self._searching() as db:
                if probe.selection not in self._masks and (
                    found := gather_unmasked(db, probe, self._postings)
                ):
                    return found
                passing = self._masks.passing(db, probe.selection)
                index = self._fresh_vectors(db, probe.model, probe.vector)
                found = gather(db, probe, passing, Scan(index, probe.vector, passing), self._postings)
            self._cache(index)
        return found

    def learned(self, spaces: Sequence[str], model: str, vector: Floats, limit: int) -> dict[str, float]:
        with self._search_lock, self._searching() as db:
            model_key(db, model, len(vector))
            return self._lessons.closest(db, spaces, model, vector, limit)

    def warm(self, model: str) -> None:
        with self._search_lock:
            with self._searching() as db:
                index = self._fresh_vectors(db, model)
            self._cache(index)

    def _fresh_vectors(
        self, db: apsw.Connection, model: str | None, vector: Floats | None = None
    ) -> "VectorIndex | None":
        from mossbook.store.sqlite.vectors import VectorIndex

        key = model_key(db, model, None if vector is None else len(vector)) if model else None
        if key is None:
            return None
        if not self._vectors or (self._vectors.model, self._vectors.scrubs) != (key, meta(db, "scrubs")):
            self._vectors = VectorIndex(db, self._path, key)
        self._vectors.catch_up(db)
        return self._vectors

    def _cache(self, index: "VectorIndex | None") -> None:
        if index and index.is_worth_caching():
            with self._connections.borrow() as db:
                if db.era == self._cached_era:
                    index.write_cache(db)

    def scrub(self) -> bool:
        with self._search_lock:
            self._vectors = None
        with self.reading() as reader:
            owed = meta(reader.db, "unscrubbed")
        if not owed:
            return True
        try:
            try:
                is_rewritten = self._rewrite_file()
            except Damaged:
                return False  # the backups may be all that is left, so they wait for the repair
            except StoreError:
                is_rewritten = False
            if not (self._delete_copies() and is_rewritten):
                return False
            with self.writing() as writer:
                writer.db.execute(
                    "UPDATE meta SET value = 0 WHERE name = 'unscrubbed' AND value = ?", (owed,)
                )
        except (StoreError, OSError):
            return False
        return True

    def _delete_copies(self) -> bool:
        """One new backup takes the place of the automatic ones."""
        from mossbook.store.sqlite import backups
        from mossbook.store.sqlite.vectors import cache_files

        was_backed_up = backups.listed(self._path)
        copies = files.copies(self._path, files.AUTOMATIC, *files.KEPT) + cache_files(self._path)
        are_gone = temp_files.delete(copies + temp_files.leftovers(self.location))
        if was_backed_up:
            with suppress(StoreError):  # the daily work tries again, and says why it cannot
                backups.take(self._path, datetime.now(UTC).date(), 1)
        return are_gone

    def _rewrite_file(self) -> bool:
        """`secure_delete` clears freed rows, but not the copies that page splits left, nor the log."""
        with self._connections.borrow() as db:
            db.execute("VACUUM")
            with self._waiting(db, min(_READERS_WAIT, self._connections.lock_timeout)):
                blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
        return not blocked

    def check(self) -> list[Finding]:
        from mossbook.store.sqlite import checks

        with self.reading() as reader:
            return checks.check(reader.db, self._path)

    def close(self) -> None:
        self._vectors = None
        self._connections.close()
