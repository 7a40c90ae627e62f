"""What a store keeps beside memories, outside the journal."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self, TypedDict

from mossbook.core.ids import digest
from mossbook.core.plain import Plain

WHOLE_STORE = "store"  # in place of a space's id, which also keeps tokens out of exports
CLASH = "sync"  # the origin of a proposal to take the other of two edits
ELSEWHERE = "elsewhere"  # a key of a checkpoint that was saved on another machine
EARLIER_USE = "before"  # the replica of what was counted in format 1, which may have been copied anywhere

_NUMBER = (int, float)
_AT_WORK = {"principal": str, "host?": (str, None), "worktree": str, "branch": (str, None)}
_SESSION = {
    **_AT_WORK,
    "handle": str,
    "started_at": datetime,
    "active_at": datetime,
    "ended_at?": (datetime, None),
    **dict.fromkeys(("named?", "compacted?"), bool),
    "offered?": (str, None),
    "seen?": [str],
    "given?": [str],
    "counts?": {"*": _NUMBER},
}
_CHECKPOINT = {
    **_AT_WORK,
    "session": str,
    "started_at": datetime,
    "saved_at": datetime,
    "counters?": {"*": _NUMBER},
    "todos?": [{"text": str, "status": str}],
    "prompts?": [{"text": str, "kind": str}],
    "quotes?": {"*": str},
    **dict.fromkeys(("automatic?", "finished?", "awaits_reply?", "settled?"), bool),
    **dict.fromkeys(("task?", "quick_resume?", "request?"), str),
    **{name: [str] for name in ("done?", "in_progress?", "next?", "blockers?", "files?", "continues?")},
}
_PROPOSAL = {
    "origin": str,
    "filed_at": datetime,
    "summary": str,
    "actions": {"#": dict},
    "expected": {"*": int},
    "document": (dict, None),
    "filed_in?": (str, None),
}
_ANCHOR = {
    "repository": [str],
    "commit": (str, None),
    "branch": (str, None),
    "files": {"*": {"*": bool}},
    "spelled": {"*": str},
}
_INJECTED = {
    "moment": str,
    "query": str,
    "given": [{"id": str, "query": str, "is_strong": bool, "why": dict}],
}
_IRRELEVANT = {"query": str, "asked_in?": str, "model?": str, "vector?": str}
_LANGGRAPH_ITEM = {"namespace": list, "name": str, "value": dict, "created_at": datetime, "number": int}


class Anchor(TypedDict):
    """What a memory named in a checkout when it was written."""

    repository: list[str]  # digests of the project's aliases
    commit: str | None
    branch: str | None  # None when it was worked out from history
    files: dict[str, dict[str, bool]]  # each path's symbols, and whether it defined or only used each
    spelled: dict[str, str]  # how the memory wrote a path; one that is absent was found by its symbol


class Rules(NamedTuple):
    """How the records of one kind are treated by code that does not own them.

    Owners trust their records, so an import refuses a value that is not of the `shape`. A shape is a type,
    None, a tuple of alternatives, a list of one shape, or an object of shapes. In that, a name that ends
    with "?" may be absent, "*" is every name, and "#" every name, which must be a number.
    """

    shape: Any = object
    is_exported: bool = True
    is_synced: bool = True  # if it is exported. Then a deletion is noted too, so that it travels
    deletion_wins: bool = False  # over what another store wrote meanwhile
    is_private: Callable[[Any], bool] = lambda value: False  # then it is not listed to a token's holder


class RecordKind(StrEnum):
    """Every kind of record: the name that is stored, and its rules."""

    rules: Rules

    def __new__(cls, name: str, rules: Rules) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.rules = name, rules
        return kind

    SESSION = "session", Rules(_SESSION, is_synced=False)
    CHECKPOINT = "checkpoint", Rules(_CHECKPOINT)
    # A proposed document holds the path and some lines of a file on its proposer's machine.
    PROPOSAL = (
        "proposal",
        Rules(_PROPOSAL, deletion_wins=True, is_private=lambda value: bool(value.get("document"))),
    )
    PIECE = "blob", Rules(({"json": str}, {"messages": [dict], "json?": str}))
    GARDEN = "garden", Rules([datetime], is_synced=False)
    MERGED_COUNTS = "merged-counts", Rules({"*": int})
    PAUSE = "hook-pause", Rules({"since": datetime, "until": (datetime, None)}, is_synced=False)
    INJECTION = (
        "hook-injection",
        Rules(dict.fromkeys(("at", "host", "session", "moment", "text"), str), is_synced=False),
    )
    INJECTED = "injected", Rules(_INJECTED, is_exported=False)  # what a session was given, and why
    # It lies in `global`, and may quote a prompt from a space that is left out of the sync.
    IRRELEVANT = "irrelevant", Rules(_IRRELEVANT, is_synced=False)
    STALE = "stale", Rules([str], is_exported=False)  # under an anchor's key, what a member's checkout found
    IMPORT = "import", Rules(str, is_exported=False)  # under its group, the name of what it read
    STORE_OWNER = "store-owner", Rules(str)
    MEMORY_TOOL = "memory-tool", Rules(dict)
    LANGGRAPH = "langgraph", Rules(_LANGGRAPH_ITEM)  # but a number under "counter"
    ANCHOR = (
        "anchor",
        Rules(_ANCHOR),
    )  # under a memory's id and a digest of its text
    ENDED_SESSION = "ended-session", Rules(is_synced=False)  # left for forgetting, which deletes it
    LEARNED = "learned", Rules({"id": str, "version": int, "in_bulk": bool, "occurrences": [str]})
    CANDIDATE = "candidate", Rules(is_exported=False)
    DECLINED = "declined", Rules()
    # What a language model's proposal was about, without its text.
    OFFER = "offer", Rules({"mark": str, "text": [int], "quote": str, "figures": str})
    LIKELY_CHANGE = "likely-change", Rules(str, is_exported=False)  # it can be found again
    TOKEN = "token", Rules(is_exported=False)
    DELETED = "deleted", Rules(None)  # in the place of a record, under its `deletion_key`
    ALIAS = "alias", Rules(str)  # under another store's id for a memory, its id here
    SPACE_ALIAS = "space-alias", Rules(str, is_exported=False)  # likewise
    SYNC = "sync", Rules(is_exported=False)  # how far this store has got with a folder
    BANK_FILE = "file", Rules(is_synced=False)  # in a bank's index: what was read of each file
    BANK_SCAN = "scan", Rules(is_synced=False)  # and of which scan that is all


def mark(*parts: object) -> str:
    """The key of a record of something that a person declined."""
    return digest(json.dumps(parts, sort_keys=True))


def pair_mark(what: str, one: str, other: str) -> str:
    return mark(what, *sorted((one, other)))


def rules_for(kind: str) -> Rules:
    """An unknown kind may be a later version's, and is kept as it is."""
    return _RULES.get(kind) or Rules()


_RULES: dict[str, Rules] = {each: each.rules for each in RecordKind}


def is_synced(kind: str) -> bool:
    return (rules := rules_for(kind)).is_exported and rules.is_synced


def deletion_key(kind: str, key: str) -> str:
    """A key may be someone's words, which must go with the record."""
    return f"{kind} {digest(key)}"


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


class Usage(NamedTuple):
    """A memory's usage fields, and how much of each count every store has contributed."""

    id: str
    values: dict[str, Any]
    shares: dict[str, list[int]]  # by replica, in the order of `USE_COUNTS`


class Replica(NamedTuple):
    """A store as one among its copies."""

    id: str
    purges: tuple[int, int]  # it changes whenever something is erased, or known to be


class Position(NamedTuple):
    """How far one space has been written. Each number only grows."""

    change: int = 0
    record: int = 0
    lesson: int = 0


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
