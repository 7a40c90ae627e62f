"""Memories about code: keeping their anchors, checking them, and finding those about a file.

An anchor is a record, not a revision, so noting one makes no version. Each wording of a memory has its own.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mossbook.checkout import globs
from mossbook.core.errors import StoreError
from mossbook.core.files import private_folder
from mossbook.core.history import Revision
from mossbook.core.ids import digest
from mossbook.core.memory import UNJOURNALLED_TYPES, Memory, Selection
from mossbook.core.records import WHOLE_STORE, Anchor, Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.kinds import kind_of
from mossbook.store.protocol import Reader
from mossbook.workspace.project import Project
from mossbook.workspace.settings import Settings
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mossbook.checkout.drift import Drift
    from mossbook.checkout.tree import Checkout

_JUST_WRITTEN = timedelta(minutes=5)
_WRITING_SECONDS = 2.0  # for git; what it leaves is noted later
_CHECKING_SECONDS, _MOST_CHECKING_SECONDS = 0.25, 10.0  # for each memory, and for all
_PAGE = 200
_READ_CHARACTERS = 20_000


class Unnoted(NamedTuple):
    """A wording that has no anchor, with all that noting it takes. A team's server sends it to a member."""

    key: str
    text: str
    paths: list[str]
    written: str | None  # None for just now
    earlier: Anchor | None
    place: int  # its revision's key


def key_of(memory: Memory) -> str:
    return f"{memory.id} {digest(chr(0).join([memory.content, *memory.paths]))[:16]}"


def speaks_of_now(memory: Memory) -> bool:
    """A message or a log tells of its own time, and the code cannot outdate it."""
    return not kind_of(memory).is_event and memory.type not in UNJOURNALLED_TYPES


def _open(workspace: Workspace, seconds: float) -> "Checkout":
    from mossbook.checkout.tree import Checkout

    assert workspace.project
    return Checkout(workspace.project, workspace.settings.state_folder, seconds)


def _has_checkout(workspace: Workspace) -> bool:
    """A team's server may run in some repository, which is not where its members work."""
    if workspace.project is None or workspace.grant:
        return False
    if not workspace.is_server:
        return True
    with workspace.store.reading() as reader:
        return not any(reader.records([WHOLE_STORE], RecordKind.TOKEN))


# Checking


def anchors_of(reader: Reader, spaces: Spaces, memories: Iterable[Memory]) -> dict[str, Anchor]:
    """By memory id."""
    keys = {key_of(each): each.id for each in memories if speaks_of_now(each)}
    found = reader.records(spaces.reachable, RecordKind.ANCHOR, prefix=tuple(keys), oldest_first=True)
    return {keys[each.key]: each.value for each in found if each.key in keys}


def checking_seconds(count: int) -> float:
    return min(_CHECKING_SECONDS * (count + 1), _MOST_CHECKING_SECONDS)


def anchors_to_check(workspace: Workspace, memories: Sequence[Memory]) -> dict[str, Anchor]:
    if not workspace.project or workspace.grant or not any(map(speaks_of_now, memories)):
        return {}
    with workspace.reading() as (reader, spaces):
        return anchors_of(reader, spaces, memories)


def drifts(
    workspace: Workspace, memories: Sequence[Memory], seconds: float | None = None
) -> dict[str, tuple[Anchor, list["Drift"]]]:
    """For those that the checkout has moved on from."""
    anchors = anchors_to_check(workspace, memories)
    if not anchors or not _has_checkout(workspace):
        return {}
    from mossbook.checkout.drift import drift

    with _open(workspace, seconds or checking_seconds(len(anchors))) as checkout:
        return {key: (each, found) for key, each in anchors.items() if (found := drift(checkout, each))}


def stale(
    workspace: Workspace, memories: Sequence[Memory], seconds: float | None = None
) -> dict[str, list[str]]:
    if (
        workspace.grant and workspace.origin == "person"
    ):  # a page; an agent's own machine marks what it is given
        with workspace.reading() as (reader, spaces):
            return reported(reader, spaces, memories)
    drifted = drifts(workspace, memories, seconds)
    return {key: [each.sentence for each in found] for key, (_, found) in drifted.items()}


def reported(reader: Reader, spaces: Spaces, memories: Iterable[Memory]) -> dict[str, list[str]]:
    """What this member's checkout last found stale, by memory id. Another's may be on another branch."""
    keys = {key_of(each): each.id for each in memories if speaks_of_now(each)}
    found = reader.records(spaces.members(spaces.named(GLOBAL)), RecordKind.STALE, prefix=tuple(keys))
    return {keys[each.key]: each.value for each in found if each.key in keys}


