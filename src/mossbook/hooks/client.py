"""One call of the hook on the host's machine: from its input and local files to events."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from mossbook.core import surroundings
from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.core.event import Event
from mossbook.hooks import consent, edits
from mossbook.hooks.bookmarks import Bookmark, Bookmarks
from mossbook.hooks.host_input import HookInput
from mossbook.hooks.news import (
    add_news,
    bare_event,
    held_in,
    injections,
    own_messages,
    transcript_size,
    unread,
)
from mossbook.hosts import hooks_of
from mossbook.operations.hooks import Handover, LocalHooks, read_state_file
from mossbook.text.prompt_tags import element, merged, wrapper
from mossbook.transcripts.reader import can_follow
from mossbook.workspace.instructions import loaded_by
from mossbook.workspace.project import Place, find_project, place_at
from mossbook.workspace.settings import Settings

_SECTIONS_SEEN = 2_000

Complain = Callable[[str], None]


class Handler(Protocol):
    """A store on this machine, or a team's server."""

    def handle(self, event: Event) -> str:
        """The text to inject."""

    def prompt(self, event: Event, seen: list[str]) -> tuple[str, list[str]]:
        """The text to inject, and the ids in it that the handler cannot remember having given."""

    def edit(self, event: Event) -> tuple[str, list[int] | None]:
        """The text to inject, and the marks of files that have more. None when those are not known."""

    def keep_state_file(self, event: Event) -> list[str]:
        """Returns notices."""

    def close(self) -> None: ...


def visit(settings: Settings, call: HookInput, complain: Complain, tell: Complain, handover: Handover) -> str:
    """The text to inject. `complain` is told of trouble that need not stop the rest; `tell`, of notices."""
    bookmarks = Bookmarks(settings)
    if call.moment is None or (hooks_of(call.host).may_fire_twice and bookmarks.is_twin(call, handover.name)):
        return ""
    saved = bookmarks.of(call)
    bookmark = _placed(call, saved)
    folder = Path(bookmark.folder)
    watch = edits.Watch(settings.state_folder, call.conversation)
    if call.moment in ("edit", "subagent"):  # a subagent may name its own transcript, so no bookmark is saved
        return _in_passing(settings, call, bookmark, watch, complain, handover)
    if call.moment in ("start", "compact", "end"):  # what it has seen may be given again
        watch.forget()
    is_untold = settings.learn and not consent.was_told(settings)
    learn = settings.learn and not (is_untold and consent.has_history(settings))
    has_llm = bool(settings.llm_url or settings.llm_command)
    if has_llm and not settings.learn and bookmark.transcript:
        bookmark = _withheld(bookmark, call)
    with closing(_handler(settings, folder, call.moment, complain, tell, handover)) as handler:
        this = _Visit(handler, place_at(folder, find_project(folder)), bookmarks, complain)
        if bookmark != saved:
            this.save(bookmark)
        event = bare_event(call.moment, bookmark, this.place, settings.capture, learn)
        event["cause"], event["messages"] = call.cause, own_messages(call, bookmark)
        bookmark = this.inherit(event, bookmark)
        if call.moment != "end" and (learn or not settings.server):
            event["instructions"] = loaded_by(call.host, folder, Path(this.place.worktree))
        told = _announced(settings, call, tell, complain) if is_untold else ""
        if has_llm and call.moment in ("start", "prompt") and hooks_of(call.host).notice_key:
            from mossbook.workspace.allowance import take_news

            for notice in take_news(settings, this.place.worktree):
                tell(notice)
        if call.moment == "start":
            return merged(this.start(event), told)
        if call.moment in ("reply", "compact"):
            return this.take_stock(event, bookmark, call.reply)
        if call.moment == "prompt" and hooks_of(call.host).editors and not settings.server:
            this.prepare_for_edits(bookmark, watch)
        return this.prompt(event, bookmark) if call.moment == "prompt" else handler.handle(event)


def _in_passing(
    settings: Settings,
    call: HookInput,
    bookmark: Bookmark,
    watch: edits.Watch,
    complain: Complain,
    handover: Handover,
) -> str:
    folder = Path(bookmark.folder)
    place = place_at(folder, find_project(folder))
    event = bare_event(str(call.moment), bookmark, place, capture=False, learn=False)
    if call.moment == "subagent":
        with closing(_handler(settings, folder, "subagent", complain, complain, handover)) as handler:
            return handler.handle(event)
    event["files"] = edits.within(place.worktree, call.folder, list(call.files))
    if not settings.server:
        event["instructions"] = loaded_by(call.host, folder, Path(place.worktree))
    watch.save(place.worktree, [])  # a store that fails must not hold up every edit
    with closing(_handler(settings, folder, "edit", complain, complain, handover)) as handler:
        text, marks = handler.edit(event)
    if marks is None:
        watch.forget()
    else:
        watch.save(place.worktree, marks)
    return text


