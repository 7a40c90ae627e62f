"""Another store's ids as this one knows them.

Two stores that each made a space for one project, or a memory for one source key, gave it two ids. Each
keeps its own, and notes the other as an alias.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from mossbook.core.history import Change, Revision
from mossbook.core.ids import MEMORY_ID
from mossbook.core.records import WHOLE_STORE, Record, RecordKind
from mossbook.core.space import GLOBAL, Space, SpaceEdit
from mossbook.journal.lineage import Event
from mossbook.store.protocol import Reader, Writer
from mossbook.workspace.spaces import Spaces, repositories_of
from mossbook.workspace.workspace import id_here


class MemoryAliases:
    """Within one transaction."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._spaces = reader, [each.id for each in reader.spaces()]
        self._are_any = reader.has_records(self._spaces, RecordKind.ALIAS)
        self._known: dict[str, str] = {}

    def __call__(self, memory_id: str) -> str:
        if not self._are_any:
            return memory_id
        if memory_id not in self._known:
            self._known[memory_id] = id_here(self._reader, self._spaces, memory_id)
        return self._known[memory_id]

    def add(self, writer: Writer, space_id: str, alias: str, memory_id: str, now: datetime) -> None:
        record = Record(space_id=space_id, kind=RecordKind.ALIAS, key=alias, value=memory_id, updated_at=now)
        writer.put_record(record, as_given=True)
        self._spaces, self._are_any, self._known = list({*self._spaces, space_id}), True, {}

    def in_text(self, text: str) -> str:
        return MEMORY_ID.sub(lambda found: self(found[0]), text) if self._are_any else text

    def in_data(self, value: Any) -> Any:
        return json.loads(self.in_text(json.dumps(value))) if self._are_any else value

    def in_revision(self, revision: Revision) -> Revision:
        """What people wrote stays as it is: an alias finds its memory too."""
        if not self._are_any:
            return revision
        memory = revision.memory
        known = replace(
            memory,
            id=self(memory.id),
            related=[replace(link, id=self(link.id)) for link in memory.related],
            superseded_by=memory.superseded_by and self(memory.superseded_by),
            source_key=memory.source_key and self.in_text(memory.source_key),
        )
        return replace(revision, memory=known)

    def in_event(self, event: Event) -> Event:
        if not self._are_any:
            return event
        sets = tuple(self.in_text(each) if each.startswith("related/") else each for each in event.sets)
        return replace(event, revision=self.in_revision(event.revision), sets=sets)


