"""Recognising a store, and bringing it up to this version's format."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
from mossbook.core.files import sync_folder
from mossbook.store import leftovers
from mossbook.store.sqlite import schema
from mossbook.store.sqlite.connections import read_only


def format_version(db: apsw.Connection, path: Path) -> int:
    """0 for an empty file. Refuses, without writing, another program's database or a newer format."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).get
    if application != schema.APPLICATION_ID and (application or version or tables):
        raise StoreError(f"{path} is another program's database, not a Mossbook store. Give another path.")
    if version > len(schema.MIGRATIONS):
        raise StoreError(
            f"{path} has format {version}, from a newer Mossbook; this one knows {len(schema.MIGRATIONS)}. "
            "Upgrade Mossbook and restart whatever uses it. The store was not touched."
        )
    return int(version)


def upgrade(db: apsw.Connection, path: Path, timeout: float) -> None:
    """Apply the missing migrations and their ledger rows in one transaction, after a backup."""
    use_write_ahead_log(db, timeout)
    db.execute("BEGIN IMMEDIATE")
    version = format_version(db, path)  # another process may have got here first
    if 0 < version < len(schema.MIGRATIONS):
        copy_of(path, path.with_name(f"{path.name}.backup-format-{version}"))
    for number in range(version + 1, len(schema.MIGRATIONS) + 1):
        schema.apply(db, number)
    db.execute("COMMIT")


def use_write_ahead_log(db: apsw.Connection, timeout: float) -> None:
    # SQLite does not wait for this lock, and several processes may be creating the store at once.
    deadline = time.monotonic() + timeout
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except apsw.BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def copy_of(path: Path, target: Path, check: Callable[[Path], None] | None = None) -> None:
    """One consistent snapshot, whatever others are writing. It appears whole or not at all."""
    partial = target.absolute().with_name(f"{target.name}.{os.urandom(3).hex()}.partial")
    with leftovers.noted(str(path), partial):
        partial.touch(mode=0o600)
        try:
            with closing(read_only(path)) as source:
                source.execute("VACUUM INTO ?", (str(partial),))
            if check:
                check(partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            leftovers.delete([partial, Path(f"{partial}-journal")])
    sync_folder(target.parent)
