"""What a database must do to hold a Mossbook store. Nothing outside `store` knows which one it is."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Protocol

from mossbook.core.history import Change, Revision, Tombstone
from mossbook.core.memory import Memory, Selection
from mossbook.core.records import Edge, Finding, Lesson, LoggedQuery, Position, Record, Replica, Usage
from mossbook.core.space import Space

if TYPE_CHECKING:
    from mossbook.store.index import Candidates, Floats, IndexEntry, Probe, Statistics

QUERIES_KEPT = 20_000
LESSONS_USED = 5_000  # the newest, for each search

Use = Literal["retrieved", "accessed", "relevant"]
Wanted = Selection | Literal["in use", "all"]  # in use: the current version, unless it is archived
Within = Callable[[Sequence[Space]], Iterable[str]]  # from every space, the ids of those that a write changes
Order = Literal["newest", "oldest", "written"]  # by `occurred_at`, or by revision key


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Embedding:
    """A revision's unit vectors: one for each passage, then one for each surface tag."""

    key: int
    passages: Floats
    surface_tags: Floats


class Reader(Protocol):
    """One consistent snapshot. `spaces` arguments are space ids."""

    def spaces(self) -> list[Space]: ...

    def spaces_of(self, owner: str) -> list[Space]:
        """A principal's `global`, if they have one yet."""

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        """The latest revision of each of these memories that exists."""

    def revisions(self, keys: Sequence[int]) -> dict[int, Revision]: ...

    def history(self, memory_id: str) -> list[Revision]:
        """Oldest first."""

    def select(
        self, selection: Selection, *, limit: int, offset: int = 0, order: Order = "newest", after: int = 0
    ) -> list[Revision]:
        """A page of the selection. `after` is a revision key, for walking a large one in written order."""

    def count(self, selection: Selection) -> int: ...

    def with_content(self, spaces: Sequence[str], *contents: str) -> list[Revision]:
        """Unarchived memories whose content is exactly one of these."""

    def revisions_holding(self, spaces: Sequence[str], test: Callable[[str, str], bool]) -> list[Revision]:
        """The revisions, past ones too, that pass a test of their content and of all their other text.

        It reads every one. The other text comes run together, and may have the names of fields in it.
        """

    def with_source_key(self, spaces: Sequence[str], source_key: str) -> Revision | None:
        """The memory with this key, in any status."""

    def with_source_keys(self, spaces: Sequence[str], keys: Sequence[str]) -> dict[str, Revision]: ...

    def entries(self, keys: Sequence[int]) -> dict[int, tuple[bytes, int, int]]:
        """The keywords, length and traits with which these revisions were indexed."""

    def unrevised(self, spaces: Sequence[str], change_id: str) -> set[str]:
        """The memories that a change made, and that have no later version."""

    def ids_starting(self, spaces: Sequence[str], prefix: str, limit: int) -> list[str]:
        """Memory ids for a `mem_` prefix, change ids for a `chg_` one."""

    def edges(self, spaces: Sequence[str], ids: Sequence[str]) -> list[Edge]:
        """The links that start or end at these memories, held by memories in these spaces."""

    def disputes(self, spaces: Sequence[str]) -> list[Edge]:
        """The `contradicts` links that memories in these spaces hold."""

    def tag_counts(self, spaces: Sequence[str]) -> dict[str, int]:
        """Unarchived memories for each tag, as `tag_key` spells it."""

    def paths(self, spaces: Sequence[str]) -> dict[str, list[str]]:
        """The `paths` of each memory that has any now."""

    def changes(
        self,
        spaces: Sequence[str],
        *,
        since: datetime | None = None,
        before: str | None = None,
        named: str | None = None,
        oldest_first: bool = False,
        of_spaces: bool = False,
        until: datetime | None = None,
        by: Sequence[str] = (),
        besides: Sequence[str] = (),
        among_latest: int = 0,
    ) -> Iterator[Change]:
        """The journal as these spaces see it. `before` is a change id; `named`, a change or group id.

        `of_spaces` keeps the renames and merges, and `by` those with one of these origins, principals or
        operations. `besides` leaves out groups. `among_latest` looks through only so many of the store's.
        """

    def undoings(self, spaces: Sequence[str], after: str) -> list[tuple[str, str | None, str]]:
        """The id, group and target of each undo that is later than a change, newest first."""

    def types_written(self, space: str, after: int) -> tuple[int, dict[str, datetime]]:
        """The number of a space's latest change, and the types that those past a number have left in use.

        Each comes with when its earliest memory occurred. An archived log counts, since it still happened.
        """

    def revisions_of(self, change_id: str) -> list[Revision]: ...

    def is_purged(self, memory_id: str) -> bool: ...

    def is_key_purged(self, spaces: Sequence[str], key_digest: str) -> bool: ...

    def purged_keys(self, spaces: Sequence[str], digests: Sequence[str]) -> set[str]: ...

    def tombstones(self, spaces: Sequence[str]) -> list[Tombstone]: ...

    def last_purge(self) -> datetime | None: ...

    def record(self, spaces: Sequence[str], kind: str, key: str) -> Record | None: ...

    def records(
        self,
        spaces: Sequence[str],
        kind: str | None = None,
        *,
        prefix: str | tuple[str, ...] = "",
        holding: Callable[[str], bool] | None = None,
        oldest_first: bool = False,
    ) -> Iterator[Record]:
        """Most recently written first. As for `startswith`, a tuple of prefixes means any of them.

        `holding` keeps those whose text, run together, passes it.
        """

    def queries(
        self, spaces: Sequence[str], *, found: str | None = None, session: str | None = None, limit: int
    ) -> list[LoggedQuery]:
        """Newest first."""

    def lessons(self, spaces: Sequence[str], *, lacking: str | None = None) -> list[Lesson]:
        """All lessons, or those that have no vector from the model `lacking`."""

    def unembedded(self, model: str, limit: int, wanted: Wanted = "in use") -> list[Revision]:
        """Revisions with no vectors from this model, newest first by when they occurred."""

    def count_unembedded(self, model: str, wanted: Wanted = "in use") -> int: ...

    def has_unembedded(self, model: str, besides: int = 0) -> bool:
        """Whether any in use lacks them, other than the revision with this key."""

    def vectors(self, model: str, keys: Sequence[int]) -> dict[int, Floats]:
        """The passage vectors of those revisions that have any."""

    def statistics(self, spaces: Sequence[str], keywords: Sequence[str]) -> Statistics: ...

    def index_version(self) -> int | None:
        """The version of the analyser that built the word index; None while the store has no memories."""

    def histories(self, ids: Sequence[str]) -> dict[str, list[Revision]]: ...

    def source_keys(self, spaces: Sequence[str]) -> list[tuple[str, str, str]]:
        """The space, source key and id of every memory that has one."""

    def has_records(self, spaces: Sequence[str], kind: str) -> bool: ...

    def count_records(self, spaces: Sequence[str], kind: str) -> int: ...

    def replica(self) -> Replica: ...

    def positions(self) -> dict[str, Position]:
        """Of every space. The three reads below give what some have gained since, oldest first."""

    def changes_after(self, after: Mapping[str, Position]) -> Iterator[Change]: ...

    def records_after(self, after: Mapping[str, Position], kind: str | None = None) -> Iterator[Record]: ...

    def lessons_after(self, after: Mapping[str, Position], spaces: Sequence[str]) -> Iterator[Lesson]:
        """Those about memories in `spaces`, other than traces."""

    def usage(self, spaces: Sequence[str], *, unsent: bool = False, traces: bool = True) -> Iterator[Usage]:
        """With `unsent`, of the memories whose counts have changed since `note_sent`."""


