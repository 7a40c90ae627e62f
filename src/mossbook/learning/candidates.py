"""What only looked lasting. If it is said again in another session, it goes to the inbox; else it expires.

No text is kept until then: a record holds a sketch, and the words come from the second time.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from mossbook.core.errors import Conflict
from mossbook.core.ids import digest
from mossbook.core.memory import LEARNED_TAG, Memory
from mossbook.core.plain import iso
from mossbook.core.records import Record, RecordKind
from mossbook.text.display import one_line
from mossbook.text.sketch import Sketch, is_reworded
from mossbook.workspace.workspace import Workspace

_KEPT, _KEPT_ONCE_FILED = timedelta(days=30), timedelta(days=365)
_MOST = 500  # for one person in one space
_LEAST_KEYWORDS = 2
_WEEK, _FILED_IN_A_WEEK = timedelta(weeks=1), 5


def note(
    workspace: Workspace, said: Sketch, session: str, at: datetime, text: str, quote: str, group: str | None
) -> str | None:
    """Returns a notice if it was filed. `group` names the run over past conversations, if it is one."""
    if len(set(said)) < _LEAST_KEYWORDS:
        return None
    prefix, conversation, now = f"{workspace.principal}/", digest(session)[:16], workspace.now()
    with workspace.writing(best_effort=True) as (writer, spaces):
        known = list(islice(writer.records(spaces.own, RecordKind.CANDIDATE, prefix=prefix), 2 * _MOST))
        live = []
        for number, each in enumerate(known):
            if number < _MOST and _lasts(each, at):
                live.append(each)
            elif each.updated_at < at:
                writer.delete_record(spaces.own, each.kind, each.key)
        earlier = next((each for each in live if is_reworded(said, each.value["sketch"])), None)
        if earlier and (earlier.value["filed"] or earlier.value["session"] == conversation):
            return None
        filed = (each for each in live if each.value["filed"] and now - each.updated_at < _WEEK)
        if earlier and len(list(filed)) >= _FILED_IN_A_WEEK:
            return None
        record = Record(
            space_id=earlier.space_id if earlier else spaces.ensure(writer).id,
            kind=RecordKind.CANDIDATE,
            key=earlier.key if earlier else prefix + digest(str(said)),
            value={"sketch": list(said), "session": conversation, "filed": earlier is not None},
            updated_at=now if earlier else at,
        )
        writer.put_record(record)
    proposal = _file(workspace, text, quote, session, at) if earlier else None
    if proposal and group:
        with workspace.writing(best_effort=True) as (writer, _):
            writer.put_record(replace(record, value={**record.value, "group": group, "proposal": proposal}))
    return (
        proposal
        and f"You have said “{one_line(text, 100)}” before. `mossbook garden review` offers to keep it."
    )


def withdraw(workspace: Workspace, group: str) -> None:
    """Take out of the inbox what a run that has been undone put there, in any space."""
    with workspace.reading() as (reader, spaces):
        known = reader.records(spaces.reachable, RecordKind.CANDIDATE, prefix=f"{workspace.principal}/")
        filed = [each for each in known if each.value.get("group") == group]
    for each in filed:
        with workspace.writing() as (writer, _):
            writer.delete_record([each.space_id], RecordKind.PROPOSAL, each.value["proposal"])
            writer.delete_record([each.space_id], each.kind, each.key)


def source_note(quote: str, speaker: str = "person") -> str:
    """The context notes of whatever was learned from these words."""
    return f"The {speaker} said: “{one_line(quote, 2_000)}”"


def file_replacement(
    workspace: Workspace, old: Memory, text: str, quote: str, session: str, at: datetime
) -> None:
    from mossbook.garden.inbox.proposals import file_plan

    metadata = _source(quote, session, at) | {
        "category": old.category,
        "tags": [LEARNED_TAG, *["rule"] * ("rule" in old.tags)],
        "related": [{"id": old.id, "reason": "replaces it", "relation": "supersedes"}],
    }
    reason = "A prompt told of this change. It may have been pasted."
    actions = [
        {"type": "CREATE", "reason": reason, "newMemory": {"text": text, "metadata": metadata}},
        {
            "type": "UPDATE",
            "reason": f"Replaced by “{text}”",
            "id": old.id,
            "metadataUpdates": {"status": "archived"},
        },
    ]
    summary = f"Has this changed? “{one_line(old.content, 100)}”"
    file_plan(workspace, {"summary": summary, "actions": actions, "expected": {old.id: old.version}})


def _source(quote: str, session: str, at: datetime) -> dict[str, Any]:
    return {"author": "user", "session": session, "occurredAt": iso(at), "contextNotes": source_note(quote)}


def _lasts(record: Record, at: datetime) -> bool:
    return at - record.updated_at <= (_KEPT_ONCE_FILED if record.value["filed"] else _KEPT)


def _file(workspace: Workspace, text: str, quote: str, session: str, at: datetime) -> str | None:
    from mossbook.garden.inbox.proposals import file_plan

    metadata = _source(quote, session, at) | {"category": "procedural", "tags": [LEARNED_TAG, "rule"]}
    action = {
        "type": "CREATE",
        "reason": "It was said in two sessions, and nobody stored it.",
        "newMemory": {"text": text, "metadata": metadata},
    }
    with suppress(Conflict):  # it was rejected before, or the inbox is full
        return file_plan(
            workspace, {"summary": f"Keep this? “{one_line(text, 100)}”", "actions": [action]}
        ).id
    return None
