"""One call of the hook on the host's machine: from its input and local files to events."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Protocol

from mossbook import operations
from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.core.event import Event, Message
from mossbook.core.plain import iso
from mossbook.hooks import consent, edits
from mossbook.hooks.bookmarks import Bookmark, Bookmarks
from mossbook.hooks.host_input import HookInput, storable
from mossbook.hosts import hooks_of
from mossbook.text.prompt_tags import element, merged, wrapper
from mossbook.text.secrets import data_without_private, without_private
from mossbook.transcripts import ToolCall, Turn, message_key, own_words, read_transcript, session_handle
from mossbook.workspace.instructions import loaded_by
from mossbook.workspace.project import Place, find_project, place_at
from mossbook.workspace.settings import Settings

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# Codex sends a patch as it is, or quoted inside a command or a script.
_PATCHED = re.compile(r'\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\\"]|\\[^n"]){1,400})')
_QUOTED_LINE_END = re.compile(r"\\n[-+*@ ]")

_UNREAD_BYTES, _REREAD_BYTES = 32_000_000, 8_000_000
_MESSAGES = 400
_CAUGHT_UP = 3  # conversations, at one start
_SECTIONS_SEEN = 2_000
_COMMAND = re.compile(r"/[\w:-]+")

Complain = Callable[[str], None]


def todo_change(call: ToolCall) -> dict[str, Any] | None:
    given = call.input
    listed = given.get("todos" if call.name == "TodoWrite" else "plan")
    if call.name in ("TodoWrite", "update_plan") and isinstance(listed, list):
        return {"todos": [_todo(each) for each in listed if isinstance(each, dict)]}
    if call.name == "TaskCreate":
        return _todo(dict(given))
    number = str(given.get("taskId"))
    if call.name == "TaskUpdate" and number.isdecimal() and len(number) < 10:
        return {"number": int(number), **_todo(dict(given))}
    return None


def files_changed(call: ToolCall, worktree: str) -> list[str]:
    given = call.input
    if call.name in _EDITORS:
        paths = [given.get("file_path") or given.get("notebook_path")]
    elif call.name == "apply_patch" and isinstance(given.get("changes"), dict):
        paths = list(given["changes"])
    else:
        written = json.dumps(given)
        is_patch = "*** Begin Patch" in written and "apply_patch" in call.name + written
        paths = [_unquoted(each) for each in _PATCHED.findall(written)] if is_patch else []
    return [_relative(storable(each), worktree) for each in paths if each and isinstance(each, str)]


def _todo(given: dict[str, Any]) -> dict[str, Any]:
    text = given.get("content") or given.get("step") or given.get("subject")
    found = {"text": text, "status": given.get("status")}
    return {name: storable(value)[:2_000] for name, value in found.items() if isinstance(value, str)}


def _unquoted(path: str) -> str:
    try:
        return _QUOTED_LINE_END.split(json.loads(f'"{path}"'))[0].strip()
    except ValueError:
        return ""


def _relative(path: str, worktree: str) -> str:
    whole = PurePath(path)
    return whole.relative_to(worktree).as_posix() if whole.is_relative_to(worktree) else path


def bare_event(moment: str, bookmark: Bookmark, place: Place, capture: bool, learn: bool) -> Event:
    return Event(
        moment=moment,
        host=bookmark.host,
        session=session_handle(bookmark.host, bookmark.conversation),
        worktree=place.worktree,
        branch=place.branch,
        capture=capture,
        learn=learn,
    )


def own_messages(call: HookInput, bookmark: Bookmark) -> list[Message]:
    """Where there is a transcript they are captured from that, under the keys that an import would use."""
    said = {
        "user": without_private(own_words(call.prompt)),
        "assistant": without_private(own_words(call.reply)),
    }
    exchange = None if bookmark.transcript else f"{bookmark.host} {bookmark.conversation}"
    return [
        Message(role=role, text=text, at=None, key=exchange and message_key(exchange, role, text))
        for role, text in said.items()
        if text and not _COMMAND.fullmatch(text)
    ]


def add_news(event: Event, bookmark: Bookmark, last_reply: str = "") -> Bookmark:
    """Put what is new in the transcript into the event. Returns the bookmark to save once it is handled."""
    size = _size(bookmark)
    if size < bookmark.size:  # it was rewritten
        bookmark = replace(bookmark, offset=0, end=0, work_offset=0)
    offset = max(bookmark.offset, size - _UNREAD_BYTES)
    start = min(offset, max(bookmark.work_offset, offset - _REREAD_BYTES)) if event["learn"] else offset
    read = list(read_transcript(bookmark.transcript, offset=start, last_reply=last_reply or None))
    turns = [each for each in read if each.offset >= offset]
    if event["learn"] and turns:
        notes, work_offset = operations.hooks.work_notes(read[: -len(turns)], turns, event["worktree"])
        event["notes"], bookmark = notes[-_MESSAGES:], replace(bookmark, work_offset=work_offset)
    new = [each for each in turns if _is_new(each, bookmark)]
    calls = [
        call
        for each in new
        if each.end > bookmark.end
        for call, action in zip(each.tool_calls, each.actions, strict=True)
        if action.status not in ("failed", "stopped")
    ]
    messages = [_message(each) for each in new if each.text]
    event["messages"] = messages[:1] + messages[1:][-_MESSAGES:]  # the first is the task
    event["todo_changes"] = data_without_private(list(filter(None, map(todo_change, calls))))
    event["files"] = [path for call in calls for path in files_changed(call, event["worktree"])]
    if not turns:
        return replace(bookmark, size=size)
    replied = next((each.source_key for each in reversed(turns) if each.is_final), bookmark.replied)
    end = max(bookmark.end, *(each.end for each in turns))
    return replace(bookmark, size=size, offset=turns[-1].offset, end=end, replied=replied)


def unread(bookmarks: list[Bookmark], place: Place, start: Event) -> Iterator[tuple[Event, Bookmark]]:
    """What conversations here wrote after their last hook. A host that is killed runs none."""
    grown = [each for each in bookmarks if Path(each.transcript).is_file() and _size(each) > each.size]
    near = [each for each in grown if _is_at(Path(each.folder), place)]
    for bookmark in reversed(near[:_CAUGHT_UP]):
        event = bare_event("catch-up", bookmark, place, start["capture"], start["learn"])
        event["instructions"] = start.get("instructions", [])
        event["at"] = iso(datetime.fromtimestamp(Path(bookmark.transcript).stat().st_mtime, UTC))
        yield event, add_news(event, bookmark)


def _is_at(folder: Path, place: Place) -> bool:
    """A repository inside this folder is another project, whose conversations do not belong here."""
    if not folder.is_relative_to(place.worktree):
        return False
    project = find_project(folder)
    return project is None or project.root == Path(place.worktree)


def _size(bookmark: Bookmark) -> int:
    try:
        return Path(bookmark.transcript).stat().st_size
    except OSError as error:
        raise InvalidInput(
            f"The transcript {bookmark.transcript} cannot be read: {error.strerror}. "
            "Check that the host keeps transcripts."
        ) from None


def _is_new(turn: Turn, bookmark: Bookmark) -> bool:
    """A reply may have been read before it was known to be final, or given before it was written."""
    return turn.end > bookmark.end or (turn.is_final and turn.source_key != bookmark.replied)


def _message(turn: Turn) -> Message:
    key = turn.source_key if turn.role == "user" or turn.is_final else None
    return Message(role=turn.role, text=storable(turn.text), at=iso(turn.at) if turn.at else None, key=key)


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


def visit(settings: Settings, call: HookInput, complain: Complain, tell: Complain) -> str:
    """The text to inject. `complain` is told of trouble that need not stop the rest; `tell`, of notices."""
    bookmarks = Bookmarks(settings)
    if call.moment is None or (hooks_of(call.host).may_fire_twice and bookmarks.is_twin(call)):
        return ""
    saved = bookmarks.of(call)
    bookmark = _placed(call, saved)
    folder = Path(bookmark.folder)
    watch = edits.Watch(settings.state_folder, call.conversation)
    if call.moment == "edit":
        return _before_edit(settings, call, bookmark, watch, complain)
    if call.moment in ("start", "compact", "end"):  # what it has seen may be given again
        watch.forget()
    is_untold = settings.learn and not consent.was_told(settings)
    learn = settings.learn and not (is_untold and consent.has_history(settings))
    has_llm = bool(settings.llm_url or settings.llm_command)
    if has_llm and not settings.learn and bookmark.transcript:
        bookmark = _withheld(bookmark, call)
    with closing(_handler(settings, folder, call.moment, complain, tell)) as handler:
        this = _Visit(handler, place_at(folder, find_project(folder)), bookmarks, complain)
        if bookmark != saved:
            this.save(bookmark)
        event = bare_event(call.moment, bookmark, this.place, settings.capture, learn)
        event["cause"], event["messages"] = call.cause, own_messages(call, bookmark)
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
        return this.prompt(event, bookmark) if call.moment == "prompt" else handler.handle(event)


def _before_edit(
    settings: Settings, call: HookInput, bookmark: Bookmark, watch: edits.Watch, complain: Complain
) -> str:
    folder = Path(bookmark.folder)
    place = place_at(folder, find_project(folder))
    event = bare_event("edit", bookmark, place, capture=False, learn=False)
    event["files"] = edits.within(place.worktree, call.folder, list(call.files))
    if not settings.server:
        event["instructions"] = loaded_by(call.host, folder, Path(place.worktree))
    watch.save(place.worktree, [])  # a store that fails must not hold up every edit
    with closing(_handler(settings, folder, "edit", complain, complain)) as handler:
        text, marks = handler.edit(event)
    if marks is None:
        watch.forget()
    else:
        watch.save(place.worktree, marks)
    return text


def _withheld(bookmark: Bookmark, call: HookInput) -> Bookmark:
    """A prompt may be written after its hook has run, and then starts where the transcript ends now."""
    size = _size(bookmark) if Path(bookmark.transcript).is_file() else 0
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

    def start(self, event: Event) -> str:
        try:
            for missed, bookmark in unread(self.bookmarks.recent(), self.place, event):
                self.handler.handle(missed)
                self.save(bookmark)
        except (MossbookError, OSError) as error:
            self.complain(f"An earlier conversation was not caught up with. {error}")
        try:
            event["state_file"] = operations.hooks.read_state_file(self.place.worktree)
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
    if call.moment == "compact" or (call.moment == "start" and call.cause != "resume"):
        bookmark = replace(bookmark, sections=[])
    transcript = str(Path(call.transcript).expanduser()) if call.transcript else bookmark.transcript
    if hooks_of(bookmark.host).transcripts and transcript != bookmark.transcript:
        return replace(bookmark, transcript=transcript, size=0, offset=0, end=0, work_offset=0)
    return bookmark


def _handler(settings: Settings, folder: Path, moment: str, complain: Complain, tell: Complain) -> Handler:
    if settings.server:
        from mossbook.team.hook_client import TeamHooks

        return TeamHooks(settings, folder, complain, tell)
    return operations.hooks.LocalHooks(settings, folder, tell, searching=moment == "prompt")
