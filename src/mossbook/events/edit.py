"""The memories about a file, for an agent that is about to edit it."""

from dataclasses import replace

from mossbook.checkout import globs
from mossbook.core.event import Event
from mossbook.core.ids import short_id
from mossbook.events.control import is_paused
from mossbook.recall import code
from mossbook.recall.filters import INJECTABLE, select
from mossbook.sessions import lifecycle
from mossbook.sessions.lifecycle import Caller
from mossbook.store.protocol import walk
from mossbook.text import values
from mossbook.text.prompt_tags import entries
from mossbook.workspace.project import Place
from mossbook.workspace.workspace import Workspace

_CONSIDERED = 30
_FILES, _PATH_CHARACTERS = 100, 2_000  # each is tried against every glob. Our own hook sends no more


def before_edit(workspace: Workspace, event: Event) -> tuple[str, list[int]]:
    """The text to inject, and the marks of the files that have memories which are still unseen."""
    workspace = replace(workspace, session=event["session"], instructions=event.get("instructions", []))
    caller = Caller(Place(event["worktree"], event["branch"]), event["session"], event["host"])
    with lifecycle.reading(workspace) as ledger:
        session, reader = lifecycle.find(ledger, caller), ledger.reader
        selection = select(INJECTABLE, ledger.spaces, ledger.now)
        subjects = code.subjects(workspace, reader, selection.spaces)
        seen = session.seen if session else []
        unseen = replace(selection, ids=tuple(subjects.keys() - seen))
        waiting = {each.memory.id: each.memory for each in walk(reader, unseen)} if unseen.ids else {}
    listed, text = values.items(event.get("files"), "files", _FILES), ""
    files = [values.text(each, "A file", _PATH_CHARACTERS) for each in listed]
    due = [each for each in waiting.values() if any(code.is_about(subjects[each.id], path) for path in files)]
    if due and not is_paused(workspace):
        # Only now is there reason to pay for NumPy.
        from mossbook.events.prompt import context_for
        from mossbook.recall.query import analyse
        from mossbook.recall.results import Hit, Match
        from mossbook.recall.search import Search

        due.sort(key=lambda each: each.occurred_at, reverse=True)
        due.sort(key=lambda each: ({*files}.isdisjoint(subjects[each.id][1]), -each.importance))
        matches = [Match(Hit(each, 0.0, True)) for each in due[:_CONSIDERED]]
        found = Search(analyse("", workspace.now()), selection, matches)
        text = context_for(workspace, caller, event, found, [], seen)
        for each in due:  # if none could be given, the next edit would fare no better
            if not text or short_id(each.id) in entries(text):
                del waiting[each.id]
    return text, sorted({globs.mark(path) for each in waiting for paths in subjects[each] for path in paths})