def report(workspace: Workspace, found: Mapping[str, list[str]]) -> None:
    """No sentences say that a memory is sound again."""
    with workspace.writing(within=[GLOBAL]) as (writer, spaces):
        own, now = spaces.ensure(writer, GLOBAL).id, workspace.now()
        for memory_id, each in writer.current(list(found)).items():
            key, kind = key_of(each.memory), RecordKind.STALE
            writer.delete_record([own], kind, key)
            if said := found[memory_id]:
                writer.put_record(
                    Record(space_id=own, kind=kind, key=key, value=said, updated_at=now, quotes=[memory_id])
                )


# Noting


def unnoted(
    reader: Reader, spaces: Spaces, revisions: Iterable[Revision], now: datetime | None = None
) -> list[Unnoted]:
    """`now` is given by their writer, whose files and branch are those that they speak of."""
    live = [
        each
        for each in revisions
        if each.memory.status != "archived" and speaks_of_now(each.memory) and _may_name_code(each.memory)
    ]
    noted, found = anchors_of(reader, spaces, [each.memory for each in live]), []
    for revision in (each for each in live if each.memory.id not in noted):
        memory, key = revision.memory, key_of(revision.memory)
        versions = [each.memory for each in reader.history(memory.id)] if memory.version > 1 else [memory]
        first = next((each for each in versions if key_of(each) == key), memory)
        written = first.created_at if first.version == 1 else first.updated_at
        earlier = anchors_of(reader, spaces, [each for each in versions if each.version == first.version - 1])
        when = None if now and now - written < _JUST_WRITTEN else written.isoformat()
        text = memory.content[:_READ_CHARACTERS]
        found.append(Unnoted(key, text, memory.paths, when, earlier.get(memory.id), revision.key))
    return found


def _may_name_code(memory: Memory) -> bool:
    from mossbook.checkout.names import may_name_code

    return bool(memory.paths) or may_name_code(memory.content)


def noted_in(checkout: "Checkout", wanted: Iterable[Unnoted], folder: Path | None) -> dict[str, Anchor]:
    """Anchors by key. What git had no time for is left for later."""
    from mossbook.checkout.git import Unanswered

    found: dict[str, Anchor] = {}
    for each in wanted:
        with suppress(Unanswered):
            found |= _noted(checkout, each, folder)
    return found


def _noted(checkout: "Checkout", wanted: Unnoted, folder: Path | None = None) -> dict[str, Anchor]:
    from mossbook.checkout.anchors import note

    written = datetime.fromisoformat(wanted.written) if wanted.written else None
    anchor = note(checkout, wanted.text, wanted.paths, folder=folder, written=written, earlier=wanted.earlier)
    return {wanted.key: anchor} if anchor else {}


def keep(workspace: Workspace, anchors: Mapping[str, Anchor]) -> None:
    """The first anchor of a wording stands. One for a memory that was purged meanwhile is dropped."""
    if not anchors:
        return
    with workspace.writing(within=()) as (writer, spaces):
        for each in writer.current([key.partition(" ")[0] for key in anchors]).values():
            key, kind = key_of(each.memory), RecordKind.ANCHOR
            if (
                key in anchors
                and each.space_id in spaces.in_scope
                and not writer.record(spaces.in_scope, kind, key)
            ):
                writer.put_record(
                    Record(
                        space_id=each.space_id,
                        kind=kind,
                        key=key,
                        value=anchors[key],
                        updated_at=workspace.now(),
                        quotes=[each.memory.id],
                    )
                )
    announce(workspace.settings.state_folder)


def announce(state_folder: str) -> None:
    """Tell the hook before an edit that its list of files is out of date."""
    with suppress(OSError):
        folder = private_folder(Path(state_folder).expanduser().joinpath(*globs.WATCHED))
        (folder / globs.STAMP).write_text(os.urandom(8).hex())


