"""The decision log."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, tzinfo
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from mossbook.core import limits
from mossbook.core.clock import is_day, local
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.files import decode, read_text
from mossbook.core.history import Change, Revision
from mossbook.core.memory import STATUSES, Memory, Selection
from mossbook.core.plain import Plain
from mossbook.journal import history, write
from mossbook.journal.edit import editing
from mossbook.kinds import detail, folded, name_key, wording, words
from mossbook.knowledge import episodes
from mossbook.knowledge.terms import lexicon_of
from mossbook.recall.search import Options, search
from mossbook.store.protocol import Reader, walk
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.text.front_matter import plain_lines
from mossbook.workspace.workspace import Workspace

LOG_BYTES = 50_000_000

_CONSIDERED = 1_000  # matches for a theme
_OTHER_NAMES = 5
_READ_AT_ONCE = 1_000
_LAYOUT = re.compile(r"#|```|~~~|[-*_=]{3,}+$")  # Markdown's headings, fences and rules


@dataclass(frozen=True, slots=True)
class Decision(Plain):
    date: datetime
    chapter: str | None
    decision: str
    reasoning: str | None
    result: str | None
    critical: bool
    memory: Memory
    replaced_by: Memory | None = None

    @property
    def line(self) -> str:
        parts = (self.date.date().isoformat(), self.chapter, self.decision, self.reasoning, self.result)
        is_told = episodes.has_tag(
            replace(self.memory, tags=[], content=self.decision), episodes.CRITICAL_TAG
        )
        tags = [episodes.CRITICAL_TAG] if self.critical and not is_told else []
        tags += ["replaced"] if self.replaced_by else []
        return episodes.written([each or "" for each in parts], tags)


class Decisions(list[Decision]):
    """Oldest first. `notices` says how the search for a theme was degraded, if it was."""

    def __init__(self, decisions: Sequence[Decision] = (), notices: Sequence[str] = ()) -> None:
        super().__init__(decisions)
        self.notices = list(notices)


@dataclass(frozen=True, slots=True)
class LogReport(Plain):
    added: int
    completed: int  # there already, and given their result
    unchanged: int
    change: Change | None
    notices: list[str]


def as_decision(memory: Memory, zone: tzinfo | None = UTC) -> Decision:
    """Its `date` falls on the right day in `zone`."""
    line = episodes.as_line(memory)
    occurred = memory.occurred_at if is_day(memory.occurred_at) else local(memory.occurred_at, zone)
    return Decision(
        date=_written_date(line, occurred) if line else occurred,
        chapter=episodes.chapter_of(memory),
        decision=line.decision if line else memory.content,
        reasoning=detail(memory, "reasoning") or (line.reasoning if line else None) or None,
        result=detail(memory, "result") or (line.result if line else None) or None,
        critical=episodes.is_critical(memory),
        memory=memory,
    )


def _written_date(line: episodes.LogLine, occurred: datetime) -> datetime:
    try:
        written = parse_moment(line.date, "date", now=occurred)
    except InvalidInput:
        return occurred
    written = written if is_day(written) else local(written, occurred.tzinfo)
    return occurred if written.date() == occurred.date() else written


def as_fields(
    decision: object, parts: Mapping[str, object], fields: Mapping[str, Any], *, critical: bool = False
) -> dict[str, Any]:
    """`parts` are the chapter, reasoning and result."""
    extra = values.mapping(fields.get("extra"), "extra")
    for name, value in parts.items():
        if value is not None and (text := _part(name, value)):
            extra[name] = text
    tags = values.labels(fields.get("tags"), "tags") + [episodes.CRITICAL_TAG] * critical
    return {**fields, "content": decision, "type": "decision", "extra": extra, "tags": tags}


def _part(name: str, value: object) -> str:
    if name == "chapter":
        return values.label(value, name)
    return values.text(value, name, limits.NOTE_CHARACTERS).strip()


def complete(workspace: Workspace, memory_id: object, result: object) -> Decision:
    memory = history.get(workspace, memory_id)
    if memory.type != "decision":
        raise InvalidInput(f"{memory.id} is a {memory.type}. Give the id of a decision.")
    extra = {"result": values.filled(result, "result", limits.NOTE_CHARACTERS).strip()}
    return as_decision(write.correct(workspace, memory.id, {"extra": extra}).after, workspace.zone)


def decisions(
    workspace: Workspace,
    theme: object = None,
    chapter: object = None,
    limit: object = None,
    *,
    considered: int = _CONSIDERED,
) -> Decisions:
    """The last `limit`, among them those that forgetting archived."""
    most = None if limit is None else values.whole(limit, "limit", 1, 2**31)
    asked = values.text(theme or "", "The theme", limits.QUERY_CHARACTERS).strip()
    wanted = None if chapter is None else episodes.chapter_key(values.label(chapter, "chapter"))
    ids, notices = _on_theme(workspace, asked, considered) if asked else (None, [])
    with workspace.reading() as (reader, spaces):
        revisions = _all(reader, spaces.in_scope) if ids is None else reader.current(ids).values()
        kept = [
            each
            for each in revisions
            if _is_in_log(reader, each.memory, workspace.now())
            and wanted in (None, episodes.chapter_key(episodes.chapter_of(each.memory)))
        ]
        found = _in_order(reader, kept, workspace.zone)
    return Decisions(found[-most:] if most else found, notices)


class Latest(NamedTuple):
    decisions: list[Decision]  # newest first
    has_more: bool


def latest_decisions(workspace: Workspace, offset: int, count: int) -> Latest:
    """A stretch of the log, without reading the whole of it."""
    with workspace.reading() as (reader, spaces):
        selection = Selection(spaces=spaces.in_scope, statuses=STATUSES, types=("decision",))
        kept: list[Revision] = []
        read, wanted = 0, offset + count + 1
        # Some are not in the log, and must not be counted towards a page.
        while spaces.in_scope and len(kept) < wanted:
            found = reader.select(selection, limit=max(count + 1, min(read, _READ_AT_ONCE)), offset=read)
            if not found:
                break
            read += len(found)
            kept += [each for each in found if _is_in_log(reader, each.memory, workspace.now())]
        shown = _in_order(reader, kept[offset : offset + count], workspace.zone)
        return Latest(shown[::-1], len(kept) >= wanted)


def _is_in_log(reader: Reader, memory: Memory, now: datetime) -> bool:
    """A decision that was replaced was still made. One that was merged away is there already, as its twin."""
    heir = _heir(reader, memory)
    if heir is None:
        return episodes.is_on_record(memory, now)
    is_named = any((link.id, link.relation) == (memory.id, "supersedes") for link in heir.related)
    return is_named or heir.occurred_at > memory.occurred_at


def _heir(reader: Reader, memory: Memory) -> Memory | None:
    found = reader.current([memory.superseded_by]).values() if memory.superseded_by else ()
    return next((each.memory for each in found), None)


def _all(reader: Reader, spaces: tuple[str, ...]) -> list[Revision]:
    return (
        list(walk(reader, Selection(spaces=spaces, statuses=STATUSES, types=("decision",)))) if spaces else []
    )


def _in_order(reader: Reader, revisions: Sequence[Revision], zone: tzinfo | None) -> list[Decision]:
    """By date, and those of one moment as they were first written."""
    found = [
        (replace(as_decision(each.memory, zone), replaced_by=_heir(reader, each.memory)), each)
        for each in revisions
    ]
    shared = Counter(decision.date for decision, _ in found)

    def place(decision: Decision, revision: Revision) -> tuple[datetime, int]:
        was_moved = shared[decision.date] > 1 and revision.memory.version > 1
        first = reader.history(revision.memory.id)[0] if was_moved else revision
        return local(decision.date, zone), first.key

    return [decision for decision, _ in sorted(found, key=lambda each: place(*each))]


def _on_theme(workspace: Workspace, theme: str, considered: int) -> tuple[list[str], list[str]]:
    """Strong matches. A theme that is a term is also looked for under the term's other names."""
    with workspace.reading() as (reader, spaces):
        terms = lexicon_of(workspace, reader, spaces).listed([name_key(theme)])
    others = [name for each in terms for name in wording(each).names]
    others = [name for name in others if folded(name) != folded(theme)][:_OTHER_NAMES]
    filters = {"type": "decision", "status": "all"}
    searches = [search(workspace, each, filters, Options(limit=considered)) for each in (theme, *others)]
    ids = [hit.memory.id for found in searches for hit in found.hits() if hit.strong]
    return list(dict.fromkeys(ids)), searches[0].notices


