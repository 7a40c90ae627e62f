"""Automatic checkpoints, made from what was said and done. They are kept beside the explicit ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from mossbook.core.ids import digest
from mossbook.sessions import prompts
from mossbook.sessions.prompts import READ_CHARACTERS
from mossbook.sessions.records import LINEAGE, Checkpoint, OpenLedger, Session, blank_checkpoint
from mossbook.sessions.tasks import is_passing_question, named, subject_to_go_on_with
from mossbook.text.display import one_line
from mossbook.text.language import is_praise, is_small_talk
from mossbook.text.secrets import redact

_REPLY_CHARACTERS = 600
_ITEM_CHARACTERS = 200
_FILES = 15
_TODOS = 200
_STATUSES = {"done": "completed", "in_progress": "in_progress", "next": "pending"}


class Said(NamedTuple):
    role: str  # user or assistant
    text: str
    memory_id: str | None = None  # where it was captured


class Activity(NamedTuple):
    """What happened since the last look, oldest first."""

    said: Sequence[Said] = ()
    # {"todos": [{"text", "status"}]} replaces the list, {"text"} adds to it, {"number", ...} changes an item.
    # One that is added may say with "place" which number the host gave it.
    todo_changes: Sequence[Mapping[str, object]] = ()
    files: Sequence[str] = ()
    rewound: Sequence[str] = ()  # prompts that were taken back. The to-dos and files are then all there are
    is_live: bool = False  # it is a prompt's own hook


def note(ledger: OpenLedger, session: Session, activity: Activity, at: datetime) -> Checkpoint | None:
    """Bring the session's automatic checkpoint up to date. None when nothing changed."""
    before = ledger.checkpoint(session.handle, automatic=True)
    checkpoint = before or blank_checkpoint(session, at, automatic=True)
    if activity.rewound:
        emptied = [{"todos": list[object]()}] * bool(checkpoint.todos)  # steps that were taken over stay
        checkpoint = _with_todos(replace(checkpoint, files=[], quick_resume=""), emptied)
        checkpoint = prompts.without(checkpoint, set(map(prompts.excerpt, activity.rewound)))
    last_reply = next((each for each in reversed(activity.said) if each.role != "user"), None)
    for said in activity.said:
        if said.role == "user":
            checkpoint = _asked(ledger, session, checkpoint, said, at, is_live=activity.is_live)
        elif said is last_reply:
            checkpoint = _replied(checkpoint, said)
    checkpoint = _with_files(_with_todos(checkpoint, activity.todo_changes), activity.files)
    is_empty = not (checkpoint.task or checkpoint.todos or checkpoint.files)
    if is_empty and activity.rewound:
        ledger.drop_checkpoint(session.handle, automatic=True)
    if is_empty or checkpoint.finished or checkpoint == before:
        return None
    return ledger.put_checkpoint(replace(_pruned(checkpoint), saved_at=at, branch=session.branch))


def _asked(
    ledger: OpenLedger, session: Session, checkpoint: Checkpoint, said: Said, at: datetime, *, is_live: bool
) -> Checkpoint:
    text = prompts.excerpt(said.text)
    if text and (not checkpoint.task or is_passing_question(checkpoint)):
        checkpoint = _taken_up(ledger, session, text, is_first=not checkpoint.task) or checkpoint
    if is_praise(text):
        return replace(checkpoint, settled=True)
    if is_small_talk(text):
        return checkpoint
    if (
        checkpoint.finished
        and text != checkpoint.request
        and (is_live or not prompts.is_known(checkpoint, text))
    ):
        checkpoint = blank_checkpoint(session, at, automatic=True)
    quotes = checkpoint.quotes | ({digest(text): said.memory_id} if said.memory_id else {})
    return replace(prompts.with_prompt(checkpoint, text, is_live=is_live), quotes=quotes, awaits_reply=True)


def _replied(checkpoint: Checkpoint, said: Said) -> Checkpoint:
    text, quotes = _ends(said.text), dict(checkpoint.quotes)
    if said.memory_id:
        quotes["quick_resume"] = said.memory_id
    elif text != checkpoint.quick_resume:
        quotes.pop("quick_resume", None)
    return replace(checkpoint, quick_resume=text, quotes=quotes, awaits_reply=False)


def _pruned(checkpoint: Checkpoint) -> Checkpoint:
    """Purging a message that is no longer quoted must not erase it. Older ones name a field, not a prompt."""
    texts = (checkpoint.request, *(each["text"] for each in checkpoint.prompts))
    held = {"task", "request", "quick_resume", *map(digest, texts)}
    return replace(checkpoint, quotes={key: each for key, each in checkpoint.quotes.items() if key in held})


def _taken_up(ledger: OpenLedger, session: Session, prompt: str, *, is_first: bool) -> Checkpoint | None:
    """A prompt such as "carry on" makes the earlier work that was shown, or that it names, the session's."""
    subject = subject_to_go_on_with(prompt)
    if subject is None and not (is_first and _is_go_ahead(prompt)):
        return None
    offered = named(ledger, session, subject) if subject else []
    if not offered:
        offered = [each for each in ledger.checkpoints_of(session.offered or "") if not each.finished]
        # "Continue the migration" need not use the task's words.
        is_alias = re.fullmatch(r"(?i)\W*+(?:continue|resume)(?: with)? (?:the|our) \w++\W*+", prompt)
        if subject and not (is_alias and any(each.in_progress or each.next for each in offered)):
            return None
    if not offered or ledger.checkpoint(session.handle, automatic=False):
        return None
    first = offered[0]
    lineage = [*first.continues, first.session][-LINEAGE:]
    own = {"session": session.handle, "host": session.host, "worktree": session.worktree}
    taken = [replace(each, **own, branch=session.branch, continues=lineage) for each in offered]  # type: ignore[arg-type]
    if not first.automatic:
        ledger.put_checkpoint(taken[0])
    if taken[-1].automatic:
        return replace(taken[-1], todos=[])  # the host numbers a new session's from the start
    blank = blank_checkpoint(session, first.started_at, automatic=True)
    return replace(blank, task=first.task, continues=lineage)


def _is_go_ahead(prompt: str) -> bool:
    return is_small_talk(prompt) and not re.match(r"(?i)\W*(?:hi|hello|hey|good \w+)\W*$", prompt)


def _with_todos(checkpoint: Checkpoint, changes: Sequence[Mapping[str, object]]) -> Checkpoint:
    if not changes:
        return checkpoint
    todos = [dict(each) for each in checkpoint.todos]
    for change in changes:
        number, listed = change.get("number"), change.get("todos")
        if isinstance(listed, list):
            todos = [_todo(each) for each in listed[:_TODOS] if isinstance(each, Mapping)]
        elif number is None and len(todos) < _TODOS:
            place = change.get("place")
            skipped = min(place, _TODOS) - 1 - len(todos) if isinstance(place, int) else 0
            todos += [*[_todo({})] * skipped, _todo(change)]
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
    return one_line(redact(text[:READ_CHARACTERS])[0], width)


def _ends(reply: str) -> str:
    """A reply opens with what was done, and closes with what remains."""
    half = _REPLY_CHARACTERS // 2
    closing = " ".join(redact(reply[-READ_CHARACTERS:])[0].split())
    if len(closing) <= _REPLY_CHARACTERS and len(reply) <= READ_CHARACTERS:
        return one_line(closing, 2 * _REPLY_CHARACTERS)
    last_words = closing[-half:].partition(" ")[2] or closing[-half:]
    return f"{_excerpt(reply, half)} {one_line(last_words, 2 * half)}"
