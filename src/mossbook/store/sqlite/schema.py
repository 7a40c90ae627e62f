"""The tables, as numbered migrations, and bringing a store up to this version's format.

A released migration is never edited; add the next one.
"""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
from mossbook.core.files import sync_folder
from mossbook.store import temp_files
from mossbook.store.sqlite.connection import read_only

APPLICATION_ID = 0x4D4F5353  # "MOSS"

# Times are microseconds since the epoch, and spaces are referred to by id.
_FIRST = """
CREATE TABLE migrations (number INTEGER PRIMARY KEY, applied_at TEXT NOT NULL) STRICT;
CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;
INSERT INTO meta VALUES ('id', lower(hex(randomblob(16)))), ('erasures', 0), ('scrubs', 0), ('unscrubbed', 0);

CREATE TABLE spaces (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, aliases TEXT NOT NULL, owner TEXT, merged_into TEXT
) STRICT;

CREATE TABLE changes (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    operation TEXT NOT NULL,
    origin TEXT NOT NULL,
    principal TEXT NOT NULL,
    undoes TEXT,
    group_id TEXT,
    space_edits TEXT
) STRICT;
CREATE INDEX changes_by_group ON changes (group_id) WHERE group_id IS NOT NULL;

-- Each space numbers the changes that touch it, in commit order.
CREATE TABLE journal (
    space TEXT NOT NULL,
    number INTEGER NOT NULL,
    change INTEGER NOT NULL,
    memories TEXT NOT NULL,
    UNIQUE (space, number),
    UNIQUE (change, space)
) STRICT;

-- What filters and ranking read. The text is kept apart, so that these rows stay narrow.
CREATE TABLE revisions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    memory TEXT NOT NULL,
    version INTEGER NOT NULL,
    previous INTEGER,
    space TEXT NOT NULL,
    change INTEGER,
    ended_by INTEGER,
    since INTEGER NOT NULL,
    until INTEGER,
    status TEXT NOT NULL,
    type TEXT NOT NULL,
    category TEXT NOT NULL,
    epistemic TEXT NOT NULL,
    origin TEXT NOT NULL,
    importance REAL NOT NULL,
    occurred INTEGER NOT NULL,
    expires INTEGER,
    author TEXT,
    session TEXT,
    turn INTEGER NOT NULL,
    source_key TEXT,
    fingerprint INTEGER NOT NULL,
    length INTEGER NOT NULL,
    traits INTEGER NOT NULL,
    terms BLOB NOT NULL,
    UNIQUE (memory, version)
) STRICT;
CREATE INDEX revisions_current ON revisions
    (space, occurred, status, type, category, origin, epistemic, expires, until) WHERE until IS NULL;
CREATE INDEX revisions_working ON revisions (space, category, importance)
    WHERE until IS NULL AND category = 'working';
CREATE INDEX revisions_by_change ON revisions (change);
CREATE INDEX revisions_by_session ON revisions (space, session, turn) WHERE session IS NOT NULL;
CREATE INDEX revisions_by_source_key ON revisions (space, source_key)
    WHERE until IS NULL AND source_key IS NOT NULL;
CREATE INDEX revisions_by_fingerprint ON revisions (fingerprint) WHERE until IS NULL;
CREATE INDEX revisions_by_expiry ON revisions (expires) WHERE expires IS NOT NULL;

CREATE TABLE texts (
    key INTEGER PRIMARY KEY, reason TEXT, details TEXT NOT NULL, content TEXT NOT NULL
) STRICT;
CREATE TABLE tags (tag TEXT, revision INTEGER, PRIMARY KEY (tag, revision)) STRICT, WITHOUT ROWID;
CREATE TABLE links (source TEXT NOT NULL, target TEXT NOT NULL, relation TEXT, space TEXT NOT NULL) STRICT;
CREATE INDEX links_by_source ON links (source, target, relation, space);
CREATE INDEX links_disputed ON links (space) WHERE relation = 'contradicts';
CREATE INDEX links_by_target ON links (target, source, relation, space);

CREATE VIRTUAL TABLE words USING fts5 (tokens, content='', detail=none, columnsize=0, tokenize=ascii);
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
CREATE TABLE frequencies (
    space TEXT, term INTEGER, memories INTEGER NOT NULL, PRIMARY KEY (space, term)
) STRICT, WITHOUT ROWID;
CREATE TABLE totals (space TEXT PRIMARY KEY, memories INTEGER NOT NULL, length INTEGER NOT NULL) STRICT;

-- Every revision up to `embedded_through` has its vectors.
CREATE TABLE models (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    dimensions INTEGER NOT NULL,
    embedded_through INTEGER NOT NULL
) STRICT;
-- Parts count up from 0 for passages, and down from -1 for surface tags.
CREATE TABLE vectors (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL,
    model INTEGER NOT NULL,
    part INTEGER NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (revision, model, part)
) STRICT;

CREATE TABLE usage (
    memory TEXT PRIMARY KEY,
    retrieved_count INTEGER NOT NULL DEFAULT 0,
    relevant_count INTEGER NOT NULL DEFAULT 0,
    last_relevant_date INTEGER,
    access_count INTEGER NOT NULL DEFAULT 0,
    last_accessed_at INTEGER,
    priority REAL,
    sleep_cycles INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE TABLE marks (memory TEXT, occasion TEXT, PRIMARY KEY (memory, occasion)) STRICT, WITHOUT ROWID;
CREATE TABLE queries (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    at INTEGER NOT NULL,
    session TEXT,
    strong INTEGER NOT NULL,
    found TEXT NOT NULL,
    relevant TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE TABLE lessons (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    memory TEXT NOT NULL,
    text TEXT NOT NULL,
    model TEXT,
    vector BLOB,
    UNIQUE (memory, space, text)
) STRICT;
CREATE INDEX lessons_by_model ON lessons (model);

CREATE TABLE tombstones (
    memory TEXT PRIMARY KEY, space TEXT NOT NULL, key_digest TEXT, at INTEGER NOT NULL
) STRICT;
CREATE INDEX tombstones_by_key ON tombstones (key_digest);
CREATE INDEX tombstones_by_time ON tombstones (at);

CREATE TABLE records (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    quotes TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (space, kind, key)
) STRICT;
"""

