"""One memory on several machines."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.sync import run, state
from mossbook.sync.run import PASSPHRASE, MachineStatus, SyncReport, SyncStatus, stop
from mossbook.sync.state import NeedsPassphrase
from mossbook.text import values
from mossbook.workspace.settings import load_any_settings, settings_in, settings_path
from mossbook.workspace.workspace import Workspace

__all__ = [
    "PASSPHRASE",
    "MachineStatus",
    "NeedsPassphrase",
    "SyncReport",
    "SyncStatus",
    "excluded",
    "is_new_folder",
    "is_set_up",
    "keep_up",
    "status",
    "stop",
    "sync",
]

Folder = str | os.PathLike[str] | None

_warned: set[str] = set()  # a server meets the same trouble every few seconds


def sync(
    workspace: Workspace,
    folder: Folder,
    passphrase: str | None = None,
    exclude: Iterable[str] | None = None,
    progress: Progress | None = None,
) -> SyncReport:
    if passphrase is not None and not (isinstance(passphrase, str) and passphrase.strip()):
        raise InvalidInput("The passphrase must be text, and not blank.")  # it is never quoted
    names = None if exclude is None else values.labels(exclude, "exclude")
    path = run.folder_of(workspace, _named(folder))
    return run.sync(workspace, path, passphrase=passphrase, exclude=names, progress=progress)


def status(workspace: Workspace, folder: Folder) -> SyncStatus:
    return run.status(workspace, run.folder_of(workspace, _named(folder)))


def excluded(workspace: Workspace) -> list[str]:
    return run.excluded(workspace, run.choices(workspace))


def is_set_up(workspace: Workspace) -> bool:
    return not workspace.grant and bool(workspace.settings.sync_folder or run.choices(workspace).folder)


def is_new_folder(workspace: Workspace, folder: Folder) -> bool:
    """Whether no machine has written to it."""
    return not any(run.folder_of(workspace, _named(folder)).glob("machine-*"))


def _named(folder: Folder) -> str | None:
    if folder is None:
        return None
    return values.filled(
        os.fspath(folder) if isinstance(folder, os.PathLike) else folder, "The folder", 4_096
    )


def keep_up(workspace: Workspace) -> None:
    """A server's round. Trouble is logged once, and never stops its other work."""
    try:
        folder = _unattended_folder(workspace)
        troubles = run.sync(workspace, folder, asked=False).problems if folder else []
    except run.Busy:
        return
    except MossbookError as error:
        troubles = [str(error)]
    for each in set(troubles) - _warned:
        logging.getLogger("mossbook").warning(each)
    _warned.update(troubles)


def _unattended_folder(workspace: Workspace) -> Path | None:
    """None for a copy of the store, and for another store than the one that the settings file is about."""
    chosen, named = run.choices(workspace), workspace.settings.sync_folder
    if named and str(folder := run.folder_of(workspace, named)) not in chosen.given_up:
        is_saved = settings_in(settings_path()).get("sync_folder") == named
        if not is_saved or load_any_settings().store == workspace.settings.store:
            return folder
    with suppress(OSError):
        if chosen.folder and chosen.place == state.place(workspace):
            return Path(chosen.folder)
    return None
