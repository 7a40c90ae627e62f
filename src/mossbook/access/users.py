"""An application's end users. Each is a principal who has their own `global` and nothing else.

A space's name is matched loosely, but its owner exactly, so no two users can meet in one.
"""

import hashlib
from dataclasses import replace

from mossbook.access.confinement import ConfinedStore
from mossbook.core.errors import Forbidden
from mossbook.core.history import Tombstone
from mossbook.core.ids import new_id
from mossbook.core.memory import STATUSES, Selection
from mossbook.core.records import RecordKind
from mossbook.core.space import END_USER, ERASED, GLOBAL, Space
from mossbook.journal.edit import Edit, editing
from mossbook.journal.purge import Purged
from mossbook.store.protocol import walk
from mossbook.text import values
from mossbook.workspace.workspace import Workspace


def as_user(workspace: Workspace, user_id: object) -> Workspace:
    """It reads and writes nothing. The application's own checkout and bank are left behind."""
    principal = _principal(workspace, user_id)
    grant = replace(END_USER, name=principal)
    return replace(
        workspace,
        store=ConfinedStore(workspace.store, principal, grant),
        grant=grant,
        principal=principal,
        home=GLOBAL,
        project=None,
        bank_indexes=None,
    )


def erase_user(workspace: Workspace, user_id: object) -> Purged:
    principal, nobody = _principal(workspace, user_id), ERASED + new_id("usr")
    with editing(replace(workspace, principal=nobody), "purge") as edit:
        ids = [each for space in edit.writer.spaces_of(principal) for each in vacate(edit, space, nobody)]
    return Purged(ids, [], pending=not workspace.store.scrub())


def vacate(edit: Edit, space: Space, nobody: str) -> list[str]:
    """Tombstones stay, so that no import or sync brings anything back, in a space that is now nobody's."""
    writer, spaces = edit.writer, (space.id,)
    ids = [each.memory.id for each in walk(writer, Selection(spaces=spaces, statuses=STATUSES))]
    for record in list(writer.records(spaces)):
        if record.kind != RecordKind.DELETED:
            writer.delete_record(spaces, record.kind, record.key)
    writer.erase(ids)
    writer.forget_queries(lambda _: True, spaces)
    for each in ids:
        writer.put_tombstone(Tombstone(each, space.id, None, edit.now))
    edit.mention(space.id, *ids)
    writer.rename_principal(space.owner or "", nobody)
    writer.put_space(replace(space, owner=nobody))
    writer.demand_scrub()
    return ids


def require_whole_store(workspace: Workspace, what: str) -> None:
    if workspace.grant and workspace.grant.is_end_user:
        raise Forbidden(f"A user's book cannot {what}. Use the book that it came from.")


def _principal(workspace: Workspace, user_id: object) -> str:
    """A digest, so that the id is never stored. No token's principal can hold a colon."""
    require_whole_store(workspace, "reach other users")
    exact = values.filled(user_id, "user_id")
    return f"user:{hashlib.sha256(exact.encode()).hexdigest()}"
