"""What setting up or removing would do to each file, and doing it."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from mossbook.core.errors import InvalidInput
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.plain import Plain
from mossbook.hosts.catalogue import Host
from mossbook.hosts.setup.backups import Backups
from mossbook.hosts.setup.commands import Launch
from mossbook.hosts.setup.documents import Document, read_bytes
from mossbook.hosts.setup.entries import Entry, entries_of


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
        return [
            self._change(FileChange(host=host.name, path=path), host, dry_run)
            for host in hosts
            for path in dict.fromkeys(entry.path for entry in entries_of(host))
        ]

    def _change(self, change: FileChange, host: Host, dry_run: bool) -> FileChange:
        path = change.path
        entries = [entry for entry in entries_of(host) if entry.path == path]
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
            _write(path, new)
        except InvalidInput as error:
            return replace(change, problem=str(error))
        except OSError as error:
            return replace(change, problem=f"Cannot write {error.filename or path}: {error.strerror}.")
        return replace(change, edits=edits, backup=copy)


def _added(entries: list[Entry], old: bytes | None, launch: Launch) -> tuple[bytes | None, list[str]]:
    document, edits = Document(entries[0].path, old), []
    for entry in entries:
        before = document.content
        described = entry.add(document, launch)
        if document.content != before:
            edits.append(f"register {described}")
    return document.content, edits


def _removed(entries: list[Entry], old: bytes | None, backups: Backups) -> tuple[bytes | None, list[str]]:
    path = entries[0].path
    document, original, edits = Document(path, old), Document(path, backups.original), []
    for entry in entries:
        before = document.content
        described = entry.remove(document, original)
        if document.content != before:
            edits.append(f"remove {described}")
    if backups.is_untouched(old):
        return backups.original, edits
    is_only_ours = backups.was_absent and document.content.strip() in (b"", b"{}")
    return None if is_only_ours else document.content, edits


def _write(path: Path, content: bytes | None) -> None:
    target = Path(os.path.realpath(path))
    if content is None:
        target.unlink()
    else:
        private_folder(target.parent)
        write_atomically(target, content)
