"""The context of every operation, and finding a memory in it by an id as people give one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Protocol

from mossbook.core.clock import Clock, system_clock, time_zone
from mossbook.core.errors import Forbidden, InvalidInput, NotFound, shown
from mossbook.core.history import Revision
from mossbook.core.ids import CITED_ID, MEMORY_ID, is_id, short_id
from mossbook.core.memory import LEARNED_TAG, Memory
from mossbook.core.records import RecordKind
from mossbook.core.space import DEFAULT, LOCAL_PRINCIPAL, Grant, Space
from mossbook.store.location import open_store
from mossbook.store.protocol import Reader, Store, Writer
from mossbook.store.trips import glance
from mossbook.workspace.models import NO_MODEL, Models
from mossbook.workspace.project import Project, find_project
from mossbook.workspace.settings import Settings
from mossbook.workspace.spaces import Spaces, space_name

_INSTRUCTION_CHARACTERS = 1_000
SHORTEST_PREFIX = 3

_PREFIX = re.compile(rf"[a-z2-7]{{{SHORTEST_PREFIX},12}}")
_LABEL = re.compile(r"\[(\w+)[ \]]")  # of an entry in a prompt, copied with its brackets


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class BankIndex:
    """A second, disposable store that searches and reads by id also cover: the bank's sections."""

    workspace: "Workspace | None" = None
    notices: tuple[str, ...] = ()


class BankIndexes(Protocol):
    def open(self, workspace: "Workspace") -> BankIndex:
        """The index of this workspace's space and checkout, up to date. Trouble is a notice, not an error."""

    def discard(self, workspace: "Workspace") -> None:
        """Throw it away, so that the next `open` builds it again."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Workspace:
    """`dataclasses.replace` gives the same store as another actor, or in another space."""

    store: Store
    settings: Settings
    models: Models
    home: str | Project  # a space's name, or the project that stands for one
    folder: Path
    project: Project | None
    clock: Clock = system_clock
    origin: str = "person"
    principal: str = LOCAL_PRINCIPAL
    is_server: bool = False  # of `mossbook web`, which may serve a team
    grant: Grant | None = None  # None for whoever can open the store itself
    session: str | None = None  # the conversation, where it is known
    place: tuple[str, str | None] = ("", None)  # a token holder's worktree and branch, as they name them
    bank_indexes: BankIndexes | None = None
    instructions: Sequence[Sequence[int]] = ()  # a sketch of each line that the agent's host loads by itself

    def at(self, folder: Path | None) -> "Workspace":
        """As if it had been opened in that folder, or with None, in no project. A chosen space stays."""
        project = find_project(folder) if folder else None
        home = self.home if self.settings.space else project or DEFAULT
        return replace(self, home=home, folder=folder or self.folder, project=project)

    def by_keywords(self) -> "Workspace":
        """For what has no time to load a model."""
        return replace(self, models=Models(replace(self.settings, model=NO_MODEL, reranker="")))

    def is_given_anyway(self, memory: Memory) -> bool:
        """Whether the agent has it without us: from its host's instructions, or as its own work in hand."""
        if memory.type == "log" and LEARNED_TAG in memory.tags:
            return self.session is not None and memory.session == self.session
        if not self.instructions or len(memory.content) > _INSTRUCTION_CHARACTERS:
            return False
        from mossbook.text.sketch import is_said, sketch

        return all(is_said(sketch(line), self.instructions) for line in memory.content.strip().splitlines())

    def bank_index(self) -> BankIndex:
        return self.bank_indexes.open(self) if self.bank_indexes else BankIndex()

    def close(self) -> None:
        if self.bank_indexes:
            self.bank_indexes.close()
        self.store.close()

    def now(self) -> datetime:
        """In the person's zone: the setting's, or one that a clock chose to give, or the system's."""
        now = self.clock()
        if not isinstance(now, datetime) or now.tzinfo is None:
            raise InvalidInput(f"The clock must return a datetime with a time zone, not {shown(now)}.")
        if self.settings.timezone or now.tzinfo == UTC:
            return now.astimezone(time_zone(self.settings.timezone))
        return now

    @property
    def zone(self) -> tzinfo | None:
        return self.now().tzinfo

    def may(self, role: str) -> bool:
        return self.grant is None or self.grant.allows(role)

    def require(self, role: str) -> None:
        if self.grant and not self.grant.allows(role):
            raise Forbidden(
                f"This needs the role {role}, and the token has {self.grant.role}. Ask for another."
            )

    def spaces(self) -> Spaces:
        def read() -> Spaces:
            with self.reading() as (_, spaces):
                return spaces

        return glance(read)

    @contextmanager
    def reading(self) -> Iterator[tuple[Reader, Spaces]]:
        with self.store.reading() as reader:
            yield reader, Spaces(reader.spaces(), self.principal, self.home, self.grant)

    @contextmanager
    def writing(
        self, *, best_effort: bool = False, within: Sequence[str] | None = None
    ) -> Iterator[tuple[Writer, Spaces]]:
        """For what lies outside the journal. Memories change through `journal.edit` alone.

        `within` promises to erase nothing, and to change only the current space and those that it names.
        Other spaces can then be written meanwhile.
        """

        def changed(known: Sequence[Space]) -> Iterator[str]:
            return Spaces(known, self.principal, self.home, self.grant).needed(within or ())

        self.require("read" if best_effort else "write")
        with self.store.writing(
            best_effort=best_effort, within=None if within is None else changed
        ) as writer:
            yield writer, Spaces(writer.spaces(), self.principal, self.home, self.grant)


