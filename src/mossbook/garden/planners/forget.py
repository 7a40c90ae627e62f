"""The `forgetting` planner: traces, old entries of the log, and the chapter cycle.

A trace lasts as long as its session, and one that is flagged leaves a skill behind. A cycle leaves a
dormant summary, which is how the next knows where to begin.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain

from mossbook.core import limits
from mossbook.core.ids import digest
from mossbook.core.memory import FORGOTTEN, STATUSES, Memory, Selection, protection, tag_key
from mossbook.core.records import RecordKind
from mossbook.garden.planners.distil import PATTERN, definitions, gists, patterns
from mossbook.garden.planners.priority import age_in_days
from mossbook.garden.plans.model import Action, Coverage, Routine
from mossbook.garden.survey import Planning, Survey
from mossbook.kinds import detail
from mossbook.knowledge.episodes import chapter_key, chapter_of, has_tag, is_critical, is_on_record
from mossbook.knowledge.terms import lexicon_of
from mossbook.recall.glossary import Lexicon
from mossbook.sessions.records import Ledger
from mossbook.store.protocol import Reader, walk
from mossbook.text.display import counted, one_line
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

NOVEL = "novel-reasoning-pattern"

_ABANDONED_AFTER = timedelta(days=1)  # a session that was killed never says that it ended
_IDLE_DAYS = 30
CHAPTERS_IN_A_CYCLE = 5
CLOSES = "closes_chapters"  # a key of the summary's `extra`


def is_queued(workspace: Workspace) -> bool:
    """Whether a session has ended since forgetting last ran."""
    with workspace.reading() as (reader, spaces):
        return bool(list(reader.records(spaces.own, RecordKind.ENDED_SESSION)))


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
            handle and reader.record(spaces.own, RecordKind.ENDED_SESSION, handle)
        )
        is_presumed = may_presume and space == spaces.current_name and not known
        if has_ended or is_presumed or ledger.now - last >= _ABANDONED_AFTER:
            found += traces
    return found


def _skills_from(reader: Reader, spaces: Spaces, traces: list[Memory]) -> Iterator[Action]:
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
        for record in list(writer.records(spaces.own, RecordKind.ENDED_SESSION)):
            writer.delete_record(spaces.own, RecordKind.ENDED_SESSION, record.key)
    return len(ids)


def _awaits_its_skill(reader: Reader, spaces: Spaces, trace: Memory) -> bool:
    is_flagged = has_tag(trace, NOVEL) and trace.status != "archived"
    return is_flagged and reader.with_source_key(spaces.own, _key(trace)) is None


def _key(trace: Memory) -> str:
    return f"trace:{digest(trace.content)}"


def _is_forgettable(memory: Memory) -> bool:
    return not (
        memory.status in ("archived", "review")
        or memory.origin == "imported"
        or memory.stability == "canonical"
        or memory.disputed_by
        or protection(memory)
        or is_critical(memory)
    )


def archived(memory: Memory, why: str, reason: str) -> Action:
    metadata = {"status": "archived", FORGOTTEN: why}
    return Routine(type="UPDATE", reason=reason, ids=[memory.id], metadata=metadata)


def idle(survey: Survey) -> Iterator[Action]:
    """Logs and captured messages, the oldest first."""
    routine = (each for each in survey.live if each.type == "log" or _is_captured_message(each))
    for memory in sorted(routine, key=lambda each: each.created_at):
        days = age_in_days(_last_used(memory), survey.now)
        if days >= _IDLE_DAYS and _is_forgettable(memory):
            yield archived(memory, "idle", f"It was last stored or used {days:.0f} days ago.")


def _is_captured_message(memory: Memory) -> bool:
    return memory.type == "message" and memory.origin == "captured"


def _last_used(memory: Memory) -> datetime:
    """Editing or restoring it counts, so that an undo is not reversed by the next run."""
    stored = memory.updated_at if memory.version > 1 else memory.created_at
    return max(filter(None, (stored, memory.last_accessed_at, memory.last_relevant_date)))


def cycle(survey: Survey, lexicon: Lexicon) -> Iterator[Action]:
    """A backlog of several cycles is taken as one."""
    chapters = _chapters(survey)
    if not chapters:
        return
    selection = Selection(spaces=survey.space_ids, statuses=STATUSES, types=("summary",))
    summaries = [each.memory for each in walk(lexicon.reader, selection)]
    closers = {key: each for each in summaries for key in _closed_by(each)}
    pending = [key for key in chapters if key not in closers]
    due = pending[: len(pending) - len(pending) % CHAPTERS_IN_A_CYCLE]
    entries = [entry for key in due for entry in chapters[key]]
    left, late = _still_active(chapters, closers)
    if due:
        known = {key: each for each in summaries if (key := detail(each, PATTERN))}
        yield from patterns(sorted(late + entries, key=lambda each: each.occurred_at), lexicon, known)
        yield _closing([chapter_of(chapters[key][0]) or key for key in due], entries)
    for entry in left + (late + entries if due else []):
        if _is_forgettable(entry) and FORGOTTEN not in entry.extra:  # what was restored stays
            yield archived(
                entry, "cycle", f"Its chapter was closed by the {CHAPTERS_IN_A_CYCLE}-chapter cycle."
            )


def _chapters(survey: Survey) -> dict[str, list[Memory]]:
    """The entries of each, in the order in which the chapters began."""
    entries = (
        each
        for each in survey.memories
        if each.type in ("log", "decision")
        and each.origin in ("person", "agent")
        and is_on_record(each, survey.now)
    )
    found: dict[str, list[Memory]] = {}
    for entry in sorted(entries, key=lambda each: each.occurred_at):
        if key := chapter_key(chapter_of(entry)):
            found.setdefault(key, []).append(entry)
    return found


def _closed_by(summary: Memory) -> list[str]:
    names = summary.extra.get(CLOSES)
    return [chapter_key(str(each)) for each in names] if isinstance(names, list) else []


def _still_active(
    chapters: dict[str, list[Memory]], closers: dict[str, Memory]
) -> tuple[list[Memory], list[Memory]]:
    """Of closed chapters: what a budget left over, and what was added since, which waits for the next cycle.

    A cycle whose summary is archived was undone, and its chapters are left alone.
    """
    left, late = list[Memory](), list[Memory]()
    for key, entries in chapters.items():
        if (closer := closers.get(key)) and closer.status != "archived":
            linked = {link.id for link in closer.related}
            for entry in filter(_is_forgettable, entries):
                (left if entry.id in linked or entry.updated_at < closer.created_at else late).append(entry)
    return left, late


def _closing(names: list[str], entries: Sequence[Memory]) -> Action:
    decided = sum(each.type == "decision" for each in entries)
    return Routine(
        type="CREATE",
        reason=f"{len(names)} chapters have gone by since the last cycle.",
        text=f"Chapters {one_line(', '.join(names))} are closed. "
        f"They had {counted(decided, 'decision')} and {counted(len(entries) - decided, 'log')}.",
        metadata={
            "type": "summary",
            "status": "dormant",
            "stability": "canonical",
            "sourceKey": f"cycle:{digest(' '.join(names))}",
            "derivedFromIds": [each.id for each in entries[: limits.LIST_ITEMS]],
            CLOSES: names,
        },
    )


def plan_forgetting(planning: Planning) -> None:
    """What keeps knowledge comes before what archives its source, so that a budget can lose nothing."""
    survey = planning.survey
    with survey.workspace.reading() as (reader, spaces):
        lexicon = lexicon_of(survey.workspace, reader, spaces)
        spent = finished(survey.workspace, reader, spaces, asked=True)
        for action in chain(
            _skills_from(reader, spaces, spent),
            gists(survey, lexicon),
            definitions(survey, lexicon),
            cycle(survey, lexicon),
            idle(survey),
        ):
            planning.offer(action)
    if spent:
        planning.notices.append(
            f"No plan erases traces. `mossbook garden run` would erase {counted(len(spent), 'trace')}."
        )
    planning.coverage = Coverage(len(survey.memories), len(survey.memories), "memories")
