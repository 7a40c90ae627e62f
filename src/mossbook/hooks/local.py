"""A hook's events, handled in a store that this machine opens."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mossbook.core.errors import StoreError
from mossbook.events.control import is_paused
from mossbook.events.event import Event
from mossbook.events.handler import handle
from mossbook.sessions import lifecycle, state_file
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, open_workspace

_LOCK_SECONDS = 0.7
_UNFINISHED_BYTES = 4096  # a store that another process is creating
_CREATION_SECONDS = 0.2


class LocalHooks:
    def __init__(self, settings: Settings, folder: Path, *, searching: bool) -> None:
        self._workspace = _open(settings, folder, searching=searching)

    def close(self) -> None:
        self._workspace.close()

    def handle(self, event: Event) -> str:
        return handle(self._workspace, event)

    def prompt(self, event: Event, seen: list[str]) -> tuple[str, list[str]]:
        return self.handle(event), []

    def keep_state_file(self, event: Event) -> list[str]:
        with lifecycle.reading(self._workspace) as ledger:
            checkpoint = ledger.checkpoint(event["session"], automatic=True)
        if not checkpoint or checkpoint.finished or is_paused(self._workspace):
            return []
        return state_file.keep_current(replace(checkpoint, worktree=event["worktree"]))


def _open(settings: Settings, folder: Path, *, searching: bool) -> Workspace:
    """A store that is missing is created, but an older one is never upgraded."""
    settings = replace(settings, lock_timeout=min(settings.lock_timeout, _LOCK_SECONDS))
    opener: Callable[..., Workspace] = open_workspace
    if searching:
        from mossbook.book import open_full_workspace as opener

    options = {"folder": folder, "origin": "agent", "models": Models(settings, may_download=False)}
    path = None if "://" in settings.store else Path(settings.store).expanduser()
    try:
        return opener(settings, migrate=path is not None and not path.exists(), **options)
    except StoreError:
        if path is None or not path.is_file() or path.stat().st_size > _UNFINISHED_BYTES:
            raise
    time.sleep(_CREATION_SECONDS)  # a host starts the server and this hook together
    return opener(settings, migrate=not path.stat().st_size, **options)
