"""What a hook's events do, and a person's hold on them.

A host waits for every import here, so what only a search needs is imported by the function that searches.
"""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mossbook.core import surroundings
from mossbook.core.errors import MossbookError, StoreError
from mossbook.core.event import Event, Note
from mossbook.core.records import WHOLE_STORE, RecordKind
from mossbook.events.control import Injection, as_injection, is_paused, last_injection, set_paused
from mossbook.events.handler import handle
from mossbook.events.handover import Handover
from mossbook.sessions import lifecycle, state_file
from mossbook.sessions.state_file import read as read_state_file
from mossbook.store.location import store_path
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from mossbook.recall.results import Context
    from mossbook.transcripts import Turn

__all__ = [
    "Handover",
    "Injection",
    "LocalHooks",
    "as_injection",
    "handle_posted",
    "is_open_on",
    "is_paused",
    "last_injection",
    "read_state_file",
    "sections_for",
    "set_paused",
    "work_notes",
]

_LOCK_SECONDS = 0.7
_UNFINISHED_BYTES = 4096  # a store that another process is creating
_CREATION_SECONDS = 0.2
_SYNC_SECONDS = 2.5


class LocalHooks:
    """A hook's events, handled in a store that this machine opens."""

    def __init__(
        self,
        settings: Settings,
        folder: Path,
        tell: Callable[[str], None],
        handover: Handover,
        *,
        searching: bool,
    ) -> None:
        self._tell, self._handover, lender = tell, handover, handover.lender
        opened = handover.guarding(
            _borrowed(lender, settings, folder) if lender else _open(settings, folder, handover.models)
        )
        self._workspace = _with_bank(opened, lender) if searching else opened

    def close(self) -> None:
        if not self._handover.lender:
            self._workspace.close()

    def handle(self, event: Event) -> str:
        workspace, handover = self._workspace, self._handover
        if (text := handover.given_already(workspace, event)) is not None:
            return text
        is_alone = not handover.lender and handover.committed is None  # a running server has synced
        if is_alone and event["moment"] == "start" and event.get("cause") != "compact":
            _sync_first(workspace)
        return handle(workspace, handover.rest_of(workspace, event), self._tell)

    def prompt(self, event: Event, seen: list[str]) -> tuple[str, list[str]]:
        return self.handle(event), []

    def edit(self, event: Event) -> tuple[str, list[int] | None]:
        from mossbook.events.edit import before_edit

        text, marks = before_edit(self._workspace, event)
        return self._handover.given_already(self._workspace, event) or text, marks

    def keep_state_file(self, event: Event) -> list[str]:
        with lifecycle.reading(self._workspace) as ledger:
            checkpoint = ledger.checkpoint(event["session"], automatic=True)
        if not checkpoint or checkpoint.finished or is_paused(self._workspace):
            return []
        return state_file.keep_current(replace(checkpoint, worktree=event["worktree"]))


class Answer(NamedTuple):
    text: str  # to inject
    notices: list[str]  # for the person
    marks: list[int] | None = None  # at an edit


def handle_posted(workspace: Workspace, posted: Mapping[str, Any]) -> Answer:
    """A member's event. A token that may only read is given context, and leaves nothing for others to see."""
    from mossbook.events.received import received

    event = received(posted, workspace.now())
    if event["moment"] == "edit":
        from mossbook.events.edit import before_edit

        text, marks = before_edit(workspace, event)
        return Answer(text, [], marks)
    if not workspace.may("write"):
        if event["moment"] not in ("start", "subagent", "prompt"):
            return Answer("", [])
        event["capture"] = event["learn"] = False
    notices: list[str] = []
    return Answer(handle(workspace, event, notices.append), notices)


def work_notes(earlier: "list[Turn]", turns: "list[Turn]", root: str) -> tuple[list[Note], int]:
    from mossbook.learning.work import notes_after

    return notes_after(earlier, turns, root)


def sections_for(
    settings: Settings, folder: Path, prompt: str, seen: list[str], lender: Workspace | None
) -> "Context | None":
    """A member's own bank may take two thirds of the room before a prompt. The server fills the rest."""
    if lender:
        opened = _borrowed(lender, settings, folder)
    else:
        models = Models(settings, may_download=False)
        opened = open_workspace(settings, models=models, origin="agent", folder=folder)
    bank = _with_bank(opened, lender)
    with nullcontext() if lender else closing(bank):
        if not _has_bank(bank):
            return None
        from mossbook.events.prompt import BUDGET, MOST, found_for
        from mossbook.recall.context import pack

        return pack(bank, found_for(bank, prompt), budget=BUDGET * 2 // 3, most=MOST * 2 // 3, seen=seen)


def is_open_on(workspace: Workspace, settings: Settings) -> bool:
    """Whether it has the store that a hook would open. A path may be relative, or a link that has moved."""
    if "://" in settings.store:
        return settings.store == workspace.settings.store
    return str(store_path(str(surroundings.absolute(settings.store)))) == workspace.store.location


def _borrowed(lender: Workspace, settings: Settings, folder: Path) -> Workspace:
    """As `_open` would give it, but on a server's store and models."""
    models = lender.models.lent()
    own = replace(
        lender, settings=settings, models=models, origin="agent", is_server=False, bank_indexes=None
    )
    return own.at(folder)


def _open(settings: Settings, folder: Path, models: Models | None) -> Workspace:
    """A store that is missing is created, but an older one is never upgraded."""
    settings = replace(settings, lock_timeout=min(settings.lock_timeout, _LOCK_SECONDS))
    models = models or Models(settings, may_download=False)
    opener = partial(open_workspace, settings, folder=folder, origin="agent", models=models)
    path = None if "://" in settings.store else Path(settings.store).expanduser()
    try:
        return opener(migrate=path is not None and not path.exists())
    except StoreError:
        if path is None or not path.is_file() or path.stat().st_size > _UNFINISHED_BYTES:
            raise
    time.sleep(_CREATION_SECONDS)  # a host starts the server and this hook together
    return opener(migrate=not path.stat().st_size)


def _sync_first(workspace: Workspace) -> None:
    """A host runs this hook before its server, and the work may have gone on at another machine.

    A long sync is left behind, and the server finishes it.
    """
    with workspace.store.reading() as reader:
        if not (workspace.settings.sync_folder or reader.has_records([WHOLE_STORE], RecordKind.SYNC)):
            return
    from mossbook.operations.sync import keep_up

    syncing = threading.Thread(target=keep_up, args=[workspace], daemon=True)
    syncing.start()
    syncing.join(_SYNC_SECONDS)


def _has_bank(workspace: Workspace) -> bool:
    from mossbook.bank.folders import folders_of

    return bool(folders_of(workspace)[0])


def _with_bank(workspace: Workspace, lender: Workspace | None) -> Workspace:
    with suppress(MossbookError, OSError):  # memories are searched even when the bank cannot be
        if _has_bank(workspace):
            from mossbook.bank.open_indexes import SectionIndexes

            return replace(workspace, bank_indexes=lender.bank_indexes if lender else SectionIndexes())
    return workspace
