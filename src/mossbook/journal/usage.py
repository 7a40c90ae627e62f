"""Counting how memories are used, and learning from it. None of this makes a version."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from mossbook.core import limits
from mossbook.core.errors import StoreError
from mossbook.core.records import Lesson, LoggedQuery
from mossbook.journal import fields
from mossbook.recall.results import Hit
from mossbook.store.protocol import Writer
from mossbook.text import values
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find_readable

log = logging.getLogger("mossbook")

_HITS_LOGGED = 100
_FEEDBACK_WINDOW = timedelta(days=1)
_AFTER_PURGE = timedelta(hours=1)  # people search for what they have just purged, to see that it is gone


def note_search(workspace: Workspace, query: str, hits: Sequence[Hit]) -> None:
    """Best effort: a read succeeds on a busy or read-only store. `query` must be free of secrets."""
    now, ids = workspace.now(), [hit.memory.id for hit in hits]
    try:
        with workspace.writing(best_effort=True) as (writer, spaces):
            writer.count_use(ids, "retrieved", now)
            purged = writer.last_purge()
            text = "" if purged and abs(now - purged) < _AFTER_PURGE else query[: limits.LOGGED_CHARACTERS]
            if spaces.current or (not workspace.grant and (spaces.in_scope or ids)):
                strong = any(hit.strong for hit in hits)
                space_id = spaces.ensure(writer).id
                writer.put_query(
                    LoggedQuery(
                        space_id=space_id,
                        at=now,
                        text=text,
                        found=ids[:_HITS_LOGGED],
                        strong=strong,
                        session=workspace.session,
                    )
                )
    except StoreError as error:
        log.debug("A search was not counted. %s", error)


def note_access(workspace: Workspace, ids: Sequence[str]) -> None:
    try:
        with workspace.store.writing(best_effort=True) as writer:
            writer.count_use(ids, "accessed", workspace.now())
    except StoreError as error:
        log.debug("An access was not counted. %s", error)


def mark_relevant(workspace: Workspace, ids: object, session: object = None) -> list[str]:
    """Returns the ids whose count rose: each counts once a conversation, or once a day outside one."""
    now = workspace.now()
    conversation = fields.check({"session": session or workspace.session}, now)[0]["session"]
    occasion = f"session:{conversation}" if conversation else f"day:{now.date()}"
    with workspace.writing(within=()) as (writer, spaces):
        marked = {
            each.id: each
            for each in (
                find_readable(workspace, writer, spaces, given) for given in values.items(ids, "ids")
            )
        }
        counted = [each for each in marked if writer.first_mark(each, f"{workspace.principal} {occasion}")]
        writer.count_use(counted, "relevant", now)
        lessons = list(filter(None, (_confirm(writer, spaces, each, conversation, now) for each in marked)))
        for lesson in lessons:
            writer.put_lesson(lesson)
    if any(each.origin == "bank" for each in marked.values()) and (
        sections := workspace.bank_index().workspace
    ):
        with sections.writing() as (writer, spaces):  # each store passes over the ids that it does not hold
            writer.count_use(counted, "relevant", now)
            for lesson in lessons:
                writer.put_lesson(replace(lesson, space_id=spaces.ensure(writer).id))
    return counted


def _confirm(
    writer: Writer, spaces: Spaces, memory_id: str, session: str | None, now: datetime
) -> Lesson | None:
    """Tie the memory to the latest query that found it, in this conversation or in an unknown one."""
    for query in writer.queries(spaces.own, found=memory_id, limit=20):
        if now - query.at <= _FEEDBACK_WINDOW and (session is None or query.session in (None, session)):
            relevant = list(dict.fromkeys([*query.relevant, memory_id]))
            writer.put_query(replace(query, relevant=relevant, session=query.session or session))
            return Lesson(query.space_id, memory_id, query.text) if query.text else None
    return None
