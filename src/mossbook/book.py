"""`Mossbook`: the library's face on `operations`. Importing it loads neither NumPy nor a store."""

# Annotations name heavy types through the lazy `mossbook` and `operations`, so `get_type_hints` finds them.
from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TextIO, TypeVar, TypeVarTuple, Unpack, overload

import mossbook
from mossbook import operations
from mossbook.core.clock import Clock, Progress
from mossbook.core.errors import InvalidInput
from mossbook.core.fields import Fields, Filters, Labels
from mossbook.core.history import Change, Version
from mossbook.core.memory import Memory
from mossbook.core.records import Finding
from mossbook.text import values

if TYPE_CHECKING:
    from mossbook.remote.memories import TeamMemory
    from mossbook.workspace.workspace import Workspace

log = logging.getLogger("mossbook")

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])
Given = TypeVarTuple("Given")


def _spelled_out(arguments: type) -> Callable[[Method], Method]:
    """Type checkers read `Unpack`. This gives the same names to `help` and to a shell's completion."""

    def decorate(method: Method) -> Method:
        signature = inspect.signature(method)
        *own, rest = signature.parameters.values()
        named = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=..., annotation=each.__origin__)
            for name, each in arguments.__annotations__.items()
        ]
        vars(method)["__signature__"] = signature.replace(parameters=[*own, *named, rest])
        return method

    return decorate


