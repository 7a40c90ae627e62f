"""What surrounds every page: the spaces, the inbox's count and who is signed in."""

from dataclasses import dataclass

from mossbook.web.pages.visit import Visit

# The first part of an address, where it differs from that of its entry in the navigation.
_SECTIONS = {"memory": "", "conflicts": "inbox"}


@dataclass(frozen=True, slots=True)
class Frame:
    section: str
    space: str
    spaces: list[str]
    waiting: int
    holder: str | None  # of the token; None for the owner


def frame_of(visit: Visit) -> Frame:
    spaces, grant, garden = visit.workspace.spaces(), visit.workspace.grant, visit.book.garden
    first = visit.here.split("/")[1]
    return Frame(
        section=_SECTIONS.get(first, first),
        space=spaces.current_name,
        spaces=sorted({spaces.current_name, *(each.name for each in spaces.roots())}, key=str.casefold),
        waiting=len(garden.inbox()) + len(garden.conflicts()),
        holder=f"{grant.name} ({grant.role})" if grant else None,
    )
