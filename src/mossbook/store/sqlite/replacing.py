"""Replacing everything in a store with the contents of another file, while other processes have it open."""

from contextlib import closing
from pathlib import Path

import apsw

# The word index is copied through its own tables, and `meta` describes this file rather than its contents.
_TABLES = """SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'shadow')
    AND name NOT IN ('meta', 'migrations', 'sqlite_schema', 'sqlite_sequence')"""


def replace_contents(db: apsw.Connection, source_path: Path) -> None:
    """Within the caller's transaction. Both files must have the same format."""
    with closing(apsw.Connection(str(source_path), flags=apsw.SQLITE_OPEN_READONLY)) as source:
        for (table,) in source.execute(_TABLES).fetchall():
            width = source.execute("SELECT count(*) FROM pragma_table_info(?)", (table,)).get
            db.execute(f'DELETE FROM "{table!s}"')
            db.executemany(
                f'INSERT INTO "{table!s}" VALUES ({",".join("?" * width)})',
                source.execute(f'SELECT * FROM "{table!s}"'),
            )
        db.execute("DELETE FROM meta WHERE name = 'index_version'")
        db.executemany(
            "INSERT INTO meta VALUES (?, ?)",
            source.execute("SELECT * FROM meta WHERE name = 'index_version'"),
        )
    db.execute(
        "UPDATE meta SET value = value + 1 WHERE name IN ('erasures', 'scrubs')"
    )  # every cache is stale
