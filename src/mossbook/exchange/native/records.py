"""Merging records: the later version of each holds, and a deletion is a version too.

The store dates every write after the version that it replaces, so "later" does not trust a clock.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from mossbook.core.fields import DATES
from mossbook.core.history import Revision
from mossbook.core.ids import MEMORY_ID, derived_id
from mossbook.core.plain import exactly, iso
from mossbook.core.records import CLASH, ELSEWHERE, Record, RecordKind, deletion_key, is_synced
from mossbook.core.space import is_erased
from mossbook.exchange.native.aliases import MemoryAliases
from mossbook.exchange.native.lines import Entry
from mossbook.journal.lineage import Clash, heads_by_version
from mossbook.journal.purge import MARKER
from mossbook.store.protocol import Writer
from mossbook.text.display import one_line

# Their values are what someone stored, and come back exactly.
_VERBATIM = (RecordKind.PIECE, RecordKind.MEMORY_TOOL, RecordKind.LANGGRAPH)
_STILL_KEPT = timedelta(days=80)  # a checkpoint that is any older may simply have been swept away


class RecordMerge:
    """Within one transaction."""

    def __init__(
        self, writer: Writer, aliases: MemoryAliases, now: datetime, *, purges: bool, is_sync: bool
    ) -> None:
        self._now, self._is_sync = now, is_sync
        self._writer, self._aliases, self._purges = writer, aliases, purges
        self._keys: dict[tuple[tuple[str, ...], str], dict[str, str]] = {}  # for each deletion key

    def take(self, entry: Entry, space_ids: dict[str, str]) -> None:
        writer, record = self._writer, entry.record
        record = replace(
            record, space_id=space_ids[record.space_id], quotes=list(map(self._aliases, record.quotes))
        )
        if record.kind == RecordKind.DELETED:
            return self._delete(record)
        if record.space_id in self._erased:
            return None
        if record.kind not in _VERBATIM:
            record = replace(
                record, key=self._aliases.in_text(record.key), value=self._aliases.in_data(record.value)
            )
        spaces = self._where(record.kind, record.space_id)
        held = writer.record(spaces, record.kind, record.key)
        rival = held or writer.record(spaces, RecordKind.DELETED, deletion_key(record.kind, record.key))
        if rival and _precedence(rival) >= _precedence(record):
            return None
        if any(map(writer.is_purged, [*record.quotes, *([] if entry.outlives_purge else [record.key])])):
            return None
        if record.kind == RecordKind.PROPOSAL:
            record = replace(record, value=self._proposal(record.value, entry.planned_on, space_ids))
        if record.kind == RecordKind.CHECKPOINT and self._is_sync:
            record = self._checkpoint(record)
        if held and _purges_in(record) > _purges_in(held):  # it was written before the purge was heard of
            writer.demand_scrub()
        writer.put_record(replace(record, space_id=(held or record).space_id), as_given=True)
        self._keys.get((spaces, record.kind), {})[deletion_key(record.kind, record.key)] = record.key
        return None

    def _where(self, kind: str, space_id: str) -> tuple[str, ...]:
        """Each store files a clash where its memory is at the time, so a proposal is one in any space."""
        return self._spaces if kind == RecordKind.PROPOSAL else (space_id,)

    @cached_property
    def _spaces(self) -> tuple[str, ...]:
        return tuple(each.id for each in self._writer.spaces())

    @cached_property
    def _erased(self) -> set[str]:
        return {each.id for each in self._writer.spaces() if is_erased(each)}

    def _delete(self, deletion: Record) -> None:
        writer, kind = self._writer, deletion.key.rpartition(" ")[0]
        if not is_synced(kind) or kind in (RecordKind.DELETED, RecordKind.ALIAS, ""):
            return
        spaces = self._where(kind, deletion.space_id)
        if (known := writer.record([deletion.space_id], deletion.kind, deletion.key)) is None:
            if (spaces, kind) not in self._keys:
                keys = {deletion_key(kind, each.key): each.key for each in writer.records(spaces, kind)}
                self._keys[spaces, kind] = keys
            key = self._keys[spaces, kind].get(deletion.key)
            known = writer.record(spaces, kind, key) if key else None
        if known and _precedence(known) >= _precedence(deletion):
            return
        if known and known.kind == RecordKind.PIECE:  # to delete one is to purge it
            if not self._purges:
                return
            writer.demand_scrub()
        if known and known.kind == RecordKind.CHECKPOINT and self._now - known.updated_at < _STILL_KEPT:
            writer.demand_scrub()  # a person has discarded it
        if known and known.kind == kind:
            writer.delete_record(spaces, kind, known.key)
        writer.put_record(deletion, as_given=True)

    def _checkpoint(self, record: Record) -> Record:
        """Sessions stay on their machines. An ended one stands in, to be listed and discarded."""
        saved = record.value
        key = f"{saved['principal']}/{saved['session']}"
        known = self._writer.record([record.space_id], RecordKind.SESSION, key)
        if not known or known.value.get(ELSEWHERE):
            session = {
                name: saved.get(name) for name in ("principal", "host", "worktree", "branch", "started_at")
            }
            session |= {
                "handle": saved["session"],
                "active_at": saved["saved_at"],
                "ended_at": saved["saved_at"],
            }
            session[ELSEWHERE] = True
            self._writer.put_record(
                replace(record, kind=RecordKind.SESSION, key=key, value=session, quotes=[])
            )
        return replace(record, value=saved | {ELSEWHERE: True})

    def _proposal(
        self, value: dict[str, Any], planned_on: dict[str, list[str]] | None, space_ids: dict[str, str]
    ) -> dict[str, Any]:
        """With the versions that its memories had here when they were as it saw them, or else none."""
        if value.get("filed_in"):
            value = value | {"filed_in": space_ids.get(value["filed_in"], value["filed_in"])}
        expected = dict(value["expected"])
        for memory_id, heads in (planned_on or {}).items():
            if (memory_id := self._aliases(memory_id)) in expected:
                versions = heads_by_version(self._writer.history(memory_id)).items()
                expected[memory_id] = max((each for each, its in versions if list(its) == heads), default=0)
        return value | {"expected": expected}


def _precedence(record: Record) -> tuple[Any, ...]:
    """A tie must be broken alike in every store, and so without what each words in its own way."""
    value = record.value
    if record.kind in (RecordKind.PROPOSAL, RecordKind.CHECKPOINT):
        value = {name: value[name] for name in value if name not in ("expected", "filed_in", ELSEWHERE)}
    worded = MEMORY_ID.sub("", json.dumps(value))
    return record.updated_at, record.kind == RecordKind.DELETED, worded


def _purges_in(record: Record) -> int:
    return json.dumps(record.value).count(MARKER)


def file_clashes(writer: Writer, current: Revision, before: Sequence[Clash], after: Sequence[Clash]) -> None:
    """Each is a proposal to take the other side. Every store files it alike, so one decision serves all."""
    spaces = [each.id for each in writer.spaces()] if before or after else []  # the memory may have moved
    for key in set(map(_key, before)).difference(map(_key, after)):
        writer.delete_record(spaces, RecordKind.PROPOSAL, key)
    for proposal in (_proposal(current, each) for each in after):
        if filed := writer.record(spaces, proposal.kind, proposal.key):
            writer.put_record(replace(filed, value=proposal.value), as_given=True)
        elif not writer.record(spaces, RecordKind.DELETED, deletion_key(proposal.kind, proposal.key)):
            writer.put_record(proposal, as_given=True)


def _key(clash: Clash) -> str:
    return derived_id("prp", f"{clash.kept.id} {clash.lost.id}")


def _proposal(current: Revision, clash: Clash) -> Record:
    memory, lost, at = current.memory, clash.lost, max(clash.kept.at, clash.lost.at)
    updates: dict[str, Any] = {}
    for part in clash.parts:
        name, _, key = part.partition("/")
        value = lost.parts[part]
        if key:
            updates.setdefault(name, {})[key] = value
        else:
            updates[name] = "" if value is None else exactly(value) if name in DATES else value
    names = [each.replace("_", " ") for each in updates if each != "summary" or "content" not in updates]
    action = {
        "type": "UPDATE",
        "reason": f"Its {', '.join(names)} was edited in two places, and both edits are in its history. "
        "Accept this to take the other edit, or reject it to keep the present one.",
        "id": memory.id,
        "metadataUpdates": updates,
    }
    value = {
        "origin": CLASH,
        "filed_at": iso(at),
        "summary": f"Edited in two places: {one_line(clash.kept.revision.memory.summary, 80)}",
        "actions": {"1": action},
        "expected": {memory.id: memory.version},
        "document": None,
        "filed_in": None,
    }
    place = {"space_id": current.space_id, "kind": RecordKind.PROPOSAL, "key": _key(clash)}
    return Record(**place, value=value, updated_at=at, quotes=[memory.id])
