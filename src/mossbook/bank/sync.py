"""Bringing an index up to date with a bank's files. It can stop after any batch, and only reads them."""

import marshal
import math
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from mossbook.bank.documents import FILE_BYTES, FileProblem, label, memories_of, read_document, storable
from mossbook.bank.folders import Folder
from mossbook.bank.index import Index
from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError, StoreError
from mossbook.core.history import Revision
from mossbook.core.memory import Memory
from mossbook.core.plain import plain
from mossbook.core.records import Record, RecordKind
from mossbook.journal.edit import Edit, editing
from mossbook.store.index import Floats
from mossbook.store.location import open_store
from mossbook.store.protocol import Embedding, Reader, Store
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

MOST_FILES = 50_000
MOST_FOLDERS = 50_000
SUFFIXES = (".md", ".markdown", ".mdx")
TEMPLATE = "_template.md"

_IGNORED = frozenset({"node_modules", "bower_components", "site-packages", "__pycache__", "venv", "_site"})
_BY_DESCRIPTOR = os.scandir in os.supports_fd  # spares the system a walk along the path for each file

Row = tuple[str, int, int, int]  # a file's name, the times of its content and of its entry, and its size

_BATCH_SECTIONS, _HURRIED_SECTIONS = 500, 40
_HURRIED_BYTES = 100_000  # a larger file waits for a caller with time to spare

_ALIASES = 50  # of a document

Known = dict[str, Any]


@dataclass(slots=True)
class FolderScan:
    """Paths within the bank use "/", and those of folders end with it."""

    folder: Folder
    rows: dict[str, list[Row]] = field(default_factory=dict)  # by folder
    others: list[str] = field(default_factory=list)  # attachments, links and folders, if asked for
    unread: list[str] = field(default_factory=list)  # folders of which nothing is known just now
    problems: list[FileProblem] = field(default_factory=list)
    trouble: str | None = None  # with the bank as a whole

    def files(self) -> Iterator[tuple[str, Row]]:
        return ((place + row[0], row) for place, rows in self.rows.items() for row in rows)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED


