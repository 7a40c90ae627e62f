"""Undo appends the opposite change. It is allowed while things still are as the change left them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from mossbook.core.errors import Conflict
from mossbook.core.history import Change, Revision
from mossbook.core.ids import is_id, new_id
from mossbook.core.memory import Memory, changed, differences
from mossbook.core.space import SpaceEdit
from mossbook.journal.edit import Edit, editing
from mossbook.journal.history import changes_named
from mossbook.journal.write import embed_written
from mossbook.store.protocol import Reader
from mossbook.text.display import counted
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_BATCH = 2_000  # memories to a transaction; a change is never split
_UNDONE = "undone already"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Span:
    """What some changes did to one memory."""

    before: Memory | None  # None when they made it
    made: list[Memory]
    current: Revision
    is_interrupted: bool  # another change came between theirs


def undo(workspace: Workspace, change_id: object) -> tuple[Change, list[str]]:
    """Undo one change, or every change of a group. The notices say what was passed over.

    A large group is checked whole and then undone in batches, which form a group of their own. The last
    batch is returned. If that is interrupted, undoing the group again finishes it.
    """
    with workspace.reading() as (reader, spaces):
        undoing = _Undoing(changes_named(reader, spaces, change_id), change_id)
        begun_in = undoing.check(reader, spaces)
    batches = list(undoing.batches())
    group = begun_in or (new_id("grp") if len(batches) > 1 else None)
    undone = None
    for batch in batches:
        with editing(workspace, "undo", undoes=undoing.name, group=group) as edit:
            undoing.revert(edit, batch)
        undone = edit.change or undone
        if any(each.memory.status != "archived" for each in edit.written.values()):
            embed_written(workspace, edit)
    if undone is None:
        raise Conflict(
            f"Undoing {undoing.name} would change nothing: it is archived, purged or reversed already."
        )
    return undone, undoing.notices()


def obstacle(reader: Reader, spaces: Spaces, changes: list[Change], name: str) -> str | None:
    """Why undoing these would be refused, if it would. It reads the history of each of their memories."""
    undoing = _Undoing(changes, name)
    try:
        undoing.check(reader, spaces)
    except Conflict as error:
        return str(error)
    is_left = undoing.is_left or any(each.space_edits for each in changes)
    return None if is_left else "There is nothing left to undo."


class _Undoing:
    def __init__(self, changes: list[Change], given: object) -> None:
        first = changes[0]
        self.name = first.group if first.group and first.group == given else first.id
        self._changes, self._ids = changes, {each.id for each in changes}
        self._reason = f"undo of {self.name}"
        self._whole: str | None = None  # the group, if this is one of several batches
        self._is_bulk = False  # its memories stand alone, so it can be undone without some
        self.passed_over = Counter[str]()
        self.is_left = False  # after `check`: some memory would change

    def notices(self) -> list[str]:
        said = [f"Passed over {counted(count, 'memory')}: {why}." for why, count in self.passed_over.items()]
        if self._whole:
            said.append(f"That was only a part of {self._whole}. Undo that to take back the rest.")
        return said

    def check(self, reader: Reader, spaces: Spaces) -> str | None:
        """Refuse what cannot be undone whole. Returns the group of any undo that stopped midway."""
        if any(change.operation == "purge" for change in self._changes):
            raise Conflict(f"{self.name} is a purge, which cannot be undone: the text is gone.")
        self._is_bulk = self._reverses_a_job(reader, spaces)
        group = self._changes[0].group
        if group and group != self.name and len(list(reader.changes(spaces.reachable, named=group))) > 1:
            self._whole = group
        purged = undone_by = None
        # Most of an import is as it was made, and can be withdrawn without being read first.
        fresh = {
            each.id: reader.unrevised(spaces.reachable, each.id) for each in self._changes if self._is_bulk
        }
        is_left, revises = any(fresh.values()), False
        for memory_id, span in self._spans(reader, self._changes, fresh):
            if span is None:
                purged = memory_id
            elif not self._why_not(span, spaces):
                is_left, revises = True, revises or span.before is not None
            elif span.current.reason == self._reason:
                undone_by = span.current.change_id
        # New memories can be withdrawn without the purged ones; anything else would be half undone.
        if purged and revises and not self._is_bulk:
            raise Conflict(
                f"Cannot undo {self.name}: {purged} was purged since. Edit or unarchive the others instead."
            )
        earlier = next(reader.changes(spaces.reachable, named=undone_by), None) if undone_by else None
        if earlier and not is_left:
            raise Conflict(
                f"{self.name} was undone already, by {earlier.group or earlier.id}. Undo that to redo it."
            )
        self.is_left = is_left
        return earlier.group if earlier else None

    def _reverses_a_job(self, reader: Reader, spaces: Spaces) -> bool:
        """Whether this is a group or a batch of an import, or at any remove the undo of one."""
        change, seen = self._changes[0], set()
        while change.undoes and not is_id(change.undoes, "grp") and change.id not in seen:
            seen.add(change.id)
            change = next(reader.changes(spaces.reachable, named=change.undoes), change)
        return is_id(self.name, "grp") or is_id(change.undoes, "grp") or change.operation == "import"

    def batches(self) -> Iterator[list[Change]]:
        """Oldest first. An edit to a space can fail at the last moment, so those go all or nothing."""
        can_split = not any(change.space_edits for change in self._changes)
        batch: list[Change] = []
        size = 0
        for change in self._changes:
            if can_split and size >= _BATCH:
                yield batch
                batch, size = [], 0
            batch.append(change)
            size += len(change.memory_ids)
        yield batch

    def revert(self, edit: Edit, changes: list[Change]) -> None:
        for _, span in self._spans(edit.writer, changes, {}):
            if why := self._why_not(span, edit.spaces) if span else "purged":
                self.passed_over[why] += 1
            elif span:
                # Nothing is deleted but by a purge. The key is given up, so that it can be imported again.
                withdrawn = changed(edit.adopt(span.current), status="archived", source_key=None)
                edit.revise(span.before or withdrawn, self._reason)
        for change in reversed(changes):
            for space_edit in change.space_edits:
                _revert_space(edit, self.name, space_edit)

    def _spans(
        self, reader: Reader, changes: list[Change], left_out: Mapping[str, set[str]]
    ) -> Iterator[tuple[str, _Span | None]]:
        """Each memory once, with the first change that touched it. None stands for a purged one."""
        for change in changes:
            ids = [each for each in change.memory_ids if each not in left_out.get(change.id, ())]
            latest = reader.current(ids) if self._is_bulk else {}
            for memory_id in ids:
                only = latest.get(memory_id)  # most of an import has one version, and needs no further query
                if only and only.memory.version == 1 and only.change_id == change.id:
                    yield memory_id, _Span(None, [only.memory], only, is_interrupted=False)
                    continue
                history = reader.history(memory_id)
                made = [index for index, each in enumerate(history) if each.change_id in self._ids]
                if not made:
                    yield memory_id, None
                elif history[made[0]].change_id == change.id:
                    before = history[made[0] - 1].memory if made[0] else None
                    states = [history[index].memory for index in made]
                    known = [*states, *filter(None, [before])]
                    between = (
                        each.memory for each in history[made[0] : made[-1]] if each.change_id not in self._ids
                    )
                    is_interrupted = not all(_is_among(each, known) for each in between)
                    yield memory_id, _Span(before, states, history[-1], is_interrupted)

    def _why_not(self, span: _Span, spaces: Spaces) -> str | None:
        """Why a memory is passed over, if it is."""
        current, memory = span.current, span.current.memory
        if current.space_id not in spaces.reachable:
            raise Conflict(f"Cannot undo {self.name}: it changed a memory that is not yours to change.")
        differing = differences(span.made[-1], memory)
        if differing and current.reason == self._reason:
            return _UNDONE
        if differing and self._is_bulk:
            if span.before and {*differences(span.before, memory)} <= {"source_key"}:
                return _UNDONE
            if memory.status == "archived":
                return _UNDONE if (current.reason or "").startswith("undo of ") else "archived already"
        if span.is_interrupted:
            raise Conflict(f"Cannot undo {self.name}: another change altered {memory.id} while it ran.")
        # Undoing a later batch by itself leaves a memory as an earlier one made it.
        if not _is_among(memory, span.made):
            raise Conflict(
                f"Cannot undo {self.name}: the later change {current.change_id} stands on it, having changed "
                f"{', '.join(differing)} of {memory.id}. Undo that first."
            )
        return None


def _is_among(memory: Memory, states: list[Memory]) -> bool:
    return any(not differences(each, memory) for each in states)


def _revert_space(edit: Edit, name: str, space_edit: SpaceEdit) -> None:
    before, after = space_edit.before, space_edit.after
    current = next(space for space in edit.spaces.all if space.id == after.id)
    holder = edit.spaces.named(before.name)
    is_taken = holder is not None and holder.id != edit.spaces.root_of(current.id).id
    makes_loop = before.merged_into is not None and edit.spaces.root_of(before.merged_into).id == current.id
    if (current.name, current.merged_into) != (after.name, after.merged_into) or is_taken or makes_loop:
        raise Conflict(
            f"Cannot undo {name}: the space {current.name!r} was renamed or merged since. Undo that first."
        )
    aliases = [*before.aliases, *(alias for alias in current.aliases if alias not in after.aliases)]
    edit.alter_space(current, replace(before, aliases=aliases))
