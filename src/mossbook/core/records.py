"""What a store keeps beside memories, outside the journal."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mossbook.core.plain import Plain


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Plain):
    """A keyed JSON value of any size: a feature's state, or a payload too large to be a memory."""

    space_id: str
    kind: str
    key: str
    value: Any
    updated_at: datetime
    quotes: list[str] = field(default_factory=list)  # memories whose purge must erase it


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedQuery(Plain):
    """A search, what it found, and what of that was later marked relevant."""

    space_id: str
    at: datetime
    text: str
    found: list[str]
    strong: bool
    session: str | None = None
    relevant: list[str] = field(default_factory=list)
    key: int | None = None  # given by the store


@dataclass(frozen=True, slots=True)
class Lesson(Plain):
    """A query for which a memory was marked relevant. Unlike the query log, lessons are kept."""

    space_id: str
    memory_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Edge:
    """A link between two memories, as it stands now."""

    source: str
    target: str
    relation: str | None


@dataclass(frozen=True, slots=True)
class Finding(Plain):
    """One line of a check-up."""

    subject: str
    ok: bool
    detail: str
    remedy: str | None = None
