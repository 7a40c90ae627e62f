"""What `doctor` asks of a SQLite store."""

import os
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from mossbook.core.records import Finding
from mossbook.store.checks import COUNTED, INDEX_FAULTS, RECORD_FAULTS, REPAIR, RESTORE, finding
from mossbook.store.sqlite.rows import meta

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


def check(db: apsw.Connection, path: Path) -> list[Finding]:
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, words, row)")
    db.create_scalar_function("listed", _listed, 1, deterministic=True)
    damage = [line for (line,) in db.execute("PRAGMA integrity_check(5)") if line != "ok"]
    version = db.execute("PRAGMA user_version").get
    sound = f"{path}: format {version}, {path.stat().st_size / 1e6:.1f} MB, sound"
    findings = [
        finding("store", damage or _faults(db, RECORD_FAULTS), sound, RESTORE),
        finding("indexes", _faults(db, _INDEX_FAULTS), "complete", REPAIR),
    ]
    if meta(db, "unscrubbed"):
        remedy = f"Close other programs that use the store. {REPAIR}"
        findings.append(
            Finding("purge", False, "pending: purged text may still be in the store's files", remedy)
        )
    if os.name == "posix" and path.stat().st_mode & 0o077:
        findings.append(
            Finding("privacy", False, "other users can open the store", f"Run `chmod 600 {path}`.")
        )
    if not os.access(path, os.W_OK):
        findings.append(Finding("access", False, "the store is read-only", "Make the file writable."))
    return findings


def _listed(*terms: Any) -> int:
    """How many of a revision's packed terms the index lists. Phrases, which are negative, are not."""
    return int(np.count_nonzero(np.frombuffer(terms[0], "<i8") >= 0))


def _faults(db: apsw.Connection, queries: dict[str, str]) -> list[str]:
    return [fault for fault, query in queries.items() if db.execute(query).get]
