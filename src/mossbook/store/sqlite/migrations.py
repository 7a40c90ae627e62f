"""Recognising a store, and bringing it up to this version's format."""

import os
import time
from contextlib import closing
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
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
    for number, script in enumerate(schema.MIGRATIONS[version:], version + 1):
        db.execute(script).fetchall()
        db.execute("INSERT INTO migrations VALUES (?, datetime('now'))", (number,))
        db.execute(f"PRAGMA user_version = {number}; PRAGMA application_id = {schema.APPLICATION_ID}")
    db.execute("COMMIT")


def backups(path: Path) -> list[Path]:
    """The copies that we made unasked, before a migration or a restore."""
    ours = (f"{path.name}.backup-format-", f"{path.name}.before-restore-")
    return [each for each in path.parent.iterdir() if each.name.startswith(ours)]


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


def copy_of(path: Path, target: Path) -> None:
    """One consistent snapshot, whatever others are writing. It appears whole or not at all."""
    partial = target.with_name(f"{target.name}.partial")
    partial.unlink(missing_ok=True)
    partial.touch(mode=0o600)
    try:
        with closing(read_only(path)) as source:
            source.set_busy_timeout(20_000)
            source.execute("VACUUM INTO ?", (str(partial),))
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