# Memories may have `paths`, which format 1 cannot read, and stores can be merged.
_SECOND = """
CREATE INDEX texts_with_paths ON texts (key) WHERE substr(details, 1, 9) = '{"paths":';

INSERT INTO meta VALUES ('replica', random() & 0xffffffffffff);
-- `shares` holds each replica's part of the counts, and `synced` their sum when a sync last passed them on.
ALTER TABLE usage ADD COLUMN shares TEXT;
ALTER TABLE usage ADD COLUMN synced INTEGER;
UPDATE usage SET shares = json_object('before', json_array(retrieved_count, relevant_count, access_count));
CREATE INDEX usage_unsent ON usage (memory)
    WHERE coalesce(synced, 0) != retrieved_count + relevant_count + access_count;
CREATE INDEX records_in_order ON records (space);
CREATE INDEX lessons_in_order ON lessons (space);
CREATE INDEX changes_of_spaces ON changes (seq) WHERE space_edits IS NOT NULL;
"""

MIGRATIONS: tuple[str, ...] = (_FIRST, _SECOND)


def apply(db: apsw.Connection, number: int) -> None:
    """One migration and its ledger row, within the caller's transaction."""
    db.execute(MIGRATIONS[number - 1]).fetchall()
    db.execute("INSERT INTO migrations VALUES (?, datetime('now'))", (number,))
    db.execute(f"PRAGMA user_version = {number}; PRAGMA application_id = {APPLICATION_ID}")


def format_version(db: apsw.Connection, path: Path) -> int:
    """0 for an empty file. Refuses, without writing, another program's database or a newer format."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).get
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError(f"{path} is another program's database, not a Mossbook store. Give another path.")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has format {version}, from a newer Mossbook; this one knows {len(MIGRATIONS)}. "
            "Upgrade Mossbook and restart whatever uses it. The store was not touched."
        )
    return int(version)


def upgrade(db: apsw.Connection, path: Path, timeout: float) -> None:
    """Apply the missing migrations and their ledger rows in one transaction, after a backup."""
    use_write_ahead_log(db, timeout)
    db.execute("BEGIN IMMEDIATE")
    version = format_version(db, path)  # another process may have got here first
    if 0 < version < len(MIGRATIONS):
        copy_of(path, path.with_name(f"{path.name}.backup-format-{version}"))
    for number in range(version + 1, len(MIGRATIONS) + 1):
        apply(db, number)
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
    with temp_files.noted(str(path), partial):
        partial.touch(mode=0o600)
        try:
            with closing(read_only(path)) as source:
                source.execute("PRAGMA cache_size = -2000")  # the copy gets as much, and a server keeps both
                source.execute("VACUUM INTO ?", (str(partial),))
            if check:
                check(partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            temp_files.delete([partial, Path(f"{partial}-journal")])
    sync_folder(target.parent)
