"""Writing a store out as JSON Lines, history and ids included. `docs/export-format.md` describes it."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any, TextIO

from mossbook.core.clock import Progress, as_stored
from mossbook.core.errors import StoreError
from mossbook.core.fields import DATES
from mossbook.core.history import Change, Revision
from mossbook.core.ids import digest
from mossbook.core.memory import REVISED_FIELDS, STATUSES, UNJOURNALLED_TYPES, Selection
from mossbook.core.plain import iso, plain
from mossbook.core.records import Position, Record, RecordKind, Usage, is_synced, rules_for
from mossbook.core.space import Space, merged_roots
from mossbook.journal.lineage import Event, events, heads_by_version, id_of
from mossbook.store.protocol import Reader, walk
from mossbook.workspace.settings import Settings
from mossbook.workspace.workspace import Workspace, open_workspace

FORMAT = 2

_NOT_STORED = ("reason", "memory_ids")  # of a change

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
        for line in Lines(reader, everything.spaces).whole():
            # ASCII survives any pipe, code page or editor.
            file.write(json.dumps(line, separators=(",", ":")) + "\n")
            lines += 1
            if progress and line["kind"] == "revision" and line["memory"]["version"] == 1:
                done += 1
                progress(min(done, total), total)
        file.write(json.dumps({"kind": "end", "lines": lines}, separators=(",", ":")) + "\n")
    return total


class Lines:
    """What some spaces hold, in the order in which a merge needs it."""

    def __init__(self, reader: Reader, ids: Sequence[str]) -> None:
        self._reader, self._ids = reader, ids
        self._waiting: dict[str, dict[int, Event]] = {}  # so that a history is read once

    def whole(self) -> Iterator[Line]:
        reader, ids = self._reader, self._ids
        yield from self.opening()
        yield from map(self._record, reader.records(ids, RecordKind.ALIAS, oldest_first=True))
        yield from self.tombstones(ids)
        yield from self._journal(reader.changes(ids, oldest_first=True))
        traces = walk(reader, Selection(spaces=tuple(ids), statuses=STATUSES, types=UNJOURNALLED_TYPES))
        yield from (_revision(each) for each in traces)
        yield from map(_usage, reader.usage(ids))
        yield from ({"kind": "lesson", **lesson.to_dict()} for lesson in reader.lessons(ids))
        for record in reader.records(ids, oldest_first=True):
            if rules_for(record.kind).is_exported and record.kind != RecordKind.ALIAS:
                yield self._record(record)

    def since(
        self, after: Mapping[str, Position], tombstones: Iterable[Line], usage: Iterable[Usage]
    ) -> Iterator[Line]:
        """What travels between machines, of all that those spaces have gained. It has no opening."""
        reader = self._reader
        yield from map(self._record, reader.records_after(after, RecordKind.ALIAS))
        yield from tombstones
        yield from self._journal(reader.changes_after(after))
        yield from map(_usage, usage)
        yield from ({"kind": "lesson", **each.to_dict()} for each in reader.lessons_after(after, self._ids))
        for record in reader.records_after(after):
            if is_synced(record.kind) and record.kind != RecordKind.ALIAS and not self._is_private(record):
                yield self._record(record)

    def opening(self) -> Iterator[Line]:
        yield {"kind": "mossbook", "format": FORMAT}
        yield from (
            {"kind": "space", **each.to_dict()} for each in self._reader.spaces() if each.id in self._ids
        )

    def tombstones(self, spaces: Sequence[str]) -> Iterator[Line]:
        """Those of other spaces than ours say only which id has gone: it may have been moved there."""
        holders: dict[str, str] | None = None
        for each in self._reader.tombstones(spaces):
            line = {"kind": "tombstone", **each.to_dict()}
            if each.space_id not in self._ids:
                line["key_digest"] = None
            elif each.key_digest:
                if holders is None:
                    keys = self._reader.source_keys(self._ids)
                    holders = {f"{self._roots[space].id} {digest(key)}": held for space, key, held in keys}
                if holder := holders.get(f"{self._roots[each.space_id].id} {each.key_digest}"):
                    line["spares"] = holder
            yield line

    @cached_property
    def _roots(self) -> dict[str, Space]:
        return merged_roots(self._reader.spaces())

    @cached_property
    def _purged_keys(self) -> set[tuple[str, str | None]]:
        return {
            (self._roots[each.space_id].id, each.key_digest) for each in self._reader.tombstones(self._ids)
        }

    def _journal(self, changes: Iterable[Change]) -> Iterator[Line]:
        for change in changes:
            edits = [each for each in change.space_edits if each.after.id in self._ids]
            fields = replace(change, space_edits=edits).to_dict()
            yield {"kind": "change", **{name: fields[name] for name in fields if name not in _NOT_STORED}}
            for each in self._reader.revisions_of(change.id):
                if each.space_id in self._ids and id_of(each):  # a merged one is made again by the merge
                    yield self._event(each)

    def _event(self, revision: Revision) -> Line:
        memory = revision.memory
        if memory.version == 1 or revision.lineage is not None:
            event = next(events([revision]))
        else:
            if memory.id not in self._waiting:
                made = events(self._reader.history(memory.id), self._ids)
                self._waiting[memory.id] = {
                    e.revision.key: e
                    for e in made
                    if e.revision.key >= revision.key and e.revision.lineage is None
                }
            event = self._waiting[memory.id].pop(revision.key)
            if not self._waiting[memory.id]:
                del self._waiting[memory.id]
        if memory.source_key and self._purged_keys and self._is_key_purged(revision):
            event = replace(event, outlives_purge=True)
        line, lineage = _revision(revision), event.note()
        line["memory"] |= lineage.pop("unknown", {})
        return line | {"lineage": lineage} if lineage or memory.version > 1 else line

    def _is_key_purged(self, revision: Revision) -> bool:
        return (
            self._roots[revision.space_id].id,
            digest(revision.memory.source_key or ""),
        ) in self._purged_keys

    def _record(self, record: Record) -> Line:
        line: Line = {"kind": "record", "record": record.to_dict()}
        if record.kind == RecordKind.PIECE and self._reader.is_purged(record.key):
            line["outlives_purge"] = True
        if record.kind == RecordKind.PROPOSAL:
            line["planned_on"] = {
                each: heads_by_version(self._reader.history(each)).get(version, ())
                for each, version in record.value["expected"].items()
            }
        return line

    def _is_private(self, record: Record) -> bool:
        filed_in = record.kind == RecordKind.PROPOSAL and record.value.get("filed_in")
        return rules_for(record.kind).is_private(record.value) or bool(filed_in and filed_in not in self._ids)


def _revision(revision: Revision) -> Line:
    memory = {name: plain(getattr(revision.memory, name)) for name in REVISED_FIELDS}
    memory |= {name: iso(as_stored(at)) for name in DATES if (at := getattr(revision.memory, name))}
    place = {"change": revision.change_id, "space_id": revision.space_id}
    return {"kind": "revision", **place, "reason": revision.reason, "memory": memory}


def _usage(usage: Usage) -> Line:
    return {"kind": "usage", "id": usage.id, **plain(usage.values), "shares": usage.shares}
