"""Listing, renaming and merging spaces. Neither change rewrites a memory, so both are instant."""

from dataclasses import dataclass, replace

from mossbook.core.errors import InvalidInput
from mossbook.core.history import Change
from mossbook.core.memory import Selection
from mossbook.core.plain import Plain
from mossbook.core.space import GLOBAL, Space
from mossbook.journal.edit import Edit, editing
from mossbook.workspace.spaces import space_name
from mossbook.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class SpaceInfo(Plain):
    id: str
    name: str
    aliases: list[str]
    memories: int
    current: bool


def list_spaces(workspace: Workspace) -> list[SpaceInfo]:
    with workspace.reading() as (reader, spaces):
        listed = []
        for root in spaces.roots():
            members = spaces.members(root)
            merged = [space for space in spaces.all if space.id in members and space is not root]
            aliases = root.aliases + [
                alias for each in merged for alias in (f"name:{each.name}", *each.aliases)
            ]
            count = reader.count(Selection(spaces=members, now=workspace.now()))
            listed.append(SpaceInfo(root.id, root.name, aliases, count, root == spaces.current))
        return sorted(listed, key=lambda space: space.name.casefold())


def rename_space(workspace: Workspace, name: object, new_name: object) -> Change:
    """The old name stays as an alias, so settings that use it keep working."""
    wanted = space_name(new_name)
    with editing(workspace, "rename_space") as edit:
        space = _project_space(edit, name)
        holder = edit.spaces.named(wanted)
        if wanted in (GLOBAL, space.name) or holder not in (None, space):
            raise InvalidInput(f"The name {wanted!r} is taken. Choose another, or merge the two spaces.")
        aliases = list(dict.fromkeys([*space.aliases, f"name:{space.name.casefold()}"]))
        edit.alter_space(space, replace(space, name=wanted, aliases=aliases))
    return edit.committed()


def merge_spaces(workspace: Workspace, name: object, into: object) -> Change:
    with editing(workspace, "merge_spaces") as edit:
        source, target = _project_space(edit, name), _project_space(edit, into)
        if source == target:
            raise InvalidInput(f"Both names lead to the space {source.name!r}. Name two different spaces.")
        edit.alter_space(source, replace(source, merged_into=target.id))
        edit.mention(target.id)
    return edit.committed()


def _project_space(edit: Edit, name: object) -> Space:
    if space_name(name) == GLOBAL or (space := edit.spaces.require(space_name(name))).owner:
        raise InvalidInput(
            "`global` is a person's own, and cannot be renamed or merged. Move memories one by one."
        )
    return space
