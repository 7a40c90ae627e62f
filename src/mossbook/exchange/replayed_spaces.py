"""The spaces of an export, as they are found or made in the store that imports it."""

from dataclasses import replace

from mossbook.core.space import GLOBAL, Space, SpaceEdit
from mossbook.store.protocol import Writer
from mossbook.workspace.spaces import Spaces


class ReplayedSpaces:
    def __init__(self, notices: list[str]) -> None:
        self.ids: dict[str, str] = {}  # the export's -> this store's
        self._notices = notices
        self._up_to_date: set[str] = set()  # for these, a rename or merge is only history

    def meet(self, writer: Writer, spaces: Spaces, space: Space) -> None:
        same = spaces.counterpart(space)
        if same is None or _standing(same) == _standing(self._mapped(space)):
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
        if current.owner or _standing(current) != _standing(before) or not _fits(spaces, after):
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


def _standing(space: Space) -> tuple[str, str | None]:
    return space.name, space.merged_into


def _fits(spaces: Spaces, space: Space) -> bool:
    """Its name is not another's, and it is not merged into a part of itself."""
    root, target = spaces.root_of(space.id), space.merged_into
    if target and (target not in spaces.reachable or spaces.root_of(target) in (root, *_personal(spaces))):
        return False
    return space.name != GLOBAL and spaces.named(space.name) in (None, root)


def _personal(spaces: Spaces) -> list[Space]:
    return [space for space in spaces.all if space.owner]
