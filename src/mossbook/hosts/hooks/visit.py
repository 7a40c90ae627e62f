"""One call of the hook on the host's machine: open the store, read local files, and handle the events."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from mossbook.core.errors import InvalidInput, MossbookError, StoreError
from mossbook.hosts.hooks import collecting
from mossbook.hosts.hooks.bookmarks import Bookmark, Bookmarks
from mossbook.hosts.hooks.control import is_paused
from mossbook.hosts.hooks.event import Event
from mossbook.hosts.hooks.events import WITH_TRANSCRIPTS
from mossbook.hosts.hooks.handling import handle
from mossbook.hosts.hooks.parsing import Call
from mossbook.sessions import lifecycle, state_file
from mossbook.sessions.records import Place, place_at
from mossbook.workspace.models import Models
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, open_workspace

Complain = Callable[[str], None]

_LOCK_SECONDS = 0.7
_UNFINISHED_BYTES = 4096  # a store that another process is creating
_CREATION_SECONDS = 0.2


def visit(settings: Settings, call: Call, complain: Complain) -> str:
    """The text to inject. `complain` is told of trouble that need not stop the rest."""
    bookmarks = Bookmarks(settings)
    if call.moment is None or (call.host == "cursor" and bookmarks.is_twin(call)):
        return ""
    saved = bookmarks.of(call)
    bookmark = _placed(call, saved)
    with closing(_open(settings, Path(bookmark.folder), searching=call.moment == "prompt")) as workspace:
        this = _Visit(workspace, place_at(workspace.folder, workspace.project), bookmarks, complain)
        if bookmark != saved:
            this.save(bookmark)
        event = collecting.bare_event(call.moment, bookmark, this.place, settings.capture)
        event["cause"], event["messages"] = call.cause, collecting.own_messages(call, bookmark)
        if call.moment == "start":
            return this.start(event)
        if call.moment in ("reply", "compact"):
            return this.take_stock(event, bookmark, call.reply)
        return handle(workspace, event)


@dataclass(frozen=True, slots=True)
class _Visit:
    workspace: Workspace
    place: Place
    bookmarks: Bookmarks
    complain: Complain

    def start(self, event: Event) -> str:
        try:
            for missed, bookmark in collecting.unread(self.bookmarks.recent(), self.place, event["capture"]):
                handle(self.workspace, missed)
                self.save(bookmark)
        except (MossbookError, OSError) as error:
            self.complain(f"An earlier conversation was not caught up with. {error}")
        try:
            event["state_file"] = state_file.read(self.place.worktree)
        except InvalidInput as error:
            self.complain(str(error))
        return handle(self.workspace, event)

    def take_stock(self, event: Event, bookmark: Bookmark, last_reply: str) -> str:
        read = bookmark
        try:
            read = collecting.add_news(event, bookmark, last_reply) if bookmark.transcript else bookmark
        except InvalidInput as error:  # the event's own fields are still worth keeping
            self.complain(str(error))
        text = handle(self.workspace, event)
        if read != bookmark:
            self.save(read)
        self._keep_state_file(event["session"])
        return text

    def save(self, bookmark: Bookmark) -> None:
        try:
            self.bookmarks.save(bookmark)
        except OSError as error:
            self.complain(f"Cannot write to the state folder: {error}. Check its permissions.")

    def _keep_state_file(self, session: str) -> None:
        with lifecycle.reading(self.workspace) as ledger:
            checkpoint = ledger.checkpoint(session, automatic=True)
        if checkpoint and not checkpoint.finished and not is_paused(self.workspace):
            for notice in state_file.keep_current(replace(checkpoint, worktree=self.place.worktree)):
                self.complain(notice)


def _placed(call: Call, saved: Bookmark | None) -> Bookmark:
    here = str(Path(call.folder).resolve())
    bookmark = saved or Bookmark(host=call.host, conversation=call.conversation, folder=here)
    if (call.moment == "start" and call.cause != "compact") or not Path(bookmark.folder).is_dir():
        bookmark = replace(bookmark, folder=here)
    transcript = str(Path(call.transcript).expanduser()) if call.transcript else bookmark.transcript
    if bookmark.host in WITH_TRANSCRIPTS and transcript != bookmark.transcript:
        return replace(bookmark, transcript=transcript, size=0, offset=0, end=0)
    return bookmark


def _open(settings: Settings, folder: Path, *, searching: bool) -> Workspace:
    """A store that is missing is created, but an older one is never upgraded."""
    settings = replace(settings, lock_timeout=min(settings.lock_timeout, _LOCK_SECONDS))
    opener: Callable[..., Workspace] = open_workspace
    if searching:
        from mossbook.book import open_whole as opener

    options = {"folder": folder, "origin": "agent", "models": Models(settings, patient=False)}
    path = None if "://" in settings.store else Path(settings.store).expanduser()
    try:
        return opener(settings, migrate=path is not None and not path.exists(), **options)
    except StoreError:
        if path is None or not path.is_file() or path.stat().st_size > _UNFINISHED_BYTES:
            raise
    time.sleep(_CREATION_SECONDS)  # a host starts the server and this hook together
    return opener(settings, migrate=not path.stat().st_size, **options)
