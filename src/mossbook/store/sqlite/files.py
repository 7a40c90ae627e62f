"""A store's files: whether they are still the ones that were opened, and the copies kept beside them.

SQLite finds its log (`-wal`) and the log's index (`-shm`) by name and then holds them open. It notices
neither a file that has gone, nor a log that belongs to another database.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from mossbook.core.ids import new_id

MAGIC = b"SQLite format 3\0"
LOGGED, UNLOGGED = b"\2", b"\1"  # what a header says of its journal; a backup is unlogged
AUTOMATIC = "backup-auto"
KEPT = ("backup-format", "before-restore", "damaged", "displaced")

_OWNER = "user.mossbook.owner"

Inode = tuple[int, int] | None


class Identity(NamedTuple):
    database: Inode
    log: Inode
    shm: Inode


def side_files(path: Path) -> tuple[str, str]:
    return f"{path}-wal", f"{path}-shm"


def identity(path: Path) -> Identity:
    return Identity(*map(_inode, (str(path), *side_files(path))))


def _inode(path: Path | str) -> Inode:
    try:
        found = os.stat(path)  # noqa: PTH116, every transaction pays for it
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError:
        if os.name == "nt":  # it is being deleted
            return None
        raise
    return found.st_dev, found.st_ino


def kept_name(path: Path, kind: str) -> Path:
    return path.with_name(f"{path.name}.{kind}-{new_id('bak')[4:10]}")


def copies(path: Path, *kinds: str) -> list[Path]:
    """What we put beside the store unasked, with any side files and unfinished copies."""
    ours = tuple(f"{path.name}.{kind}-" for kind in kinds)
    return sorted(each for each in path.parent.iterdir() if each.name.startswith(ours))


@contextmanager
def raw(path: Path, flags: int = apsw.SQLITE_OPEN_READONLY) -> Iterator[apsw.VFSFile]:
    """Through SQLite, because closing a descriptor of our own would drop this process's locks on the file."""
    file = apsw.VFSFile("", str(path), [flags | apsw.SQLITE_OPEN_MAIN_DB, 0])
    try:
        yield file
    finally:
        file.xClose()


def journal_kind(path: Path) -> bytes:
    """Empty if the file does not start as a database."""
    with raw(path) as file:
        header = file.xRead(19, 0)
    return header[18:] if header.startswith(MAGIC) else b""


@contextmanager
def guarded(path: Path) -> Iterator[None]:
    """Keeps other processes from opening or rearranging the files. Windows lets nobody move an open one."""
    descriptor = None
    try:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # not every file system locks a folder
                descriptor = os.open(path.parent, os.O_RDONLY)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        if descriptor is not None:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
            os.close(descriptor)


def claim_side_files(path: Path, held: Identity) -> None:
    """Note on each which database it serves, where the system has extended attributes."""
    if sys.platform == "linux" and held.database:
        for name, own in zip(side_files(path), held[1:], strict=True):
            with suppress(OSError):
                if own:
                    os.setxattr(name, _OWNER, b"%d %d" % (own[1], held.database[1]))


def foreign_side_files(path: Path) -> Identity:
    """Those that another database left under this one's name."""
    now = identity(path)
    if not now.database or not (now.log or now.shm) or journal_kind(path) == UNLOGGED:
        return now
    log, index = (
        own if own and _owner(name, own[1]) not in (None, now.database[1]) else None
        for name, own in zip(side_files(path), now[1:], strict=True)
    )
    return Identity(now.database, log, index)


def _owner(name: str, inode: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            own, database = map(int, os.getxattr(name, _OWNER).split())
            return database if own == inode else None  # a copy of the folder carries the notes along
    return None


def displace(path: Path, which: Identity, beside: Path | None = None) -> None:
    """Take these side files from under the store's name. The log is kept: it may hold the last writes."""
    now, (log, index) = identity(path), map(Path, side_files(path))
    if which.shm and which.shm == now.shm:
        index.unlink(missing_ok=True)
    if which.log and which.log == now.log:
        with suppress(FileNotFoundError):
            if log.stat().st_size:
                log.replace(f"{beside or kept_name(path, 'displaced')}-wal")
            else:
                log.unlink()


def is_held_without_log(path: Path) -> bool:
    """Whether a connection still uses side files that have gone. A second set would corrupt the store."""
    now = identity(path)
    if (now.log and now.shm) or journal_kind(path) != LOGGED:
        return False
    with raw(path, apsw.SQLITE_OPEN_READWRITE) as file:
        try:
            for level in (apsw.SQLITE_LOCK_SHARED, apsw.SQLITE_LOCK_RESERVED, apsw.SQLITE_LOCK_EXCLUSIVE):
                file.xLock(level)
        except apsw.BusyError:
            return True
        except apsw.IOError:  # it is open for reading only
            return False
        finally:
            file.xUnlock(apsw.SQLITE_LOCK_NONE)
    return False
