"""What adapters keep: a record that no planner touches, and beside it a memory for search and history."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mossbook.core.memory import Memory
from mossbook.core.records import Record
from mossbook.journal import fields
from mossbook.journal.edit import Edit, editing
from mossbook.journal.write import draft, embed_written, log, redaction_notices, stale_notices
from mossbook.store.protocol import Reader
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

__all__ = ["Shelf", "Shelved", "Shelving", "redaction_notices"]


class Shelved:
    """One kind of record in the current space, as one snapshot sees it."""

    def __init__(self, kind: str, reader: Reader, spaces: Spaces) -> None:
        self._kind, self._reader, self._spaces = kind, reader, spaces

    def get(self, key: str) -> Record | None:
        return self._reader.record(self._spaces.own, self._kind, key)

    def under(self, prefix: str) -> list[Record]:
        return list(self._reader.records(self._spaces.own, self._kind, prefix=prefix))

    def memory_of(self, record: Record | None) -> Memory | None:
        found = self._reader.current(record.quotes) if record else {}
        return next((each.memory for each in found.values()), None)


class Shelving(Shelved):
    """The same within one change. Each key may be written once."""

    def __init__(self, kind: str, edit: Edit) -> None:
        super().__init__(kind, edit.writer, edit.spaces)
        self._edit, self.now = edit, edit.now
        self.notices: list[str] = []

    def put(self, key: str, value: Any, shown: Mapping[str, Any] | None, reason: str) -> None:
        """`shown` holds the fields of its memory, if it is to have one. Purging that erases the record."""
        edit, earlier = self._edit, self.get(key)
        quotes = earlier.quotes if earlier else []
        memory = self._revisable(earlier)
        if shown and memory:
            after = fields.revised(memory, fields.check({**shown, "status": "active"}, edit.now)[0])
            edit.revise(after, reason)
            self.notices += stale_notices(memory, after)
        elif shown:
            new = draft(shown, "agent", edit.now)
            quotes = [edit.create(new.memory, reason, new.entry).id]
        elif memory:
            edit.revise(replace(memory, status="archived"), reason)
        self._write(key, value, quotes)

    def move(self, record: Record, key: str, changed: Mapping[str, Any], reason: str) -> None:
        if memory := self._revisable(record):
            self._edit.revise(fields.revised(memory, fields.check(changed, self.now)[0]), reason)
        self._edit.writer.delete_record(self._spaces.own, self._kind, record.key)
        self._write(key, record.value, record.quotes)

    def remove(self, record: Record, reason: str) -> None:
        """Its memory is archived, and keeps its history."""
        if memory := self._revisable(record):
            self._edit.revise(replace(memory, status="archived"), reason)
        self._edit.writer.delete_record(self._spaces.own, self._kind, record.key)

    def _revisable(self, record: Record | None) -> Memory | None:
        found = self._reader.current(record.quotes) if record else {}
        return next((self._edit.adopt(each) for each in found.values()), None)

    def _write(self, key: str, value: Any, quotes: list[str]) -> None:
        writer = self._edit.writer
        space = self._spaces.ensure(writer)
        writer.delete_record(self._spaces.own, self._kind, key)  # it may lie in a space that was merged in
        writer.put_record(
            Record(
                space_id=space.id, kind=self._kind, key=key, value=value, updated_at=self.now, quotes=quotes
            )
        )


class Shelf:
    """One kind of record in the current space, written as an agent."""

    def __init__(self, workspace: Workspace, kind: str) -> None:
        self._workspace, self._kind = replace(workspace, origin="agent"), kind

    @contextmanager
    def snapshot(self) -> Iterator[Shelved]:
        with self._workspace.reading() as (reader, spaces):
            yield Shelved(self._kind, reader, spaces)

    @contextmanager
    def change(self) -> Iterator[Shelving]:
        with editing(self._workspace, self._kind) as edit:
            shelving = Shelving(self._kind, edit)
            yield shelving
        for notice in shelving.notices + embed_written(self._workspace, edit):
            log.warning(notice)
