"""The spaces of a store as one principal sees them from one project."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from mossbook.core import limits
from mossbook.core.errors import Forbidden, InvalidInput, NotFound, shown
from mossbook.core.ids import new_id
from mossbook.core.records import WHOLE_STORE
from mossbook.core.space import DEFAULT, GLOBAL, LOCAL_PRINCIPAL, Grant, Space, merged_roots
from mossbook.store.protocol import Writer
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.workspace.project import Project

EVERY_SPACE = "*"


def space_name(value: object) -> str:
    name = values.filled(value, "The space's name", limits.NAME_CHARACTERS).strip()
    if name == EVERY_SPACE or not name.isprintable():
        raise InvalidInput(f"{shown(name)} cannot name a space. Use printable characters, and not `*` alone.")
    return GLOBAL if name.casefold() == GLOBAL else redact(name)[0]


def visible_spaces(spaces: Sequence[Space], principal: str | None, grant: Grant | None) -> list[Space]:
    """A principal's own `global`, or everyone's for None, and the projects that the grant covers."""
    roots = merged_roots(spaces)
    granted = {roots[each].id for each in grant.spaces if each in roots} if grant and grant.spaces else None
    return [
        space
        for space in spaces
        if (
            principal in (None, space.owner)
            if space.owner
            else granted is None or roots[space.id].id in granted
        )
    ]


class Spaces:
    """A space is made by the first write to it, so reading never needs to write."""

    def __init__(
        self, spaces: Sequence[Space], principal: str | None, home: str | Project, grant: Grant | None = None
    ) -> None:
        self._principal, self._home = principal, home
        self._is_confined = bool(grant and grant.spaces)
        self._is_end_user = bool(grant and grant.is_end_user)
        self._see(visible_spaces(spaces, principal, grant))

    def _see(self, spaces: list[Space]) -> None:
        self.all = spaces
        self._roots = merged_roots(spaces)

    @property
    def current(self) -> Space | None:
        if isinstance(self._home, str):
            return self.named(self._home)
        if known := next(filter(None, map(self._with_alias, self._home.aliases)), None):
            return known
        # A token's spaces are made by name, before any repository is tied to them.
        namesake = self.named(self._home.name) if self._is_confined else None
        return namesake if namesake and not namesake.owner and not repositories_of(namesake) else None

    @property
    def current_name(self) -> str:
        if current := self.current:
            return current.name
        return self._home if isinstance(self._home, str) else self._free_name(self._home.name)

    @property
    def own(self) -> tuple[str, ...]:
        """The ids that make up the current space."""
        return self.members(self.current)

    @property
    def in_scope(self) -> tuple[str, ...]:
        """What a default read covers, and what may be changed: the current space and `global`."""
        return tuple(dict.fromkeys(self.own + self.members(self.named(GLOBAL))))

    @property
    def reachable(self) -> tuple[str, ...]:
        """What may be read by id, or by naming its space."""
        return tuple(self._roots)

    def roots(self) -> list[Space]:
        return [space for space in self.all if self._roots[space.id] is space]

    def root_of(self, space_id: str) -> Space:
        return self._roots[space_id]

    def members(self, root: Space | None) -> tuple[str, ...]:
        return tuple(each for each, top in self._roots.items() if root and top.id == root.id)

    def named(self, name: str) -> Space | None:
        """By name, id or former name."""
        key = name.casefold()
        for each in self.all:
            if key in (each.name.casefold(), each.id):
                return self._roots[each.id]
        return self._with_alias(f"name:{key}")

    def require(self, name: str) -> Space:
        if space := self.named(name):
            return space
        names = ", ".join(each.name for each in self.roots()) or "none yet"
        raise NotFound(f"There is no space {shown(name)}. Spaces: {names}.")

    def require_covered(self) -> None:
        """Or a misspelt space would pass for an empty one. Whether it exists makes no difference."""
        if self._is_confined and not self.current and self.current_name != GLOBAL:
            raise self._not_covered(self.current_name)

    def ensure(self, writer: Writer, name: str | None = None) -> Space:
        """The named space, or else the current one, made if need be."""
        if name is None and isinstance(self._home, Project):
            space = self.current or Space(id=new_id("spc"), name=self.current_name)
            unknown = [alias for alias in self._home.aliases if not self._with_alias(alias)]
            if unknown and self._is_confined:  # an alias would claim that repository for every member
                return space if self.current else self.put(writer, space)
            return self.put(writer, replace(space, aliases=space.aliases + unknown)) if unknown else space
        name = name or self.current_name
        if found := self.named(name):
            return found
        if name == self.current_name and isinstance(self._home, Project):
            return self.ensure(writer)
        owner = self._principal if name == GLOBAL else None
        return self.put(writer, Space(id=new_id("spc"), name=name, owner=owner))

    def needed(self, names: Sequence[str]) -> Iterator[str]:
        """What a write to the current space and these must hold: the list too, if `ensure` would alter it."""
        for space in (self.current, *map(self.named, {*names} - {""})):
            yield from self.members(space) or [WHOLE_STORE]
        if (
            isinstance(self._home, Project)
            and not self._is_confined
            and not all(map(self._with_alias, self._home.aliases))
        ):
            yield WHOLE_STORE

    def counterpart(self, foreign: Space) -> Space | None:
        """The space here that is the same as one from another store: by id, by repository, or by name."""
        if same := next((each for each in self.all if each.id == foreign.id), None):
            return same
        if foreign.owner:
            return next((each for each in self.all if each.owner == foreign.owner), None)
        repositories = repositories_of(foreign)
        if same := next(filter(None, map(self._with_alias, repositories)), None):
            return same
        namesake = self.named(foreign.name)
        # Two repositories that share a name are still two projects.
        return None if namesake and repositories and repositories_of(namesake) else namesake

    def admit(self, writer: Writer, foreign: Space) -> Space:
        if foreign.name == GLOBAL:
            return self.put(
                writer, replace(foreign, owner=foreign.owner or LOCAL_PRINCIPAL, merged_into=None)
            )
        name = self._free_name(foreign.name) if self.named(foreign.name) else foreign.name
        return self.put(writer, replace(foreign, name=name, owner=None))

    def put(self, writer: Writer, space: Space) -> Space:
        if self._is_confined and not space.owner and space.id not in self._roots:
            raise self._not_covered(space.name)
        writer.put_space(space)
        self._see(list(({each.id: each for each in self.all} | {space.id: space}).values()))
        return space

    def _not_covered(self, name: str) -> Forbidden:
        if self._is_end_user:
            return Forbidden(f"A user's book has only one space, and not {name!r}. Leave out `space`.")
        names = ", ".join(each.name for each in self.roots() if not each.owner)
        return Forbidden(f"The token does not cover the space {name!r}. It covers: {names}.")

    def _with_alias(self, alias: str) -> Space | None:
        return next((self._roots[each.id] for each in self.all if alias in each.aliases), None)

    def _free_name(self, wanted: str) -> str:
        names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
        return next(
            name for name in names if name.casefold() not in (GLOBAL, DEFAULT) and not self.named(name)
        )


def repositories_of(space: Space) -> list[str]:
    return [alias for alias in space.aliases if not alias.startswith("name:")]