class Writer(Reader, Protocol):
    """One transaction, which sees its own writes and excludes other writers from the spaces that it holds."""

    def hold(self, spaces: Sequence[str]) -> None:
        """Hold a person's `global` as well, before reading what is to be changed there."""

    def put_space(self, space: Space) -> None: ...

    def append(
        self, change: Change | None, revisions: Sequence[tuple[Revision, IndexEntry]], index_version: int
    ) -> list[int]:
        """Journal a change and make its revisions current. Returns their keys.

        Without a change the revisions are unjournalled, and replace what came before.
        """

    def erase(self, ids: Sequence[str]) -> None:
        """Delete every revision of these memories, and whatever was derived from them or found them."""

    def rename_principal(self, principal: str, new_name: str) -> None:
        """In every change that they made."""

    def put_tombstone(self, tombstone: Tombstone) -> None: ...

    def demand_scrub(self) -> None:
        """Note that erased text must leave the disk, until `Store.scrub` succeeds."""

    def put_embeddings(self, model: str, embeddings: Sequence[Embedding]) -> None:
        """Revisions that have gone, or already have vectors from this model, are passed over."""

    def drop_embeddings(self, *, keep: str) -> None:
        """Delete the vectors of every other model."""

    def reindex(self, analyse: Callable[[Memory], IndexEntry], index_version: int) -> None:
        """Rebuild every index but the vectors."""

    def count_use(self, ids: Sequence[str], use: Use, at: datetime) -> None: ...

    def set_usage(self, memory_id: str, values: Mapping[str, Any]) -> None: ...

    def first_mark(self, memory_id: str, occasion: str) -> bool:
        """Note feedback on an occasion. False when that was noted already."""

    def put_query(self, query: LoggedQuery) -> None: ...

    def blank_reasons(
        self, spaces: Sequence[str], quotes: Callable[[str], bool], blanked: Callable[[str], str]
    ) -> None:
        """Rewrite the reason for a revision, or for one of its links, wherever it quotes something."""

    def forget_queries(self, overlaps: Callable[[str], bool], spaces: Container[str] | None = None) -> None:
        """Delete whatever keeps a query that passes the test, in these spaces or in all."""

    def put_lesson(self, lesson: Lesson, model: str | None = None, vector: Floats | None = None) -> None: ...

    def put_record(self, record: Record, *, as_given: bool = False) -> None:
        """One of a kind that is synced is dated after what it replaces, unless it is to stay `as_given`."""

    def delete_record(self, spaces: Sequence[str], kind: str, key: str) -> None:
        """One of a kind that is synced leaves a record of its deletion."""

    def add_usage(self, usage: Sequence[Usage]) -> None:
        """Another store's. Each replica's share is the larger of the two, and a count is their sum."""

    def note_sent(self, usage: Sequence[Usage]) -> None: ...

    def become_new_replica(self) -> None:
        """What has been counted and not yet noted as sent becomes the new one's share."""


