"""Whole-store copies. Only the embedded store has them; PostgreSQL has tools of its own."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
from mossbook.core.ids import new_id
from mossbook.store.opening import store_path
from mossbook.store.protocol import Writer
from mossbook.store.sqlite.connections import read_only
from mossbook.store.sqlite.migrations import copy_of, format_version
from mossbook.store.sqlite.replacing import replace_contents
from mossbook.store.sqlite.store import SqliteStore


def file_of(location: str) -> Path:
    if "://" in location:
        raise StoreError(
            "Back up and restore PostgreSQL with pg_dump and pg_restore, or use `mossbook export`."
        )
    return store_path(location)


def copy_store(source: Path, target: Path) -> None:
    try:
        with closing(read_only(source)) as db:
            if not format_version(db, source):
                raise StoreError(f"{source} is empty, not a Mossbook store. Give another path.")
        copy_of(source, target)
    except apsw.NotADBError as error:
        raise StoreError(
            f"{source} is not a store or a backup. If it is an export, use `mossbook import`."
        ) from error
    except (apsw.Error, OSError) as error:
        raise StoreError(
            f"Cannot copy {source} to {target}: {error}. Check that it is a store, and that there is room."
        ) from error


@contextmanager
def replacing(path: Path, source: Path, lock_timeout: float) -> Iterator[tuple[Writer, Path]]:
    """Holds off writers and copies the store aside. When the block ends, `source` becomes its contents."""
    kept = path.with_name(f"{path.name}.before-restore-{new_id('bak')[4:10]}")
    with closing(SqliteStore(path, lock_timeout=lock_timeout)) as store, store.writing() as writer:
        copy_store(path, kept)
        yield writer, kept
        replace_contents(writer.db, source)
