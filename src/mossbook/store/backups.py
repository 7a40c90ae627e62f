"""Whole-store copies. Only the embedded store has them; PostgreSQL has tools of its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from pathlib import Path

import apsw

from mossbook.core.errors import StoreError
from mossbook.core.files import sync_folder
from mossbook.core.records import Finding
from mossbook.store.checks import DAMAGED, Damaged
from mossbook.store.location import store_path
from mossbook.store.protocol import Reader, Store
from mossbook.store.sqlite import backups, checks, files
from mossbook.store.sqlite.backups import replace_contents
from mossbook.store.sqlite.connection import borrowed, pools_of, read_only
from mossbook.store.sqlite.reader import meta
from mossbook.store.sqlite.salvage import salvage
from mossbook.store.sqlite.schema import copy_of, format_version
from mossbook.store.sqlite.store import SqliteStore
from mossbook.store.temp_files import leftovers, scratch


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
    except (apsw.CorruptError, UnicodeDecodeError) as error:
        raise Damaged(f"{source} {DAMAGED}") from error
    except apsw.NotADBError as error:
        raise StoreError(
            f"{source} is not a store or a backup. If it is an export, use `mossbook import`."
        ) from error
    except (apsw.Error, OSError) as error:
        raise StoreError(
            f"Cannot copy {source} to {target}: {error}. Check that it is a store, and that there is room."
        ) from error


def is_damaged(location: str, lock_timeout: float) -> bool:
    if "://" in location or not (path := store_path(location)).is_file():
        return False
    try:
        with borrowed(path, lock_timeout) as db:
            db.execute("BEGIN")
            return bool(format_version(db, path) and checks.damage(db))
    except Damaged:
        return True


@contextmanager
def salvaged(
    path: Path, lock_timeout: float, *, beside: bool = False
) -> Iterator[tuple[SqliteStore, list[str]]]:
    """A temporary store with all that can be read of a damaged one, and what cannot. It has no indexes."""
    with scratch(str(path), beside=beside) as folder:
        try:
            with ExitStack() as stack:
                with suppress(StoreError, apsw.Error):  # a reader keeps others from changing the file
                    db = stack.enter_context(borrowed(path, lock_timeout))
                    db.execute("BEGIN; PRAGMA schema_version").fetchall()
                losses = salvage(path, folder / path.name)
        except (apsw.Error, OSError) as error:
            raise StoreError(
                f"Cannot save {path} into {folder}: {error}. Check that there is room."
            ) from error
        with closing(SqliteStore(folder / path.name, lock_timeout=lock_timeout)) as store:
            yield store, losses


def mend(path: Path, lock_timeout: float, reindex: Callable[[Store], None]) -> tuple[Path, list[str]]:
    """Put what can be read in a damaged store's place. Returns where that is kept, and the losses."""
    with _held(path, lock_timeout) as put, salvaged(path, lock_timeout, beside=True) as (store, losses):
        reindex(store)
        return put(Path(store.location)), losses


def replace_store(path: Path, source: Path, lock_timeout: float, adjust: Callable[[Reader], None]) -> Path:
    """Holds off writers while `adjust` reads the store, and then `source` becomes its contents.

    Returns where the store as it was is kept.
    """
    if is_damaged(str(path), lock_timeout):
        with _held(path, lock_timeout) as put, ExitStack() as stack:
            try:
                remains, _ = stack.enter_context(salvaged(path, lock_timeout, beside=True))
            except Damaged:  # nothing is left of it
                return put(source)
            with remains.reading() as reader:
                adjust(reader)
                owed = meta(reader.db, "unscrubbed")
            with borrowed(source, lock_timeout) as db:  # what `adjust` erased will not be in the copy
                db.execute("UPDATE meta SET value = ? WHERE name = 'unscrubbed'", (owed,))
            return put(source)
    kept = files.kept_name(path, "before-restore")
    with closing(SqliteStore(path, lock_timeout=lock_timeout)) as store, store.writing() as writer:
        copy_store(path, kept)
        adjust(writer)
        replace_contents(writer.db, source)
    return kept


@contextmanager
def _held(path: Path, lock_timeout: float) -> Iterator[Callable[[Path], Path]]:
    """Holds off writers, and gives a function that puts a copy of another file in the store's place."""
    with ExitStack() as lock:
        with suppress(Damaged, apsw.CorruptError, apsw.NotADBError):  # then nobody else can write either
            lock.enter_context(borrowed(path, lock_timeout)).execute("BEGIN IMMEDIATE")
        held = files.identity(path).database

        def put(source: Path) -> Path:
            whole, kept = source.with_name(f"{source.name}.whole"), files.kept_name(path, "damaged")
            copy_store(source, whole)
            SqliteStore(whole, lock_timeout=lock_timeout).close()  # it gets its log before others contend
            if os.name == "nt":  # which moves no open file
                lock.close()
                for pool in pools_of(path):
                    pool.release()
            try:
                with files.guarded(path):
                    if (now := files.identity(path)).database != held:
                        raise StoreError(f"Another program has just replaced {path}. Run `mossbook doctor`.")
                    try:
                        kept.hardlink_to(path)  # so that the store's name is never free
                    except OSError:
                        path.replace(kept)
                    files.displace(path, now, kept)
                    whole.replace(path)
            except OSError as error:
                raise StoreError(
                    f"Cannot replace {path}: {error.strerror}. Close the programs that use it, and try again."
                ) from error
            sync_folder(path.parent)
            return kept

        yield put


def back_up_daily(location: str, day: date, keep: int) -> None:
    if keep and "://" not in location and not backups.named(store_path(location), day).exists():
        backups.take(store_path(location), day, keep)


def copy_findings(location: str, keep: int) -> list[Finding]:
    """The automatic backups, and every other copy that a purge would delete."""
    if "://" in location:
        return []
    path, automatic, others = store_path(location), [], []
    why = None if keep else "the setting `backups` is 0"
    with suppress(OSError):
        automatic = [f"{each} ({each.stat().st_size / 1e6:.1f} MB)" for each in backups.listed(path)]
        others = [str(each) for each in [*files.copies(path, *files.KEPT), *leftovers(str(path))]]
        why = why or backups.obstacle(path)
    state = f"off: {why}" if why else f"daily, by `mossbook mcp` or `garden run`; keeps {keep}"
    findings = [Finding("backups", True, "\n".join([state, *(automatic or ["none yet"])]))]
    if others:
        findings.append(
            Finding("copies", True, "\n".join(["kept until you delete them, or purge:", *others]))
        )
    return findings
