"""The automatic backups, and replacing a store's contents while other processes have it open."""

import re
import shutil
import time
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
from mossbook.store import temp_files
from mossbook.store.checks import DAMAGED, Damaged
from mossbook.store.sqlite import checks, files
from mossbook.store.sqlite.connection import borrowed, read_only
from mossbook.store.sqlite.schema import copy_of

MOST_BYTES = 2_000_000_000  # of all together

_ABANDONED_SECONDS = 3600

# The word index is copied through its own tables, and `meta` describes this file rather than its contents.
_TABLES = """SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'shadow')
    AND name NOT IN ('meta', 'migrations', 'sqlite_schema', 'sqlite_sequence')"""


def listed(path: Path) -> list[Path]:
    """Newest first."""
    found = files.copies(path, files.AUTOMATIC)
    return [each for each in reversed(found) if re.search(r"-\d{4}-\d\d-\d\d$", each.name)]


def named(path: Path, day: date) -> Path:
    return path.with_name(f"{path.name}.{files.AUTOMATIC}-{day}")


def obstacle(path: Path) -> str | None:
    size = path.stat().st_size
    if size > MOST_BYTES:
        return f"the store is over {MOST_BYTES / 1e9:.0f} GB"
    return "the disk is nearly full" if shutil.disk_usage(path.parent).free < 3 * size else None


def take(path: Path, day: date, keep: int) -> None:
    """An empty or damaged store never pushes a good backup out."""
    target = named(path, day)
    try:
        with borrowed(path) as db:
            if not db.execute(
                "SELECT 1 FROM changes UNION ALL SELECT 1 FROM records WHERE kind != 'garden' LIMIT 1"
            ).get:
                return
        if why := obstacle(path):
            raise StoreError(f"No automatic backup was made: {why}. Run `mossbook backup` to another disk.")
        copy_of(path, target, _require_sound)
        room, earlier = MOST_BYTES - target.stat().st_size, [each for each in listed(path) if each != target]
        for count, each in enumerate(earlier, 2):
            with suppress(FileNotFoundError):  # another process is at it too
                room -= each.stat().st_size
                if count > keep or room < 0:
                    temp_files.delete([each, *map(Path, files.side_files(each))])
        for each in files.copies(path, files.AUTOMATIC):
            with suppress(FileNotFoundError):
                if ".partial" in each.suffix and time.time() - each.stat().st_mtime > _ABANDONED_SECONDS:
                    each.unlink()
    except (apsw.CorruptError, UnicodeDecodeError) as error:
        raise Damaged(f"No automatic backup was made: the store {path} {DAMAGED}") from error
    except (apsw.Error, OSError) as error:
        raise StoreError(f"No automatic backup was made of {path}: {error}. Check its disk.") from error


def _require_sound(copy: Path) -> None:
    with closing(read_only(copy)) as db:
        if checks.damage(db):
            raise apsw.CorruptError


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
