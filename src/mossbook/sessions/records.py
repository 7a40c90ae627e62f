"""Sessions and checkpoints, and the records that hold them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from mossbook.core.plain import Plain
from mossbook.core.records import ELSEWHERE, Record, RecordKind
from mossbook.store.protocol import Reader, Writer
from mossbook.workspace.project import Place, place_at
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

LISTS = ("in_progress", "next", "blockers", "done")
LINEAGE = 50  # the earlier sessions that a checkpoint names

# How many of the newest are looked through. Older ones are still found by their handle.
_SCANNED, _AUTOMATIC_SCANNED = 200, 50


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Session(Plain):
    handle: str
    principal: str
    host: str | None = None
    named: bool = True  # False for one that stands in while callers give no handle
    worktree: str
    branch: str | None
    started_at: datetime
    active_at: datetime
    ended_at: datetime | None = None
    offered: str | None = None  # the session whose checkpoint it was given at its start
    seen: list[str] = field(default_factory=list)  # memories injected since the last compaction
    given: list[str] = field(default_factory=list)  # the latest injected, kept for a person to look back on
    compacted: bool = False  # and not resumed since
    counts: dict[str, float] = field(default_factory=dict)  # what the score is computed from

    @property
    def place(self) -> Place:
        return Place(self.worktree, self.branch)


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Checkpoint(Plain):
    session: str
    principal: str
    host: str | None = None
    worktree: str
    branch: str | None
    started_at: datetime
    saved_at: datetime
    automatic: bool = False
    finished: bool = False
    continues: list[str] = field(default_factory=list)  # the earlier sessions of this task

    task: str = ""
    done: list[str] = field(default_factory=list)
    in_progress: list[str] = field(default_factory=list)
    next: list[str] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    counters: dict[str, float] = field(default_factory=dict)
    quick_resume: str = ""

    # Only an automatic one has these.
    request: str = ""  # the latest
    # Oldest first: `text`, `kind` (question, request or constraint), and `task` for one that began a task.
    prompts: list[dict[str, str]] = field(default_factory=list)
    awaits_reply: bool = False  # the last reply came before the latest request
    settled: bool = False  # the person's last word was thanks
    files: list[str] = field(default_factory=list)  # the latest first
    todos: list[dict[str, str]] = field(default_factory=list)  # `text` and `status`, in the host's order
    quotes: dict[str, str] = field(default_factory=dict)  # field or prompt -> the captured message behind it

    @property
    def place(self) -> Place:
        return Place(self.worktree, self.branch)


def blank_checkpoint(session: Session, at: datetime, *, automatic: bool = False) -> Checkpoint:
    return Checkpoint(
        session=session.handle,
        principal=session.principal,
        host=session.host,
        worktree=session.worktree,
        branch=session.branch,
        started_at=at,
        saved_at=at,
        automatic=automatic,
    )


Kept = TypeVar("Kept", Session, Checkpoint)


class Ledger:
    """One principal's sessions and checkpoints in the current space, within a transaction."""

    def __init__(self, workspace: Workspace, reader: Reader, spaces: Spaces) -> None:
        self.reader, self.spaces = reader, spaces
        self.principal, self.now = workspace.principal, workspace.now()
        self._workspace = workspace

    def session(self, handle: str) -> Session | None:
        record = self.reader.record(self.spaces.own, RecordKind.SESSION, self._key(handle))
        return _loaded(Session, record) if record else None

    def sessions(self, most: int = _SCANNED, *, oldest_first: bool = False) -> Iterator[Session]:
        records = self.reader.records(
            self.spaces.own, RecordKind.SESSION, prefix=self._key(""), oldest_first=oldest_first
        )
        return islice(self._own(Session, records), most)

    def checkpoint(self, handle: str, *, automatic: bool) -> Checkpoint | None:
        record = self.reader.record(self.spaces.own, RecordKind.CHECKPOINT, self._key(handle, automatic))
        return _loaded(Checkpoint, self._here(record)) if record else None

    def checkpoints_of(self, handle: str) -> list[Checkpoint]:
        """The explicit one first."""
        return [found for each in (False, True) if (found := self.checkpoint(handle, automatic=each))]

    def checkpoints(self) -> list[Checkpoint]:
        """Newest first. Each kind is read apart, so that automatic ones cannot bury the others."""
        found: list[Checkpoint] = []
        for automatic in (False, True):
            records = self.reader.records(
                self.spaces.own, RecordKind.CHECKPOINT, prefix=self._key("", automatic)
            )
            found += islice(
                self._own(Checkpoint, map(self._here, records)), _AUTOMATIC_SCANNED if automatic else _SCANNED
            )
        return sorted(found, key=lambda each: each.saved_at, reverse=True)

    def _here(self, record: Record) -> Record:
        """Another machine's work on a branch is that branch's work in whichever checkout asks."""
        workspace = self._workspace
        if (
            not (record.value.get(ELSEWHERE) and record.value["branch"] and workspace.project)
            or workspace.grant
        ):
            return record
        worktree = place_at(workspace.folder, workspace.project).worktree
        return replace(record, value=record.value | {"worktree": worktree})

    def _key(self, handle: str, automatic: bool | None = None) -> str:
        """Members of a team may choose the same name for a session."""
        kind = "" if automatic is None else "automatic/" if automatic else "explicit/"
        return f"{self.principal}/{kind}{handle}"

    def _own(self, kind: type[Kept], records: Iterator[Record]) -> Iterator[Kept]:
        loaded = (_loaded(kind, each) for each in records)
        return (each for each in loaded if each and each.principal == self.principal)


class OpenLedger(Ledger):
    """A ledger that can be written to."""

    def __init__(self, workspace: Workspace, writer: Writer, spaces: Spaces) -> None:
        super().__init__(workspace, writer, spaces)
        self.writer = writer

    def put_session(self, session: Session) -> Session:
        self.put(RecordKind.SESSION, self._key(session.handle), session.to_dict())
        return session

    def put_checkpoint(self, checkpoint: Checkpoint) -> Checkpoint:
        key = self._key(checkpoint.session, checkpoint.automatic)
        self.put(RecordKind.CHECKPOINT, key, checkpoint.to_dict(), list(checkpoint.quotes.values()))
        return checkpoint

    def put(self, kind: str, key: str, value: Any, quotes: list[str] | None = None) -> None:
        space = self.spaces.ensure(self.writer)
        self.delete(kind, key)  # a space that was merged into this one may hold it
        self.writer.put_record(
            Record(
                space_id=space.id, kind=kind, key=key, value=value, updated_at=self.now, quotes=quotes or []
            )
        )

    def delete(self, kind: str, key: str) -> None:
        self.writer.delete_record(self.spaces.own, kind, key)

    def drop_session(self, handle: str) -> None:
        self.delete(RecordKind.SESSION, self._key(handle))

    def drop_checkpoint(self, handle: str, *, automatic: bool) -> None:
        self.delete(RecordKind.CHECKPOINT, self._key(handle, automatic))


def _loaded(kind: type[Kept], record: Record) -> Kept | None:
    """Keys from a later version are passed over, and so is a record that an import brought in malformed."""
    try:
        known = {each.name: record.value[each.name] for each in fields(kind) if each.name in record.value}
        times: dict[str, Any] = {
            name: datetime.fromisoformat(at) for name, at in known.items() if name.endswith("_at") and at
        }
        return kind(**(known | times))
    except (TypeError, ValueError):
        return None


def is_deeper(data: dict[str, Any], levels: int) -> bool:
    level: list[Any] = [data]
    for _ in range(levels):
        inner = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in inner if isinstance(item, dict | list)]
        if not level:
            return False
    return True