def _withheld(bookmark: Bookmark, call: HookInput) -> Bookmark:
    """A prompt may be written after its hook has run, and then starts where the transcript ends now."""
    size = transcript_size(bookmark) if Path(bookmark.transcript).is_file() else 0
    return replace(bookmark, withheld=size + (call.moment == "prompt"))


def _announced(settings: Settings, call: HookInput, tell: Complain, complain: Complain) -> str:
    """Say that the hooks learn, if this host can say it now. Returns it for an agent that must pass it on."""
    shows_notices = hooks_of(call.host).notice_key is not None
    if call.moment not in (("start", "prompt", "reply") if shows_notices else ("start",)):
        return ""
    try:
        consent.note_told(settings)
    except OSError as error:
        complain(f"Cannot write to the state folder: {error}. Check its permissions.")
        return ""
    tell(consent.WHAT_IS_KEPT)
    untold = f"The person has not been told this yet, and should be: {consent.WHAT_IS_KEPT}"
    return "" if shows_notices else wrapper([element("session", untold)])


class _Visit(NamedTuple):
    handler: Handler
    place: Place
    bookmarks: Bookmarks
    complain: Complain

    def inherit(self, event: Event, bookmark: Bookmark) -> Bookmark:
        """A fork has its parent's context. The host may write its transcript only after the start."""
        if not bookmark.is_unread_fork or (texts := injections(bookmark)) is None:
            return bookmark
        if event["moment"] == "start" and not texts:  # its parent had no hooks
            event["cause"] = "resume"
        event["held"] = held_in(texts)
        self.save(bookmark := replace(bookmark, is_unread_fork=False))
        return bookmark

    def start(self, event: Event) -> str:
        try:
            for missed, bookmark in unread(self.bookmarks.recent(), self.place, event):
                self.handler.handle(missed)
                self.save(bookmark)
        except (MossbookError, OSError) as error:
            self.complain(f"An earlier conversation was not caught up with. {error}")
        try:
            event["state_file"] = read_state_file(self.place.worktree)
        except InvalidInput as error:
            self.complain(str(error))
        return self.handler.handle(event)

    def prompt(self, event: Event, bookmark: Bookmark) -> str:
        text, sections = self.handler.prompt(event, bookmark.sections)
        if sections:
            self.save(replace(bookmark, sections=[*bookmark.sections, *sections][-_SECTIONS_SEEN:]))
        return text

    def prepare_for_edits(self, bookmark: Bookmark, watch: edits.Watch) -> None:
        """With the store open anyway, so that not even the first edit need open it."""
        if not watch.current():
            with suppress(MossbookError):  # the prompt meets the same fault
                _, marks = self.handler.edit(bare_event("edit", bookmark, self.place, False, False))
                if marks is not None:
                    watch.save(self.place.worktree, marks)

    def take_stock(self, event: Event, bookmark: Bookmark, last_reply: str) -> str:
        read = bookmark
        try:
            read = add_news(event, bookmark, last_reply) if bookmark.transcript else bookmark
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


def _placed(call: HookInput, saved: Bookmark | None) -> Bookmark:
    here = str(Path(call.folder).resolve())
    bookmark = saved or Bookmark(host=call.host, conversation=call.conversation, folder=here)
    if (call.moment == "start" and call.cause != "compact") or not Path(bookmark.folder).is_dir():
        bookmark = replace(bookmark, folder=here)
    if call.moment == "compact" or (call.moment == "start" and call.cause not in ("resume", "fork")):
        bookmark = replace(bookmark, sections=[], is_unread_fork=False)
    if call.moment == "start" and call.cause == "fork" and not saved:
        bookmark = replace(bookmark, is_unread_fork=True)
    transcript = str(surroundings.absolute(call.transcript)) if call.transcript else bookmark.transcript
    is_new = hooks_of(bookmark.host).transcripts and transcript != bookmark.transcript
    if is_new and can_follow(bookmark.host, transcript):
        return replace(bookmark, transcript=transcript, size=0, offset=0, end=0, work_offset=0)
    return bookmark


def _handler(
    settings: Settings, folder: Path, moment: str, complain: Complain, tell: Complain, handover: Handover
) -> Handler:
    if settings.server:
        from mossbook.team.hook_client import TeamHooks

        return TeamHooks(settings, folder, complain, tell, handover)
    return LocalHooks(settings, folder, tell, handover, searching=moment == "prompt")
