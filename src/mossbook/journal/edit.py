"""The one write path. An edit stages new states of memories, and commits them as one change."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

from mossbook.core.errors import Conflict, Forbidden, InvalidInput
from mossbook.core.history import Change, Revision
from mossbook.core.ids import new_id
from mossbook.core.memory import UNJOURNALLED_TYPES, Link, Memory, changed, differences
from mossbook.core.space import GLOBAL, Space, SpaceEdit
from mossbook.journal.on_write import weave
from mossbook.recall.code import note_written
from mossbook.recall.index import INDEX_VERSION, UNINDEXED, index_entry, kept_entries
from mossbook.store.index import IndexEntry
from mossbook.store.protocol import Writer
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find_readable


@dataclass(slots=True, eq=False, repr=False)
class _Staged:
    memory: Memory
    space_id: str
    reason: str | None
    base: Revision | None
    entry: IndexEntry | None = None


class Edit:
    """Memories given to it must have had their fields checked. After the commit, `change` and `written`
    say what was done; both are empty when nothing differed."""

    def __init__(self, workspace: Workspace, writer: Writer, spaces: Spaces, draft: Change) -> None:
        self.workspace = workspace
        self.writer, self.spaces, self.now = writer, spaces, draft.at
        self._draft = draft
        self._staged: dict[str, _Staged] = {}
        self._read: dict[str, Revision] = {}
        self.change: Change | None = None
        self.written: dict[str, Revision] = {}
        self.finally_do: Callable[[], None] = lambda: None  # within the transaction, once keys are known

    def get(self, given: object) -> Memory:
        """A memory that this workspace may change, as the edit has left it so far."""
        if isinstance(given, str) and given in self._staged:
            return self._staged[given].memory
        memory = find_readable(self.workspace, self.writer, self.spaces, given)
        if memory.origin == "bank" and self.workspace.bank_indexes:
            place = f"{memory.extra['file']}, line {memory.extra['lines'][0]}"
            raise InvalidInput(f"{memory.id} is a section of a file in the bank. Edit {place}.")
        if memory.space == GLOBAL:
            self.writer.hold(self.spaces.in_scope)
        found = self.writer.current([memory.id])[memory.id]
        if found.space_id not in self.spaces.in_scope:
            raise InvalidInput(
                f"{memory.id} is in the space {memory.space!r}, not {self.spaces.current_name!r}. "
                f"Work in that space to change it (`--space {memory.space}`)."
            )
        return self.latest(self.adopt(found))

    def is_staged(self, memory_id: str) -> bool:
        return memory_id in self._staged

    def latest(self, memory: Memory) -> Memory:
        return self._staged[memory.id].memory if memory.id in self._staged else memory

    def adopt(self, current: Revision) -> Memory:
        """Accept a current revision, read in this transaction, as one that may be revised."""
        self._read[current.memory.id] = current
        return current.memory

    def create(self, memory: Memory, reason: str | None = None, entry: IndexEntry | None = None) -> Memory:
        """Stage a new memory, in the space that it names or else the current one."""
        space = self.spaces.ensure(self.writer, memory.space or None)
        if memory.related or memory.space != space.name:
            memory = changed(memory, space=space.name, related=self.resolved(memory))
        self._staged[memory.id] = _Staged(memory, space.id, reason, None, entry)
        return memory

    def revise(self, memory: Memory, reason: str | None = None) -> None:
        """Stage a new state of a memory that came from `get`, `adopt` or `create`."""
        earlier = self._staged.get(memory.id)
        base = earlier.base if earlier else self._read[memory.id]
        if (
            base
            and base.memory.type != memory.type
            and {base.memory.type, memory.type} & {*UNJOURNALLED_TYPES}
        ):
            raise InvalidInput(
                f"A {base.memory.type} cannot become a {memory.type}. Store a new memory instead."
            )
        space = self.spaces.ensure(self.writer, memory.space)
        space_id = base.space_id if base and space.name == base.memory.space else space.id
        reason = reason or (earlier.reason if earlier else None)
        memory = memory if memory.space == space.name else changed(memory, space=space.name)
        self._staged[memory.id] = _Staged(memory, space_id, reason, base)

    def resolved(self, memory: Memory, known: list[Link] | None = None) -> list[Link]:
        """The memory's links, each to a whole id that exists. `known` ones are not checked again."""
        exempt = {link.id for link in known or []}
        links: dict[tuple[str, str | None], Link] = {}
        for link in memory.related:
            is_known = link.id in exempt or link.id in self._staged
            target = (
                link.id if is_known else find_readable(self.workspace, self.writer, self.spaces, link.id).id
            )
            if target == memory.id:
                raise InvalidInput(f"{memory.id} cannot link to itself. Remove that link.")
            links[target, link.relation] = replace(link, id=target)
        return list(links.values())

    def alter_space(self, before: Space, after: Space) -> None:
        self.workspace.require("admin")
        if self.workspace.grant and self.workspace.grant.spaces:  # it could not tell which names are free
            raise Forbidden("Renaming and merging spaces needs a token for every space.")
        # Between stores the later edit holds, so it must be later whatever the clocks say.
        earlier = self.writer.changes([after.id], of_spaces=True)
        self.now = max([self.now, *(each.at + timedelta(microseconds=1) for each in earlier)])
        self.spaces.put(self.writer, after)
        self._draft.space_edits.append(SpaceEdit(before, after))
        self.mention(after.id)

    def mention(self, space_id: str, *memory_ids: str) -> None:
        """Have the change name something that it leaves no revision of."""
        self._draft.touched.setdefault(space_id, []).extend(memory_ids)

    def committed(self) -> Change:
        """The change, for an operation that always makes one."""
        assert self.change is not None
        return self.change

    def commit(self) -> None:
        if not self._draft.undoes:  # an undo puts back exactly what was there
            steps = [(each.base.memory if each.base else None, each.memory) for each in self._staged.values()]
            weave(self, self._draft.operation, steps)
        staged = self._differing()
        # A clock that steps back must not put a version before the one that it replaces.
        at = max([self.now.astimezone(UTC), *(each.base.memory.updated_at for each in staged if each.base)])
        journalled = [each for each in staged if each.memory.type not in UNJOURNALLED_TYPES]
        for each in journalled:
            self._check_source_key(each)
            for space_id in {each.space_id, each.base.space_id if each.base else each.space_id}:
                self.mention(space_id, each.memory.id)
        if self._draft.touched:
            self.change = replace(
                self._draft, at=at, reason=next((each.reason for each in journalled if each.reason), None)
            )
            self._append(self.change, journalled, at)
        if len(journalled) < len(staged):
            self._append(None, [each for each in staged if each.memory.type in UNJOURNALLED_TYPES], at)

    def _differing(self) -> list[_Staged]:
        """What is to be written. A text that stays as it was is not analysed again."""
        staged, alike = [], {}
        for each in self._staged.values():
            if each.base:
                if not (differing := differences(each.base.memory, each.memory)):
                    continue
                if UNINDEXED.issuperset(differing):
                    alike[each.base.key] = each
            staged.append(each)
        for key, entry in kept_entries(self.writer, list(alike)).items():
            alike[key].entry = entry
        return staged

    def _append(self, change: Change | None, staged: list[_Staged], at: datetime) -> None:
        revisions = [
            Revision(
                memory=changed(
                    each.memory, version=each.base.memory.version + 1 if each.base else 1, updated_at=at
                ),
                space_id=each.space_id,
                reason=each.reason,
                change_id=change.id if change else None,
            )
            for each in staged
        ]
        keys = record(self.writer, change, revisions, [each.entry for each in staged])
        for key, revision in zip(keys, revisions, strict=True):
            object.__setattr__(revision, "key", key)  # nobody else holds it yet
            self.written[revision.memory.id] = revision

    def _check_source_key(self, staged: _Staged) -> None:
        key, base = staged.memory.source_key, staged.base
        if not key or not base or (base.space_id, base.memory.source_key) == (staged.space_id, key):
            return
        holder = self.writer.with_source_key(self.spaces.members(self.spaces.root_of(staged.space_id)), key)
        if holder and holder.memory.id != staged.memory.id:
            raise Conflict(
                f"{holder.memory.id} now has the source_key of {staged.memory.id}. Change its key first."
            )