class Mossbook:
    """One store, seen from one space. It may be shared between threads.

    On a team member's machine, the everyday methods are answered by the server, and the others refuse.

    Wherever an id is taken, a unique prefix of it will do. Every failure is a `MossbookError`.

    In place of an id, `update`, `archive`, `unarchive` and `purge` take a list of ids, memories or hits, or
    a dict of filters and a `query`. That is one change, and `dry_run` returns what it would cover.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        space: str | None = None,
        clock: Clock | None = None,
        *,
        embedder: mossbook.Embedder | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        from mossbook.workspace.models import Models
        from mossbook.workspace.settings import load_any_settings

        values.function(clock, "clock")
        given = {str(key): each for key, each in values.mapping(settings, "settings").items()}
        named = {"store": os.fspath(store) if isinstance(store, os.PathLike) else store, "space": space}
        chosen = load_any_settings(given | {key: each for key, each in named.items() if each is not None})
        models = Models(chosen, embedder)
        self._warned: set[str] = set()
        self._home: Workspace | TeamMemory
        if not chosen.server:
            self._home = operations.workspaces.open_full_workspace(chosen, models=models, clock=clock)
        elif clock or embedder:
            raise InvalidInput(
                f"This machine's memory is on the server {chosen.server}, which has its own clock and model. "
                "Leave out `clock` and `embedder`, or name a store."
            )
        else:
            from mossbook.remote.memories import TeamMemory

            self._home = TeamMemory(chosen)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._home.close()

    @cached_property
    def sessions(self) -> operations.sessions.Sessions:
        return operations.sessions.Sessions(self._workspace)

    @cached_property
    def bank(self) -> operations.bank.Bank:
        return operations.bank.Bank(self._workspace)

    @cached_property
    def garden(self) -> operations.garden.Garden:
        return operations.garden.Garden(self._workspace)

    @cached_property
    def knowledge(self) -> operations.knowledge.Knowledge:
        return operations.knowledge.Knowledge(self._workspace)

    @property
    def space(self) -> str:
        """The name of the current space."""
        return call(self, operations.calls.space)

    @_spelled_out(Fields)
    def remember(
        self, content: str, *, supersedes: Iterable[str] | None = None, **fields: Unpack[Fields]
    ) -> mossbook.Stored:
        """Store a memory, durably. An exact repeat returns the memory that is there already."""
        stored = call(
            self, operations.calls.remember, {"content": content, "supersedes": supersedes, **fields}
        )
        self._warn(stored.notices)
        return stored

    def learn(self, messages: Sequence[Mapping[str, Any]], *, session: str | None = None) -> mossbook.Learned:
        """Keep the rules, fixes and work in a conversation's OpenAI- or Anthropic-style messages.

        Giving the same conversation again, or a longer copy of it, adds only what is new.
        """
        learned = operations.learning.from_messages(self._workspace, messages, session)
        self._warn(learned.notices)
        return learned

    def remember_many(
        self, items: Iterable[Mapping[str, Any]], *, progress: Progress | None = None
    ) -> list[Memory]:
        """Store memories as one change: all of them, or none."""
        values.function(progress, "progress")
        return operations.memories.remember_many(self._workspace, items, progress)

    @_spelled_out(Filters)
    def recall(
        self,
        query: str = "",
        limit: int = 10,
        *,
        offset: int = 0,
        ranking: str | None = None,
        recency_weight: float = 0.3,
        min_score: float = 0.3,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> mossbook.Hits:
        """The best matches, or the newest memories for an empty query. Filters apply before the limit.

        `recency_weight` and `min_score` belong to the classic ranking.
        """
        hits = call(
            self,
            operations.calls.recall,
            query,
            filters,
            limit,
            offset,
            ranking,
            recency_weight,
            min_score,
            exact,
        )
        self._warn(hits.notices)
        return hits

    @_spelled_out(Filters)
    def context(
        self,
        prompt: str,
        budget: int = 1500,
        with_prompt: bool = False,
        *,
        limit: int = 10,
        **filters: Unpack[Filters],
    ) -> mossbook.Context:
        """Strong matches for a prompt, dated and cited, within a token budget. It may be empty."""
        context = call(self, operations.calls.context, prompt, filters, budget, limit, with_prompt)
        self._warn(context.notices)
        return context

    def get(self, id: str) -> Memory:
        """A memory in any status, as it was before this call counted an access."""
        return call(self, operations.calls.get, id)

    @_spelled_out(Filters)
    def count(self, **filters: Unpack[Filters]) -> int:
        return call(self, operations.calls.count, filters)

    @overload
    def update(  # type: ignore[overload-overlap]
        self,
        id: str,
        content: str | None = None,
        *,
        version: int | None = None,
        reason: str | None = None,
        add_tags: Labels = None,
        remove_tags: Labels = None,
        dry_run: bool = False,
        **fields: Unpack[Fields],
    ) -> Memory: ...
    @overload
    def update(
        self,
        id: operations.memories.Many,
        *,
        reason: str | None = None,
        add_tags: Labels = None,
        remove_tags: Labels = None,
        dry_run: bool = False,
        **fields: Unpack[Fields],
    ) -> list[Memory]: ...
    @_spelled_out(Fields)
    def update(
        self,
        id: str | operations.memories.Many,
        content: str | None = None,
        *,
        version: int | None = None,
        reason: str | None = None,
        add_tags: Labels = None,
        remove_tags: Labels = None,
        dry_run: bool = False,
        **fields: Unpack[Fields],
    ) -> Memory | list[Memory]:
        """Change some fields. With `version`, refuse if the memory has changed since that was read."""
        given = fields if content is None else {"content": content, **fields}
        if not (operations.memories.is_many(id) or add_tags or remove_tags or dry_run):
            return self._corrected(call(self, operations.calls.update, id, given, reason, version))
        if version is not None:
            raise InvalidInput("Here, give a list of the memories as you read them in place of `version`.")
        revised = call(
            self, operations.calls.update_all, self._chosen(id), given, add_tags, remove_tags, reason, dry_run
        )
        return self._revised(id, revised)

    @overload
    def archive(self, id: str, reason: str, *, dry_run: bool = False) -> Memory: ...  # type: ignore[overload-overlap]
    @overload
    def archive(
        self, id: operations.memories.Many, reason: str, *, dry_run: bool = False
    ) -> list[Memory]: ...
    def archive(
        self, id: str | operations.memories.Many, reason: str, *, dry_run: bool = False
    ) -> Memory | list[Memory]:
        """Take memories out of default reads. They keep their history, and can be unarchived."""
        if not (operations.memories.is_many(id) or dry_run):
            return self._corrected(call(self, operations.calls.archive, id, reason))
        return self._revised(id, call(self, operations.calls.archive_all, self._chosen(id), reason, dry_run))

    @overload
    def unarchive(self, id: str) -> Memory: ...  # type: ignore[overload-overlap]
    @overload
    def unarchive(self, id: operations.memories.Many) -> list[Memory]: ...
    def unarchive(self, id: str | operations.memories.Many) -> Memory | list[Memory]:
        if not operations.memories.is_many(id):
            return self._corrected(call(self, operations.calls.unarchive, id))
        memories = self._chosen({"status": "archived", **id} if isinstance(id, Mapping) and id else id)
        return self._revised(id, call(self, operations.calls.unarchive_all, memories, False))

    def pin(self, id: str) -> Memory:
        """Put a memory into the profile, and protect it."""
        return self._corrected(call(self, operations.calls.set_pinned, id, True))

    def unpin(self, id: str) -> Memory:
        """Take a memory out of the profile, whether a pin or its kind put it there."""
        return self._corrected(call(self, operations.calls.set_pinned, id, False))

    def profile(self, budget: int = 1500) -> operations.search.Profile:
        """What an agent is given whatever its task, at a start with this budget."""
        profile = call(self, operations.calls.profile, budget)
        self._warn(profile.notices)
        return profile

    def purge(
        self,
        id: str | operations.memories.Many,
        *,
        derived: bool = False,
        copies: bool | Iterable[operations.memories.Copy | str] = False,
        dry_run: bool = False,
    ) -> operations.memories.Purged:
        """Erase memories and their history for good, and with `derived`, the memories made from them.

        The result's `copies` are the others that hold their text. Pass some of them as `copies` to erase
        them too, or True for those that now say nothing else. `dry_run` erases nothing.
        """
        options: dict[str, Any] = {"derived": derived, "copies": copies, "dry_run": dry_run}
        if operations.memories.is_many(id):
            purged = operations.memories.purge_all(self._workspace, self._chosen(id), **options)
        else:
            purged = operations.memories.purge(self._workspace, id, **options)
        self._warn([] if dry_run else operations.memories.kept_notices(purged.copies))
        return purged

    def find(self, text: str) -> list[operations.memories.Copy]:
        """The memories that hold this text in any field of any version, in every space and status."""
        return operations.memories.find_text(self._workspace, text)

    def mark_relevant(self, ids: Iterable[str], session: str | None = None) -> list[str]:
        """Note that these memories helped, so that like queries find them. Returns those whose count rose."""
        return call(self, operations.calls.mark_relevant, ids, session)

    def history(self, id: str) -> list[Version]:
        """Every version of a memory, oldest first."""
        return call(self, operations.calls.history, id)

    def audit(
        self, since: object = None, *, limit: int | None = None, before: str | None = None
    ) -> list[Change]:
        """Changes to this space and `global`, newest first. To page, pass the last id as `before`."""
        return call(self, operations.calls.audit, since, before, limit)

    def undo(self, change_id: str) -> Change:
        """Append the opposite of a change or group, unless a later change stands on it."""
        undone, notices = call(self, operations.calls.undo, change_id)
        for notice in notices:
            log.warning(notice)
        return undone

    def spaces(self) -> list[operations.memories.SpaceInfo]:
        return operations.memories.list_spaces(self._workspace)

    def rename_space(self, name: str, new_name: str) -> Change:
        return operations.memories.rename_space(self._workspace, name, new_name)

    def merge_spaces(self, name: str, into: str) -> Change:
        return operations.memories.merge_spaces(self._workspace, name, into)

    def for_user(self, user_id: str) -> Mossbook:
        """A book for one end user, on this store and model. It reaches that user's memories and no others.

        Ids are compared exactly. The book costs almost nothing to make, and need not be closed.
        """
        book = book_on(operations.admin.as_user(self._workspace, user_id))
        book._warned = self._warned
        return book

    def erase_user(self, user_id: str) -> operations.memories.Purged:
        """Erase for good all that a user's book holds: memories, history, searches, sessions and files."""
        return operations.admin.erase_user(self._workspace, user_id)

    def export_to(self, file: TextIO, *, only: Iterable[str] = (), progress: Progress | None = None) -> int:
        """Write every space, or those named, as JSON Lines. Returns the number of memories."""
        values.function(progress, "progress")
        return operations.memories.export_to(self._workspace, file, only, progress)

    def import_from(
        self,
        source: operations.memories.Source,
        *,
        format: str | None = None,
        dry_run: bool = False,
        column: str | None = None,
        date_order: str | None = None,
        embed: bool = True,
        purge: bool = False,
        progress: Progress | None = None,
    ) -> operations.memories.ImportReport:
        """Import a file, folder, zip or binary stream. Importing it again adds only what is new.

        With `purge`, what was purged in an exported store is purged here too.
        """
        values.function(progress, "progress")
        return operations.memories.import_from(
            self._workspace,
            source,
            progress,
            format=format,
            dry_run=dry_run,
            column=column,
            date_order=date_order,
            embed=embed,
            purge=values.flag(purge, "purge"),
        )

    def sync(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        passphrase: str | None = None,
        exclude: Iterable[str] | None = None,
        progress: Progress | None = None,
    ) -> operations.sync.SyncReport:
        """Exchange changes with other machines through a folder that they share.

        The folder, the spaces to `exclude` and a key made from the `passphrase` are kept for later calls.
        """
        values.function(progress, "progress")
        operations.admin.require_whole_store(self._workspace, "sync the store")
        report = operations.sync.sync(self._workspace, folder, passphrase, exclude, progress)
        self._warn([*report.notices, *report.problems])
        return report

    def doctor(self, *, repair: bool = False, progress: Progress | None = None) -> list[Finding]:
        """Check the store, its indexes and the model. `repair` first rebuilds everything derived."""
        from mossbook import doctor

        values.function(progress, "progress")
        operations.admin.require_whole_store(self._workspace, "examine the store")
        return doctor.repair(self._workspace, progress) if repair else doctor.examine(self._workspace)

    @property
    def _workspace(self) -> Workspace:
        from mossbook.workspace.settings import needs_a_store
        from mossbook.workspace.workspace import Workspace

        if not isinstance(self._home, Workspace):
            raise needs_a_store(self._home.settings)
        return self._home

    def _chosen(self, given: object) -> list[Memory]:
        return call(self, operations.calls.choose, given)

    def _revised(self, given: object, revised: operations.memories.Revised) -> Memory | list[Memory]:
        self._warn(revised.notices)
        return revised.memories if operations.memories.is_many(given) else revised.memories[0]

    def _corrected(self, corrected: operations.memories.Corrected) -> Memory:
        self._warn(corrected.notices)
        return corrected.after

    def _warn(self, notices: list[str]) -> None:
        """Results carry their notices; the log has each once, for callers who do not look."""
        for notice in notices:
            if notice not in self._warned and len(self._warned) < 100:
                self._warned.add(notice)
                log.warning(notice)


def book_on(home: Workspace | TeamMemory) -> Mossbook:
    """For our own front ends, which choose the actor and the models."""
    book = Mossbook.__new__(Mossbook)
    book._home, book._warned = home, set()
    return book


def call(book: Mossbook, function: Callable[[Workspace, *Given], T], *given: *Given) -> T:
    """One of `operations.calls`, wherever this book's memories are."""
    from mossbook.workspace.workspace import Workspace

    if isinstance(book._home, Workspace):
        return function(book._home, *given)
    result: T = book._home.run(function, *given)
    return result


def workspace_of(book: Mossbook) -> Workspace:
    """For our own adapters."""
    return book._workspace
