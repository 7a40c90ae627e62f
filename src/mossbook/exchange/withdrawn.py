"""Memories of an export that were imported and then taken back with undo. Importing again returns them."""

from mossbook.core.history import Revision
from mossbook.core.ids import is_id
from mossbook.core.memory import differences
from mossbook.store.protocol import Reader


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
