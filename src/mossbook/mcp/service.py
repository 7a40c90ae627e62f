"""The server's hold on the store: opened on first use, and kept up in the background."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mossbook import operations
from mossbook.core.errors import MossbookError
from mossbook.mcp.projects import callers_folder

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace

log = logging.getLogger("mossbook")

_AFTER_HANDSHAKE_SECONDS = 1.0
_BETWEEN_ROUNDS_SECONDS = 20.0
_LAST_SYNC_SECONDS = 1.5
_PROJECTS_KEPT_UP = 8


class Service:
    """A store that cannot be opened fails each call with the reason, and is tried again on the next."""

    def __init__(self, open_workspace: Callable[[], "Workspace"], *, tends: bool = True) -> None:
        self._open, self._tends = open_workspace, tends
        self._workspace: Workspace | None = None
        self._folders: list[Path] = []  # that callers have worked in, the latest last
        self._lock = threading.Lock()
        self._stopping, self._woken = threading.Event(), threading.Event()
        self._is_open = threading.Event()

    def workspace(self) -> "Workspace":
        """In the project of the request that is being answered."""
        folder = callers_folder.get()
        with self._lock:
            opened = self._workspace = self._workspace or self._open()
            self._is_open.set()
            if folder is None:
                return opened
            if folder not in (opened.folder, *self._folders):
                self._woken.set()  # its bank may need indexing
            others = [each for each in self._folders if each != folder]
            self._folders = [*others, folder][-_PROJECTS_KEPT_UP:]
        return opened.at(folder)

    def once_open(self) -> "Workspace":
        """Waits for a call or the upkeep to open it."""
        self._is_open.wait()
        return self.workspace()

    def workspaces(self) -> list["Workspace"]:
        """One for each project that is kept up."""
        opened = self.workspace()
        return [opened, *map(opened.at, self._folders)]

    def worktrees_of(self, handle: str) -> list[str]:
        return operations.sessions.worktrees_of(self.workspace(), handle)

    def start(self) -> None:
        threading.Thread(target=self._keep_up, name="mossbook-upkeep", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
        if self._tends and self._workspace:  # the lid may close next, and another machine wants this task
            last = threading.Thread(target=self._sync, args=[self._workspace], daemon=True)
            last.start()
            last.join(_LAST_SYNC_SECONDS)
        with self._lock:
            if self._workspace:
                self._workspace.close()

    def _sync(self, workspace: "Workspace") -> None:
        with suppress(MossbookError):  # the next server does it
            operations.admin.keep_in_sync(workspace)

    def _keep_up(self) -> None:
        reported: set[str] = set()
        self._stopping.wait(_AFTER_HANDSHAKE_SECONDS)
        while not self._stopping.is_set():
            for folder in [None, *self._folders]:
                try:
                    if not self._stopping.is_set():
                        self._round(folder)
                except MossbookError as error:
                    if str(error) not in reported and not self._stopping.is_set():
                        reported.add(str(error))
                        log.warning(str(error))
            self._woken.wait(_BETWEEN_ROUNDS_SECONDS)
            self._woken.clear()

    def _round(self, folder: Path | None = None) -> None:
        opened = self.workspace()
        workspace = opened.at(folder) if folder else opened
        if folder and (workspace.home, folder) == (opened.home, opened.folder):
            return  # it has just had its round
        operations.admin.keep_up(workspace, tends=self._tends)
