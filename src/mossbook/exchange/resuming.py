"""Keys make any import safe to repeat. A bookmark lets the repeat join the group of a run that stopped."""

import os
from contextlib import suppress
from pathlib import Path

from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest, is_id, new_id
from mossbook.exchange.documents import Document
from mossbook.workspace.workspace import Workspace


class Bookmark:
    """A file in the state folder. Without it an import still resumes, but as a group of its own."""

    def __init__(self, workspace: Workspace, source: object, first: Document) -> None:
        name = Path(source).expanduser().resolve() if isinstance(source, str | os.PathLike) else first.head
        with workspace.reading() as (reader, spaces):
            key = digest(f"{workspace.store.location}\n{spaces.current_name}\n{name}")
            self._file = Path(workspace.settings.state_folder) / "imports" / key
            earlier = self._read()
            self.is_resumed = is_id(earlier, "grp") and any(reader.changes(spaces.reachable, named=earlier))
        self.group = earlier if self.is_resumed else new_id("grp")

    def place(self) -> None:
        with suppress(OSError):
            private_folder(self._file.parent)
            write_atomically(self._file, self.group.encode())

    def remove(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    def _read(self) -> str:
        try:
            return self._file.read_text("ascii", "replace")
        except OSError:
            return ""
