"""What a page's function is given, and what it may answer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode

from starlette.datastructures import QueryParams

from mossbook.book import Mossbook, book_on
from mossbook.core.memory import Memory
from mossbook.core.space import GLOBAL
from mossbook.text import values
from mossbook.web.site import moved
from mossbook.workspace.workspace import Workspace

Item = TypeVar("Item")

_MOST_PAGES = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Visit:
    workspace: Workspace
    here: str  # the path
    path: Mapping[str, str]
    query: QueryParams
    form: QueryParams
    space: str | None  # what links must name to stay in this space

    @property
    def book(self) -> Mossbook:
        return book_on(self.workspace)

    @property
    def page(self) -> int:
        return values.whole(self.query.get("page") or 1, "page", 1, _MOST_PAGES)

    def url(self, *parts: str, **query: object) -> str:
        given = {name: each for name, each in {"space": self.space, **query}.items() if each}
        path = "/" + "/".join(quote(each, safe="") for each in parts)
        return f"{path}?{urlencode(given)}" if given else path

    def varied(self, **changes: object) -> str:
        """This page's address, with some of its query changed."""
        kept = {name: each for name, each in {**self.query, **changes}.items() if each}
        return f"{quote(self.here)}?{urlencode(kept)}".rstrip("?")

    def in_space(self, name: str) -> "Visit":
        """A citation does not say which space its memory is in."""
        if name in (GLOBAL, "", self.workspace.spaces().current_name):
            return self
        return replace(self, workspace=moved(self.workspace, name), space=name)

    def memories(self, ids: Iterable[str]) -> dict[str, Memory]:
        """Those that exist and may be read."""
        with self.workspace.reading() as (reader, spaces):
            found = reader.current(list(dict.fromkeys(ids)))
        return {key: each.memory for key, each in found.items() if each.space_id in spaces.reachable}


@dataclass(frozen=True, slots=True)
class Shown:
    template: str
    visit: Visit
    values: Mapping[str, Any]
    status: int = 200


@dataclass(frozen=True, slots=True)
class Done:
    """After a form: where to go, and what to say there. It travels in a cookie, so it quotes no memory."""

    url: str
    message: str
    change: str | None = None  # to offer to undo
    notices: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Paged(Generic[Item]):
    items: Sequence[Item]
    number: int
    has_more: bool


def show(template: str, visit: Visit, status: int = 200, /, **given: Any) -> Shown:
    return Shown(template, visit, given, status)


def paged(items: Sequence[Item], number: int, size: int) -> Paged[Item]:
    return Paged(items[(number - 1) * size : number * size], number, len(items) > number * size)