def open_workspace(
    settings: Settings,
    *,
    models: Models | None = None,
    folder: Path | None = None,
    clock: Clock | None = None,
    origin: str = "person",
    migrate: bool = True,
) -> Workspace:
    folder = folder or working_folder()
    project = find_project(folder)
    return Workspace(
        home=space_name(settings.space) if settings.space else project or DEFAULT,
        store=open_store(settings.store, lock_timeout=settings.lock_timeout, migrate=migrate),
        settings=settings,
        models=models or Models(settings),
        folder=folder,
        project=project,
        clock=clock or system_clock,
        origin=origin,
        principal=settings.principal or LOCAL_PRINCIPAL,
    )


def working_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise InvalidInput("The current folder no longer exists. Change to another one.") from error


def full_id(reader: Reader, spaces: Spaces, given: object, kind: str = "mem") -> str | None:
    """The id that a whole id, a citation or a unique prefix stands for. A whole id is not looked up."""
    if not isinstance(given, str):
        raise InvalidInput(f"An id must be text such as {kind}_ab3d5fgh7jkm, not {shown(given)}.")
    text = given[:300].strip().lower()
    if is_id(text, kind):
        return text
    if kind == "mem" and (cited := MEMORY_ID.search(text)):
        return cited[0]
    if kind == "mem" and (cited := CITED_ID.search(text) or _LABEL.match(text)):
        text = cited[1]
    prefix = text.removeprefix(f"{kind}_")
    if not _PREFIX.fullmatch(prefix):
        return None
    matches = reader.ids_starting(spaces.reachable, f"{kind}_{prefix}", 6)
    if len(matches) > 1:
        raise InvalidInput(
            f"{shown(given)} starts several ids: {', '.join(sorted(matches))}. Give more of it."
        )
    return matches[0] if matches else None


def known_ids(reader: Reader, spaces: Spaces, given: Iterable[str]) -> list[str]:
    """For whole or short ids that were read in a text. One that is unknown or ambiguous is passed over."""
    ids: list[str] = []
    for each in dict.fromkeys(given):
        with suppress(InvalidInput):
            ids += filter(None, [full_id(reader, spaces, each)])
    found = reader.current(ids) if ids else {}
    return [each for each in dict.fromkeys(ids) if each in found and found[each].space_id in spaces.reachable]


def id_here(reader: Reader, spaces: Sequence[str], memory_id: str) -> str:
    """Another store's id for a memory leads to this one's."""
    seen = {memory_id}
    while (alias := reader.record(spaces, RecordKind.ALIAS, memory_id)) and alias.value not in seen:
        seen.add(memory_id := alias.value)
    return memory_id


def find(reader: Reader, spaces: Spaces, given: object) -> Revision:
    """The latest revision of a memory, in any status and any space that may be read."""
    memory_id = full_id(reader, spaces, given)
    found = reader.current([memory_id]).get(memory_id) if memory_id else None
    if memory_id and not found:
        memory_id = id_here(reader, spaces.reachable, memory_id)
        found = reader.current([memory_id]).get(memory_id)
    if found and found.space_id in spaces.reachable:
        return found
    for tombstone in reader.tombstones(spaces.reachable):
        if tombstone.id == memory_id or short_id(tombstone.id) == given:
            raise NotFound(f"{tombstone.id} was purged, and cannot be brought back.")
    raise NotFound(f"There is no memory {shown(given)}. Search or list memories to get an id.")


def find_readable(workspace: Workspace, reader: Reader, spaces: Spaces, given: object) -> Memory:
    """A memory, or else a section of the bank."""
    try:
        return find(reader, spaces, given).memory
    except NotFound:
        if bank_workspace := workspace.bank_index().workspace:
            with suppress(NotFound), bank_workspace.reading() as (sections, bank_spaces):
                return find(sections, bank_spaces, given).memory
        raise