class SpaceAliases:
    """For one file."""

    def __init__(self, notice: Callable[[str], None], is_left_out: Callable[[Space], bool]) -> None:
        self.ids: dict[str, str] = {}  # the other store's -> this one's
        self.left_out: set[str] = set()
        self._notice, self._is_left_out = notice, is_left_out
        self._up_to_date: set[str] = set()  # for these, a rename or merge is only history

    def meet(self, writer: Writer, spaces: Spaces, theirs: Sequence[Space], now: datetime) -> None:
        """Spaces that are two there are two here, so the surest matches are made first."""
        noted = {each.key: each.value for each in writer.records([WHOLE_STORE], RecordKind.SPACE_ALIAS)}
        matched: dict[str, Space] = {}
        for is_same in (lambda one, other: other.id in (one.id, noted.get(one.id)), *_MATCHES):
            for space in theirs:
                taken = {each.id for each in matched.values()}
                fitting = (each for each in spaces.all if is_same(space, each))
                if space.id not in matched and (
                    same := next((e for e in fitting if e.id not in taken), None)
                ):
                    matched[space.id] = same
        for space in theirs:
            if any(map(self._is_left_out, filter(None, (space, matched.get(space.id))))):
                self.left_out.add(space.id)
            else:
                self.ids[space.id] = matched.get(space.id, space).id
        for space in (each for each in theirs if each.id in self.ids):
            self._take(writer, spaces, self._mapped(space), matched.get(space.id))
            if self.ids[space.id] not in (space.id, noted.get(space.id)):
                kind, own = RecordKind.SPACE_ALIAS, self.ids[space.id]
                writer.put_record(
                    Record(space_id=WHOLE_STORE, kind=kind, key=space.id, value=own, updated_at=now)
                )

    def _take(self, writer: Writer, spaces: Spaces, space: Space, same: Space | None) -> None:
        if same is None or _identity(same) == _identity(space):
            self._up_to_date.add(space.id)
        claimed = {alias for each in spaces.all for alias in each.aliases}
        if same is None:
            spaces.admit(writer, space)
        elif new := [each for each in repositories_of(space) if each not in claimed]:
            spaces.put(writer, replace(same, aliases=same.aliases + new))

    def follow(self, writer: Writer, spaces: Spaces, change: Change) -> list[SpaceEdit]:
        """Make the renames and merges that can be made here. Returns those that now hold."""
        ours = [
            SpaceEdit(self._mapped(each.before), self._mapped(each.after))
            for each in change.space_edits
            if each.after.id in self.ids
        ]
        return [
            each
            for each in ours
            if each.after.id in self._up_to_date
            or (_is_latest(writer, spaces, change, each) and self._make(writer, spaces, each))
        ]

    def _make(self, writer: Writer, spaces: Spaces, edit: SpaceEdit) -> bool:
        before, after = edit.before, edit.after
        known = {each.id: each for each in spaces.all}
        current, target = known[after.id], known.get(after.merged_into or "")
        if before.name == after.name:
            wanted = replace(current, merged_into=after.merged_into)
            if target and target.merged_into == current.id:  # each was merged into the other: one must stay
                if target.name < current.name:
                    return False
                spaces.put(writer, replace(target, merged_into=None))
        else:
            aliases = [*after.aliases, *(each for each in current.aliases if each not in before.aliases)]
            aliases += [f"name:{current.name.casefold()}"] * (current.name != before.name)
            wanted = replace(current, name=after.name, aliases=list(dict.fromkeys(aliases)))
        if current.owner or not _fits(spaces, current, wanted):
            self._notice(
                f"The space {current.name!r} was renamed or merged in the other store, "
                "which does not fit the spaces here, so it was left as it is."
            )
            return False
        spaces.put(writer, wanted)
        return True

    def _mapped(self, space: Space) -> Space:
        target = self.ids.get(space.merged_into or "", space.merged_into)
        return replace(space, id=self.ids.get(space.id, space.id), merged_into=target)


def _names(space: Space) -> set[str]:
    return {f"name:{space.name.casefold()}", *space.aliases}


def _may_be_one(one: Space, other: Space) -> bool:
    """Two repositories that share a name are still two projects."""
    return not (one.owner or other.owner or (repositories_of(one) and repositories_of(other)))


_MATCHES: tuple[Callable[[Space, Space], bool], ...] = (
    lambda one, other: one.owner is not None and one.owner == other.owner,
    lambda one, other: not {*repositories_of(one)}.isdisjoint(other.aliases),
    lambda one, other: _may_be_one(one, other) and one.name.casefold() == other.name.casefold(),
    lambda one, other: _may_be_one(one, other) and not _names(one).isdisjoint(_names(other)),
)


def _identity(space: Space) -> tuple[str, str | None]:
    return space.name, space.merged_into


def _is_latest(reader: Reader, spaces: Spaces, change: Change, edit: SpaceEdit) -> bool:
    """Of two renames of a space, or two merges, the later holds. An edit is dated after those it follows."""

    def subject(each: SpaceEdit) -> tuple[str, bool]:
        return each.after.id, each.before.name == each.after.name

    current = next(each for each in spaces.all if each.id == edit.after.id)
    follows = _identity(current) == _identity(edit.before)
    return all(
        (each.at, each.id) < (change.at, change.id) or (follows and each.at == change.at)
        for each in reader.changes([current.id], of_spaces=True)
        if subject(edit) in map(subject, each.space_edits)
    )


def _fits(spaces: Spaces, current: Space, wanted: Space) -> bool:
    """Its name is not another's, and it is not merged into a part of itself."""
    if wanted.name != current.name:
        return wanted.name != GLOBAL and spaces.named(wanted.name) in (None, spaces.root_of(current.id))
    known, above, seen = {each.id: each for each in spaces.all}, wanted.merged_into, {current.id}
    while above:
        if above in seen or above not in known or known[above].owner:
            return False
        seen.add(above)
        above = known[above].merged_into
    return True
