"""Keeping what an event tells: the automatic checkpoint, captured messages, and citations."""

from dataclasses import replace
from datetime import datetime

from mossbook.core.event import Event, Message, as_typed
from mossbook.core.ids import CITED_ID
from mossbook.sessions import activity, lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.text.language import is_small_talk
from mossbook.text.secrets import data_without_private, without_private
from mossbook.workspace.workspace import Workspace, known_ids

_MOST_CITED = 200


def record(workspace: Workspace, caller: Caller, event: Event) -> None:
    event = _public(event)
    messages = event["messages"]
    captured = _capture(workspace, event) if event["capture"] else {}
    happened = activity.Activity(
        [activity.Said(each["role"], as_typed(each), captured.get(each["key"])) for each in messages],
        event.get("todo_changes", []),
        event.get("files", []),
        [each["prompt"] for each in event.get("rewound", [])],
        is_live=event["moment"] == "prompt",
    )
    if happened.rewound:
        _withdraw(workspace, event)
    with lifecycle.writing(workspace, best_effort=event["moment"] == "prompt") as ledger:
        known = lifecycle.find(ledger, caller)
        if known and event["moment"] == "catch-up":  # old news: it may have ended, on another branch
            activity.note(ledger, known, happened, min(datetime.fromisoformat(event["at"]), ledger.now))
        else:
            session = lifecycle.active(ledger, caller)
            if event["moment"] == "compact":
                session = replace(session, seen=[], compacted=True)
            activity.note(ledger, lifecycle.keep(ledger, session), happened, ledger.now)
    _mark_cited(workspace, messages)


def _public(event: Event) -> Event:
    """A team's member may run an earlier version, which sends private text along."""
    said: list[Message] = [
        {**each, "text": without_private(each["text"])} for each in event.get("messages", [])
    ]
    changes = data_without_private(event.get("todo_changes", []))
    return {**event, "messages": list(filter(as_typed, said)), "todo_changes": changes}


def _withdraw(workspace: Workspace, event: Event) -> None:
    """Archive the messages and logs that hooks kept of a branch before it was taken back."""
    from mossbook.journal.edit import editing
    from mossbook.learning.learner import source_key
    from mossbook.learning.work import log_key

    keys = [key for each in event["rewound"] for key in each["keys"]]
    keys += [source_key("log", log_key(each["exchange"])) for each in event["rewound"]]
    with editing(workspace, "archive", within=()) as edit:
        found = (edit.writer.with_source_key(edit.spaces.own, key) for key in dict.fromkeys(keys))
        for each in filter(None, found):
            if each.memory.session == event["session"] and each.memory.status != "archived":
                edit.revise(replace(edit.adopt(each), status="archived"), "The conversation was rewound.")


def _capture(workspace: Workspace, event: Event) -> dict[str | None, str]:
    """The memory of each message, by its key. Their vectors wait for a process that has the model."""
    worth_keeping = [
        each for each in event.get("messages", []) if each["key"] and not is_small_talk(each["text"])
    ]
    if not worth_keeping:
        return {}
    from mossbook.journal.edit import editing
    from mossbook.journal.write import MemoryBatch, draft

    shared = {"type": "message", "session": event["session"], "source": event["host"]}
    drafts = [
        draft(
            {
                **shared,
                "content": each["text"],
                "author": each["role"],
                "occurred_at": each["at"],
                "source_key": each["key"],
            },
            "captured",
            workspace.now(),
        )
        for each in worth_keeping
    ]
    with editing(replace(workspace, origin="captured"), "capture", within=()) as edit:
        added = list(map(MemoryBatch(edit).add, drafts))
    return {memory.source_key: memory.id for memory, _ in filter(None, added)}


def _mark_cited(workspace: Workspace, messages: list[Message]) -> None:
    replies = (each["text"] for each in messages if each["role"] == "assistant")
    if cited := list(dict.fromkeys(found for text in replies for found in CITED_ID.findall(text))):
        from mossbook.journal import usage

        with workspace.reading() as (reader, spaces):  # an agent may cite an id that does not exist
            known = known_ids(reader, spaces, cited[-_MOST_CITED:])
        if known:
            usage.mark_relevant(workspace, known)