def read_log(workspace: Workspace, source: str | os.PathLike[str] | BinaryIO) -> LogReport:
    """All of it as one change, or nothing. A decision that is there already can gain its result."""
    drafts = list(_drafts(workspace, source))
    counts = Counter[str]()
    with editing(workspace, "read_log") as edit:
        adding = write.MemoryBatch(edit)
        stored = [edit.adopt(each) for each in _all(edit.writer, edit.spaces.own)]
        zone, on_record = workspace.zone, [each for each in stored if _is_in_log(edit.writer, each, edit.now)]
        # The log may have been written out under UTC's days.
        known = {_identity(each, days): each for days in (UTC, zone) for each in on_record}
        for draft in drafts:
            earlier, result = known.get(_identity(draft.memory, zone)), as_decision(draft.memory).result
            if earlier is None and (added := adding.add(draft)):
                known[_identity(draft.memory, zone)] = added[0]
                counts["added"] += 1
            elif earlier and result and not as_decision(edit.latest(earlier)).result:
                edit.revise(replace(earlier, extra={**earlier.extra, "result": result}))
                counts["completed"] += 1
    secrets = list(dict.fromkeys(kind for each in drafts for kind in each.secrets))
    notices = write.redaction_notices(secrets) + write.embed_written(workspace, edit)
    return LogReport(counts["added"], counts["completed"], len(drafts) - counts.total(), edit.change, notices)


