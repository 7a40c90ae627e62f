"""A store as a token's holder may see it.

Selections already keep to the holder's spaces. What remains is references: a memory that they may read can
link to one that they may not. Those ids are removed on the way out, and put back on a rewrite.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from mossbook.core.errors import Forbidden
from mossbook.core.history import Change, Revision
from mossbook.core.records import Edge, Record, rules_for
from mossbook.core.space import Grant, Space
from mossbook.store.index import IndexEntry
from mossbook.store.protocol import Reader, Store, Within, Writer
from mossbook.workspace.spaces import visible_spaces

# Unlike `MEMORY_ID`, it needs no word boundary: an id must be hidden whatever follows it.
_ANY_ID = re.compile(r"mem_[a-z2-7]{12}")

# These return no memory or change, so the spaces that a caller names confine them well enough.
PASSED_THROUGH = frozenset(
    {
        *("count", "ids_starting", "tag_counts", "is_purged", "is_key_purged", "tombstones"),
        *(
            "last_purge",
            "record",
            "queries",
            "lessons",
            "count_unembedded",
            "has_unembedded",
            "vectors",
            "statistics",
        ),
        *("index_version", "erase", "put_tombstone", "demand_scrub", "put_embeddings", "drop_embeddings"),
        *("reindex", "count_use", "set_usage", "first_mark", "put_query", "blank_reasons", "put_lesson"),
        *("put_record", "delete_record", "paths", "hold", "entries", "unrevised", "purged_keys"),
        *("source_keys", "has_records", "count_records", "usage", "undoings", "types_written"),
        "unembedded",  # its revisions go to the model, and never to the holder
    }
)


class _Confined:
    """A reader or writer. A method that is neither wrapped here nor listed above is refused."""

    def __init__(self, inner: Any, principal: str, grant: Grant) -> None:
        self._inner, self._principal, self._grant = inner, principal, grant
        if grant.is_end_user:  # first, or loading a memory would read the name of every user's space
            self._spaces = {each.id for each in self.spaces()}

    def __getattr__(self, name: str) -> Any:
        if name not in PASSED_THROUGH:
            raise AttributeError(f"A token may not use {name}. Wrap it in {__name__}, or list it there.")
        return getattr(self._inner, name)

    @cached_property
    def _spaces(self) -> set[str]:
        return {each.id for each in visible_spaces(self.spaces(), self._principal, self._grant)}

    def spaces(self) -> list[Space]:
        """A store may have one for each of very many end users."""
        inner: Reader = self._inner
        return inner.spaces_of(self._principal) if self._grant.is_end_user else inner.spaces()

    def put_space(self, space: Any) -> None:
        self._inner.put_space(space)
        vars(self).pop("_spaces", None)

    def _refused(self, *arguments: Any, **options: Any) -> None:
        raise Forbidden("Stores are merged where the store itself can be reached, not with a token.")

    histories = replica = positions = changes_after = records_after = lessons_after = _refused
    add_usage = note_sent = become_new_replica = spaces_of = rename_principal = _refused

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        return {each.memory.id: each for each in self._own(self._inner.current(ids).values())}

    def revisions(self, keys: Sequence[int]) -> dict[int, Revision]:
        return {each.key: each for each in self._own(self._inner.revisions(keys).values())}

    def history(self, memory_id: str) -> list[Revision]:
        return self._masked(self._inner.history(memory_id))

    def revisions_of(self, change_id: str) -> list[Revision]:
        return self._masked(self._inner.revisions_of(change_id))

    def select(self, *arguments: Any, **options: Any) -> list[Revision]:
        return self._own(self._inner.select(*arguments, **options))

    def with_content(self, spaces: Sequence[str], *contents: str) -> list[Revision]:
        return self._own(self._inner.with_content(spaces, *contents))

    def revisions_holding(self, spaces: Sequence[str], test: Callable[[str, str], bool]) -> list[Revision]:
        return self._own(self._inner.revisions_holding(spaces, test))

    def with_source_key(self, spaces: Sequence[str], source_key: str) -> Revision | None:
        return next(iter(self._own(filter(None, [self._inner.with_source_key(spaces, source_key)]))), None)

    def with_source_keys(self, spaces: Sequence[str], keys: Sequence[str]) -> dict[str, Revision]:
        found = self._own(self._inner.with_source_keys(spaces, keys).values())
        return {each.memory.source_key or "": each for each in found}

    def edges(self, spaces: Sequence[str], ids: Sequence[str]) -> list[Edge]:
        return self._visible(self._inner.edges(spaces, ids))

    def disputes(self, spaces: Sequence[str]) -> list[Edge]:
        return self._visible(self._inner.disputes(spaces))

    def records(self, *arguments: Any, **options: Any) -> Iterator[Record]:
        is_purging = bool(options.get("holding"))  # which must reach every copy of a text
        found = self._inner.records(*arguments, **options)
        return (each for each in found if is_purging or not rules_for(each.kind).is_private(each.value))

    def forget_queries(self, overlaps: Callable[[str], bool]) -> None:
        self._inner.forget_queries(overlaps, self._spaces)

    def _visible(self, edges: list[Edge]) -> list[Edge]:
        hidden = self._hidden(each for edge in edges for each in (edge.source, edge.target))
        return [edge for edge in edges if hidden.isdisjoint((edge.source, edge.target))]

    def changes(self, *arguments: Any, **options: Any) -> Iterator[Change]:
        for change in self._inner.changes(*arguments, **options):
            edits = [edit for edit in change.space_edits if edit.after.id in self._spaces]
            hidden = self._hidden(_ANY_ID.findall(change.reason or ""))
            yield replace(change, reason=_without(change.reason, hidden), space_edits=edits)

    def append(
        self, change: Change | None, revisions: Sequence[tuple[Revision, IndexEntry]], index_version: int
    ) -> list[int]:
        held = self._inner.current([each.memory.id for each, _ in revisions if each.memory.version > 1])
        hidden = self._hidden(each for revision in held.values() for each in _references(revision))
        whole = [(_restored(each, held.get(each.memory.id), hidden), entry) for each, entry in revisions]
        keys: list[int] = self._inner.append(change, whole, index_version)
        return keys

    def _own(self, revisions: Iterable[Revision]) -> list[Revision]:
        return self._masked([each for each in revisions if each.space_id in self._spaces])

    def _masked(self, revisions: list[Revision]) -> list[Revision]:
        hidden = self._hidden(each for revision in revisions for each in _references(revision))
        return [_masked(each, hidden) for each in revisions] if hidden else revisions

    def _hidden(self, ids: Iterable[str]) -> set[str]:
        wanted = set(ids)
        found = self._inner.current(sorted(wanted)).values() if wanted else ()
        return wanted - {each.memory.id for each in found if each.space_id in self._spaces}


def _references(revision: Revision) -> Iterator[str]:
    memory = revision.memory
    yield from (link.id for link in memory.related)
    yield from filter(None, [memory.superseded_by, *memory.disputed_by])
    yield from _ANY_ID.findall(" ".join([revision.reason or "", *(revision.lineage or {}).get("sets", ())]))


def _masked(revision: Revision, hidden: set[str]) -> Revision:
    memory = replace(
        revision.memory,
        related=[link for link in revision.memory.related if link.id not in hidden],
        disputed_by=[each for each in revision.memory.disputed_by if each not in hidden],
        superseded_by=None if revision.memory.superseded_by in hidden else revision.memory.superseded_by,
        superseded_at=None if revision.memory.superseded_by in hidden else revision.memory.superseded_at,
    )
    lineage = revision.lineage
    if lineage and "sets" in lineage:
        lineage = lineage | {"sets": [each for each in lineage["sets"] if _without(each, hidden) == each]}
    return replace(revision, memory=memory, reason=_without(revision.reason, hidden), lineage=lineage)


def _restored(revision: Revision, held: Revision | None, hidden: set[str]) -> Revision:
    if held is None:
        return revision
    memory, before = revision.memory, held.memory
    unseen = before.superseded_by if before.superseded_by in hidden and memory.status == "archived" else None
    links = memory.related + [link for link in before.related if link.id in hidden]
    return replace(
        revision, memory=replace(memory, related=links, superseded_by=memory.superseded_by or unseen)
    )


def _without(text: str | None, hidden: set[str]) -> str | None:
    return text and _ANY_ID.sub(lambda found: "another memory" if found[0] in hidden else found[0], text)


class ConfinedStore:
    def __init__(self, store: Store, principal: str, grant: Grant) -> None:
        self._store, self._holder = store, (principal, grant)
        self.location = store.location if grant.is_end_user else "the team's server"
        self.candidates, self.learned = store.candidates, store.learned
        self.warm, self.scrub, self.check = store.warm, store.scrub, store.check

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self._store.reading() as reader:
            yield cast(Reader, _Confined(reader, *self._holder))

    @contextmanager
    def writing(self, *, best_effort: bool = False, within: Within | None = None) -> Iterator[Writer]:
        with self._store.writing(best_effort=best_effort, within=within) as writer:
            yield cast(Writer, _Confined(writer, *self._holder))

    def close(self) -> None:
        """The store is the server's, and outlives a request."""
