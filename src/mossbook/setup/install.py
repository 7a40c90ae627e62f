"""Changing a host's files, and the copies that let `setup --remove` put them back."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from mossbook.core.errors import InvalidInput
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.core.plain import Plain
from mossbook.hosts import HOSTS, NAME, Host
from mossbook.setup.commands import Launch
from mossbook.setup.entries import Entry, ServerEntry, entries_of, registered
from mossbook.setup.host_file import HostFile, read_bytes


class Backups:
    """Hosts' files can hold keys, so the copies are private, and not beside files that may be in git."""

    def __init__(self, state_folder: str, path: Path) -> None:
        self._name = path.name.lstrip(".")
        place = f"{self._name}-{digest(os.fspath(path))[:8]}"
        self._folder = Path(state_folder).expanduser().absolute() / "setup" / "backups" / place
        self._receipt = self._folder / "receipt.json"
        self._is_known, self.original, self._written = False, None, None
        with suppress(OSError, ValueError, KeyError, TypeError):  # the state folder is disposable
            receipt = json.loads(self._receipt.read_bytes())
            self._original_name, self._written = receipt["original"], receipt["written"]
            self.original = (self._folder / self._original_name).read_bytes() if self._original_name else None
            self._is_known = True

    @property
    def was_absent(self) -> bool:
        return self._is_known and self.original is None

    def is_untouched(self, content: bytes | None) -> bool:
        """Whether the file differs from the original only by what we wrote."""
        return self._is_known and content is not None and self._written == _digest(content)

    def keep(self, content: bytes) -> Path:
        at = datetime.now(UTC)
        names = (f"{at:%Y%m%dT%H%M%SZ}-{number}-{self._name}" for number in count(1))
        copy = next(self._folder / name for name in names if not (self._folder / name).exists())
        private_folder(self._folder)
        write_atomically(copy, content)
        return copy

    def note(self, old: bytes | None, new: bytes, copy: Path | None, *, is_first: bool) -> None:
        """Record a set-up. It is the first if the file held nothing of ours."""
        if is_first:
            receipt = {"original": copy and copy.name, "written": _digest(new)}
        elif self._is_known:
            receipt = {
                "original": self._original_name,
                "written": _digest(new) if self.is_untouched(old) else None,
            }
        else:
            return
        private_folder(self._folder)
        write_atomically(self._receipt, json.dumps(receipt).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class _Folders:
    """Those that set-up made. One that was left behind would pass for an installed host."""

    def __init__(self, state_folder: str) -> None:
        self._file = Path(state_folder).expanduser() / "setup" / "folders.json"
        self._made: set[Path] = set()
        with suppress(OSError, ValueError, TypeError):
            self._made = set(map(Path, json.loads(self._file.read_bytes())))

    def note_missing(self, path: Path) -> None:
        if missing := {each for each in path.parents if not os.path.lexists(each)}:
            self._save(self._made | missing)

    def remove_empty(self) -> None:
        for folder in sorted(self._made, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        if (left := set(filter(os.path.exists, self._made))) != self._made:
            with suppress(OSError):
                self._save(left)

    def _save(self, made: set[Path]) -> None:
        private_folder(self._file.parent)
        write_atomically(self._file, json.dumps(sorted(map(str, made))).encode())


@dataclass(frozen=True, slots=True, kw_only=True)
class FileChange(Plain):
    host: str
    path: Path
    edits: list[str] = field(default_factory=list)  # none when the file is as it should be
    problem: str | None = None  # why the file is left alone
    backup: Path | None = None


@dataclass(frozen=True, slots=True)
class Installer:
    """Without a launch, it removes."""

    state_folder: str
    launch: Launch | None

    def run(self, hosts: list[Host], *, dry_run: bool) -> list[FileChange]:
        """Each run reads the files anew, since a running host may have written them since the preview."""
        kept = set() if self.launch else _still_used(hosts)
        # Hosts may share a file, by design or through links. Each place in it follows the first of them.
        files: dict[str, tuple[FileChange, dict[object, Entry]]] = {}
        for host in hosts:
            for entry in entries_of(host):
                if entry.path not in kept:
                    change = FileChange(host=host.name, path=entry.path)
                    place = entry.shape.table({}) if isinstance(entry, ServerEntry) else "hooks"
                    files.setdefault(os.path.realpath(entry.path), (change, {}))[1].setdefault(place, entry)
        changes = [self._change(change, [*entries.values()], dry_run) for change, entries in files.values()]
        if not dry_run and not self.launch:
            _Folders(self.state_folder).remove_empty()
        return changes

    def _change(self, change: FileChange, entries: list[Entry], dry_run: bool) -> FileChange:
        path = change.path
        try:
            old, backups = read_bytes(path), Backups(self.state_folder, path)
            new, edits = _added(entries, old, self.launch) if self.launch else _removed(entries, old, backups)
            if edits and old is not None and not os.access(path, os.W_OK):
                raise InvalidInput(f"{path} is read-only. Make it writable, and run this again.")
            if dry_run or not edits:
                return replace(change, edits=edits)
            copy = None if old is None else backups.keep(old)
            if self.launch and new:
                backups.note(old, new, copy, is_first=not _removed(entries, old, backups)[1])
            _Folders(self.state_folder).note_missing(path)
            _write(path, new)
        except InvalidInput as error:
            return replace(change, problem=str(error))
        except OSError as error:
            return replace(change, problem=f"Cannot write {error.filename or path}: {error.strerror}.")
        return replace(change, edits=edits, backup=copy)


def _still_used(leaving: list[Host]) -> set[Path]:
    """The files of hooks that these hosts share with one that stays set up."""
    theirs = {host.path(host.hooks.file) for host in leaving if host.hooks}
    staying = [
        (host, host.path(host.hooks.file)) for host in HOSTS.values() if host.hooks and host not in leaving
    ]
    return {path for host, path in staying if path in theirs and any(registered(host))}


def _added(entries: list[Entry], old: bytes | None, launch: Launch) -> tuple[bytes | None, list[str]]:
    document, edits = HostFile(entries[0].path, old), []
    for entry in entries:
        before = document.content
        described = entry.add(document, launch)
        if document.content != before:
            edits.append(f"register {described}")
    return document.content, edits


def _removed(entries: list[Entry], old: bytes | None, backups: Backups) -> tuple[bytes | None, list[str]]:
    path = entries[0].path
    document, original, edits = HostFile(path, old), HostFile(path, backups.original), []
    for entry in entries:
        before = document.content
        described = entry.remove(document, original)
        if document.content != before:
            edits.append(f"remove {described}")
    if backups.is_untouched(old):
        return backups.original, edits
    is_only_ours = (backups.was_absent or path.stem == NAME) and document.content.strip() in (b"", b"{}")
    return None if is_only_ours else document.content, edits


def _write(path: Path, content: bytes | None) -> None:
    target = Path(os.path.realpath(path))
    if content is None:
        target.unlink()
    else:
        private_folder(target.parent)
        write_atomically(target, content)