def _identity(memory: Memory, zone: tzinfo | None) -> tuple[date, str, str]:
    found = as_decision(memory, zone)
    return found.date.date(), episodes.chapter_key(found.chapter), " ".join(found.decision.split())


def _drafts(workspace: Workspace, source: str | os.PathLike[str] | BinaryIO) -> Iterator[write.NewMemory]:
    name, text = _read(source)
    now = workspace.now()
    entries = list(islice(_entries(plain_lines(text)), limits.BATCH_MEMORIES + 1))
    if len(entries) > limits.BATCH_MEMORIES:
        raise InvalidInput(f"{name} has more than {limits.BATCH_MEMORIES:,} decisions. Split it.")
    for number, line in entries:
        try:
            found = episodes.parse(line)
            parts = {"chapter": found.chapter, "reasoning": found.reasoning, "result": found.result}
            fields = {"occurred_at": parse_moment(found.date, "The date", now=now), "tags": found.tags}
            yield write.draft(as_fields(found.decision, parts, fields), workspace.origin, now)
        except InvalidInput as error:
            raise InvalidInput(f"{name}, line {number}: {error} Nothing was stored.") from None


def _entries(text: str) -> Iterator[tuple[int, str]]:
    """One at a time, since short lines take many times their size when all are held."""
    number, position = 1, 0
    for found in re.finditer(r"\S.*+", text):
        number, position = number + text.count("\n", position, found.start()), found.end()
        if not _is_layout(line := found[0].strip()):
            yield number, line


def _is_layout(line: str) -> bool:
    return bool(_LAYOUT.match(line)) or words(line[:100]) == words(episodes.FORM)


def _read(source: str | os.PathLike[str] | BinaryIO) -> tuple[str, str]:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source), read_text(source, limit=LOG_BYTES)
    data = source.read(LOG_BYTES + 1) if hasattr(source, "read") else None
    if not isinstance(data, bytes):
        raise InvalidInput(f"Give a path, or a file opened for reading bytes, not {shown(source)}.")
    if len(data) > LOG_BYTES:
        raise InvalidInput(f"The log is over the limit of {LOG_BYTES:,} bytes. Split it.")
    return "The log", decode(data, "The log")
