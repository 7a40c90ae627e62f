"""Importing our own export: its journal is replayed, and what is here already is passed over.

What is here always wins. A memory that was edited on both sides keeps this store's version, and is named.
Memories that were imported and then taken back with undo return when they are imported again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from mossbook.core.errors import Forbidden, InvalidInput, shown
from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.ids import digest, is_id, new_id
from mossbook.core.memory import UNJOURNALLED_TYPES, USAGE_FIELDS, differences
from mossbook.core.records import Lesson, Record
from mossbook.core.space import GLOBAL, LOCAL_PRINCIPAL, Space, SpaceEdit
from mossbook.exchange.native.export import FORMAT, Line
from mossbook.exchange.native.lines import Item, Usage, read_item, unknown_fields
from mossbook.exchange.tally import KNOWN, Tally
from mossbook.journal.edit import record
from mossbook.journal.write import redaction_notices
from mossbook.store.protocol import Reader, Writer
from mossbook.text import values
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_BATCH = 2_000  # lines to a transaction; a change is never split


class ReplayedSpaces:
    def __init__(self, notices: list[str]) -> None:
        self.ids: dict[str, str] = {}  # the export's -> this store's
        self._notices = notices
        self._up_to_date: set[str] = set()  # for these, a rename or merge is only history

    def meet(self, writer: Writer, spaces: Spaces, space: Space) -> None:
        same = spaces.counterpart(space)
        if same is None or _identity(same) == _identity(self._mapped(space)):
            self._up_to_date.add(space.id)
        same = same or spaces.admit(writer, self._mapped(space))
        self.ids[space.id] = same.id
        for earlier in spaces.all:
            if earlier.merged_into == space.id != same.id:
                spaces.put(writer, replace(earlier, merged_into=same.id))

    def follow(self, writer: Writer, spaces: Spaces, edits: list[SpaceEdit]) -> list[SpaceEdit]:
        """Make the renames and merges that can be made here. Returns those that now hold."""
        ours = [
            SpaceEdit(self._mapped(each.before), self._mapped(each.after))
            for each in edits
            if self.ids.get(each.after.id) == each.after.id
        ]
        return [
            each for each in ours if each.after.id in self._up_to_date or self._make(writer, spaces, each)
        ]

    def _make(self, writer: Writer, spaces: Spaces, edit: SpaceEdit) -> bool:
        before, after = edit.before, edit.after
        current = next(space for space in spaces.all if space.id == after.id)
        if current.owner or _identity(current) != _identity(before) or not _fits(spaces, after):
            self._notices.append(
                f"The space {current.name!r} was renamed or merged in the exported store, "
                "which does not fit the spaces here, so it was left as it is."
            )
            return False
        aliases = [*after.aliases, *(each for each in current.aliases if each not in before.aliases)]
        spaces.put(writer, replace(after, owner=None, aliases=list(dict.fromkeys(aliases))))
        return True

    def _mapped(self, space: Space) -> Space:
        return replace(space, merged_into=self.ids.get(space.merged_into or "", space.merged_into))


def _identity(space: Space) -> tuple[str, str | None]:
    return space.name, space.merged_into


def _fits(spaces: Spaces, space: Space) -> bool:
    """Its name is not another's, and it is not merged into a part of itself."""
    root, target = spaces.root_of(space.id), space.merged_into
    if target and (target not in spaces.reachable or spaces.root_of(target) in (root, *_personal(spaces))):
        return False
    return space.name != GLOBAL and spaces.named(space.name) in (None, root)


def _personal(spaces: Spaces) -> list[Space]:
    return [space for space in spaces.all if space.owner]


