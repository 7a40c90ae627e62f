"""The memories that a merge is adding events to, and the revisions that each event leads to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from mossbook.core.history import Revision
from mossbook.core.memory import differences
from mossbook.exchange.native.aliases import MemoryAliases
from mossbook.exchange.native.records import file_clashes
from mossbook.journal.lineage import Clash, Event, Lineage, events
from mossbook.store.protocol import Writer


@dataclass(slots=True)
class Held:
    """A memory as this transaction has left it so far."""

    current: Revision
    lineage: Lineage
    clashes: list[Clash]  # as they were last filed


class Histories:
    """Within one transaction. The caller appends the revisions that it is given."""

    def __init__(self, writer: Writer, aliases: MemoryAliases) -> None:
        self._writer, self._here = writer, aliases
        self._held: dict[str, Held | None] = {}
        self._first: dict[str, Event] = {}  # of the memories that are new, and so far have no other
        self._edited: set[str] = set()

    def load(self, ids: Iterable[str]) -> None:
        wanted = [each for each in set(map(self._here, ids)) if each not in self._held]
        histories = self._writer.histories(wanted) if wanted else {}
        for memory_id in wanted:
            self._held[memory_id] = None
            if history := histories.get(memory_id):
                lineage = Lineage(map(self._here.in_event, events(history)))
                self._held[memory_id] = Held(history[-1], lineage, lineage.clashes())

    def get(self, memory_id: str) -> Held | None:
        if first := self._first.pop(memory_id, None):
            self._held[memory_id] = Held(first.revision, Lineage([first]), [])
        self.load([memory_id])
        return self._held[memory_id]

    def pop(self, memory_id: str) -> Held | None:
        """It is read from the store again when next asked for."""
        return self._held.pop(memory_id, None)

    def clear(self) -> None:
        self._held.clear()

    def note_erased(self, memory_id: str) -> None:
        self._held[memory_id] = None

    def written(self, event: Event, held: Held | None, change_id: str, at: datetime) -> list[Revision]:
        """The event as it was made, and then what the memory comes to, if that is something else."""
        memory = event.revision.memory
        if held:
            version, at = held.current.memory.version + 1, max(at, held.current.memory.updated_at)
            memory = replace(memory, version=max(version, memory.version))
        event = replace(
            event,
            revision=replace(event.revision, memory=replace(memory, updated_at=at), change_id=change_id),
        )
        noted = event.note()
        revision = replace(event.revision, lineage=noted if noted or held else None)
        if held is None:
            self._first[memory.id] = event
            return [revision]
        held.lineage.add(event)
        held.current = revision
        return [revision, *self.merged(held, event.unknown, change_id)]

    def merged(self, held: Held, unknown: dict[str, Any], change_id: str) -> list[Revision]:
        current = held.current
        self._edited.add(current.memory.id)
        state, later = held.lineage.state(current)
        if (state.space_id, later) == (current.space_id, unknown) and not differences(
            current.memory, state.memory
        ):
            return []
        held.current = replace(
            state,
            memory=replace(state.memory, version=current.memory.version + 1),
            change_id=change_id,
            reason="merged with an edit that was made elsewhere",
            lineage={"merged": True, "unknown": later},
        )
        return [held.current]

    def file_clashes(self) -> list[str]:
        """Bring the inbox up to date with the edits so far. Returns the ids that have gained a clash."""
        gained = []
        for held in filter(None, map(self._held.get, sorted(self._edited))):
            before, held.clashes = held.clashes, held.lineage.clashes()
            file_clashes(self._writer, held.current, before, held.clashes)
            if len(held.clashes) > len(before):
                gained.append(held.current.memory.id)
        self._edited.clear()
        return gained
