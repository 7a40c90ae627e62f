"""The disposable store that holds the sections of one set of banks. Any number of processes share it."""

import json
import math
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mossbook.bank.documents import storable
from mossbook.bank.folders import Folder, bank_state
from mossbook.core.files import private_folder
from mossbook.core.ids import digest
from mossbook.core.space import LOCAL_PRINCIPAL
from mossbook.recall.index import INDEX_VERSION
from mossbook.store.location import open_store
from mossbook.store.protocol import Store
from mossbook.workspace.workspace import Workspace

CHECK_SECONDS = 3.0

_FORMAT = 2  # raise it when a file's sections would come out differently, so that banks are read again
_UNUSED_SECONDS = 60 * 24 * 3600
_RELATIVES = 3
_HURRIED_WAIT = 0.5
_DATABASE, _CHECKED, _FOLDERS = "sections.db", "checked.json", "folders.json"


class Index:
    """Each rebuild is a new generation in a folder of its own, as other processes may hold the last open."""

    def __init__(self, home: Path, folders: Sequence[Folder]) -> None:
        self.home, self.folders = home, tuple(folders)
        self.refreshing = threading.Lock()
        self._opening = threading.Lock()
        self._stores: dict[Path, Store] = {}

    def workspace(self, main: Workspace) -> Workspace:
        """Raises `OSError` or `StoreError`."""
        with self._opening:
            generation = _latest(self.home) or self._begin()
            if generation not in self._stores:
                wait = min(
                    main.settings.lock_timeout, math.inf if main.models.may_download else _HURRIED_WAIT
                )
                self._stores[generation] = open_store(str(generation / _DATABASE), lock_timeout=wait)
            store = self._stores[generation]
        return replace(
            main, store=store, home="bank", origin="bank", principal=LOCAL_PRINCIPAL, bank_indexes=None
        )

    def recent_notices(self, sections: Workspace) -> list[str] | None:
        """What the last check by any process had to say; None when the next one is due."""
        try:
            location, real, told, notices = json.loads((self.home / _CHECKED).read_bytes())
            ages = (time.time() - real, sections.now().timestamp() - told)
        except (OSError, ValueError, TypeError):
            return None
        is_recent = location == sections.store.location and all(0 <= age < CHECK_SECONDS for age in ages)
        return list(notices) if is_recent else None

    def note_check(self, sections: Workspace, started: tuple[float, float], notices: Sequence[str]) -> None:
        """A torn write only brings the next check forward, so it need not be atomic."""
        file = self.home / _CHECKED
        # Emptying a file first would make some file systems wait for the disk.
        with suppress(OSError), file.open("r+b" if file.exists() else "wb") as stream:
            stream.write(json.dumps([sections.store.location, *started, notices]).encode())
            stream.truncate()

    def make_due(self) -> None:
        with suppress(OSError):
            (self.home / _CHECKED).unlink()

    def discard(self) -> None:
        with self._opening:
            earlier = list(self.home.glob("index-*"))
            self._begin()
        for each in earlier:
            shutil.rmtree(each, ignore_errors=True)

    def relatives(self) -> list[str]:
        """The indexes used last, which may well hold the same sections: another worktree's, for one."""
        homes = sorted(_homes(self.home.parent), key=_last_used, reverse=True)
        generations = filter(None, (_latest(each) for each in homes if each != self.home))
        return [str(each / _DATABASE) for each in generations][:_RELATIVES]

    def close(self) -> None:
        with self._opening:
            for store in self._stores.values():
                store.close()

    def _begin(self) -> Path:
        generation = private_folder(self.home / f"index-{time.time_ns():020}")
        (self.home / _FOLDERS).write_text(json.dumps([str(each.path) for each in self.folders]), "utf-8")
        for home in _homes(self.home.parent):
            if time.time() - _last_used(home) > _UNUSED_SECONDS:
                shutil.rmtree(home, ignore_errors=True)
        return generation


def home_of(main: Workspace, folders: Sequence[Folder]) -> Path:
    named = sorted(f"{storable(each.path)}\n{each.label}" for each in folders)
    return bank_state(main) / "indexes" / digest(repr([_FORMAT, INDEX_VERSION, named]))


def delete_indexes_of(main: Workspace, folder: Path, *, keep: Path | None) -> None:
    """So that a removed bank's text leaves the disk. Whoever still uses that folder builds a new index."""
    for home in _homes(bank_state(main) / "indexes"):
        with suppress(OSError, ValueError):
            if home != keep and str(folder) in json.loads((home / _FOLDERS).read_bytes()):
                shutil.rmtree(home, ignore_errors=True)


def _homes(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _latest(home: Path) -> Path | None:
    return max((each for each in _homes(home) if each.name.startswith("index-")), default=None)


def _last_used(home: Path) -> float:
    for each in (home / _CHECKED, home):
        with suppress(OSError):
            return each.stat().st_mtime
    return time.time()