class Store(Protocol):
    """Safe to share between threads. Every failure is a `StoreError`."""

    location: str  # fit to print

    def reading(self) -> AbstractContextManager[Reader]: ...

    def writing(
        self, *, best_effort: bool = False, within: Within | None = None
    ) -> AbstractContextManager[Writer]:
        """Commits durably on success. A best-effort write, for what can be lost, neither waits nor syncs.

        It holds the whole store, or with `within`, perhaps only those spaces. Among their ids, `WHOLE_STORE`
        stands for the list of spaces. Erasing, and renaming or merging spaces, need the whole store.
        """

    def candidates(self, probe: Probe) -> Candidates: ...

    def learned(self, spaces: Sequence[str], model: str, vector: Floats, limit: int) -> dict[str, float]:
        """The memories whose lessons are closest to a query, each with its best cosine."""

    def warm(self, model: str) -> None:
        """Bring caches up to date after bulk work, so that the next process starts quickly."""

    def scrub(self) -> bool:
        """Remove erased text from the bytes on disk. False while something still holds it."""

    def check(self) -> list[Finding]: ...

    def close(self) -> None: ...


def walk(reader: Reader, selection: Selection) -> Iterator[Revision]:
    """A whole selection in written order, a page at a time."""
    after = 0
    while page := reader.select(selection, limit=1_000, order="written", after=after):
        yield from page
        after = page[-1].key
