"""From a host's call to events, by reading what lies on this machine."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from mossbook.core.errors import InvalidInput
from mossbook.core.plain import iso
from mossbook.exchange.transcripts import Turn, message_key, own_words, read_transcript, session_handle
from mossbook.hosts.hooks.bookmarks import Bookmark
from mossbook.hosts.hooks.event import Event, Message
from mossbook.hosts.hooks.parsing import Call, storable
from mossbook.hosts.hooks.tool_calls import files_changed, todo_change
from mossbook.sessions.records import Place
from mossbook.text.private import data_without_private, without_private
from mossbook.workspace.project import find_project

_UNREAD_BYTES = 32_000_000
_MESSAGES = 400
_CAUGHT_UP = 3  # conversations, at one start
_COMMAND = re.compile(r"/[\w:-]+")


def bare_event(moment: str, bookmark: Bookmark, place: Place, capture: bool) -> Event:
    return Event(
        moment=moment,
        host=bookmark.host,
        session=session_handle(bookmark.host, bookmark.conversation),
        worktree=place.worktree,
        branch=place.branch,
        capture=capture,
    )


def own_messages(call: Call, bookmark: Bookmark) -> list[Message]:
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
        bookmark = replace(bookmark, offset=0, end=0)
    offset = max(bookmark.offset, size - _UNREAD_BYTES)
    turns = list(read_transcript(bookmark.transcript, offset=offset, last_reply=last_reply or None))
    new = [each for each in turns if _is_new(each, bookmark)]
    calls = [call for each in new if each.end > bookmark.end for call in each.tool_calls]
    messages = [_message(each) for each in new if each.text]
    event["messages"] = messages[:1] + messages[1:][-_MESSAGES:]  # the first is the task
    event["todo_changes"] = data_without_private(list(filter(None, map(todo_change, calls))))
    event["files"] = [path for call in calls for path in files_changed(call, event["worktree"])]
    if not turns:
        return replace(bookmark, size=size)
    replied = next((each.source_key for each in reversed(turns) if each.is_final), bookmark.replied)
    end = max(bookmark.end, *(each.end for each in turns))
    return replace(bookmark, size=size, offset=turns[-1].offset, end=end, replied=replied)


def unread(bookmarks: list[Bookmark], place: Place, capture: bool) -> Iterator[tuple[Event, Bookmark]]:
    """What conversations here wrote after their last hook. A host that is killed runs none."""
    grown = [each for each in bookmarks if Path(each.transcript).is_file() and _size(each) > each.size]
    near = [each for each in grown if _is_at(Path(each.folder), place)]
    for bookmark in reversed(near[:_CAUGHT_UP]):
        event = bare_event("catch-up", bookmark, place, capture)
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
