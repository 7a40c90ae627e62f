"""What `doctor` asks of a SQLite store."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from mossbook.core.records import Finding
from mossbook.store import rows
from mossbook.store.checks import COUNTED, INDEX_FAULTS, RECORD_FAULTS, REPAIR, SALVAGE, finding
from mossbook.store.sqlite import files
from mossbook.store.sqlite.reader import meta
from mossbook.store.temp_files import leftovers

_INDEX_FAULTS = {
    **INDEX_FAULTS,
    "word statistics are off": (
        f"SELECT (SELECT total(memories) FROM frequencies) != (SELECT total(listed(terms)) {COUNTED})"
    ),
    "the word index is incomplete": (
        "SELECT (SELECT total(doc) FROM temp.vocabulary) != (SELECT total(listed(terms)) FROM revisions)"
    ),
    "tags are missing": (
        "SELECT count(*) FROM texts WHERE details -> 'tags' != '[]'"
        " AND key NOT IN (SELECT revision FROM tags)"
    ),
    "links are missing": (
        "SELECT (SELECT count(*) FROM links) != (SELECT total(json_array_length(details, '$.related'))"
        " FROM revisions JOIN texts USING (key) WHERE until IS NULL)"
    ),
}


_NAMED = 20  # memories, in one finding

# Every table that holds text and is not derived, with its columns of JSON.
_JSON = {
    "spaces": ("aliases",),
    "changes": ("space_edits",),
    "journal": ("memories",),
    "records": ("quotes", "value"),
    "queries": ("found", "relevant"),
    **dict.fromkeys(("revisions", "tombstones", "lessons", "models"), ()),
}


def damage(db: apsw.Connection) -> list[str]:
    """What is wrong with the file and what it holds. SQLite checks its own structure, but no value."""
    try:
        found = [str(line) for (line,) in db.execute("PRAGMA integrity_check(3)") if line != "ok"]
        if found:
            return [f"damaged pages ({' '.join('; '.join(found).split())[:300]})"]
        if altered := list(dict.fromkeys(_altered_memories(db))):
            more = f" and {len(altered) - _NAMED:,} more" * (len(altered) > _NAMED)
            found.append(f"damaged text in {', '.join(altered[:_NAMED])}{more}")
        found += dict.fromkeys(f"damaged rows in {table}" for table, _ in unreadable_rows(db, _JSON))
        return found or _faults(db, RECORD_FAULTS)
    except (apsw.CorruptError, apsw.SQLError, UnicodeDecodeError) as error:
        return [f"damaged pages ({error})"]


def _altered_memories(db: apsw.Connection) -> Iterable[str]:
    found: Any = db.execute(
        "SELECT CAST(memory AS BLOB), fingerprint, CAST(coalesce(reason, '') AS BLOB), CAST(details AS BLOB),"
        " CAST(content AS BLOB) FROM revisions CROSS JOIN texts USING (key)"
    )
    for memory, fingerprint, *texts in found:
        try:
            _, details, content = (each.decode() for each in texts)
            if rows.fingerprint(content) == fingerprint and rows.are_details(details):
                continue
        except UnicodeDecodeError:
            pass
        yield memory.decode(errors="replace")


def unreadable_rows(db: apsw.Connection, tables: Iterable[str]) -> list[tuple[str, int]]:
    unreadable = []
    for table in tables:
        texts = db.execute("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", (table,))
        names = [str(name) for (name,) in texts]
        found: Any = db.execute(
            f"SELECT rowid, {', '.join(f'CAST({each} AS BLOB)' for each in names)} FROM {table}"
        )
        for key, *values in found:
            try:
                for name, value in zip(names, values, strict=True):
                    if value is not None:
                        json.loads(value.decode()) if name in _JSON[table] else value.decode()
            except ValueError:
                unreadable.append((table, key))
    return unreadable


def check(db: apsw.Connection, path: Path) -> list[Finding]:
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, words, row)")
    db.create_scalar_function("listed", _listed, 1, deterministic=True)
    if faults := damage(db):
        return [Finding("store", False, f"{path}: {'; '.join(faults)}", SALVAGE)]
    version = db.execute("PRAGMA user_version").get
    sound = f"{path}: format {version}, {path.stat().st_size / 1e6:.1f} MB, sound"
    findings = [
        Finding("store", True, sound),
        finding("indexes", _faults(db, _INDEX_FAULTS), "complete", REPAIR),
    ]
    if meta(db, "unscrubbed"):
        remedy = f"Close other programs that use the store. {REPAIR}"
        others = "".join(f", {each}" for each in [*files.copies(path, *files.KEPT), *leftovers(str(path))])
        findings.append(
            Finding("purge", False, f"pending: purged text may still be in the store's files{others}", remedy)
        )
    if os.name == "posix" and path.stat().st_mode & 0o077:
        findings.append(
            Finding("privacy", False, "other users can open the store", f"Run `chmod 600 {path}`.")
        )
    if not os.access(path, os.W_OK):
        findings.append(Finding("access", False, "the store is read-only", "Make the file writable."))
    return findings


def _listed(*keywords: Any) -> int:
    """How many of a revision's packed keywords the index lists. Phrases, which are negative, are not."""
    return int(np.count_nonzero(np.frombuffer(keywords[0], "<i8") >= 0))


def _faults(db: apsw.Connection, queries: dict[str, str]) -> list[str]:
    return [fault for fault, query in queries.items() if db.execute(query).get]
