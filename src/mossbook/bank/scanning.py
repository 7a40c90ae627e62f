"""Listing a bank's Markdown files, at little more than the cost of one `stat` for each."""

import marshal
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from mossbook.bank.folders import Folder
from mossbook.bank.problems import FileProblem

MOST_FILES = 50_000
MOST_FOLDERS = 50_000
SUFFIXES = (".md", ".markdown", ".mdx")
TEMPLATE = "_template.md"

_IGNORED = frozenset({"node_modules", "bower_components", "site-packages", "__pycache__", "venv", "_site"})
_BY_DESCRIPTOR = os.scandir in os.supports_fd  # spares the system a walk along the path for each file

Row = tuple[str, int, int, int]  # a file's name, the times of its content and of its entry, and its size


@dataclass(slots=True)
class Scan:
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


def scan_all(folders: Sequence[Folder], *, others: bool = False) -> list[Scan]:
    """A bank inside another keeps its files to itself."""
    apart = {str(each.path) for each in folders}
    return [_scan(each, apart, others) for each in folders]


def fingerprint(scans: Sequence[Scan]) -> str:
    """The same for as long as no file is added, changed, renamed or deleted."""
    listed = [(each.rows, each.unread) for each in scans]
    return blake2b(marshal.dumps(listed, 2), digest_size=16).hexdigest()


def _scan(folder: Folder, apart: Collection[str], others: bool) -> Scan:
    found, waiting, files = Scan(folder), [""], 0
    while waiting:
        place = waiting.pop()
        try:
            waiting += _list(found, place, apart, others)
        except OSError as error:
            if not place:
                return Scan(folder, unread=[""], trouble=_lost(folder.path, error))
            found.rows.pop(place, None)
            found.unread.append(place)
            message = f"The folder cannot be read: {error.strerror}. Check its permissions."
            found.problems.append(FileProblem.at(folder.path / place, message))
        files += len(found.rows.get(place, ()))
        if files > MOST_FILES or len(found.rows) > MOST_FOLDERS:
            limits = f"{MOST_FILES:,} Markdown files or {MOST_FOLDERS:,} folders"
            return Scan(folder, unread=[""], trouble=f"{folder.path} has over {limits}. Add a part of it.")
    return found


def _list(found: Scan, place: str, apart: Collection[str], others: bool) -> list[str]:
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
