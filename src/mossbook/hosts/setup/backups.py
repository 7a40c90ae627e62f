"""Copies of a host's file from before each change, and which of them is the file without us."""

import hashlib
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest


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
