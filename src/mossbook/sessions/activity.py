"""Automatic checkpoints, made from what was said and done. They are kept beside the explicit ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from mossbook.sessions.records import LINEAGE, Checkpoint, OpenLedger, Session, blank_checkpoint
from mossbook.sessions.tasks import is_passing_question, overlap
from mossbook.text.display import one_line
from mossbook.text.language import is_small_talk, wants_answer
from mossbook.text.secrets import redact

_READ_CHARACTERS = 20_000
_REQUEST_CHARACTERS = 600
_REPLY_CHARACTERS = 600
_ITEM_CHARACTERS = 200
_FILES = 15
_TODOS = 200
_STATUSES = {"done": "completed", "in_progress": "in_progress", "next": "pending"}
_CARRYING_ON = re.compile(r"\b(?:left off|leave off|where were we|where we were|from last time)\b", re.I)


class Said(NamedTuple):
    role: str  # user or assistant
    text: str
    memory_id: str | None = None  # where it was captured


class Activity(NamedTuple):
    """What happened since the last look, oldest first."""

    said: Sequence[Said] = ()
    # {"todos": [{"text", "status"}]} replaces the list, {"text"} adds to it, {"number", ...} changes an item.
    todo_changes: Sequence[Mapping[str, object]] = ()
    files: Sequence[str] = ()


def note(ledger: OpenLedger, session: Session, activity: Activity, at: datetime) -> Checkpoint | None:
    """Bring the session's automatic checkpoint up to date. None when nothing changed."""
    before = ledger.checkpoint(session.handle, automatic=True)
    checkpoint = before or blank_checkpoint(session, at, automatic=True)
    last_reply = next((each for each in reversed(activity.said) if each.role != "user"), None)
    for said in activity.said:
        if said.role == "user":
            checkpoint = _asked(ledger, session, checkpoint, said, at)
        elif said is last_reply:
            checkpoint = _quoting(checkpoint, "quick_resume", _ends(said.text), said)
    checkpoint = _with_files(_with_todos(checkpoint, activity.todo_changes), activity.files)
    is_empty = not (checkpoint.task or checkpoint.todos or checkpoint.files)
    if is_empty or checkpoint.finished or checkpoint == before:
        return None
    return ledger.put_checkpoint(replace(checkpoint, saved_at=at, branch=session.branch))


def _asked(
    ledger: OpenLedger, session: Session, checkpoint: Checkpoint, said: Said, at: datetime
) -> Checkpoint:
    text = _excerpt(said.text, _REQUEST_CHARACTERS)
    if not checkpoint.task and text:
        checkpoint = _taken_up(ledger, session, text) or checkpoint
    if is_small_talk(text):
        return checkpoint
    if checkpoint.finished and text != checkpoint.request:
        checkpoint = blank_checkpoint(session, at, automatic=True)
    if checkpoint.task in ("", text) or (is_passing_question(checkpoint) and not wants_answer(text)):
        checkpoint = _quoting(checkpoint, "task", text, said)
    return _quoting(checkpoint, "request", text, said)


def _taken_up(ledger: OpenLedger, session: Session, prompt: str) -> Checkpoint | None:
    """A first prompt such as "carry on" makes the earlier work that the session was shown its own."""
    offered = [each for each in ledger.checkpoints_of(session.offered or "") if not each.finished]
    if not offered or ledger.checkpoint(session.handle, automatic=False):
        return None
    first = offered[0]
    if not (_CARRYING_ON.search(prompt) or _is_go_ahead(prompt) or _names(prompt, first.task)):
        return None
    lineage = [*first.continues, first.session][-LINEAGE:]
    taken = [replace(each, session=session.handle, host=session.host, continues=lineage) for each in offered]
    if not first.automatic:
        ledger.put_checkpoint(taken[0])
    if taken[-1].automatic:
        return replace(taken[-1], todos=[])  # the host numbers a new session's from the start
    blank = blank_checkpoint(session, first.started_at, automatic=True)
    return replace(blank, task=first.task, continues=lineage)


def _is_go_ahead(prompt: str) -> bool:
    return is_small_talk(prompt) and not re.match(r"(?i)\W*(?:hi|hello|hey)\W*$", prompt)


def _names(prompt: str, task: str) -> bool:
    """Two requests in one project share words by chance, so the prompt must also speak of going on."""
    goes_on = re.search(
        r"(?i)\b(?:continue|resume|finish|carry on|keep going|go on|pick up|back to)\b", prompt
    )
    return bool(goes_on) and overlap(task, prompt) > 0


def _quoting(checkpoint: Checkpoint, name: str, text: str, said: Said) -> Checkpoint:
    quotes = dict(checkpoint.quotes)
    if said.memory_id:
        quotes[name] = said.memory_id
    elif getattr(checkpoint, name) != text:
        quotes.pop(name, None)
    return replace(checkpoint, quotes=quotes, **{name: text})  # type: ignore[arg-type]


def _with_todos(checkpoint: Checkpoint, changes: Sequence[Mapping[str, object]]) -> Checkpoint:
    if not changes:
        return checkpoint
    todos = [dict(each) for each in checkpoint.todos]
    for change in changes:
        number, listed = change.get("number"), change.get("todos")
        if isinstance(listed, list):
            todos = [_todo(each) for each in listed[:_TODOS] if isinstance(each, Mapping)]
        elif number is None and len(todos) < _TODOS:
            todos.append(_todo(change))
        elif isinstance(number, int) and 0 < number <= len(todos):
            todos[number - 1] = _todo({**todos[number - 1], **change})
    lists = {
        name: list(dict.fromkeys(each["text"] for each in todos if each["status"] == status and each["text"]))
        for name, status in _STATUSES.items()
    }
    return replace(checkpoint, todos=todos, **lists)  # type: ignore[arg-type]


def _todo(given: Mapping[str, object]) -> dict[str, str]:
    text, status = str(given.get("text") or ""), str(given.get("status") or "pending")
    return {"text": _excerpt(text, _ITEM_CHARACTERS), "status": _excerpt(status, 20)}


def _with_files(checkpoint: Checkpoint, files: Sequence[str]) -> Checkpoint:
    touched = [_excerpt(each, _ITEM_CHARACTERS) for each in list(dict.fromkeys(reversed(files)))[:_FILES]]
    return replace(checkpoint, files=list(dict.fromkeys([*touched, *checkpoint.files]))[:_FILES])


def _excerpt(text: str, width: int) -> str:
    """Secrets go before the last cut, which could leave half of one unrecognised."""
    return one_line(redact(text[:_READ_CHARACTERS])[0], width)


def _ends(reply: str) -> str:
    """A reply opens with what was done, and closes with what remains."""
    half = _REPLY_CHARACTERS // 2
    closing = " ".join(redact(reply[-_READ_CHARACTERS:])[0].split())
    if len(closing) <= _REPLY_CHARACTERS and len(reply) <= _READ_CHARACTERS:
        return one_line(closing, 2 * _REPLY_CHARACTERS)
    last_words = closing[-half:].partition(" ")[2] or closing[-half:]
    return f"{_excerpt(reply, half)} {one_line(last_words, 2 * half)}"