def note_written(workspace: Workspace, written: Iterable[Revision]) -> None:
    """After a commit, outside the lock. The write has succeeded, and `catch_up` makes good a failure here."""
    live = [each for each in written if each.memory.status != "archived"]
    claims = (each for each in live if each.memory.paths or speaks_of_now(each.memory))
    if workspace.grant or not any(_may_name_code(each.memory) for each in claims):
        return
    with suppress(StoreError):
        if _has_checkout(workspace):
            with workspace.reading() as (reader, spaces):
                wanted = unnoted(reader, spaces, live, workspace.now())
            keep(workspace, noted_in(_open(workspace, _WRITING_SECONDS), wanted, workspace.folder))
    announce(workspace.settings.state_folder)


def unnoted_after(workspace: Workspace, after: int) -> tuple[list[Unnoted], int]:
    """Among the project's next memories in written order, and the place to go on from.

    Those in `global` are passed over, since nothing tells which repository they meant.
    """
    with workspace.reading() as (reader, spaces):
        page = reader.select(Selection(spaces=spaces.own), limit=_PAGE, order="written", after=after)
        found = unnoted(reader, spaces, page)
    return found, page[-1].key if page else after


def catch_up(workspace: Workspace, seconds: float, *, afresh: bool = False) -> None:
    """Note older and imported memories from git's history, for about that long."""
    if workspace.project and _has_checkout(workspace):
        after, kept = partial(unnoted_after, workspace), partial(keep, workspace)
        work_through(workspace.settings, workspace.project, after, kept, seconds, afresh=afresh)


def work_through(
    settings: Settings,
    project: Project,
    after: Callable[[int], tuple[list[Unnoted], int]],
    kept: Callable[[dict[str, Anchor]], None],
    seconds: float,
    *,
    afresh: bool = False,
) -> None:
    """It goes on from where this checkout last got to in this store. Losing that only repeats work."""
    from mossbook.checkout.git import Unanswered
    from mossbook.checkout.tree import Checkout, cache_file

    file = cache_file(settings.state_folder, settings.server or settings.store, settings.space, project.root)
    place, deadline = 0, time.monotonic() + seconds
    with suppress(OSError, ValueError):
        place = 0 if afresh else int(file.read_text())
    start = place
    while time.monotonic() < deadline:
        wanted, end = after(place)
        if end == place:
            return
        checkout = Checkout(project, settings.state_folder, deadline - time.monotonic())
        anchors: dict[str, Anchor] = {}
        for each in wanted:
            try:
                anchors |= _noted(checkout, each)
            except Unanswered:
                end, deadline = each.place if place == start else place, 0  # one must not hold up the rest
                break
            place = each.place
        kept(anchors)
        place = end
        with suppress(OSError):
            private_folder(file.parent)
            file.write_text(str(place))


# Finding


def _root(workspace: Workspace) -> str | None:
    """What an absolute path is read against: on a team, the caller's own checkout."""
    if workspace.grant:
        return workspace.place[0]
    return str(workspace.project.root) if workspace.project else None


def subjects(
    workspace: Workspace, reader: Reader, spaces: Sequence[str]
) -> dict[str, tuple[list[str], list[str]]]:
    """For each memory about code: the patterns that it was given, and the paths that it names."""
    root = _root(workspace)
    found = {
        memory_id: ([globs.normal(each, root) for each in paths], list[str]())
        for memory_id, paths in reader.paths(spaces).items()
    }
    personal = {each.id for each in reader.spaces() if each.owner}
    here = workspace.home if isinstance(workspace.home, Project) else workspace.project
    ours = set(here.identities if here else ())
    records = {
        each.key: each.value
        for each in reader.records(spaces, RecordKind.ANCHOR)
        if each.space_id not in personal or ours & {*each.value["repository"]}
    }
    for memory_id, each in reader.current(list({key.partition(" ")[0] for key in records})).items():
        if anchor := records.get(key_of(each.memory)):
            found.setdefault(memory_id, ([], []))[1].extend(anchor["files"])
    return found


def is_about(subject: tuple[list[str], list[str]], path: str) -> bool:
    """The path may itself be a folder or a glob. A folder that a text only mentions covers no file."""
    given, named = subject
    return any(globs.covers(each, path) for each in given) or any(
        globs.covers(path, each) for each in given + named
    )


def about(workspace: Workspace, spaces: Sequence[str], paths: Sequence[str]) -> tuple[str, ...]:
    """The ids of the memories about any of these."""
    wanted = [globs.normal(each, _root(workspace)) for each in paths]
    with workspace.store.reading() as reader:
        found = subjects(workspace, reader, spaces)
    return tuple(sorted(key for key, each in found.items() if any(is_about(each, path) for path in wanted)))
