"""Memories about code: keeping their anchors, checking them, and finding those about a file.

An anchor is a record, not a revision, so noting one makes no version. Each wording of a memory has its own.
"""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mossbook.checkout import globs
from mossbook.core.errors import StoreError
from mossbook.core.files import private_folder
from mossbook.core.history import Revision
from mossbook.core.ids import digest
from mossbook.core.memory import UNJOURNALLED_TYPES, Memory, Selection
from mossbook.core.records import WHOLE_STORE, Anchor, Record, RecordKind
from mossbook.kinds import kind_of
from mossbook.store.protocol import Reader
from mossbook.workspace.project import Project
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mossbook.checkout.drift import Drift
    from mossbook.checkout.tree import Checkout

_JUST_WRITTEN = timedelta(minutes=5)
_WRITING_SECONDS = 2.0  # for git; what it leaves is noted later
_CHECKING_SECONDS, _MOST_CHECKING_SECONDS = 0.25, 10.0  # for each memory, and for all
_LOOKED_UP = 200  # for more memories than this, all anchors are read at once
_PAGE = 500


class Unnoted(NamedTuple):
    """A wording that has no anchor, with all that noting it takes. A team's server sends it to a member."""

    key: str
    text: str
    paths: list[str]
    written: str | None  # None for just now
    earlier: Anchor | None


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
    found: Iterable[Record | None] = (
        reader.records(spaces.reachable, RecordKind.ANCHOR)
        if len(keys) > _LOOKED_UP
        else (reader.record(spaces.reachable, RecordKind.ANCHOR, key) for key in keys)
    )
    return {keys[each.key]: each.value for each in found if each and each.key in keys}


def checking_seconds(count: int) -> float:
    return min(_CHECKING_SECONDS * (count + 1), _MOST_CHECKING_SECONDS)


def drifts(
    workspace: Workspace, memories: Sequence[Memory], seconds: float | None = None
) -> dict[str, tuple[Anchor, list["Drift"]]]:
    """For those that the checkout has moved on from."""
    if not memories or not _has_checkout(workspace):
        return {}
    with workspace.reading() as (reader, spaces):
        anchors = anchors_of(reader, spaces, memories)
    if not anchors:
        return {}
    from mossbook.checkout.drift import drift

    with _open(workspace, seconds or checking_seconds(len(anchors))) as checkout:
        return {key: (each, found) for key, each in anchors.items() if (found := drift(checkout, each))}


def stale(workspace: Workspace, memories: Sequence[Memory]) -> dict[str, list[str]]:
    return {key: [each.sentence for each in found] for key, (_, found) in drifts(workspace, memories).items()}


# Noting


def unnoted(reader: Reader, spaces: Spaces, memories: Iterable[Memory], now: datetime) -> list[Unnoted]:
    live = [
        each
        for each in memories
        if each.status != "archived" and speaks_of_now(each) and _may_name_code(each)
    ]
    noted, found = anchors_of(reader, spaces, live), []
    for memory in (each for each in live if each.id not in noted):
        versions = [each.memory for each in reader.history(memory.id)] if memory.version > 1 else [memory]
        first = next((each for each in versions if key_of(each) == key_of(memory)), memory)
        written = first.created_at if first.version == 1 else first.updated_at
        earlier = anchors_of(reader, spaces, [each for each in versions if each.version == first.version - 1])
        when = None if now - written < _JUST_WRITTEN else written.isoformat()
        found.append(Unnoted(key_of(memory), memory.content, memory.paths, when, earlier.get(memory.id)))
    return found


def _may_name_code(memory: Memory) -> bool:
    from mossbook.checkout.names import may_name_code

    return bool(memory.paths) or may_name_code(memory.content)


