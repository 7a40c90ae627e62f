"""Merging another store's lines into this one. An import and a sync both come this way.

Whatever is here already is passed over, so lines may come twice, late or in any order. `journal.lineage`
says what a memory's edits come to, `records` does the same for what lies beside the journal, and `purges`
for what either store has erased.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import groupby
from typing import Any

from mossbook.core.errors import Forbidden, InvalidInput, MossbookError, shown
from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.ids import digest, is_id, new_id
from mossbook.core.memory import UNJOURNALLED_TYPES
from mossbook.core.records import Lesson, RecordKind, Usage
from mossbook.core.space import LOCAL_PRINCIPAL, Space, is_erased
from mossbook.exchange.native.aliases import MemoryAliases, SpaceAliases
from mossbook.exchange.native.export import FORMAT, Line
from mossbook.exchange.native.histories import Held, Histories
from mossbook.exchange.native.lines import Arrival, Entry, Item, Purge, named_event, read_item
from mossbook.exchange.native.purges import PurgeMerge
from mossbook.exchange.native.records import RecordMerge
from mossbook.exchange.tally import KNOWN, Tally
from mossbook.journal.edit import record
from mossbook.journal.lineage import Event, Lineage, changed, event_id, id_of
from mossbook.journal.purge import MARKER
from mossbook.journal.write import redaction_notices
from mossbook.store.index import IndexEntry
from mossbook.store.protocol import Reader, Writer
from mossbook.text import values
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_BATCH = 1_000  # lines to a transaction; a change is never split
_AGAIN = "imported again"

Numbered = tuple[int, Line]


class TooEarly(MossbookError):
    """These lines cannot be placed until some that were written before them have come."""


@dataclass(slots=True)
class _Step:
    """A change with those of its events that are new, or a revision that has no change."""

    change: Change | None
    arrivals: list[Arrival] = field(default_factory=list)
    is_whole: bool = True


@dataclass(slots=True)
class _Undone:
    """A memory that an undo of an import took back. It returns if the same is imported again."""

    undo: str  # the event
    before: str | None  # the event that it took back; None if that was itself a return
    offered: set[str] = field(default_factory=set)


class Merge:
    """An import has a `group`, by which it can be undone. A sync has none.

    An empty store becomes a copy. In any other, what a sync brings dates from its arrival, and so do the
    edits that an import brings, so that `as_of` goes on answering as it did.
    """

    def __init__(
        self,
        workspace: Workspace,
        tally: Tally,
        *,
        group: str | None = None,
        purges: bool = False,
        may_copy: bool = True,
        is_left_out: Callable[[Space], bool] = lambda space: False,
    ) -> None:
        if workspace.grant:
            raise Forbidden("An export is imported into the store itself, not with a token or a user's book.")
        with workspace.store.reading() as reader:
            is_copy = may_copy and not any(reader.changes([space.id for space in reader.spaces()]))
        self.workspace, self.tally, self.purges, self._is_left_out = workspace, tally, purges, is_left_out
        self.is_import, self.group = group is not None, None if is_copy else group
        self.brings_past = is_copy or self.is_import
        self.added: set[str] = set()
        self.purged = self.clashes = 0
        self._named: dict[str, dict[str, str]] = {}  # by source: its memories so far, with their last events
        self._blanks: dict[str, str] = {}  # reasons as they are here, and as a purge has left them there
        self._undone: dict[str, _Undone] = {}

    def take(self, lines: Iterator[Numbered], name: str, *, source: str = "", is_early: bool = False) -> None:
        """One file. `source` names its store, and `is_early` says that an earlier one has not come."""
        self.format, self.is_early = self._format(next(lines, (1, {}))[1]), is_early
        self.spaces = SpaceAliases(self.tally.notice, self._is_left_out)
        self.latest = self._named.setdefault(source or name, {})
        self.purged_there: set[str | None] = set()  # the digests of source keys
        secrets: set[str] = set()
        for batch in _batches(self._counted(lines, name)):
            with self.workspace.store.reading() as reader:
                steps = list(_steps(self._new_items(reader, batch, name, secrets)))
            with self.workspace.store.writing() as writer:
                _Transaction(self, writer).apply(steps)
        if self._blanks:
            with self.workspace.store.writing() as writer:
                blanks, self._blanks = self._blanks, {}
                everywhere = [each.id for each in writer.spaces()]
                writer.blank_reasons(
                    everywhere,
                    lambda rest: any(map(rest.__contains__, blanks)),
                    lambda each: blanks.get(each, each),
                )
                writer.demand_scrub()
        returning = [(memory_id, each) for memory_id, each in self._undone.items() if _is_offered(each)]
        for start in range(0, len(returning), _BATCH):
            with self.workspace.store.writing() as writer:
                _Transaction(self, writer).bring_back(returning[start : start + _BATCH])
        if self.is_import and self.purged:
            done = "Would purge" if self.tally.dry_run else "Purged"
            self.tally.notice(f"{done} {self.purged:,}, as in the exported store. No undo brings that back.")
        if self.is_import and self.purges and not self.workspace.store.scrub():
            self.tally.notice("Purged text is still in the store's files. Run `mossbook doctor --repair`.")
        self.tally.notices += redaction_notices(sorted(secrets))

    def _format(self, line: Line) -> int:
        """A sync takes what it can of a newer one, and reads it again after an upgrade."""
        if line.get("kind") != "mossbook":
            raise InvalidInput("It does not start as `mossbook export` writes. Check --format.")
        version = values.whole(line.get("format"), "The export's format", 1, 2**31)
        if version > FORMAT and self.is_import:
            raise InvalidInput(
                f"It has format {version}, from a newer Mossbook. Upgrade Mossbook to import it."
            )
        return version

    def _counted(self, lines: Iterator[Numbered], name: str) -> Iterator[Numbered]:
        seen, expected = 1, None
        for number, line in lines:
            if line.get("kind") == "end":
                with suppress(InvalidInput):  # like the other numbers, it may have been quoted
                    expected = values.whole(line.get("lines"), "lines", 0, 2**53)
            else:
                seen += 1
                yield number, line
        if self.is_import and expected != seen:
            self.tally.stopped(
                name, "The export is cut short or has lost lines. What it holds was imported; export again."
            )

    def _new_items(
        self, reader: Reader, batch: list[Numbered], name: str, secrets: set[str]
    ) -> Iterator[Item | None]:
        """Read before the store is locked. None stands for an event that is here already."""
        here, named = MemoryAliases(reader), [named_event(line) for _, line in batch]
        histories = reader.histories(list({here(each[0]) for each in named if each}))
        known = {memory_id: set(map(id_of, history)) for memory_id, history in histories.items()}
        for (number, line), ids in zip(batch, named, strict=True):
            if ids and (memory_id := here(ids[0])) in known:
                self._note_offer(histories[memory_id], ids[1])
                if ids[1] in known[memory_id]:
                    self.latest[ids[0]] = ids[1]
                    self.tally.skip(KNOWN)
                    self._note_blanks(line, histories[memory_id], ids[1])
                    yield None
                    continue
            try:
                item = read_item(line, secrets)
            except InvalidInput as error:
                self.tally.problem(f"{name}, line {number:,}", error)
                continue
            yield self._placed(item) if isinstance(item, Arrival) else item

    def _note_blanks(self, line: Line, history: list[Revision], event: str) -> None:
        """An edit that came after a purge may quote what had gone by then, which only its maker can tell."""
        if not self.purges or MARKER not in str((line.get("reason"), line["memory"].get("related"))):
            return
        with suppress(InvalidInput):
            if isinstance(item := read_item(line, set()), Arrival):
                ours = next(each for each in history if id_of(each) == event)
                for old, new in zip(_reasons(ours), _reasons(item.event.revision), strict=False):
                    if new.count(MARKER) > old.count(MARKER) and old:
                        self._blanks[old] = new

    def _placed(self, arrival: Arrival) -> Arrival:
        event, memory = arrival.event, arrival.event.revision.memory
        if event.unknown:
            self.tally.notice(
                f"This Mossbook does not know the fields {shown(sorted(event.unknown))}. "
                "It keeps them, and passes them on."
            )
        if self.format == 1 and memory.id in self.latest:
            arrival = replace(arrival, event=replace(event, parents=(self.latest[memory.id],)))
        self.latest[memory.id] = event.id
        return arrival

    def _note_offer(self, history: list[Revision], event: str) -> None:
        last = history[-1]
        if self.is_import and last.memory.id not in self._undone and _undoes_a_group(last) and history[1:]:
            before = next(each for each in reversed(history[:-1]) if id_of(each))
            taken_back = None if before.reason == _AGAIN else id_of(before)
            self._undone[last.memory.id] = _Undone(id_of(last) or "", taken_back)
        if undone := self._undone.get(last.memory.id):
            undone.offered.add(event)

    def is_undone(self, memory_id: str) -> bool:
        return memory_id in self._undone and _is_offered(self._undone[memory_id])


def _reasons(revision: Revision) -> list[str]:
    return [revision.reason or "", *(link.reason for link in revision.memory.related)]


def _undoes_a_group(revision: Revision) -> bool:
    return is_id((revision.reason or "").removeprefix("undo of "), "grp")


def _is_offered(undone: _Undone) -> bool:
    """An export may hold the undo as well."""
    return undone.undo not in undone.offered and (undone.before is None or undone.before in undone.offered)


def _batches(lines: Iterator[Numbered]) -> Iterator[list[Numbered]]:
    batch: list[Numbered] = []
    for number, line in lines:
        goes_on = line.get("kind") == "space" or (line.get("kind") == "revision" and line.get("change"))
        if len(batch) >= _BATCH and not goes_on:
            yield batch
            batch = []
        batch.append((number, line))
    yield batch


def _steps(items: Iterator[Item | None]) -> Iterator[Any]:
    step: _Step | None = None
    for item in items:
        if item is None:
            if step:
                step.is_whole = False
        elif (
            isinstance(item, Arrival)
            and step
            and step.change
            and item.event.revision.change_id == step.change.id
        ):
            step.arrivals.append(item)
        else:
            if step and (step.arrivals or step.is_whole):
                yield step
            step = _Step(item) if isinstance(item, Change) else None
            if step is None:
                yield _Step(None, [item]) if isinstance(item, Arrival) else item
    if step and (step.arrivals or step.is_whole):
        yield step


class _Transaction:
    def __init__(self, merge: Merge, writer: Writer) -> None:
        self._merge, self._writer, self._tally = merge, writer, merge.tally
        self._spaces = Spaces(writer.spaces(), None, merge.workspace.home)
        self._space_ids = merge.spaces.ids
        self._now = merge.workspace.now().astimezone(UTC)
        self._here = MemoryAliases(writer)
        self._records = RecordMerge(
            writer, self._here, self._now, purges=merge.purges, is_sync=not merge.is_import
        )
        self._histories = Histories(writer, self._here)
        self._purges = PurgeMerge(merge.workspace, writer, self._spaces, self._here, self._histories)
        self._entries: dict[str | None, IndexEntry] = {}  # by event

    def apply(self, steps: list[Any]) -> None:
        for kind, run in groupby(steps, _kind_of):
            items = list(run)
            if kind is Space:
                self._merge.spaces.meet(self._writer, self._spaces, items, self._now)
            elif kind is Purge:
                self._merge.purged_there.update(each.tombstone.key_digest for each in items)
                self._purge([self._purges.condemned(each, self._space_ids) for each in items])
            elif kind is RecordKind.ALIAS:
                self._purge([each for entry in items for each in self._unite(entry)])
            elif kind is Usage:
                self._writer.add_usage([each._replace(id=self._here(each.id)) for each in items])
            elif kind is _Step:
                self._histories.load(
                    [each.event.revision.memory.id for step in items for each in step.arrivals]
                )
                for step in items:
                    self._replay(step)
            else:
                for item in items:
                    self._keep(item)
            self._file_clashes()

    def _keep(self, item: Lesson | Entry) -> None:
        if isinstance(item, Lesson):
            if item.space_id in self._space_ids:
                self._writer.put_lesson(
                    Lesson(self._space_ids[item.space_id], self._here(item.memory_id), item.text)
                )
        elif item.record.space_id in self._space_ids:
            self._records.take(item, self._space_ids)

    def _replay(self, step: _Step) -> None:
        change, writer = step.change, self._writer
        # Every alias is known before a link is read, since it may lead to a later memory of the change.
        wanted = [each for each in step.arrivals if self._is_wanted(each, change)]
        if change is None and wanted and _is_trace(wanted[0].event.revision):
            return self._keep_trace(wanted[0].event.revision)
        is_known = change is None or any(writer.changes(self._spaces.reachable, named=change.id))
        change_id = change.id if change and not is_known else new_id("chg")
        revisions = [revision for each in wanted for revision in self._add(each, change_id)]
        if change is None or is_known:
            return self._append(self._stand_in(change_id), revisions) if revisions else None
        edits = self._merge.spaces.follow(writer, self._spaces, change)
        touched: dict[str, list[str]] = {}
        is_whole = (
            step.is_whole and len(edits) == len(change.space_edits) and len(wanted) == len(step.arrivals)
        )
        written = {each.memory.id for each in revisions}
        for space, named in change.touched.items():
            ids = [each for each in map(self._here, named) if is_whole or each in written]
            if space in self._space_ids and (is_whole or ids):
                touched.setdefault(self._space_ids[space], []).extend(ids)
        change = replace(change, touched=touched, space_edits=edits)
        # The log claims no purge that did not happen here.
        if revisions or (touched and not (change.operation == "purge" and writer.current(change.memory_ids))):
            self._append(change, revisions)
        return None

    def _append(self, change: Change, revisions: list[Revision]) -> None:
        named = {space: dict.fromkeys(ids) for space, ids in change.touched.items()}
        for each in revisions:
            named.setdefault(each.space_id, {})[each.memory.id] = None
        change = replace(change, touched={space: list(ids) for space, ids in named.items()})
        if self._merge.group and revisions:
            change = replace(change, group=self._merge.group)
            self._tally.group = self._merge.group
        record(self._writer, change, revisions, [self._entries.pop(id_of(each), None) for each in revisions])

    def _stand_in(self, change_id: str) -> Change:
        """For revisions whose own change is unreadable, or is here already."""
        return Change(
            id=change_id, at=self._now, operation="import", origin="imported", principal=LOCAL_PRINCIPAL
        )

    def _is_wanted(self, arrival: Arrival, change: Change | None) -> bool:
        """On the way, a memory that is here under another id gets its alias."""
        revision = arrival.event.revision
        memory_id, space_id = self._here(revision.memory.id), self._space_ids.get(revision.space_id)
        if space_id is None:
            is_left_out = revision.space_id in self._merge.spaces.left_out
            self._tally.skip(
                "its space is left out" if is_left_out else "its space is missing from the export"
            )
            return False
        if is_erased(self._spaces.root_of(space_id)):  # nobody could reach it there to erase it again
            self._tally.skip("purged")
            return False
        if held := self._histories.get(memory_id):
            if _is_trace(held.current) != _is_trace(revision):
                self._tally.skip("a trace in one store and a memory in the other")
                return False
            return True
        # Format 1 does not say when a purged key was used again.
        reusable = self._merge.purged_there if self._merge.format == 1 else ()
        if self._purges.bars(arrival.event, space_id, reusable):
            self._writer.put_tombstone(Tombstone(memory_id, space_id, None, self._now))
            self._tally.skip("purged")
            return False
        if twin := self._twin(arrival.event, space_id, change):
            if self._merge.is_early:  # what is missing may have given that key up
                raise TooEarly
            if _is_trace(twin) or _is_trace(revision):
                self._tally.skip(KNOWN)
                return False
            self._here.add(self._writer, space_id, memory_id, twin.memory.id, self._now)
        return True

    def _twin(self, event: Event, space_id: str, change: Change | None) -> Revision | None:
        """What this store made of the same source, or of the same plan."""
        memory, found = event.revision.memory, []
        if key := self._here.in_text(memory.source_key or ""):
            if event.outlives_purge and not self._purges.is_key_purged(space_id, digest(key)):
                return None  # what has the key here is what was purged there
            found = [self._writer.with_source_key([space_id], key)]
        elif change and change.operation == "apply" and memory.version == 1:
            alike = self._writer.with_content([space_id], memory.content)
            found = [
                each for each in alike if (each.memory.type, each.memory.source_key) == (memory.type, None)
            ]
        # One that the same store has named is another memory there, and so is here.
        return next((each for each in found if each and each.memory.id not in self._merge.latest), None)

    def _keep_trace(self, revision: Revision) -> None:
        held = self._histories.pop(revision.memory.id)
        if held and held.current.memory.version >= revision.memory.version:
            return self._tally.skip(KNOWN)
        record(
            self._writer,
            None,
            [replace(revision, space_id=self._space_ids[revision.space_id], change_id=None)],
        )
        self._tally.added += held is None
        self._tally.updated += held is not None
        return None

    def _add(self, arrival: Arrival, change_id: str) -> list[Revision]:
        event, merge = self._here.in_event(arrival.event), self._merge
        given = event.revision
        event = replace(event, revision=replace(given, space_id=self._space_ids[given.space_id]))
        held = self._histories.get(given.memory.id)
        if held and event.id in held.lineage.events:
            self._tally.skip(KNOWN)
            return []
        if held is None:
            merge.added.add(given.memory.id)
            self._tally.added += 1
        elif not arrival.is_placed and given.memory.version > 1:
            event = _following(event, held.lineage)
        if held and not event.parents and given.memory.content == held.current.memory.content:
            self._tally.skip(KNOWN)
        elif held and not merge.is_undone(given.memory.id):
            self._tally.updated += 1
        self._entries[event.id], at = arrival.entry, self._now
        if merge.brings_past and given.memory.id in merge.added:
            at = given.memory.updated_at if merge.is_import else min(given.memory.updated_at, at)
        return self._histories.written(event, held, change_id, at)

    def _file_clashes(self) -> None:
        for memory_id in self._histories.file_clashes():
            if not self._merge.is_undone(memory_id):
                self._merge.clashes += 1
                self._tally.notice(
                    f"{memory_id} was changed on both sides. Both edits are in its history, "
                    "and `mossbook garden review` lets you choose."
                )

    def bring_back(self, returning: list[tuple[str, _Undone]]) -> None:
        """Each gets one new version: what it would be without the undo."""
        change_id, revisions = new_id("chg"), []
        self._histories.load([memory_id for memory_id, _ in returning])
        for memory_id, undone in returning:
            if not (held := self._histories.get(memory_id)) or undone.undo not in held.lineage.heads:
                continue
            others = (each for each in held.lineage.events.values() if each.id != undone.undo)
            state, unknown = Lineage(others).state(held.current)
            key = state.memory.source_key
            holder = self._writer.with_source_key([state.space_id], key) if key else None
            if holder and holder.memory.id != memory_id:
                continue
            revision = replace(state, reason=_AGAIN, lineage=None)
            event = Event(
                revision, event_id(memory_id, change_id), self._now, held.lineage.heads, unknown=unknown
            )
            sets = {
                *held.lineage.events[undone.undo].sets,
                *changed(replace(event, revision=held.current), event),
            }
            self._tally.added += held.current.memory.status == "archived"
            self._tally.updated += held.current.memory.status != "archived"
            revisions += self._histories.written(
                replace(event, sets=tuple(sorted(sets))), held, change_id, self._now
            )
        if revisions:
            self._append(self._stand_in(change_id), revisions)
        self._file_clashes()

    def _purge(self, condemned: list[list[Tombstone]]) -> None:
        found = self._purges.carry_out(condemned, may_erase=self._merge.purges)
        if self._merge.purges:
            self._merge.purged += len(found)
            return
        for each in found:
            self._tally.notice(
                f"{each} was purged in the exported store. `import --purge` purges it here too."
            )

    def _unite(self, entry: Entry) -> list[list[Tombstone]]:
        """Another store has found two ids to be one memory's."""
        alias, writer = entry.record, self._writer
        one, other = self._here(alias.key), self._here(alias.value)
        if one == other or (space_id := self._space_ids.get(alias.space_id)) is None:
            return []
        if gone := [each for each in (one, other) if writer.is_purged(each)]:
            return [[Tombstone(each, space_id, None, self._now)] for each in (one, other) if each not in gone]
        if self._histories.get(one) and not self._histories.get(other):
            one, other = other, one
        moved = self._histories.get(one)
        self._here.add(writer, space_id, one, other, alias.updated_at)
        if moved:
            self._fuse(one, other, moved)
        return []

    def _fuse(self, old: str, kept: str, moved: Held) -> None:
        """Both are here, since the key was free when the second came. Its events become the other's."""
        writer, change_id = self._writer, new_id("chg")
        holders = {each.source for each in writer.edges(self._spaces.reachable, [old])} - {old, kept}
        lessons = [each for each in writer.lessons(self._spaces.reachable) if each.memory_id == old]
        records = [each for each in writer.records(self._spaces.reachable) if old in each.quotes]
        writer.erase([old])
        self._histories.clear()
        revisions = []
        for event in moved.lineage.events.values():
            if (held := self._histories.get(kept)) and event.id not in held.lineage.events:
                revisions += self._histories.written(self._here.in_event(event), held, change_id, self._now)
        for held in filter(None, map(self._histories.get, holders)):
            at = max(self._now, held.current.memory.updated_at)
            held.current = replace(held.current, memory=replace(held.current.memory, updated_at=at))
            revisions += self._histories.merged(held, held.lineage.state(held.current)[1], change_id)
        if revisions:
            self._append(self._stand_in(change_id), revisions)
        for lesson in lessons:
            writer.put_lesson(replace(lesson, memory_id=kept))
        for each in records:
            self._records.take(Entry(each, False, None), {each.space_id: each.space_id})


def _is_trace(revision: Revision) -> bool:
    return revision.memory.type in UNJOURNALLED_TYPES


def _kind_of(item: object) -> object:
    return (
        RecordKind.ALIAS if isinstance(item, Entry) and item.record.kind == RecordKind.ALIAS else type(item)
    )


def _following(event: Event, lineage: Lineage) -> Event:
    """A version from format 1 follows the one before it, in the file or else here."""
    if event.parents:
        parent = lineage.events.get(event.parents[0])
    else:
        version, known = event.revision.memory.version, reversed(lineage.events.values())
        parent = next((each for each in known if each.revision.memory.version < version), None)
    return replace(event, parents=(parent.id,), sets=changed(parent, event)) if parent else event
