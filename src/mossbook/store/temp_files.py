"""Temporary files that hold a store's text. Their names let a purge find what a killed process left."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mossbook.core.ids import digest

_STAGED = ".restoring-"
_NOTE = "elsewhere"


def prefix(location: str) -> str:
    """For a file in the system's temporary folder that a purge of this store should delete."""
    return f"mossbook-{digest(location)[:12]}-"


@contextmanager
def scratch(location: str, *, beside: bool = False) -> Iterator[Path]:
    """A private folder: the system's, or one on the disk of the store's file."""
    import tempfile  # here and below: every hook imports this module, and none makes a temporary file

    name, parent = (
        (_STAGED + prefix(Path(location).name), Path(location).parent) if beside else (prefix(location), None)
    )
    with tempfile.TemporaryDirectory(prefix=name, dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@contextmanager
def noted(location: str, partial: Path) -> Iterator[None]:
    """While an unfinished copy lies in a folder of the person's choosing."""
    import tempfile

    note = None
    with suppress(OSError):  # a backup matters most when the disk is full
        descriptor, note = tempfile.mkstemp(prefix=prefix(location), suffix=_NOTE)
        with os.fdopen(descriptor, "wb") as file:
            file.write(os.fsencode(partial.absolute()))
    try:
        yield
    finally:
        if note:
            Path(note).unlink(missing_ok=True)


def leftovers(location: str) -> list[Path]:
    import tempfile

    found: list[Path] = []
    with suppress(OSError):  # there is no temporary folder
        for each in filter(_is_ours, Path(tempfile.gettempdir()).glob(f"{prefix(location)}*")):
            with suppress(OSError):
                if each.name.endswith(_NOTE) and (name := os.fsdecode(each.read_bytes())).endswith(
                    ".partial"
                ):
                    found += filter(Path.exists, (Path(name), Path(f"{name}-journal")))
            found.append(each)
    if "://" not in location:
        store = Path(location)
        for each in store.parent.glob(f"{_STAGED}*"):
            with suppress(OSError):
                # The first release named the folder for no store, and its files for theirs.
                if each.name.startswith(_STAGED + prefix(store.name)) or any(
                    file.name == store.name or file.name.startswith((f"{store.name}.", f"{store.name}-"))
                    for file in each.iterdir()
                ):
                    found.append(each)
    return found


def delete(paths: Iterable[Path]) -> bool:
    """False if any remains."""
    import shutil

    remaining = False
    for each in paths:
        with suppress(OSError):
            shutil.rmtree(each) if each.is_dir() and not each.is_symlink() else each.unlink()
        remaining |= os.path.lexists(each)
    return not remaining


def _is_ours(path: Path) -> bool:
    """Anyone can put a name in the temporary folder."""
    with suppress(OSError):
        return not hasattr(os, "geteuid") or path.lstat().st_uid == os.geteuid()
    return False
