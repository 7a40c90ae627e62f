"""What a conversation has to tell an event: its prompt and reply, and the new part of its transcript."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from mossbook import operations
from mossbook.core.errors import InvalidInput
from mossbook.core.event import Event, Message
from mossbook.core.plain import iso
from mossbook.hooks.bookmarks import Bookmark
from mossbook.hooks.host_input import HookInput, storable
from mossbook.text.secrets import data_without_private, without_private
from mossbook.transcripts import ToolCall, Turn, message_key, own_words, read_transcript, session_handle
from mossbook.workspace.project import Place, find_project

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# Codex sends a patch as it is, or quoted inside a command or a script.
_PATCHED = re.compile(r'\*\*\* (?:(?:Add|Update|Delete) File|Move to): ((?:[^\\"]|\\[^n"]){1,400})')
_QUOTED_LINE_END = re.compile(r"\\n[-+*@ ]")

_UNREAD_BYTES, _REREAD_BYTES = 32_000_000, 8_000_000
_MESSAGES = 400
_CAUGHT_UP = 3  # conversations, at one start
_COMMAND = re.compile(r"/[\w:-]+")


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
    size = transcript_size(bookmark)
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
    grown = [
        each for each in bookmarks if Path(each.transcript).is_file() and transcript_size(each) > each.size
    ]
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


def transcript_size(bookmark: Bookmark) -> int:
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
