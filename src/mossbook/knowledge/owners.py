"""Who looks after each of the three stores. It informs, and forbids nothing."""

from mossbook.core.records import Record, RecordKind
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.workspace.workspace import Workspace

STORES = ("semantic", "episodic", "procedural")


def owners(workspace: Workspace) -> dict[str, str | None]:
    with workspace.reading() as (reader, spaces):
        named = {
            each.key: each.value
            for each in reader.records(spaces.own, RecordKind.STORE_OWNER, oldest_first=True)
        }
    return {store: named.get(store) for store in STORES}


def set_owner(workspace: Workspace, store: object, owner: object) -> None:
    key = values.choice(store, "store", STORES)
    name = "" if owner is None else redact(values.label(owner, "owner"))[0]
    with workspace.writing() as (writer, spaces):
        writer.delete_record(spaces.own, RecordKind.STORE_OWNER, key)
        if name:
            space = spaces.ensure(writer)
            writer.put_record(
                Record(
                    space_id=space.id,
                    kind=RecordKind.STORE_OWNER,
                    key=key,
                    value=name,
                    updated_at=workspace.now(),
                )
            )
