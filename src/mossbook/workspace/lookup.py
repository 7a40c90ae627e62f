"""From an id as people and agents give it, whole or abridged, to the thing that it names."""

import re
from contextlib import suppress

from mossbook.core.errors import InvalidInput, NotFound, shown
from mossbook.core.history import Revision
from mossbook.core.ids import MEMORY_ID, is_id
from mossbook.core.memory import Memory
from mossbook.store.protocol import Reader
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

SHORTEST_PREFIX = 3

_PREFIX = re.compile(rf"[a-z2-7]{{{SHORTEST_PREFIX},12}}")


def full_id(reader: Reader, spaces: Spaces, given: object, kind: str = "mem") -> str | None:
    """The id that a whole id, a citation or a unique prefix stands for. A whole id is not looked up."""
    if not isinstance(given, str):
        raise InvalidInput(f"An id must be text such as {kind}_ab3d5fgh7jkm, not {shown(given)}.")
    text = given[:300].strip().lower()
    if is_id(text, kind):
        return text
    if kind == "mem" and (cited := MEMORY_ID.search(text)):
        return cited[0]
    prefix = text.removeprefix(f"{kind}_")
    if not _PREFIX.fullmatch(prefix):
        return None
    matches = reader.ids_starting(spaces.reachable, f"{kind}_{prefix}", 6)
    if len(matches) > 1:
        raise InvalidInput(f"{shown(given)} starts several ids: {', '.join(matches)}. Give more of it.")
    return matches[0] if matches else None


def find(reader: Reader, spaces: Spaces, given: object) -> Revision:
    """The latest revision of a memory, in any status and any space that may be read."""
    memory_id = full_id(reader, spaces, given)
    found = reader.current([memory_id]).get(memory_id) if memory_id else None
    if found and found.space_id in spaces.reachable:
        return found
    if any(tombstone.id == memory_id for tombstone in reader.tombstones(spaces.reachable)):
        raise NotFound(f"{memory_id} was purged, and cannot be brought back.")
    raise NotFound(f"There is no memory {shown(given)}. Search or list memories to get an id.")


def find_readable(workspace: Workspace, reader: Reader, spaces: Spaces, given: object) -> Memory:
    """A memory, or else a section of the bank."""
    try:
        return find(reader, spaces, given).memory
    except NotFound:
        if annexed := workspace.annex().workspace:
            with suppress(NotFound), annexed.reading() as (sections, annexed_spaces):
                return find(sections, annexed_spaces, given).memory
        raise