def is_document(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and name[0] != "." and name != TEMPLATE


def scan_all(folders: Sequence[Folder], *, others: bool = False) -> list[FolderScan]:
    """A bank inside another keeps its files to itself."""
    apart = {str(each.path) for each in folders}
    return [_scan(each, apart, others) for each in folders]


def fingerprint(scans: Sequence[FolderScan]) -> str:
    """The same for as long as no file is added, changed, renamed or deleted."""
    listed = [(each.rows, each.unread) for each in scans]
    return blake2b(marshal.dumps(listed, 2), digest_size=16).hexdigest()


def _scan(folder: Folder, apart: Collection[str], others: bool) -> FolderScan:
    found, waiting, files = FolderScan(folder), [""], 0
    while waiting:
        place = waiting.pop()
        try:
            waiting += _list(found, place, apart, others)
        except OSError as error:
            if not place:
                return FolderScan(folder, unread=[""], trouble=_lost(folder.path, error))
            found.rows.pop(place, None)
            found.unread.append(place)
            message = f"The folder cannot be read: {error.strerror}. Check its permissions."
            found.problems.append(FileProblem.at(folder.path / place, message))
        files += len(found.rows.get(place, ()))
        if files > MOST_FILES or len(found.rows) > MOST_FOLDERS:
            limits = f"{MOST_FILES:,} Markdown files or {MOST_FOLDERS:,} folders"
            return FolderScan(
                folder, unread=[""], trouble=f"{folder.path} has over {limits}. Add a part of it."
            )
    return found


def _list(found: FolderScan, place: str, apart: Collection[str], others: bool) -> list[str]:
    """Notes one folder's files, and returns its subfolders."""
    rows = found.rows[place] = []
    below = []
    path = f"{found.folder.path}{os.sep}{place.replace('/', os.sep)}"
    with _entries(path) as entries:
        for entry in entries:
            name = entry.name
            # The usual case is told without a call, as this runs for every file at every check.
            is_usual = name[-3:] == ".md" and name[0] not in "._"
            if (is_usual or is_document(name)) and entry.is_file(follow_symlinks=False):
                try:
                    status = entry.stat()
                except FileNotFoundError:  # an editor is replacing it
                    continue
                rows.append((name, status.st_mtime_ns, status.st_ctime_ns, status.st_size))
            elif not is_hidden(name):
                found.others += [place + name] * others
                if _is_link(entry, path):
                    found.problems += _link_problems(Path(path, name), found.folder.path)
                elif entry.is_dir() and path + name not in apart:
                    below.append(f"{place}{name}/")
    return below


@contextmanager
def _entries(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    descriptor = os.open(path, os.O_RDONLY) if _BY_DESCRIPTOR else None
    try:
        with os.scandir(path) if descriptor is None else os.scandir(descriptor) as entries:
            yield entries
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _is_link(entry: os.DirEntry[str], parent: str) -> bool:
    if os.name == "nt" and entry.is_dir():  # a junction is no symbolic link
        return os.path.realpath(parent + entry.name) != parent + entry.name
    return entry.is_symlink()


def _link_problems(link: Path, bank: Path) -> list[FileProblem]:
    """No link is followed. What one points to inside the bank is indexed under its own name."""
    try:
        target = Path(os.path.realpath(link, strict=True))
    except OSError:
        return [FileProblem.at(link, "The symbolic link is broken or loops. Mend or delete it.")]
    if not target.is_relative_to(bank):
        message = "The symbolic link leaves the bank, so it is not followed. Add its target as a bank."
        return [FileProblem.at(link, message)] if target.is_dir() or is_document(link.name) else []
    if link.is_relative_to(target):
        return [FileProblem.at(link, "The symbolic link loops, so it is not followed.", severity="warning")]
    return []


def _lost(path: Path, error: OSError) -> str:
    state = "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read ({error.strerror})"
    return (
        f"The bank {path} {state}, so its sections may be out of date. "
        f'Bring it back, or run `mossbook bank remove "{path}"`.'
    )


@dataclass(slots=True)
class Outcome:
    scans: list[FolderScan]
    read: int = 0
    removed: int = 0
    waiting: int = 0
    unreadable: list[str] = field(default_factory=list)  # among the files read this time


@dataclass(frozen=True, slots=True)
class _File:
    folder: Folder
    path: str
    row: Row


@dataclass(frozen=True, slots=True)
class _Read:
    key: str
    known: Known
    memories: list[Memory]


def known_files(reader: Reader, spaces: Spaces) -> dict[str, Known]:
    """By absolute path."""
    return {each.key: each.value for each in reader.records(spaces.own, RecordKind.BANK_FILE)}


def sync(
    index: Index, sections: Workspace, *, seconds: float = math.inf, progress: Progress | None = None
) -> Outcome:
    """With `seconds`, it does some work in any case, and leaves what does not fit for the next call."""
    outcome = Outcome(scan_all(index.folders))
    seen = fingerprint(outcome.scans)
    with sections.reading() as (reader, spaces):
        last = reader.record(spaces.own, RecordKind.BANK_SCAN, "last")
        if last and last.value == seen:
            return outcome
        known = known_files(reader, spaces)
    present = _present(outcome.scans)
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        lenders = [
            sections.store,
            *_opened(index.relatives() if len(known) < len(present) / 2 else [], stack),
        ]
        _read_changed(sections, lenders, present, known, outcome, deadline, progress)
    _remove_gone(sections, _gone(known, present, outcome.scans), outcome, deadline)
    if not outcome.waiting:
        with sections.writing(best_effort=deadline < math.inf) as (writer, spaces):
            known = known_files(writer, spaces)  # another process may have seen other files meanwhile
            if not _gone(known, present, outcome.scans) and all(
                _is_current(known.get(key), file) and known[key]["settled"] for key, file in present.items()
            ):
                writer.put_record(
                    _record(spaces.ensure(writer).id, RecordKind.BANK_SCAN, "last", seen, sections.now())
                )
    return outcome


def _present(scans: Sequence[FolderScan]) -> dict[str, _File]:
    return {
        prefix + storable(path): _File(scan.folder, path, row)
        for scan in scans
        for prefix in [_prefix_of(scan.folder)]
        for path, row in scan.files()
    }


def _prefix_of(folder: Folder) -> str:
    """What the keys of its files start with."""
    return f"{storable(folder.path.as_posix()).removesuffix('/')}/"


def _is_current(known: Known | None, file: _File) -> bool:
    return known is not None and known["stamp"] == list(file.row[1:])


def _gone(known: dict[str, Known], present: dict[str, _File], scans: Sequence[FolderScan]) -> list[str]:
    unread = tuple(_prefix_of(scan.folder) + storable(place) for scan in scans for place in scan.unread)
    return [key for key in known if key not in present and not key.startswith(unread)]


def _read_changed(
    sections: Workspace,
    lenders: Sequence[Store],
    present: dict[str, _File],
    known: dict[str, Known],
    outcome: Outcome,
    deadline: float,
    progress: Progress | None,
) -> None:
    changed = {key for key, file in present.items() if not _is_current(known.get(key), file)}
    newest_first = sorted(changed, key=lambda key: (-present[key].row[1], key))
    doubtful = [key for key in present if key not in changed and not known[key]["settled"]]
    hurried = deadline < math.inf
    keys = [key for key in newest_first + doubtful if not (hurried and _is_large(present[key]))]
    for batch in _batches({key: present[key] for key in keys}, sections.now(), hurried):
        _write(sections, batch, lenders)
        fresh = [each for each in batch if each.key in changed]
        outcome.read += len(fresh)
        outcome.unreadable += [each.key for each in fresh if not each.known["readable"]]
        if progress and fresh:
            progress(outcome.read, len(changed))
        if time.monotonic() > deadline:
            break
    outcome.waiting = len(changed) - outcome.read


def _is_large(file: _File) -> bool:
    return _HURRIED_BYTES < file.row[3] <= FILE_BYTES  # one past the limit is refused at once


def _batches(files: dict[str, _File], now: datetime, hurried: bool) -> Iterator[list[_Read]]:
    batch: list[_Read] = []
    size = 0
    for key, file in files.items():
        batch.append(_read(key, file, now))
        size += 1 + len(batch[-1].memories) + file.row[3] // 2_000
        if size >= (_HURRIED_SECTIONS if hurried else _BATCH_SECTIONS):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _read(key: str, file: _File, now: datetime) -> _Read:
    _, modified, touched, _ = file.row
    # A second save within one tick of the file system's clock would leave the same stamp.
    tick = 50_000_000 if modified % 10**9 else 2 * 10**9
    settled = abs(time.time_ns() - max(modified, touched)) > tick
    document = read_document(file.folder, file.path)
    moment = datetime.fromtimestamp(min(max(modified // 10**9, 0), 2**33), UTC)
    memories = memories_of(document, moment, now)
    known = {
        "stamp": list(file.row[1:]),
        "settled": settled and not document.locked,
        "readable": document.readable,
        "bank": storable(file.folder.path),
        "path": storable(file.path),
        "ids": [each.id for each in memories],
        "title": document.title,
        "aliases": [label(each) for each in document.properties.aliases[:_ALIASES]],
        "owner": document.properties.owner,
        "last_updated": plain(document.properties.updated),
        "modified": plain(moment),
        "problems": plain(document.problems),
    }
    return _Read(key, known, memories)


def _write(sections: Workspace, batch: list[_Read], lenders: Sequence[Store]) -> None:
    memories = [memory for each in batch for memory in each.memories]
    model, borrowed = _borrowed(sections, memories, lenders)
    with editing(sections, "sync") as edit:
        space = edit.spaces.ensure(edit.writer)
        _forget(edit, [each.key for each in batch], keep={each.id for each in memories})
        current = edit.writer.current([each.id for each in memories])
        for memory in memories:
            if memory.id in current:
                created = edit.adopt(current[memory.id]).created_at
                edit.revise(replace(memory, space=space.name, created_at=created))
            else:
                edit.create(memory)
        for each in batch:
            edit.writer.put_record(_record(space.id, RecordKind.BANK_FILE, each.key, each.known, edit.now))
    embeddings = [
        Embedding(revision.key, vectors, np.empty((0, vectors.shape[1]), np.float32))
        for revision in edit.written.values()
        if (vectors := borrowed.get(revision.memory.content)) is not None
    ]
    if embeddings:
        with sections.store.writing() as writer:
            writer.put_embeddings(model, embeddings)


def _forget(edit: Edit, keys: Sequence[str], keep: set[str]) -> None:
    own = edit.spaces.own
    records = filter(None, (edit.writer.record(own, RecordKind.BANK_FILE, key) for key in keys))
    if dropped := [each for record in records for each in record.value["ids"] if each not in keep]:
        edit.writer.erase(dropped)
    for key in keys:
        edit.writer.delete_record(own, RecordKind.BANK_FILE, key)
    edit.writer.delete_record(own, RecordKind.BANK_SCAN, "last")


def _remove_gone(sections: Workspace, keys: list[str], outcome: Outcome, deadline: float) -> None:
    for start in range(0, len(keys), _HURRIED_SECTIONS):
        batch = keys[start : start + _HURRIED_SECTIONS]
        with editing(sections, "sync") as edit:
            _forget(edit, batch, keep=set())
        outcome.removed += len(batch)
        if time.monotonic() > deadline:
            break
    outcome.waiting += len(keys) - outcome.removed


def _borrowed(
    sections: Workspace, memories: Sequence[Memory], lenders: Sequence[Store]
) -> tuple[str, dict[str, Floats]]:
    """The model's name and, by content, the vectors that a renamed file or another index has already."""
    model = ""
    found: dict[str, Floats] = {}
    with suppress(ModelError):
        for store in [] if sections.models.keywords_only else lenders:
            with suppress(StoreError), store.reading() as reader:
                twins = _twins(reader, {each.content for each in memories} - found.keys())
                if twins:
                    model = sections.models.embedder().name
                    vectors = reader.vectors(model, [each.key for each in twins])
                    found.update(
                        {each.memory.content: vectors[each.key] for each in twins if each.key in vectors}
                    )
    return model, found


def _twins(reader: Reader, contents: set[str]) -> list[Revision]:
    spaces = [each.id for each in reader.spaces()]
    return [twin for each in contents for twin in reader.with_content(spaces, each)[:1]]


def _opened(locations: Sequence[str], stack: ExitStack) -> list[Store]:
    stores = []
    for location in locations:
        with suppress(StoreError):
            stores.append(stack.enter_context(closing(open_store(location, lock_timeout=0.1, migrate=False))))
    return stores


def _record(space_id: str, kind: str, key: str, value: object, now: datetime) -> Record:
    return Record(space_id=space_id, kind=kind, key=key, value=value, updated_at=now)
