"""A new store from what can be read of a damaged one, and an account of what cannot.

The layout is that of https://sqlite.org/fileformat.html. Freed pages hold nothing, as we always zero them.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from mossbook.core.errors import StoreError
from mossbook.core.ids import is_id, new_id
from mossbook.store import rows
from mossbook.store.checks import Damaged
from mossbook.store.rows import OLDEST_USABLE
from mossbook.store.sqlite import files, schema
from mossbook.store.sqlite.checks import unreadable_rows
from mossbook.text.display import counted

_PAGE = 4096  # SQLite's default, which we never change
_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH = 13, 10, 2
_WIDTHS = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)

# No two have the same types of column, which is how a row tells its table. The others are derived.
_TABLES = (
    *("spaces", "changes", "journal", "revisions", "texts", "models", "vectors", "queries", "lessons"),
    *("tombstones", "records", "usage", "marks"),
)
_TYPES: dict[str, tuple[type, ...]] = {
    "TEXT": (str,),
    "INTEGER": (int,),
    "REAL": (int, float),
    "BLOB": (bytes,),
}
_LOST = "\ufffd"

# What the indexes of `revisions` and `records` hold, and so can tell of a row that is lost.
_ECHOES = """
CREATE TEMP TABLE numbered (memory TEXT NOT NULL, version INTEGER NOT NULL, key INTEGER NOT NULL UNIQUE);
CREATE TEMP TABLE listed (
    space TEXT NOT NULL, occurred INTEGER NOT NULL, status TEXT NOT NULL, type TEXT NOT NULL,
    category TEXT NOT NULL, origin TEXT NOT NULL, epistemic TEXT NOT NULL, expires INTEGER, until INTEGER,
    key INTEGER NOT NULL UNIQUE
);
CREATE TEMP TABLE keyed (space TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, seq INTEGER NOT NULL);
"""
_ID_FIRST = {"usage": "mem", "marks": "mem", "numbered": "mem", "listed": "spc"}
_IN_INDEX_PAGES = (*_ID_FIRST, "keyed")


def rows_in(path: Path) -> Iterator[tuple[int | None, list[Any]]]:
    """Each row's id, which an index's has not, and its values. Unreadable characters become U+FFFD."""
    logged = _logged_pages(path)
    with files.raw(path) as file:
        count = max([-(-file.xFileSize() // _PAGE), *logged])

        def page(number: int) -> bytes:
            if 0 < number <= count:
                with suppress(Exception):  # a bad sector
                    return (logged.get(number) or file.xRead(_PAGE, (number - 1) * _PAGE)).ljust(_PAGE, b"\0")
            return bytes(_PAGE)

        for number in range(2, (int.from_bytes(logged.get(0, b"")) or count) + 1):
            data = page(number)
            if data[0] not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH):
                continue
            first = 12 if data[0] == _INDEX_BRANCH else 8
            for cell in range(min(int.from_bytes(data[3:5]), _PAGE // 6)):
                with suppress(LookupError, ValueError, struct.error):
                    start = int.from_bytes(data[first + 2 * cell : first + 2 * cell + 2])
                    yield _cell(data, start, page, count)


def _logged_pages(path: Path) -> dict[int, bytes]:
    """What the log has committed. Under 0 is the number of pages that it leaves the file."""
    committed: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    with suppress(FileNotFoundError), Path(files.side_files(path)[0]).open("rb") as log:
        salt = log.read(32)[16:24]
        while len(frame := log.read(24 + _PAGE)) == 24 + _PAGE and frame[8:16] == salt:
            pending[int.from_bytes(frame[:4])] = frame[24:]
            if any(frame[4:8]):
                committed |= {**pending, 0: frame[4:8]}
                pending = {}
    return committed


def _cell(data: bytes, at: int, page: Callable[[int], bytes], pages: int) -> tuple[int | None, list[Any]]:
    size, at = _varint(data, at + 4 * (data[0] == _INDEX_BRANCH))
    if size > pages * _PAGE:
        raise ValueError
    rowid, most = None, (_PAGE - 12) * 64 // 255 - 23
    if data[0] == _TABLE_LEAF:
        (rowid, at), most = _varint(data, at), _PAGE - 35
    least = (_PAGE - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (_PAGE - 4)
    local = least if local > most else local
    payload, following = bytearray(data[at : at + local]), data[at + local : at + local + 4]
    while len(payload) < size:
        overflow = page(int.from_bytes(following))
        following = overflow[:4]
        payload += overflow[4:]
    return rowid, _values(bytes(payload[:size]))


def _values(payload: bytes) -> list[Any]:
    end, at = _varint(payload, 0)
    start, values = end, list[Any]()
    while at < end:
        kind, at = _varint(payload, at)
        width = (kind - 12) // 2 if kind >= 12 else _WIDTHS[kind]
        value, start = payload[start : start + width], start + width
        if kind >= 12:
            values.append(value.decode(errors="replace") if kind % 2 else value)
        elif kind == 7:
            values.append(struct.unpack(">d", value)[0])
        else:
            values.append(int.from_bytes(value, signed=True) if width else {0: None, 8: 0, 9: 1}[kind])
    if start != len(payload):
        raise ValueError
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 127
        if data[index] < 128:
            return value, index + 1
    raise ValueError  # nothing of ours is so large


def salvage(path: Path, target: Path) -> list[str]:
    """Writes `target`, whose indexes must then be rebuilt. Returns a sentence for each loss."""
    with files.raw(path) as file:
        header = file.xRead(72, 0)
    version = int.from_bytes(header[60:64])
    has_our_tables = OLDEST_USABLE <= version <= len(schema.MIGRATIONS)
    if int.from_bytes(header[68:72]) == schema.APPLICATION_ID and version and not has_our_tables:
        raise StoreError(
            f"{path} is damaged and has format {version}. Repair it with the Mossbook that wrote it."
        )
    target.touch(mode=0o600)
    with closing(apsw.Connection(str(target))) as db:
        db.execute("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; BEGIN").fetchall()
        for number in range(1, len(schema.MIGRATIONS) + 1):
            schema.apply(db, number)
        db.execute(_ECHOES)
        _gather(db, path)
        if not db.execute("SELECT 1 FROM spaces UNION SELECT 1 FROM texts UNION SELECT 1 FROM revisions").get:
            raise Damaged(
                f"Nothing of a Mossbook store can be read in {path}, and the file was not touched. "
                "Check the path, or run `mossbook restore` with a backup."
            )
        losses = [*_mend_revisions(db), *_mend_texts(db), *_mend_histories(db), *_mend_the_rest(db)]
        db.execute("COMMIT")
    return list(dict.fromkeys(losses))


def _gather(db: apsw.Connection, path: Path) -> None:
    shapes, first = defaultdict(list), _first_column_counts()
    for table in dict.fromkeys((*_TABLES, *_IN_INDEX_PAGES)):
        columns: list[Any] = db.execute(
            'SELECT type, "notnull", pk FROM pragma_table_info(?)', (table,)
        ).fetchall()
        is_keyed = columns[0][0] == "INTEGER" and bool(columns[0][2])  # by its row id, and stored as null
        types = [_TYPES[kind] + (() if required else (type(None),)) for kind, required, _ in columns]
        types[0] = (type(None),) if is_keyed else types[0]
        # A row keeps the columns that its table had when it was written.
        for count in range(first.get(table, len(columns)), len(columns) + 1):
            shapes[table in _IN_INDEX_PAGES, count].append((table, types, is_keyed))
    for rowid, values in rows_in(path):
        if rowid is None and len(values) == 2 and values[0] == "unscrubbed" and values[1]:
            db.execute("UPDATE meta SET value = 1 WHERE name = 'unscrubbed'")
        for table, types, is_keyed in shapes[rowid is None, len(values)]:
            fits = all(map(isinstance, values, types))
            if fits and (table not in _ID_FIRST or is_id(values[0], _ID_FIRST[table])):
                if table in ("texts", "records", "lessons") or not _is_garbled(table, values):
                    row = [
                        rowid if is_keyed else values[0],
                        *values[1:],
                        *[None] * (len(types) - len(values)),
                    ]
                    db.execute(f"INSERT OR IGNORE INTO {table} VALUES (?{',?' * (len(row) - 1)})", row)
                break
    for table, key in unreadable_rows(db, ("spaces", "changes", "journal", "records", "queries")):
        db.execute(f"DELETE FROM {table} WHERE rowid = ?", (key,))


def _first_column_counts() -> dict[str, int]:
    with closing(apsw.Connection(":memory:")) as db:
        schema.apply(db, 1)
        counted: list[Any] = db.execute("SELECT name, ncol FROM pragma_table_list").fetchall()
    return dict(counted)


def _is_garbled(table: str, values: list[Any]) -> bool:
    """An author, a session or a source key may have held the mark all along."""
    checked = values[:15] if table == "revisions" else values
    return any(isinstance(each, str) and (_LOST in each or "\0" in each) for each in checked)


def _mend_revisions(db: apsw.Connection) -> list[str]:
    """A text whose revision is lost gets one from the indexes and the journal."""
    losses = []
    orphans: list[Any] = db.execute(
        """SELECT key, details, content, memory, version, space, occurred, status, type, category, origin,
            epistemic, expires FROM texts LEFT JOIN numbered USING (key) LEFT JOIN listed USING (key)
        WHERE key NOT IN (SELECT key FROM revisions) ORDER BY key"""
    ).fetchall()
    journal = defaultdict(list)
    if orphans:
        for memory, *entry in db.execute(
            "SELECT value, space, change, at FROM journal, json_each(memories)"
            " LEFT JOIN changes ON seq = change ORDER BY change"
        ):
            journal[memory].append(entry)
    for key, _, content, memory, version, space, occurred, *kinds, expires in orphans:
        memory, version = memory or new_id("mem"), version or 1
        entries: list[Any] = journal[memory][:version] or [(None, None, None)]
        place, change, at = entries[-1]
        kinds = kinds if space else ["review", "fact", "semantic", "imported", "working"]
        db.execute(
            """INSERT OR IGNORE INTO revisions (
                key, memory, version, space, change, since, status, type, category, epistemic, origin,
                occurred, expires, fingerprint, importance, turn, length, traits, terms
            ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0.5, 0, 0, 0, x'')""",
            (
                *(key, memory, version, space or place or new_id("spc"), change, at or occurred or 0),
                *(*kinds[:3], kinds[4], kinds[3], occurred or at or 0, expires, rows.fingerprint(content)),
            ),
        )
        losses.append(f"{memory}: the text is saved, but not its importance, author, session or source key")
    return losses


def _mend_texts(db: apsw.Connection) -> list[str]:
    losses = []
    found: Any = db.execute(
        "SELECT key, memory, version, since, fingerprint, reason, details, content"
        " FROM revisions CROSS JOIN texts USING (key)"
    )
    edits = []
    for key, memory, version, since, fingerprint, reason, details, content in found:
        mended = details
        if not rows.are_details(details):
            mended = rows.bare_details(content.replace("\0", ""), since)
            losses.append(f"{memory}: version {version} has lost its summary, tags and links")
        elif _LOST in details + (reason or "") and _LOST not in content:  # ours are written in ASCII
            losses.append(f"{memory}: version {version} has unreadable characters in its details")
        if (is_altered := rows.fingerprint(content) != fingerprint) or mended != details:
            edits.append((key, mended, content.replace("\0", "")))
        if is_altered:
            losses.append(f"{memory}: part of the text of version {version} is altered or missing; check it")
    for key, details, content in edits:
        db.execute(
            "UPDATE texts SET details = ?, content = ? WHERE key = ?;"
            "UPDATE revisions SET fingerprint = ? WHERE key = ?",
            (details, content or _LOST, key, rows.fingerprint(content or _LOST), key),
        )
    return losses


def _mend_histories(db: apsw.Connection) -> list[str]:
    """Each memory ends in one current version: the latest that has its text."""
    db.execute(
        "DELETE FROM revisions WHERE memory IN (SELECT memory FROM tombstones);"
        "INSERT OR IGNORE INTO numbered SELECT memory, version, key FROM revisions;"
        "DELETE FROM revisions WHERE key NOT IN (SELECT key FROM texts);"
        "DELETE FROM texts WHERE key NOT IN (SELECT key FROM revisions)"
    )
    gone: Any = db.execute(
        """SELECT memory, version, (SELECT max(version) FROM revisions WHERE memory = n.memory) FROM (
            SELECT memory, version FROM numbered WHERE key NOT IN (SELECT key FROM revisions)
            UNION SELECT value, 1 FROM journal CROSS JOIN changes ON seq = change, json_each(memories)
                WHERE operation != 'purge' AND value NOT IN (SELECT memory FROM revisions)
        ) n WHERE memory NOT IN (SELECT memory FROM tombstones UNION SELECT value
            FROM changes CROSS JOIN journal ON seq = change, json_each(memories) WHERE operation = 'purge')"""
    )
    losses = [
        f"{memory}: cannot be read"
        if kept is None
        else f"{memory}: version {version} cannot be read"
        + f", so it is back at version {kept}" * (kept < version)
        for memory, version, kept in gone
    ]
    db.execute(
        """UPDATE revisions SET previous = n.before, until = n.until, ended_by = n.ended_by FROM (
            SELECT key, lag(key) OVER w before, lead(since) OVER w until, lead(change) OVER w ended_by
            FROM revisions WINDOW w AS (PARTITION BY memory ORDER BY version)
        ) n WHERE n.key = revisions.key AND (
            (revisions.until IS NULL) != (n.until IS NULL)
            OR (previous IS NOT n.before AND change IS NOT NULL)
        )"""
    )
    return losses


def _mend_the_rest(db: apsw.Connection) -> list[str]:
    losses = []
    changes: list[Any] = db.execute(
        "SELECT change, min(since), origin FROM revisions"
        " WHERE change NOT IN (SELECT seq FROM changes) AND change > 0 GROUP BY change"
    ).fetchall()
    for seq, at, origin in changes:
        db.execute(
            "INSERT INTO changes VALUES (?, ?, ?, 'import', ?, 'local', NULL, NULL, NULL)",
            (seq, new_id("chg"), at, origin),
        )
    if changes:
        losses.append(
            f"the log has lost who made {counted(len(changes), 'change')}, and lists them as imports"
        )
    db.execute("DELETE FROM journal WHERE change NOT IN (SELECT seq FROM changes)")
    for entry in db.execute(
        "SELECT space, change, json_group_array(memory) FROM revisions r WHERE change > 0"
        " AND NOT EXISTS (SELECT 1 FROM journal WHERE change = r.change AND space = r.space)"
        " GROUP BY change, space"
    ).fetchall():
        db.execute(
            "INSERT INTO journal SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3"
            " FROM journal WHERE space = ?1",
            entry,
        )
    spaces: list[Any] = db.execute(
        "SELECT space FROM revisions UNION SELECT space FROM journal UNION SELECT space FROM tombstones"
        " UNION SELECT merged_into FROM spaces WHERE merged_into NOT NULL EXCEPT SELECT id FROM spaces"
    ).fetchall()
    for (space,) in spaces:
        name = f"recovered-{space[4:10]}"
        db.execute("INSERT INTO spaces VALUES (?, ?, '[]', NULL, NULL)", (space, name))
        losses.append(f"a space has lost its name and is now {name}; `mossbook space merge` puts it back")
    records: Any = db.execute(
        "SELECT kind, key, seq IN (SELECT seq FROM records) FROM keyed"
        " WHERE space LIKE 'spc%' OR space = 'store'"
    )
    losses += (f"the {kind} record {key} cannot be read" for kind, key, is_saved in records if not is_saved)
    records = db.execute("SELECT kind, key FROM records WHERE instr(value, ?)", (_LOST,))
    losses += (f"the {kind} record {key} has unreadable characters, marked {_LOST}" for kind, key in records)
    # A purged memory must not come back from a backup, so its tombstone is made again from the journal.
    db.execute(
        """INSERT OR IGNORE INTO tombstones SELECT value, space, NULL, at
        FROM changes CROSS JOIN journal ON seq = change, json_each(memories)
        WHERE operation = 'purge' AND value NOT IN (SELECT memory FROM revisions);
        DELETE FROM vectors WHERE revision NOT IN (SELECT key FROM revisions)
            OR length(vector) IS NOT (SELECT dimensions FROM models WHERE key = model);
        DELETE FROM lessons WHERE memory NOT IN (SELECT memory FROM revisions)"""
    )
    return losses
