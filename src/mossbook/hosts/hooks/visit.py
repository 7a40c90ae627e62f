"""One call of the hook on the host's machine: read local files, and have the events handled."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.hosts.catalogue import hooks_of
from mossbook.hosts.hooks import collecting
from mossbook.hosts.hooks.bookmarks import Bookmark, Bookmarks
from mossbook.hosts.hooks.event import Event
from mossbook.hosts.hooks.parsing import Call
from mossbook.sessions import state_file
from mossbook.sessions.records import Place, place_at
from mossbook.workspace.project import find_project
from mossbook.workspace.settings import Settings

Complain = Callable[[str], None]

_SECTIONS_SEEN = 2_000


class Handler(Protocol):
    """A store on this machine, or a team's server."""

    def handle(self, event: Event) -> str:
        """The text to inject."""

    def prompt(self, event: Event, seen: list[str]) -> tuple[str, list[str]]:
        """The text to inject, and the ids in it that the handler cannot remember having given."""

    def keep_state_file(self, event: Event) -> list[str]:
        """Returns notices."""

    def close(self) -> None: ...


def visit(settings: Settings, call: Call, complain: Complain) -> str:
    """The text to inject. `complain` is told of trouble that need not stop the rest."""
    bookmarks = Bookmarks(settings)
    if call.moment is None or (hooks_of(call.host).may_fire_twice and bookmarks.is_twin(call)):
        return ""
    saved = bookmarks.of(call)
    bookmark = _placed(call, saved)
    folder = Path(bookmark.folder)
    with closing(_handler(settings, folder, call.moment, complain)) as handler:
        this = _Visit(handler, place_at(folder, find_project(folder)), bookmarks, complain)
        if bookmark != saved:
            this.save(bookmark)
        event = collecting.bare_event(call.moment, bookmark, this.place, settings.capture)
        event["cause"], event["messages"] = call.cause, collecting.own_messages(call, bookmark)
        if call.moment == "start":
            return this.start(event)
        if call.moment in ("reply", "compact"):
            return this.take_stock(event, bookmark, call.reply)
        return this.prompt(event, bookmark) if call.moment == "prompt" else handler.handle(event)


class _Visit(NamedTuple):
    handler: Handler
    place: Place
    bookmarks: Bookmarks
    complain: Complain

    def start(self, event: Event) -> str:
        try:
            for missed, bookmark in collecting.unread(self.bookmarks.recent(), self.place, event["capture"]):
                self.handler.handle(missed)
                self.save(bookmark)
        except (MossbookError, OSError) as error:
            self.complain(f"An earlier conversation was not caught up with. {error}")
        try:
            event["state_file"] = state_file.read(self.place.worktree)
        except InvalidInput as error:
            self.complain(str(error))
        return self.handler.handle(event)

    def prompt(self, event: Event, bookmark: Bookmark) -> str:
        text, sections = self.handler.prompt(event, bookmark.sections)
        if sections:
            self.save(replace(bookmark, sections=[*bookmark.sections, *sections][-_SECTIONS_SEEN:]))
        return text

    def take_stock(self, event: Event, bookmark: Bookmark, last_reply: str) -> str:
        read = bookmark
        try:
            read = collecting.add_news(event, bookmark, last_reply) if bookmark.transcript else bookmark
        except InvalidInput as error:  # the event's own fields are still worth keeping
            self.complain(str(error))
        text = self.handler.handle(event)
        if read != bookmark:
            self.save(read)
        for notice in self.handler.keep_state_file(event):
            self.complain(notice)
        return text

    def save(self, bookmark: Bookmark) -> None:
        try:
            self.bookmarks.save(bookmark)
        except OSError as error:
            self.complain(f"Cannot write to the state folder: {error}. Check its permissions.")


def _placed(call: Call, saved: Bookmark | None) -> Bookmark:
    here = str(Path(call.folder).resolve())
    bookmark = saved or Bookmark(host=call.host, conversation=call.conversation, folder=here)
    if (call.moment == "start" and call.cause != "compact") or not Path(bookmark.folder).is_dir():
        bookmark = replace(bookmark, folder=here)
    if call.moment == "compact" or (call.moment == "start" and call.cause != "resume"):
        bookmark = replace(bookmark, sections=[])
    transcript = str(Path(call.transcript).expanduser()) if call.transcript else bookmark.transcript
    if hooks_of(bookmark.host).has_transcript and transcript != bookmark.transcript:
        return replace(bookmark, transcript=transcript, size=0, offset=0, end=0)
    return bookmark


def _handler(settings: Settings, folder: Path, moment: str, complain: Complain) -> Handler:
    if settings.server:
        from mossbook.hosts.team.hooking import TeamHooks

        return TeamHooks(settings, folder, complain)
    from mossbook.hosts.hooks.local import LocalHooks

    return LocalHooks(settings, folder, searching=moment == "prompt")
