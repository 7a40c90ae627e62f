"""Reasoning traces last as long as their session. One that is flagged leaves a skill behind."""

from collections.abc import Iterator
from datetime import timedelta

from mossbook.core.ids import digest
from mossbook.core.memory import STATUSES, Memory, tag_key
from mossbook.core.selection import Selection
from mossbook.garden.plan import Action, Routine
from mossbook.knowledge.episodes import has_tag
from mossbook.recall.naming import detail
from mossbook.sessions.records import ENDED, Ledger
from mossbook.store.protocol import Reader, walk
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

NOVEL = "novel-reasoning-pattern"

_ABANDONED_AFTER = timedelta(days=1)  # a session that was killed never says that it ended


def is_queued(workspace: Workspace) -> bool:
    """Whether a session has ended since forgetting last ran."""
    with workspace.reading() as (reader, spaces):
        return bool(list(reader.records(spaces.own, ENDED)))


def finished(workspace: Workspace, reader: Reader, spaces: Spaces, *, asked: bool) -> list[Memory]:
    """The traces that no session needs. If someone `asked`, only open sessions keep theirs."""
    selection = Selection(spaces=spaces.in_scope, statuses=STATUSES, types=("trace",))
    sessions: dict[tuple[str, str | None], list[Memory]] = {}
    for each in walk(reader, selection) if spaces.in_scope else ():
        sessions.setdefault((each.memory.space, each.memory.session), []).append(each.memory)
    ledger = Ledger(workspace, reader, spaces)
    # On a shared store, and in `global`, a trace of no known session may be another's work in hand.
    may_presume = asked and not workspace.grant
    found = []
    for (space, handle), traces in sessions.items():
        known = ledger.session(handle) if handle else None
        last = max([each.updated_at for each in traces] + ([known.active_at] if known else []))
        has_ended = bool(known and known.ended_at) or bool(
            handle and reader.record(spaces.own, ENDED, handle)
        )
        is_presumed = may_presume and space == spaces.current_name and not known
        if has_ended or is_presumed or ledger.now - last >= _ABANDONED_AFTER:
            found += traces
    return found


def skills_from(reader: Reader, spaces: Spaces, traces: list[Memory]) -> Iterator[Action]:
    """A trace in `global` is private, so its skill waits for a run in that space."""
    for trace in traces:
        if trace.space == spaces.current_name and _awaits_its_skill(reader, spaces, trace):
            metadata = {
                "type": "skill",
                "epistemic": "speculative",
                "summary": trace.summary,
                "tags": [tag for tag in trace.tags if tag_key(tag) != NOVEL],
                "surfaceTags": trace.surface_tags,
                "contextNotes": trace.context_notes,
                "author": trace.author,
                "session": trace.session,
                "sourceKey": _key(trace),
                "name": detail(trace, "name"),
            }
            yield Routine(
                type="CREATE",
                reason=f"The trace {trace.id} is tagged {NOVEL}, so it is kept as an unverified skill.",
                text=trace.content,
                metadata={key: value for key, value in metadata.items() if value},
            )


def erase_finished(workspace: Workspace, *, asked: bool) -> int:
    """For good, and outside the journal. A flagged trace stays until its skill is stored."""
    with workspace.writing() as (writer, spaces):
        traces = finished(workspace, writer, spaces, asked=asked)
        ids = [each.id for each in traces if not _awaits_its_skill(writer, spaces, each)]
        if ids:
            writer.erase(ids)
        for record in list(writer.records(spaces.own, ENDED)):
            writer.delete_record(spaces.own, ENDED, record.key)
    return len(ids)


def _awaits_its_skill(reader: Reader, spaces: Spaces, trace: Memory) -> bool:
    is_flagged = has_tag(trace, NOVEL) and trace.status != "archived"
    return is_flagged and reader.with_source_key(spaces.own, _key(trace)) is None


def _key(trace: Memory) -> str:
    return f"trace:{digest(trace.content)}"