class Withdrawn:
    """Their histories have parted from the export's, so each gets one new version: its last state there."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[Revision, Revision]] = {}
        self._undoes_a_group: dict[str | None, bool] = {None: False}  # by change

    def claims(self, reader: Reader, exported: Revision, current: Revision) -> bool:
        """Whether this is the state that an undo took back, or a later one."""
        if current.memory.id in self._found or self._was_undone(reader, exported, current):
            self._found[current.memory.id] = current, exported
        return current.memory.id in self._found

    def returning(self) -> list[tuple[Revision, Revision]]:
        """Each as it is here, and as the export has it. An export may hold the undo as well."""
        return [pair for pair in self._found.values() if not is_same(*pair)]

    def _was_undone(self, reader: Reader, exported: Revision, current: Revision) -> bool:
        if current.memory.version == 1:
            return False
        if current.change_id not in self._undoes_a_group:
            changes = reader.changes([current.space_id], named=current.change_id)
            self._undoes_a_group[current.change_id] = any(is_id(each.undoes, "grp") for each in changes)
        return self._undoes_a_group[current.change_id] and any(
            is_same(exported, each) for each in reader.history(current.memory.id)[-2:-1]
        )


def is_same(one: Revision, other: Revision) -> bool:
    """A purge on one side may have blanked the reasons of its links."""
    is_one_change = one.change_id is not None and one.change_id == other.change_id
    ignored = {"space", "related"} if is_one_change else {"space"}
    return set(differences(one.memory, other.memory)) <= ignored


@dataclass(slots=True)
class _Replayed:
    """A change with its revisions, or a revision outside the journal."""

    change: Change | None
    revisions: list[Revision] = field(default_factory=list)


_Step = Space | Tombstone | Usage | Lesson | Record | _Replayed


def replay(
    workspace: Workspace, lines: Iterator[tuple[int, Line]], name: str, group: str, tally: Tally
) -> None:
    if workspace.grant:
        raise Forbidden("An export is imported where the store itself can be reached, not with a token.")
    _check_opening(next(lines, (1, {}))[1])
    with workspace.store.reading() as reader:
        was_empty = not any(reader.changes([space.id for space in reader.spaces()]))
    # An empty store becomes a copy. In any other, the import is grouped so that it can be undone.
    replayer, secrets = _Replayer(tally, None if was_empty else group), set[str]()
    for batch in _batches(_steps(_items(lines, name, tally, secrets))):
        with workspace.store.writing() as writer:
            replayer.apply(writer, Spaces(writer.spaces(), None, workspace.home), batch)
    returning = replayer.withdrawn.returning()
    for start in range(0, len(returning), _BATCH):
        with workspace.store.writing() as writer:
            replayer.bring_back(writer, returning[start : start + _BATCH], workspace.now())
    tally.notices += redaction_notices(sorted(secrets))


def _check_opening(line: Line) -> None:
    if line.get("kind") != "mossbook":
        raise InvalidInput("It does not start as `mossbook export` writes. Check --format.")
    if (version := values.whole(line.get("format"), "The export's format", 1, 2**31)) > FORMAT:
        raise InvalidInput(f"It has format {version}, from a newer Mossbook. Upgrade Mossbook to import it.")


def _items(lines: Iterator[tuple[int, Line]], name: str, tally: Tally, secrets: set[str]) -> Iterator[Item]:
    seen, expected, unknown = 1, None, set[str]()
    for number, line in lines:
        if line.get("kind") == "end":
            expected = line.get("lines")
            continue
        seen += 1
        unknown |= unknown_fields(line)
        try:
            yield read_item(line, secrets)
        except InvalidInput as error:
            tally.problem(f"{name}, line {number:,}", error)
    if unknown:
        tally.notice(
            f"This Mossbook does not know the fields {shown(sorted(unknown))}, and left them out. "
            "To keep them, upgrade it and import into a new store."
        )
    if expected != seen:
        tally.stopped(
            name, "The export is cut short or has lost lines. What it holds was imported; export again."
        )


def _steps(items: Iterable[Item]) -> Iterator[_Step]:
    open_change: _Replayed | None = None
    for item in items:
        if (
            open_change
            and open_change.change
            and isinstance(item, Revision)
            and item.change_id == open_change.change.id
        ):
            open_change.revisions.append(item)
            continue
        if open_change:
            yield open_change
        open_change = _Replayed(item) if isinstance(item, Change) else None
        if not isinstance(item, Change):
            yield _Replayed(None, [item]) if isinstance(item, Revision) else item
    if open_change:
        yield open_change


def _batches(steps: Iterable[_Step]) -> Iterator[list[_Step]]:
    batch: list[_Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += 1 + (len(step.revisions) if isinstance(step, _Replayed) else 0)
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    yield batch


class _Replayer:
    def __init__(self, tally: Tally, group: str | None) -> None:
        self._tally, self._group = tally, group
        self._spaces = ReplayedSpaces(tally.notices)
        self._space_ids = self._spaces.ids
        self._purged_there: set[str] = set()
        self._diverged: set[str] = set()
        self.withdrawn = Withdrawn()

    def apply(self, writer: Writer, spaces: Spaces, steps: list[_Step]) -> None:
        for step in steps:
            if isinstance(step, Space):
                self._spaces.meet(writer, spaces, step)
            elif isinstance(step, _Replayed):
                self._replay(writer, spaces, step)
            elif isinstance(step, Usage):
                self._usage(writer, step)
            elif step.space_id in self._space_ids:
                self._keep(writer, replace(step, space_id=self._space_ids[step.space_id]))

    def bring_back(self, writer: Writer, returning: list[tuple[Revision, Revision]], now: datetime) -> None:
        """Each pair is a memory as an undo left it, and as the export has it."""
        current = writer.current([undone.memory.id for undone, _ in returning])
        at = max(now, *(undone.memory.updated_at for undone, _ in returning))
        revisions, left = [], []
        for undone, wanted in returning:
            memory, space_id = wanted.memory, self._space_ids[wanted.space_id]
            holder = writer.with_source_key([space_id], memory.source_key) if memory.source_key else None
            is_untouched = memory.id in current and current[memory.id].key == undone.key
            if not is_untouched or (holder and holder.memory.id != memory.id):
                self._tally.skip(KNOWN)
                continue
            memory = replace(memory, version=undone.memory.version + 1, updated_at=at)
            revisions.append(Revision(memory=memory, space_id=space_id, reason="imported again"))
            left += [undone] if undone.space_id != space_id else []
            self._tally.added += undone.memory.status == "archived"
            self._tally.updated += undone.memory.status != "archived"
        if revisions:
            self._append(writer, _stand_in(*revisions, *left), revisions)

    def _replay(self, writer: Writer, spaces: Spaces, step: _Replayed) -> None:
        change = step.change
        known = writer.current([each.memory.id for each in step.revisions])
        fresh = [
            replace(each, space_id=self._space_ids[each.space_id])
            for each in step.revisions
            if self._follows(writer, spaces, each, known.get(each.memory.id))
        ]
        if change is None and fresh and fresh[0].memory.type not in UNJOURNALLED_TYPES:
            change = _stand_in(fresh[0])
        elif change and list(writer.changes(spaces.reachable, named=change.id)):
            change = _stand_in(*fresh) if fresh else None
        elif change:
            edits = self._spaces.follow(writer, spaces, change.space_edits)
            is_void = len(edits) < len(change.space_edits) or (
                change.operation == "purge" and bool(writer.current(change.memory_ids))
            )
            complete = len(fresh) == len(step.revisions) and not is_void
            change = self._localised(replace(change, space_edits=edits), fresh, complete=complete)
        if change or fresh:
            self._append(writer, change, fresh)
        self._tally.added += sum(each.memory.id not in known for each in fresh)
        self._tally.updated += sum(each.memory.id in known for each in fresh)

    def _append(self, writer: Writer, change: Change | None, revisions: list[Revision]) -> None:
        if change and self._group and revisions:
            change = replace(change, group=self._group)
            self._tally.group = self._group
        record(writer, change, revisions)

    def _localised(self, change: Change, fresh: list[Revision], *, complete: bool) -> Change | None:
        """The change as it happens here: in this store's spaces, and to the memories that it could reach."""
        kept = {each.memory.id for each in fresh}
        touched: dict[str, list[str]] = {}
        for space, ids in change.touched.items():
            if space in self._space_ids and (complete or kept.intersection(ids)):
                touched.setdefault(self._space_ids[space], []).extend(
                    each for each in ids if complete or each in kept
                )
        for each in fresh:
            touched.setdefault(each.space_id, [each.memory.id])
        return replace(change, touched=touched) if touched else None

    def _follows(self, writer: Writer, spaces: Spaces, revision: Revision, current: Revision | None) -> bool:
        """Whether this revision is the next one of its memory here."""
        if (
            current
            and revision.space_id in self._space_ids
            and self.withdrawn.claims(writer, revision, current)
        ):
            return False
        why = self._obstacle(writer, spaces, revision, current)
        if why:
            self._tally.skip(why)
        return not why

    def _obstacle(
        self, writer: Writer, spaces: Spaces, revision: Revision, current: Revision | None
    ) -> str | None:
        memory, space_id = revision.memory, self._space_ids.get(revision.space_id)
        if space_id is None:
            return "its space is missing from the export"
        if current and memory.id not in self._diverged:
            if memory.version > current.memory.version and memory.updated_at >= current.memory.updated_at:
                return None
            # An export of some spaces leaves out the versions that a memory had in others.
            history = writer.history(memory.id)
            has_rival = any(each.memory.version == memory.version for each in history)
            is_known = not has_rival or any(is_same(revision, each) for each in history)
            if memory.version <= current.memory.version and is_known:
                return KNOWN
            self._diverged.add(memory.id)
            self._tally.notice(f"{memory.id} was changed on both sides; this store's version was kept.")
        if current:
            return "changed on both sides"
        members, key = spaces.members(spaces.root_of(space_id)), memory.source_key
        if writer.is_purged(memory.id) or (key and self._is_key_purged_here(writer, members, digest(key))):
            return "purged"
        return KNOWN if key and writer.with_source_key([space_id], key) else None

    def _is_key_purged_here(self, writer: Writer, members: Sequence[str], key_digest: str) -> bool:
        """The export's own tombstones did not stop its memories there, and so do not here."""
        return writer.is_key_purged(members, key_digest) and any(
            each.key_digest == key_digest and each.id not in self._purged_there
            for each in writer.tombstones(members)
        )

    def _usage(self, writer: Writer, usage: Usage) -> None:
        """The larger of each figure, so that importing twice counts nothing twice."""
        if current := writer.current([usage.id]).get(usage.id):
            pairs = {name: (getattr(current.memory, name), usage.values[name]) for name in USAGE_FIELDS}
            larger = {
                name: max((each for each in pair if each is not None), default=None)
                for name, pair in pairs.items()
            }
            writer.set_usage(usage.id, larger)

    def _keep(self, writer: Writer, item: Tombstone | Lesson | Record) -> None:
        if isinstance(item, Lesson):
            writer.put_lesson(item)
        elif isinstance(item, Record):
            is_new = writer.record([item.space_id], item.kind, item.key) is None
            # A piece that was purged there and then made again has both a tombstone and a record.
            own_key = [] if item.key in self._purged_there else [item.key]
            if is_new and not any(map(writer.is_purged, [*item.quotes, *own_key])):
                writer.put_record(item)
        elif writer.current([item.id]):
            self._tally.notice(f"{item.id} was purged in the exported store. Purge it here too if you wish.")
        else:
            self._purged_there.add(item.id)
            writer.put_tombstone(item)


def _stand_in(*revisions: Revision) -> Change:
    """A change for revisions whose own is unreadable, or is here already."""
    touched: dict[str, list[str]] = {}
    for each in revisions:
        touched.setdefault(each.space_id, []).append(each.memory.id)
    memory = revisions[0].memory
    return Change(
        id=new_id("chg"),
        at=memory.updated_at,
        operation="import",
        origin="imported",
        principal=LOCAL_PRINCIPAL,
        touched=touched,
    )