def noted_in(
    checkout: "Checkout", wanted: Iterable[Unnoted], folder: Path | None = None
) -> tuple[dict[str, Anchor], bool]:
    """Anchors by key, and whether git answered for them all."""
    from mossbook.checkout.anchors import note
    from mossbook.checkout.git import Unanswered

    found, is_whole = {}, True
    for key, text, paths, written, earlier in wanted:
        when = datetime.fromisoformat(written) if written else None
        try:
            if anchor := note(checkout, text, paths, folder=folder, written=when, earlier=earlier):
                found[key] = anchor
        except Unanswered:
            is_whole = False
    return found, is_whole


def keep(workspace: Workspace, anchors: Mapping[str, Anchor]) -> None:
    """The first anchor of a wording stands. One for a memory that was purged meanwhile is dropped."""
    if not anchors:
        return
    with workspace.writing() as (writer, spaces):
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
        (private_folder(Path(state_folder).expanduser() / "hooks" / "edits") / "changed").write_text(
            os.urandom(8).hex()
        )


def note_written(workspace: Workspace, written: Iterable[Revision]) -> None:
    """After a commit, outside the lock. The write has succeeded, and `catch_up` makes good a failure here."""
    if not _has_checkout(workspace):
        return
    memories = [each.memory for each in written if each.memory.paths or speaks_of_now(each.memory)]
    if not (memories := list(filter(_may_name_code, memories))):
        return
    with suppress(StoreError):
        with workspace.reading() as (reader, spaces):
            wanted = unnoted(reader, spaces, memories, workspace.now())
        keep(workspace, noted_in(_open(workspace, _WRITING_SECONDS), wanted, workspace.folder)[0])
    announce(workspace.settings.state_folder)


def unnoted_after(workspace: Workspace, after: int) -> tuple[list[Unnoted], int]:
    """Among the project's next memories in written order, and the place to go on from.

    Those in `global` are passed over, since nothing tells which repository they meant.
    """
    with workspace.reading() as (reader, spaces):
        page = reader.select(Selection(spaces=spaces.own), limit=_PAGE, order="written", after=after)
        found = unnoted(reader, spaces, [each.memory for each in page], workspace.now())
    return found, page[-1].key if page else after


class Place:
    """How far one checkout has got through one store's memories. Losing it only repeats work."""

    def __init__(self, state_folder: str, *named: object) -> None:
        self._file = Path(state_folder).expanduser() / "checkouts" / f"{digest(repr(named))[:16]}.place"

    def read(self) -> int:
        with suppress(OSError, ValueError):
            return int(self._file.read_text())
        return 0

    def save(self, after: int) -> None:
        with suppress(OSError):
            private_folder(self._file.parent)
            self._file.write_text(str(after))


def catch_up(workspace: Workspace, seconds: float, *, afresh: bool = False) -> None:
    """Note older and imported memories from git's history, for about that long."""
    if not workspace.project or not _has_checkout(workspace):
        return
    settings, deadline = workspace.settings, time.monotonic() + seconds
    place = Place(settings.state_folder, settings.store, settings.space, workspace.project.root)
    after = 0 if afresh else place.read()
    while (left := deadline - time.monotonic()) > 0:
        wanted, reached = unnoted_after(workspace, after)
        if reached == after:
            return
        anchors, is_whole = noted_in(_open(workspace, left), wanted)
        keep(workspace, anchors)
        if anchors and not is_whole:  # the rest of this page is for the next time
            return
        place.save(after := reached)


# Finding


def subjects(
    workspace: Workspace, reader: Reader, spaces: Sequence[str]
) -> dict[str, tuple[list[str], list[str]]]:
    """For each memory about code: the patterns that it was given, and the paths that it names."""
    root = str(workspace.project.root) if workspace.project and _has_checkout(workspace) else None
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
    root = workspace.place[0] if workspace.grant else workspace.project and str(workspace.project.root)
    wanted = [globs.normal(each, root or None) for each in paths]
    with workspace.store.reading() as reader:
        found = subjects(workspace, reader, spaces)
    return tuple(sorted(key for key, each in found.items() if any(is_about(each, path) for path in wanted)))
