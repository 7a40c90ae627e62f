"""The folder. Each machine has one of its own in it, with a manifest that lists its files in batches.

Only the manifest is ever written twice. A machine's files hold all that it knows, from whichever machine,
so any one of them is enough to join from, and one that is retired can be deleted.
"""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict

from mossbook.core.files import private_folder, write_atomically
from mossbook.exchange.native.export import Line
from mossbook.exchange.native.lines import fits
from mossbook.sync import files
from mossbook.sync.files import Incomplete, Keys, Sealed, Unreadable
from mossbook.text import values

MANIFEST = "manifest.mbs"

_MACHINE = re.compile(r"machine-([0-9a-f]{12})")
_FILE = re.compile(r"[0-9a-f]{16}\.mbs")
_DRAFT = re.compile(r"\..*\.[0-9a-f]{12}\.tmp")
_CARRIERS_OWN = (
    "desktop.ini",
    "thumbs.db",
    "icon\r",
    "lost+found",
    "system volume information",
    "$recycle.bin",
)
_FILE_BYTES = 4 * 2**20  # before compression. A file ends with the change that fills it,
_CHANGE_BYTES = 64 * 2**20  # unless that alone is larger than this
_FILE_VALUES = values.VALUES // 2  # a reader takes no more than twice as many


class Batch(TypedDict):
    """What one sync wrote. When some are made into one, that takes the id of the last."""

    id: str
    files: dict[str, int]  # their sizes


class Manifest(TypedDict):
    name: str  # of the machine
    place: str  # a digest of the machine and the store's location
    serial: int
    token: str  # tells apart two manifests of one serial
    at: str
    batches: list[Batch]
    purged: list[str]  # the ids that its files hold nothing of
    is_scrubbed: bool  # nor does its store


_MANIFEST = {
    **dict.fromkeys(("name", "place", "token"), str),
    "serial": int,
    "at": datetime,
    "batches": [{"id": str, "files": {"*": int}}],
    "purged": [str],
    "is_scrubbed": bool,
}


def random_name() -> str:
    return os.urandom(8).hex()


@dataclass(eq=False)
class Machine:
    """One machine's part of the folder."""

    id: str
    path: Path
    sealed: Sealed | None = None
    manifest: Manifest | None = None
    trouble: Incomplete | Unreadable | None = None  # why there is no manifest
    names: list[str] = field(default_factory=list)

    def look(self) -> "Machine":
        try:
            self.names = os.listdir(self.path)  # noqa: PTH208 (names are all that is wanted)
            self.sealed = files.read(self.path / MANIFEST)
        except OSError as error:
            self.trouble = Incomplete(f"Its folder cannot be read now: {error.strerror}.")
        except (Incomplete, Unreadable) as error:
            self.trouble = error
        return self

    def unlock(self, keys: Keys) -> None:
        try:
            if self.sealed:
                manifest = _parsed(self.sealed.opened(keys))
                if not fits(manifest, _MANIFEST) or not all(
                    map(_FILE.fullmatch, listed(manifest["batches"]))
                ):
                    raise Unreadable("It is not a manifest that this Mossbook can read.")
                self.manifest = manifest
        except Unreadable as error:
            self.trouble = error

    def strays(self, batches: list[Batch]) -> list[str]:
        known = {MANIFEST, *listed(batches)}
        return sorted(name for name in self.names if name not in known and not _is_carriers(name))

    def lines(self, name: str, keys: Keys) -> Iterable[bytes]:
        return io.BytesIO(files.read(self.path / name).opened(keys))

    def write(self, name: str, data: bytes, salt: str, keys: Keys) -> int:
        content = files.sealed(self.path / name, data, salt, keys)
        if not (self.path / name).is_file():
            private_folder(self.path)
        write_atomically(self.path / name, content)
        return len(content)

    def write_batch(
        self, opening: list[Line], lines: Iterable[Line], salt: str, keys: Keys
    ) -> dict[str, int]:
        """Each file can be read without the others."""
        written = {}
        for part in _parts(lines):
            name = f"{random_name()}.mbs"
            written[name] = self.write(name, b"\n".join([*map(encoded, opening), *part]), salt, keys)
        return written

    def sweep(self, batches: list[Batch] | None) -> None:
        """Delete what is ours and not listed, a carrier's copies included. With None, the manifest too."""
        kept = set() if batches is None else {MANIFEST, *listed(batches)}
        with suppress(FileNotFoundError):
            for name in sorted(set(os.listdir(self.path)) - kept, key=MANIFEST.__eq__):  # noqa: PTH208
                evicted = name.removeprefix(".").removesuffix(".icloud")
                if evicted not in kept and (_FILE.fullmatch(evicted) or _is_ours(self.path / name)):
                    (self.path / name).unlink(missing_ok=True)
        if batches is None:
            with suppress(OSError):  # someone else's file is in it
                self.path.rmdir()


def machine_at(folder: Path, machine_id: str) -> Machine:
    return Machine(machine_id, folder / f"machine-{machine_id}")


def survey(folder: Path) -> tuple[dict[str, Machine], list[str]]:
    """Its machines, and the names of whatever else is in it."""
    machines, others = {}, []
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        if found := _MACHINE.fullmatch(name):
            machine = machine_at(folder, found[1]).look()
            is_empty = all(_is_carriers(each) and not each.endswith(".icloud") for each in machine.names)
            if not (is_empty and os.access(machine.path, os.R_OK | os.X_OK)):
                machines[machine.id] = machine
        elif not _is_carriers(name):
            others.append(name)
    return machines, others


def listed(batches: list[Batch]) -> dict[str, int]:
    return {name: size for batch in batches for name, size in batch["files"].items()}


def encoded(data: object) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def decoded(lines: Iterable[bytes]) -> list[Line]:
    found = []
    for line in map(_parsed, lines):
        if not isinstance(line, dict):
            raise Unreadable("It holds something other than Mossbook's lines.")
        found.append(line)
    return found


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise Unreadable("It holds something other than JSON.") from None


def _parts(lines: Iterable[Line]) -> Iterator[list[bytes]]:
    part: list[bytes] = []
    size, count, change = 0, 0, b""
    for line in lines:
        goes_on = line["kind"] == "revision"
        if size >= (_CHANGE_BYTES if goes_on else _FILE_BYTES) or count >= _FILE_VALUES:
            yield part
            part, size, count = [change] * goes_on, 0, 0
        part.append(encoded(line))
        size, count = size + len(part[-1]), count + values.at_most(part[-1].decode())
        change = part[-1] if line["kind"] == "change" else change
    if part:
        yield part


def _is_carriers(name: str) -> bool:
    """Their markers, placeholders and drafts."""
    return name.startswith((".", "~")) or name.casefold() in _CARRIERS_OWN


def _is_ours(path: Path) -> bool:
    if _DRAFT.fullmatch(path.name) or path.name == MANIFEST:
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(files.MAGIC)) == files.MAGIC
    return False
