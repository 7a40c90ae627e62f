"""The section indexes that a process has open, and when each is checked against its files."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mossbook.bank.folders import folders_of
from mossbook.bank.index import CHECK_SECONDS, Index, home_of
from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError, MossbookError, StoreError
from mossbook.recall.embeddings import catch_up, embed_backlog
from mossbook.text.display import counted
from mossbook.workspace.workspace import BankIndex, Workspace

if TYPE_CHECKING:
    from mossbook.bank.sync import Outcome

_HURRIED_SECONDS = 0.3  # of parsing, for a hook or a server's request
_EMBEDDING_SECONDS = 20.0  # for a search that can wait


@dataclass(frozen=True, slots=True)
class _Lookup:
    index: Index | None
    notices: tuple[str, ...]
    at: tuple[float, float]


class SectionIndexes:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lookups: dict[object, _Lookup] = {}
        self._indexes: dict[Path, Index] = {}

    def open(self, workspace: Workspace) -> BankIndex:
        try:
            lookup = self._look_up(workspace)
            if not lookup.index:
                return BankIndex(None, lookup.notices)
            sections = _sound(lookup.index, workspace)
            notices = lookup.index.recent_notices(sections)
            if notices is None:
                notices = _check(lookup.index, workspace, sections)
                sections = lookup.index.workspace(workspace)  # the check may have rebuilt it
            return BankIndex(sections, (*lookup.notices, *notices))
        except (MossbookError, OSError) as error:
            return BankIndex(None, (f"The memory bank was not searched. {_explained(error)}",))

    def discard(self, workspace: Workspace) -> None:
        with suppress(MossbookError, OSError):
            if index := self._look_up(workspace).index:
                index.discard()

    def find(self, workspace: Workspace) -> tuple[Index | None, tuple[str, ...]]:
        """The index of the workspace's banks as they are this moment, and notices."""
        self._lookups = {}
        lookup = self._look_up(workspace)
        return lookup.index, lookup.notices

    def close(self) -> None:
        with self._lock:
            for index in self._indexes.values():
                index.close()

    def _look_up(self, workspace: Workspace) -> _Lookup:
        key, now = (
            (workspace.home, workspace.folder, workspace.principal, bool(workspace.grant)),
            _moment(workspace),
        )
        last = self._lookups.get(key)
        if last and 0 <= now[0] - last.at[0] < CHECK_SECONDS and 0 <= now[1] - last.at[1] < CHECK_SECONDS:
            return last
        folders, notices = folders_of(workspace)
        index = None
        if folders:
            home = home_of(workspace, folders)
            with self._lock:
                index = self._indexes.setdefault(home, Index(home, folders))
        lookup = self._lookups[key] = _Lookup(index, tuple(notices), now)
        return lookup


@dataclass(frozen=True, slots=True)
class Synced:
    index: Index
    sections: Workspace
    outcome: "Outcome"
    notices: list[str]


@contextmanager
def indexes_of(workspace: Workspace) -> Iterator[SectionIndexes]:
    """The workspace's own, or else some that last as long as the block."""
    own = workspace.bank_indexes if isinstance(workspace.bank_indexes, SectionIndexes) else None
    indexes = own or SectionIndexes()
    try:
        yield indexes
    except OSError as error:
        raise StoreError(_explained(error)) from error
    finally:
        if not own:
            indexes.close()


def synced(index: Index, workspace: Workspace, progress: Progress | None = None) -> Synced:
    """Reads every changed file, however long that takes. Embeds nothing."""
    with index.refreshing:
        return _refresh(index, workspace, math.inf, progress)


def keep_up(workspace: Workspace, progress: Progress | None = None, *, seconds: float | None = None) -> None:
    """Finish what hurried searches have left: for a server's background thread, or a repair."""
    with indexes_of(workspace) as indexes:
        index, _ = indexes.find(workspace)
        if index:
            sections = synced(index, workspace, progress).sections
            if not workspace.models.keywords_only:
                embed_backlog(sections, progress, seconds=seconds)


def _check(index: Index, workspace: Workspace, sections: Workspace) -> list[str]:
    may_download = workspace.models.may_download
    if not index.refreshing.acquire(timeout=-1 if may_download else _HURRIED_SECONDS):
        return ["The memory bank is being indexed, so some of its sections may be missing or out of date."]
    try:
        if (notices := index.recent_notices(sections)) is not None:  # another thread was quicker
            return notices
        done = _refresh(index, workspace, math.inf if may_download else _HURRIED_SECONDS, None)
    except StoreError as error:
        return [f"The memory bank's sections may be out of date. {error}"]
    finally:
        index.refreshing.release()
    if may_download and done.outcome.read and not workspace.models.keywords_only:
        with suppress(ModelError):  # the search says so
            catch_up(done.sections, workspace.models.embedder(), (), _EMBEDDING_SECONDS)
    return [*done.notices, *_left_out(done.outcome.unreadable)]


def _refresh(index: Index, workspace: Workspace, seconds: float, progress: Progress | None) -> Synced:
    from mossbook.bank.sync import sync

    sections = _sound(index, workspace)
    started = _moment(workspace)
    try:
        outcome = sync(index, sections, seconds=seconds, progress=progress)
    except StoreError:
        if not is_damaged(sections, thoroughly=seconds == math.inf):
            raise
        index.discard()
        sections = index.workspace(workspace)
        outcome = sync(index, sections, seconds=seconds, progress=progress)
    notices = [scan.trouble for scan in outcome.scans if scan.trouble]
    if outcome.waiting:
        waiting = counted(outcome.waiting, "changed file")
        notices.append(f"Not indexed yet: {waiting} of the memory bank. `mossbook bank sync` does that now.")
    if not outcome.waiting or not outcome.read + outcome.removed:  # else the next call carries on at once
        index.note_check(sections, started, notices)
    return Synced(index, sections, outcome, notices)


def _sound(index: Index, workspace: Workspace) -> Workspace:
    """An index that cannot even be opened is replaced, and filled by the check that is then due."""
    try:
        return index.workspace(workspace)
    except StoreError:
        index.discard()
        return index.workspace(workspace)


def is_damaged(sections: Workspace, *, thoroughly: bool) -> bool:
    """A write may fail because the index is busy or the disk full. A read does not."""
    try:
        with sections.reading() as (reader, spaces):
            list(reader.records(spaces.own))
        return thoroughly and not all(each.ok for each in sections.store.check())
    except StoreError:
        return True


def _left_out(files: Sequence[str]) -> list[str]:
    if not files:
        return []
    which = files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1:,} more"
    return [f"Left out of the memory bank as unreadable: {which}. `mossbook bank check` says why."]


def _moment(workspace: Workspace) -> tuple[float, float]:
    """Files change in real time, whatever the workspace's clock says; but moving that counts too."""
    return time.time(), workspace.now().timestamp()


def _explained(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    return (
        f"Cannot use {error.filename}: {error.strerror}. Set `state_folder` to a folder that can be written."
    )
