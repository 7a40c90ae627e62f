"""The journal's records: changes, the revisions they made, and what a purge leaves."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mossbook.core.memory import Memory
from mossbook.core.plain import Plain
from mossbook.core.space import LOCAL_PRINCIPAL, SpaceEdit


@dataclass(frozen=True, slots=True, kw_only=True)
class Change(Plain):
    """One write. It holds references only; its reason is read from its revisions, and goes with them."""

    id: str
    at: datetime
    operation: str
    origin: str
    principal: str
    reason: str | None = None
    undoes: str | None = None
    group: str | None = None  # shared by the batches of one long job, which are undone together
    touched: dict[str, list[str]] = field(default_factory=dict)  # space id -> memory ids
    space_edits: list[SpaceEdit] = field(default_factory=list)

    @property
    def memory_ids(self) -> list[str]:
        return list(dict.fromkeys(each for ids in self.touched.values() for each in ids))

    @property
    def by(self) -> str:
        """Who made it, in a few words."""
        return self.origin if self.principal == LOCAL_PRINCIPAL else f"{self.origin}, as {self.principal}"

    def to_dict(self) -> dict[str, Any]:
        return {**Plain.to_dict(self), "memory_ids": self.memory_ids}


@dataclass(frozen=True, slots=True, kw_only=True)
class Version(Memory):
    """A memory as one change left it."""

    change_id: str | None
    operation: str | None
    reason: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Revision:
    """A version as the store holds it. It holds from `memory.updated_at` until the next one."""

    memory: Memory
    space_id: str
    reason: str | None = None
    change_id: str | None = None
    key: int = 0  # given by the store
    lineage: dict[str, Any] | None = None  # of one that came from another store; see `journal.lineage`


@dataclass(frozen=True, slots=True)
class Tombstone(Plain):
    """Keeps a purged memory from being imported again. It holds no text."""

    id: str
    space_id: str
    key_digest: str | None
    at: datetime
