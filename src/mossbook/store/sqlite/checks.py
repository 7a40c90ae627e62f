"""What `doctor` asks of a SQLite store."""

import os
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from mossbook.core.records import Finding
from mossbook.store.sqlite.rows import meta

_REPAIR = "Run `mossbook doctor --repair`."
_RESTORE = f"{_REPAIR} If that does not mend it, export what can be read and import it into a new store."
_COUNTED = "FROM revisions WHERE until IS NULL AND status != 'archived'"

# Each query gives the number of things that are wrong.
_INDEX_FAULTS = {
    "memory counts are off": f"SELECT (SELECT total(memories) FROM totals) != (SELECT count(*) {_COUNTED})",
    "word statistics are off": (
        f"SELECT (SELECT total(memories) FROM frequencies) != (SELECT total(listed(terms)) {_COUNTED})"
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
    "vectors are missing": (
        "SELECT count(*) FROM models m JOIN revisions r ON r.key <= m.embedded_through"
        " WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE revision = r.key AND model = m.key)"
    ),
}
_RECORD_FAULTS = {
    "revisions have no text": "SELECT count(*) FROM revisions WHERE key NOT IN (SELECT key FROM texts)",
    "memories lack one current version": (
        "SELECT count(*) FROM (SELECT 1 FROM revisions GROUP BY memory HAVING sum(until IS NULL) != 1)"
    ),
    "revisions are missing from the journal": (
        "SELECT count(*) FROM revisions WHERE change > 0 AND change NOT IN (SELECT seq FROM changes)"
    ),
}


def check(db: apsw.Connection, path: Path) -> list[Finding]:
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, words, row)")
    db.create_scalar_function("listed", _listed, 1, deterministic=True)
    damage = [line for (line,) in db.execute("PRAGMA integrity_check(5)") if line != "ok"]
    version = db.execute("PRAGMA user_version").get
    sound = f"{path}: format {version}, {path.stat().st_size / 1e6:.1f} MB, sound"
    findings = [
        _finding("store", damage or _faults(db, _RECORD_FAULTS), sound, _RESTORE),
        _finding("indexes", _faults(db, _INDEX_FAULTS), "complete", _REPAIR),
    ]
    if meta(db, "unscrubbed"):
        remedy = f"Close other programs that use the store. {_REPAIR}"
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


def _finding(subject: str, faults: list[str], sound: str, remedy: str) -> Finding:
    return Finding(subject, False, "; ".join(faults), remedy) if faults else Finding(subject, True, sound)
