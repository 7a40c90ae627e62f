"""Merging purges: erasing what another store has purged, and keeping out what this one has.

Two stores that imported one source gave its memory two ids, so a purge goes by the source key as well.
"""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property

from mossbook.core.history import Tombstone
from mossbook.core.ids import digest, is_id
from mossbook.core.records import RecordKind
from mossbook.exchange.native.aliases import MemoryAliases
from mossbook.exchange.native.histories import Histories
from mossbook.exchange.native.lines import Purge
from mossbook.journal.edit import begin
from mossbook.journal.lineage import Event
from mossbook.journal.purge import erase
from mossbook.store.protocol import Writer
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace


class PurgeMerge:
    """Within one transaction."""

    def __init__(
        self,
        workspace: Workspace,
        writer: Writer,
        spaces: Spaces,
        aliases: MemoryAliases,
        histories: Histories,
    ) -> None:
        self._workspace, self._writer, self._spaces = workspace, writer, spaces
        self._here, self._histories = aliases, histories
        self._are_any = writer.last_purge() is not None

    def bars(self, event: Event, space_id: str, reusable: Container[str | None]) -> bool:
        """Whether it is of a memory that was purged here, or of the other store's copy of one.

        `reusable` has the digests of keys that a person or an agent may have used again on purpose.
        """
        if not self._are_any:
            return False
        memory = event.revision.memory
        if self._writer.is_purged(self._here(memory.id)):
            return True
        if not memory.source_key or event.outlives_purge:
            return False
        key = digest(self._here.in_text(memory.source_key))
        is_reused = key in reusable and memory.origin in ("person", "agent")
        return not is_reused and self.is_key_purged(space_id, key)

    def is_key_purged(self, space_id: str, key_digest: str) -> bool:
        return self._writer.is_key_purged(self._spaces.members(self._spaces.root_of(space_id)), key_digest)

    def condemned(self, purge: Purge, space_ids: Mapping[str, str]) -> list[Tombstone]:
        """Its tombstone, if that is new, and then one for this store's copy, if that has another id."""
        tombstone, memory_id = purge.tombstone, self._here(purge.tombstone.id)
        key, space_id = tombstone.key_digest, space_ids.get(tombstone.space_id)
        if space_id is None:  # the memory may have been here before it was moved there
            key, space_id = None, next(iter(self._spaces.reachable), None)
        if space_id is None or self._writer.is_purged(tombstone.id):
            return []
        # A key that was purged here before is in use again on purpose.
        if key and not self._histories.get(memory_id) and not self.is_key_purged(space_id, key):
            holders = self._holders.get((self._spaces.root_of(space_id).id, key), ())
            memory_id = next((each for each in holders if not self._is_spared(each, purge)), memory_id)
        own = [Tombstone(memory_id, space_id, None, tombstone.at)] * (memory_id != tombstone.id)
        return [Tombstone(tombstone.id, space_id, key, tombstone.at), *own]

    @cached_property
    def _holders(self) -> dict[tuple[str, str], list[str]]:
        """By space and the digest of their source key."""
        holders: dict[tuple[str, str], list[str]] = {}
        for space_id, key, memory_id in self._writer.source_keys(self._spaces.reachable):
            holders.setdefault((self._spaces.root_of(space_id).id, digest(key)), []).append(memory_id)
        return holders

    def _is_spared(self, memory_id: str, purge: Purge) -> bool:
        held = self._histories.get(memory_id)
        is_named = purge.spares is not None and self._here(purge.spares) == memory_id
        return is_named or not held or any(each.outlives_purge for each in held.lineage.events.values())

    def carry_out(self, condemned: Iterable[list[Tombstone]], *, may_erase: bool) -> list[str]:
        """Returns the ids that this store held. Unless it `may_erase`, those stay and get no tombstone."""
        writer, everywhere = self._writer, self._spaces.reachable
        found, memories = [], []
        for tombstones in filter(None, condemned):
            own = tombstones[-1].id
            is_piece = bool(is_id(own, "blob") and writer.record(everywhere, RecordKind.PIECE, own))
            is_memory = not is_piece and bool(self._histories.get(own))
            if is_piece or is_memory:
                found.append(own)
                if not may_erase:
                    continue
            for each in tombstones:
                writer.put_tombstone(each)
            self._are_any = True
            if is_piece:
                writer.delete_record(everywhere, RecordKind.PIECE, own)
                writer.demand_scrub()
            elif is_memory:
                memories.append(own)
                self._histories.note_erased(own)
        if memories:  # the other store's change will stand for it in the log
            erase(begin(self._workspace, writer, self._spaces, "purge"), memories)
        return found
