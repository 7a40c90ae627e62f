"""Writing a store out as JSON Lines, history and ids included. `docs/export-format.md` describes it."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TextIO

from mossbook.core.clock import Progress, as_stored
from mossbook.core.errors import StoreError
from mossbook.core.fields import DATES
from mossbook.core.history import Change, Revision
from mossbook.core.memory import REVISED_FIELDS, STATUSES, TYPES, UNJOURNALLED_TYPES, USAGE_FIELDS, Selection
from mossbook.core.plain import iso, plain
from mossbook.core.records import rules_for
from mossbook.store.protocol import Reader, walk
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, open_workspace

FORMAT = 2

Line = dict[str, Any]


class Incomplete(StoreError):
    """The export is written and can be imported, but the store had lost something."""


def export(
    workspace: Workspace, file: TextIO, only: Sequence[str] = (), progress: Progress | None = None
) -> int:
    """Write one snapshot of every space, or of those named. Returns the number of memories."""
    from mossbook.store.backups import is_damaged

    # Asked first: what is written cannot be taken back, and a damaged index can hide rows without an error.
    if not workspace.grant and is_damaged(workspace.settings.store, workspace.settings.lock_timeout):
        return export_damaged(workspace.settings, file, only, progress)
    return _export(workspace, file, only, progress)


def export_damaged(settings: Settings, file: TextIO, only: Sequence[str], progress: Progress | None) -> int:
    from mossbook.store.backups import file_of, salvaged

    with (
        salvaged(file_of(settings.store), settings.lock_timeout) as (store, losses),
        closing(open_workspace(replace(settings, store=store.location))) as remains,
    ):
        count = _export(remains, file, only, progress)
    news = f"The store {settings.store} is damaged; `mossbook doctor --repair` mends it."
    if losses:
        raise Incomplete(
            "\n".join([f"{news} All that can be read was exported: {count:,} in all. But:", *losses])
        )
    logging.getLogger("mossbook").warning(f"{news} Every memory was exported.")
    return count


def _export(workspace: Workspace, file: TextIO, only: Sequence[str], progress: Progress | None) -> int:
    with workspace.reading() as (reader, spaces):
        # Whoever can open the store moves all of it, every member's `global` included.
        whole = spaces.reachable if workspace.grant else [space.id for space in reader.spaces()]
        ids = [each for name in only for each in spaces.members(spaces.require(name))] or whole
        everything = Selection(spaces=tuple(ids), statuses=STATUSES)
        total = reader.count(everything)
        done = lines = 0
        for line in _lines(reader, everything):
            # ASCII survives any pipe, code page or editor.
            file.write(json.dumps(line, separators=(",", ":")) + "\n")
            lines += 1
            if progress and line["kind"] == "revision" and line["memory"]["version"] == 1:
                done += 1
                progress(min(done, total), total)
        file.write(json.dumps({"kind": "end", "lines": lines}, separators=(",", ":")) + "\n")
    return total


def _lines(reader: Reader, everything: Selection) -> Iterator[Line]:
    ids = everything.spaces
    yield {"kind": "mossbook", "format": FORMAT}
    yield from ({"kind": "space", **space.to_dict()} for space in reader.spaces() if space.id in ids)
    yield from ({"kind": "tombstone", **tombstone.to_dict()} for tombstone in reader.tombstones(ids))
    for change in reader.changes(ids, oldest_first=True):
        yield _change(change)
        yield from (_revision(each) for each in reader.revisions_of(change.id) if each.space_id in ids)
    journalled = tuple(each for each in TYPES if each not in UNJOURNALLED_TYPES)
    for types in (journalled, UNJOURNALLED_TYPES):
        for revision in walk(reader, replace(everything, types=types)):
            yield from _unjournalled(revision)
    yield from ({"kind": "lesson", **lesson.to_dict()} for lesson in reader.lessons(ids))
    for record in reader.records(ids, oldest_first=True):
        if rules_for(record.kind).is_exported:
            yield {"kind": "record", "record": record.to_dict()}


def _change(change: Change) -> Line:
    return {
        "kind": "change",
        **{name: value for name, value in change.to_dict().items() if name not in ("reason", "memory_ids")},
    }


def _revision(revision: Revision) -> Line:
    memory = {name: plain(getattr(revision.memory, name)) for name in REVISED_FIELDS}
    memory |= {name: iso(as_stored(at)) for name in DATES if (at := getattr(revision.memory, name))}
    place = {"change": revision.change_id, "space_id": revision.space_id}
    return {"kind": "revision", **place, "reason": revision.reason, "memory": memory}


def _unjournalled(revision: Revision) -> Iterator[Line]:
    if revision.memory.type in UNJOURNALLED_TYPES:
        yield _revision(revision)
    usage = {name: plain(getattr(revision.memory, name)) for name in USAGE_FIELDS}
    if any(usage.values()) or usage["priority"] is not None:
        yield {"kind": "usage", "id": revision.memory.id, **usage}
