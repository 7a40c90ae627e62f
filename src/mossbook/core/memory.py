"""A memory, the closed sets that its fields draw on, and the selection that a read covers."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from datetime import datetime
from functools import cache
from itertools import compress
from operator import attrgetter, ne
from typing import Any

from mossbook.core.clock import local
from mossbook.core.plain import Plain

CATEGORY_OF_TYPE = {
    "framework": "semantic",
    "insight": "semantic",
    "fact": "factual",
    "log": "episodic",
    "emotional": "episodic",
    "goal": "semantic",
    "question": "semantic",
    "decision": "episodic",
    "skill": "procedural",
    "term": "semantic",
    "summary": "semantic",
    "message": "episodic",
    "trace": "working",
    "section": "semantic",
}
TYPES = tuple(CATEGORY_OF_TYPE)
GIVEN_TYPES = tuple(each for each in TYPES if each != "section")  # sections come from files
CATEGORIES = ("working", "episodic", "factual", "procedural", "semantic")
EPISTEMICS = ("established", "working", "speculative", "deprecated")
STATUSES = ("active", "dormant", "review", "archived")
LIVE_STATUSES = ("active", "dormant", "review")
STABILITIES = ("tentative", "stable", "canonical")
ORIGINS = ("person", "agent", "captured", "imported", "bank")
IMPORTANCE_WORDS = {"low": 0.3, "medium": 0.5, "high": 0.9}
PINNED, UNPINNED = "pinned", "unpinned"  # tags that put a memory into the profile, and keep it out
PROTECTING_TAGS = ("safety-critical", "user-correction", "blocker", PINNED)
LEARNED_TAG = "learned"  # and then "rule", "fix" or "log"
RECURRING = 0.7  # the importance of a fix that was needed more than once
FORGOTTEN = "forgotten"  # a key of `extra`: why forgetting, rather than anyone's verdict, archived it

# Scratch work and copies of files: they have no history, and are erased rather than archived.
UNJOURNALLED_TYPES = ("trace", "section")


@dataclass(frozen=True, slots=True)
class Link(Plain):
    """A reference to another memory. It is stored on one side and followed from both."""

    id: str
    reason: str = ""
    relation: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory(Plain):
    """One thing remembered. `docs/library.md` describes each field."""

    id: str
    version: int = 1
    space: str
    content: str
    summary: str
    type: str = "fact"
    category: str = "factual"
    epistemic: str = "working"
    status: str = "active"
    importance: float = 0.5
    confidence: float = 1.0
    stability: str = "stable"
    tags: list[str] = field(default_factory=list)
    surface_tags: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    related: list[Link] = field(default_factory=list)
    author: str | None = None
    session: str | None = None
    source: str | None = None
    source_key: str | None = None
    context_notes: str | None = None
    origin: str = "person"
    extra: dict[str, Any] = field(default_factory=dict)
    created_at: datetime
    updated_at: datetime
    occurred_at: datetime
    expires: datetime | None = None
    superseded_by: str | None = None

    retrieved_count: int = 0
    relevant_count: int = 0
    last_relevant_date: datetime | None = None
    access_count: int = 0
    last_accessed_at: datetime | None = None
    priority: float | None = None
    sleep_cycles: int = 0

    # Unarchived memories joined to this one by a `contradicts` link, on either side. Read, never written.
    disputed_by: list[str] = field(default_factory=list)
    superseded_at: datetime | None = None  # when its successor occurred. Likewise


# Usage is kept apart from revisions: it makes no version, and undo and `as_of` leave it alone.
USAGE_FIELDS = (
    "retrieved_count",
    "relevant_count",
    "last_relevant_date",
    "access_count",
    "last_accessed_at",
    "priority",
    "sleep_cycles",
)
USE_COUNTS = ("retrieved_count", "relevant_count", "access_count")
REVISED_FIELDS = tuple(
    each.name for each in fields(Memory) if each.name not in (*USAGE_FIELDS, "disputed_by", "superseded_at")
)


_COMPARED = tuple(name for name in REVISED_FIELDS if name not in ("version", "updated_at"))
_compared = attrgetter(*_COMPARED)
_values = attrgetter(*(each.name for each in fields(Memory)))


@cache
def _unfrozen() -> Any:
    """The same slots without the freezing, which makes each field slow to set.

    Python allows `__class__` to be assigned between two such classes. A copy made so takes a seventh
    of the time of `dataclasses.replace`.
    """
    declared = [
        (each.name, Any, None if each.default is MISSING else each.default)
        if each.default_factory is MISSING
        else (each.name, Any, field(default_factory=each.default_factory))
        for each in fields(Memory)
    ]
    return make_dataclass("Unfrozen", declared, bases=(Plain,), slots=True, eq=False, repr=False)


def built(**values: Any) -> Memory:
    """`Memory(...)`, for what is done to every memory of a long job."""
    memory: Memory = _unfrozen()(**values)
    memory.__class__ = Memory
    return memory


def changed(memory: Memory, **changes: Any) -> Memory:
    """`dataclasses.replace`, likewise."""
    copy: Memory = _unfrozen()(*_values(memory))
    for name, value in changes.items():
        setattr(copy, name, value)
    copy.__class__ = Memory
    return copy


def differences(before: Memory, after: Memory) -> list[str]:
    """The fields in which two states of a memory differ, bookkeeping aside."""
    if before is after:
        return []
    return list(compress(_COMPARED, map(ne, _compared(before), _compared(after))))


def is_live(memory: Memory, now: datetime) -> bool:
    """Whether default reads return it. `now` is in the person's zone, where a bare date begins."""
    return memory.status != "archived" and (memory.expires is None or local(memory.expires, now.tzinfo) > now)


def held_until(memory: Memory) -> datetime | None:
    """It holds from when it occurred until its successor did, or it expires."""
    return min(filter(None, (memory.superseded_at, memory.expires)), default=None)


def tag_key(tag: str) -> str:
    """The form in which tags are compared: whatever their case, `#`, `-` or `_`."""
    return "-".join(tag.casefold().lstrip("# ").replace("_", " ").replace("-", " ").split()) or tag


def protection(memory: Memory) -> str | None:
    """Why no packing, compression or planner may drop this memory, if that is so."""
    if memory.origin not in ("person", "agent"):  # foreign text cannot protect itself
        return None
    if tag := next((key for key in map(tag_key, memory.tags) if key in PROTECTING_TAGS), None):
        return f"tagged {tag}"
    if memory.category == "working" and memory.importance > 0.8 and memory.type != "trace":
        return "important working memory"
    return None


def citation(memory_id: str, base_url: str) -> str:
    return f"[ref:{memory_id}]({base_url}/memory/{memory_id})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Checked filters. A memory must pass all of them; an empty one passes everything.

    Times are in the person's zone, which says when a date that was stored without a time begins.
    """

    spaces: tuple[str, ...]  # ids
    now: datetime | None = None  # what has expired by then is left out
    as_of: datetime | None = None
    statuses: tuple[str, ...] = LIVE_STATUSES
    types: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    epistemics: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # as `tag_key` spells them; a memory needs every one
    ids: tuple[str, ...] | None = None  # the memories that the filter `path` allows
    since: datetime | None = None  # occurred at or after
    until: datetime | None = None  # occurred before
    held: tuple[datetime, datetime] | None = None  # what held then passes, in place of what replaced it later
    min_importance: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # top-level keys and the values they must equal

    @property
    def reaches_back(self) -> bool:
        """Whether earlier versions or the archive can pass."""
        return self.as_of is not None or not self.statuses or "archived" in self.statuses