def record(
    writer: Writer,
    change: Change | None,
    revisions: Sequence[Revision],
    entries: Sequence[IndexEntry | None] = (),
) -> list[int]:
    """Journal and index finished revisions: an edit's, or an export's, with their own versions and times."""
    indexed = [(each, entry or index_entry(each.memory)) for each, entry in zip_longest(revisions, entries)]
    return writer.append(change, indexed, INDEX_VERSION)


@contextmanager
def editing(
    workspace: Workspace,
    operation: str,
    *,
    group: str | None = None,
    undoes: str | None = None,
    within: Sequence[str] | None = None,
) -> Iterator[Edit]:
    """All or nothing, and durable once the block has ended. See `Workspace.writing` for `within`."""
    is_job = group or undoes
    with uncollected() if is_job else nullcontext(), workspace.writing(within=within) as (writer, spaces):
        edit = begin(workspace, writer, spaces, operation, group=group, undoes=undoes)
        yield edit
        edit.commit()
        edit.finally_do()
    note_written(workspace, edit.written.values())


@contextmanager
def uncollected() -> Iterator[None]:
    """For one batch of a long job, whose many short-lived objects the cycle collector would scan in vain."""
    was_enabled = gc.isenabled()
    if was_enabled:  # otherwise another thread may be about to turn it back on, and this would undo that
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def begin(
    workspace: Workspace,
    writer: Writer,
    spaces: Spaces,
    operation: str,
    *,
    group: str | None = None,
    undoes: str | None = None,
) -> Edit:
    """An edit inside a transaction that has more to do. The caller commits it."""
    draft = Change(
        id=new_id("chg"),
        at=workspace.now(),
        operation=operation,
        origin=workspace.origin,
        principal=_actor(workspace),
        group=group,
        undoes=undoes,
    )
    return Edit(workspace, writer, spaces, draft)


def _actor(workspace: Workspace) -> str:
    """The person, and which of their tokens acted where that has a name of its own."""
    person, grant = workspace.principal, workspace.grant
    return f"{person} ({grant.name})" if grant and grant.name != person else person
