"""What a conversation has to tell an event: its prompt and reply, and the new part of its transcript."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from mossbook import operations
from mossbook.core.errors import InvalidInput
from mossbook.core.event import Event, Message, Rewound, as_typed
from mossbook.core.plain import iso
from mossbook.hooks.bookmarks import Bookmark
from mossbook.hooks.host_input import HookInput, storable
from mossbook.text.prompt_tags import CONTEXT_TAG, entries
from mossbook.text.secrets import data_without_private, without_private
from mossbook.transcripts import Action, ToolCall, Turn, message_key, own_words, session_handle
from mossbook.transcripts.boilerplate import command_and_words
from mossbook.transcripts.reader import Branches, read_branches
from mossbook.workspace.project import Place, find_project

_UNREAD_BYTES, _REREAD_BYTES = 32_000_000, 8_000_000
_MESSAGES = 400
_CAUSE_CHARACTERS = 300
_CAUGHT_UP = 3  # conversations, at one start
_GIVEN = "hook_additional_context"  # how Claude Code, the one host that forks, records a hook's answer


def _todo_change(call: ToolCall, action: Action) -> dict[str, Any] | None:
    given = call.input
    listed = given.get("todos" if call.name == "TodoWrite" else "plan")
    if call.name in ("TodoWrite", "update_plan") and isinstance(listed, list):
        return {"todos": [_todo(each) for each in listed if isinstance(each, dict)]}
    if call.name == "TaskCreate":
        return _todo(dict(given)) | ({"place": action.todo} if action.todo else {})
    number = str(given.get("taskId"))
    if call.name == "TaskUpdate" and number.isdecimal() and len(number) < 10:
        return {"number": int(number), **_todo(dict(given))}
    return None


def _calls(turns: list[Turn]) -> list[tuple[ToolCall, Action]]:
    pairs = (pair for each in turns for pair in zip(each.tool_calls, each.actions, strict=True))
    return [(call, action) for call, action in pairs if action.status not in ("failed", "stopped")]


def _files(turns: list[Turn], event: Event) -> list[str]:
    """An edit's end may only be late in the file. In a session that was killed, it was awaiting consent."""
    return [
        _relative(storable(path), event["worktree"])
        for _, action in _calls(turns)
        for path in action.files or (() if event["moment"] == "catch-up" else action.attempted)
    ]


def _todo(given: dict[str, Any]) -> dict[str, Any]:
    text = given.get("content") or given.get("step") or given.get("subject")
    found = {"text": text, "status": given.get("status")}
    return {name: storable(value)[:2_000] for name, value in found.items() if isinstance(value, str)}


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
    cause, words = command_and_words(call.prompt)
    exchange = None if bookmark.transcript else f"{bookmark.host} {bookmark.conversation}"
    said = [
        ("user", without_private(words), cause),
        ("assistant", without_private(own_words(call.reply)), ""),
    ]
    return [
        Message(
            role=role, text=text, at=None, key=exchange and message_key(exchange, role, text), cause=cause
        )
        for role, text, cause in said
        if text or cause
    ]


def add_news(event: Event, bookmark: Bookmark, last_reply: str = "") -> Bookmark:
    """Put what is new in the transcript into the event. Returns the bookmark to save once it is handled."""
    size = transcript_size(bookmark)
    if size < bookmark.size:  # it was rewritten
        bookmark = replace(bookmark, offset=0, end=0, work_offset=0)
    offset = max(bookmark.offset, size - _UNREAD_BYTES)
    start = min(offset, max(bookmark.work_offset, offset - _REREAD_BYTES)) if event["learn"] else offset
    whole = read_branches(bookmark.transcript, start, last_reply or None)
    has_gone_back = whole.went_back > bookmark.end
    if has_gone_back and start:
        whole = read_branches(bookmark.transcript, max(size - _UNREAD_BYTES, 0), last_reply or None)
    read = [each for each in whole.kept if each.offset >= start]
    turns = [each for each in read if each.offset >= offset]
    if event["learn"] and turns:
        notes, work_offset = operations.hooks.work_notes(read[: -len(turns)], turns, event["worktree"])
        event["notes"], bookmark = notes[-_MESSAGES:], replace(bookmark, work_offset=work_offset)
    messages = [message for each in turns if _is_new(each, bookmark) for message in _messages(each)]
    event["messages"] = messages[:1] + messages[1:][-_MESSAGES:]  # the first is the task
    anew, changes = [each for each in turns if each.end > bookmark.end], list[dict[str, Any] | None]()
    if has_gone_back and whole.rewound:
        every = [*whole.kept, *whole.rewound]
        event["rewound"], anew = _rewound(whole), whole.kept
        event["began"] = iso(min((each.at for each in every if each.at), default=datetime.now(UTC)))
        changes += [{"todos": []}] * any(_todo_change(*each) for each in _calls(every))
    changes += [_todo_change(*each) for each in _calls(anew)]
    event["todo_changes"] = data_without_private(list(filter(None, changes)))
    event["files"] = _files(anew, event)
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


def injections(bookmark: Bookmark) -> list[str] | None:
    """What our hooks gave a conversation since it was last compacted. None while it has no transcript."""
    try:
        with Path(bookmark.transcript).open("rb") as file:
            file.seek(max(0, file.seek(0, 2) - _UNREAD_BYTES))
            lines = file.read().splitlines()
    except OSError:
        return None
    found: list[str] = []
    for line in lines:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if b"compact_boundary" in line and json.loads(line).get("subtype") == "compact_boundary":
                found = []
            elif CONTEXT_TAG.encode() in line and (given := json.loads(line)["attachment"])["type"] == _GIVEN:
                found += given["content"] if isinstance(given["content"], list) else [given["content"]]
    return [each for each in found if isinstance(each, str) and CONTEXT_TAG in each] if lines else None


def held_in(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(each for text in texts for each in entries(text)))[-_MESSAGES:]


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


def _messages(turn: Turn) -> Iterator[Message]:
    at = iso(turn.at) if turn.at else None
    cause = storable(turn.cause)[:_CAUSE_CHARACTERS]
    if turn.role == "user":
        yield Message(role="user", text=storable(turn.text), at=at, key=turn.source_key, cause=cause)
        return
    if cause and not turn.step:  # nothing was typed beside the command
        yield Message(role="user", text="", at=at, key=None, cause=cause)
    if turn.text:
        yield Message(
            role=turn.role, text=storable(turn.text), at=at, key=turn.source_key if turn.is_final else None
        )


def _rewound(read: Branches) -> list[Rewound]:
    """Words that were also said on the branch that stands were not taken back."""
    standing = {_prompt(each) for each in read.kept if not each.step}
    kept = {each.source_key for each in read.kept}
    found: dict[str, Rewound] = {}
    for turn in read.rewound:
        prompt = "" if _prompt(turn) in standing else _prompt(turn)
        exchange = found.setdefault(turn.exchange, Rewound(prompt=prompt, exchange=turn.exchange, keys=[]))
        exchange["keys"] += [turn.source_key] * (
            (turn.role == "user" or turn.is_final) and turn.source_key not in kept
        )
    return list(found.values())[-_MESSAGES:]


def _prompt(turn: Turn) -> str:
    return next((as_typed(each) for each in _messages(turn) if each["role"] == "user"), "")
