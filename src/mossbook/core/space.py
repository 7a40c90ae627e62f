"""A space, which is one project's memories or one person's own, and what a token allows in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mossbook.core.plain import Plain

GLOBAL = "global"
DEFAULT = "default"
LOCAL_PRINCIPAL = "local"
ERASED = "erased:"  # begins the owner of what was an end user's space. It holds only tombstones

ROLES = ("read", "write", "admin")  # each includes those before it


@dataclass(frozen=True, slots=True, kw_only=True)
class Space(Plain):
    id: str
    name: str
    aliases: list[str] = field(default_factory=list)  # `remote:`, `git:` and earlier `name:` identities
    owner: str | None = None  # the principal whose `global` this is
    merged_into: str | None = None  # a merged space keeps its rows and is read as part of the other


@dataclass(frozen=True, slots=True)
class SpaceEdit(Plain):
    before: Space
    after: Space

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "SpaceEdit":
        return cls(Space(**data["before"]), Space(**data["after"]))


def is_erased(space: Space) -> bool:
    return bool(space.owner and space.owner.startswith(ERASED))


def merged_roots(spaces: Iterable[Space]) -> dict[str, Space]:
    """For each space's id, the space that it is read as: itself, or the one that it was merged into."""
    by_id = {space.id: space for space in spaces}
    roots = {}
    for space in by_id.values():
        root, seen = space, {space.id}
        while root.merged_into in by_id and root.merged_into not in seen:
            root = by_id[root.merged_into]
            seen.add(root.id)
        roots[space.id] = root
    return roots


@dataclass(frozen=True, slots=True)
class Grant:
    id: str
    name: str
    role: str
    spaces: tuple[str, ...] | None  # ids, or None for every project. Its holder's `global` is always included

    def allows(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def is_end_user(self) -> bool:
        return self.id == END_USER.id


END_USER = Grant("end-user", "", "admin", (GLOBAL,))  # which is no space's id, so it covers no project


class Membership(NamedTuple):
    """What a team's server says of a token, in the space that was asked for."""

    principal: str
    role: str
    spaces: list[str]
    space: str
    covered: bool
    paused: bool
    keeps_anchors: bool = False  # an older server does not, and knows no hook before an edit
