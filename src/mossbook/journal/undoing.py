"""Undo appends the opposite change. It is allowed while things still are as the change left them."""

from dataclasses import replace

from mossbook.core.errors import Conflict
from mossbook.core.history import Change, Revision
from mossbook.core.memory import differences
from mossbook.core.space import SpaceEdit
from mossbook.journal.edit import Edit, editing
from mossbook.journal.reading import changes_named
from mossbook.journal.remembering import embed_written
from mossbook.workspace.workspace import Workspace


def undo(workspace: Workspace, change_id: object) -> Change:
    """Undo one change, or every change of a group."""
    with workspace.reading() as (reader, spaces):
        changes = changes_named(reader, spaces, change_id)
    name = changes[0].group if changes[0].group and changes[0].group == change_id else changes[0].id
    if any(change.operation == "purge" for change in changes):
        raise Conflict(f"{name} is a purge, which cannot be undone: the text is gone.")
    with editing(workspace, "undo", undoes=name) as edit:
        for first, last in _spans(edit, name, changes):
            _revert(edit, name, first, last)
        for change in reversed(changes):
            for space_edit in change.space_edits:
                _revert_space(edit, name, space_edit)
    if edit.change is None:
        raise Conflict(
            f"Undoing {name} would change nothing: what it did is archived, purged or reversed already."
        )
    embed_written(workspace, edit)
    return edit.change


def _spans(edit: Edit, name: str, changes: list[Change]) -> list[tuple[Revision, Revision]]:
    """For each memory, the first and last revisions that these changes made."""
    spans: dict[str, tuple[Revision, Revision]] = {}
    for change in changes:
        for revision in edit.writer.revisions_of(change.id):
            first, last = spans.get(revision.memory.id, (revision, None))
            if last and last.memory.version != revision.memory.version - 1:
                raise Conflict(f"Cannot undo {name}: another change altered {first.memory.id} while it ran.")
            spans[revision.memory.id] = (first, revision)
    purged = [each for change in changes for each in change.memory_ids if each not in spans]
    # A batch of new memories can be withdrawn without its purged ones; anything else would be half undone.
    if purged and any(first.memory.version > 1 for first, _ in spans.values()):
        raise Conflict(
            f"Cannot undo {name}: {purged[0]} was purged since. Edit or restore the others instead."
        )
    return list(spans.values())


def _revert(edit: Edit, name: str, first: Revision, last: Revision) -> None:
    memory_id = first.memory.id
    current = edit.writer.current([memory_id])[memory_id]
    if current.space_id not in edit.spaces.reachable:
        raise Conflict(f"Cannot undo {name}: it changed a memory that is not yours to change.")
    if differing := differences(last.memory, current.memory):
        if current.reason == _reason(name):
            raise Conflict(f"{name} was undone already, by {current.change_id}. Undo that to redo it.")
        raise Conflict(
            f"Cannot undo {name}: the later change {current.change_id} stands on it, having changed "
            f"{', '.join(differing)} of {memory_id}. Undo that first."
        )
    edit.adopt(current)
    earlier = [each for each in edit.writer.history(memory_id) if each.memory.version < first.memory.version]
    if not earlier:
        # Nothing is deleted but by a purge. The key is given up, so that its source can be imported again.
        edit.revise(replace(current.memory, status="archived", source_key=None), _reason(name))
    else:
        edit.revise(earlier[-1].memory, _reason(name))


def _reason(name: str) -> str:
    return f"undo of {name}"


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
