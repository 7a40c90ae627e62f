"""What a machine keeps about its syncing.

How far it has got is in the store, and so stays true of a backup. What must not be copied with the store
is in the state folder: which machine this is, and its keys.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from mossbook.core.errors import InvalidInput
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.core.records import WHOLE_STORE, Record, RecordKind
from mossbook.store.protocol import Reader, Writer
from mossbook.sync import files
from mossbook.sync.files import PLAIN, Sealed, Unreadable
from mossbook.sync.folder import Manifest, random_name
from mossbook.workspace.workspace import Workspace

CHOICES = "choices"  # a record's key; any other is a folder's

_SALTS_TRIED = 8


class NeedsPassphrase(InvalidInput):
    """None was given, and the folder cannot be used without."""


@dataclass(slots=True)
class Choices:
    place: str = ""  # where the store was when it took its replica id
    folder: str = ""
    given_up: list[str] = field(
        default_factory=list
    )  # folders, which a running server's settings may still name
    exclude: list[str] = field(default_factory=list)

    def move_to(self, folder: str) -> None:
        self.given_up = sorted({*self.given_up, self.folder} - {folder, ""})
        self.folder = folder


@dataclass(slots=True)
class Standing:
    """This replica in one folder."""

    replica: str = ""
    manifest: Manifest | None = None  # saved before it is written, so the folder's is never ahead
    terms: list[Any] = field(default_factory=list)  # when they change, all is read and written afresh
    is_encrypted: bool = False
    purges: list[int] = field(default_factory=list)
    positions: dict[str, list[int]] | None = None  # of what its files hold
    checked: dict[str, int] = field(default_factory=dict)  # each own file's time when it was last found sound
    read: dict[str, list[str]] = field(default_factory=dict)  # by machine: batches, and files after a gap
    heard: dict[str, list[str]] = field(default_factory=dict)  # by machine: a manifest's token, and when
    replaces: list[str] = field(default_factory=list)  # what this store was before it was restored


Kept = TypeVar("Kept", Choices, Standing)


def load(reader: Reader, kind: type[Kept], key: str) -> Kept:
    record = reader.record([WHOLE_STORE], RecordKind.SYNC, key)
    given = record.value if record else {}
    return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})


def save(writer: Writer, key: str, kept: Choices | Standing, now: datetime) -> None:
    writer.put_record(
        Record(space_id=WHOLE_STORE, kind=RecordKind.SYNC, key=key, value=asdict(kept), updated_at=now)
    )


def own_file(workspace: Workspace, name: str) -> Path:
    return (
        Path(workspace.settings.state_folder).expanduser()
        / "sync"
        / f"{digest(workspace.store.location)}.{name}"
    )


def place(workspace: Workspace) -> str:
    """It differs for a store that was copied to another path or machine, even with its whole home folder."""
    path = own_file(workspace, "place")
    if not path.exists():
        private_folder(path.parent)
        write_atomically(path, random_name().encode())
    return digest(f"{path.read_bytes()!r} {path.stat().st_ino}")


class Keyring:
    """Keys are kept so that a server can sync unattended. The passphrase is not."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._path, self._folder = own_file(workspace, f"{digest(str(folder))}.keys"), folder
        self.keys: dict[str, bytes] = {}  # the one to write with comes first
        with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
            kept = json.loads(self._path.read_bytes())
            self.keys = {salt: key for salt in kept if len(key := bytes.fromhex(kept[salt])) == 32}

    @property
    def salt(self) -> str:
        return next(iter(self.keys), PLAIN)

    def admit(self, passphrase: str, manifests: Iterable[Sealed]) -> None:
        """Machines that began apart have a salt each. One that joins takes the salt that is there."""
        locked = [each for each in manifests if each.salt != PLAIN]
        salts = list(dict.fromkeys([*self.keys, *(each.salt for each in locked)]))[:_SALTS_TRIED]
        tried = {salt: files.derived_key(passphrase, salt) for salt in salts}
        fitting = {salt for salt, key in self.keys.items() if tried.get(salt) == key}
        for each in locked:
            with suppress(Unreadable):
                each.opened(tried)
                fitting.add(each.salt)
        if locked and not fitting:
            raise InvalidInput(
                f"The passphrase does not open {self._folder / locked[0].place}, so nothing was changed. "
                "Give the one that the other machines use."
            )
        keys = {salt: key for salt, key in tried.items() if salt in fitting}
        keys = keys or {(salt := files.new_salt()): files.derived_key(passphrase, salt)}
        if keys != self.keys:
            self.keys = keys
            private_folder(self._path.parent)
            write_atomically(self._path, json.dumps({salt: key.hex() for salt, key in keys.items()}).encode())
