"""What this machine knows of each conversation: where it works, and how far its transcript was read."""

import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mossbook.core.files import private_folder
from mossbook.core.ids import digest
from mossbook.hooks.host_input import HookInput
from mossbook.workspace.settings import Settings

_RECENT = 20
_KEPT_SECONDS = 60 * 86_400
_TWIN_SECONDS = 10


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Bookmark:
    host: str
    conversation: str
    folder: str  # where it began; an agent that changes folder is still at work on that project
    transcript: str = ""
    size: int = 0
    offset: int = 0
    end: int = 0
    work_offset: int = 0  # where the piece of work in hand began
    withheld: int = 0  # how far it went while `learn` was off; a language model is sent none of that
    replied: str = ""  # the key of the last final reply
    is_unread_fork: bool = False  # whose transcript has not yet shown what its parent was given
    sections: list[str] = field(default_factory=list)  # injected from a bank that the server cannot see


class Bookmarks:
    """Disposable: without its bookmark, a transcript is read again and nothing is stored twice."""

    def __init__(self, settings: Settings) -> None:
        hooks = Path(settings.state_folder).expanduser() / "hooks"
        self._folder = hooks / "conversations" / digest(settings.server or settings.store)[:12]
        self._claims = hooks / "claims"

    def of(self, call: HookInput) -> Bookmark | None:
        found = _read(self._path(call.conversation))
        return found if found and (found.host == call.host or not call.is_host_sure) else None

    def save(self, bookmark: Bookmark) -> None:
        """Whole or not at all, but without waiting for the disk as `write_atomically` does."""
        draft = private_folder(self._folder) / f"{os.getpid()}-{threading.get_ident()}.tmp"
        draft.write_bytes(json.dumps(asdict(bookmark)).encode())
        draft.replace(self._path(bookmark.conversation))

    def recent(self, most: int | None = _RECENT) -> list[Bookmark]:
        """Newest first."""
        paths = _surviving(self._folder, _KEPT_SECONDS)
        return list(filter(None, map(_read, paths[:most])))

    def folders_of(self, handle: str) -> list[str]:
        """Where the conversation with this handle works, if it is known."""
        from mossbook.transcripts import session_handle

        for each in filter(None, map(_read, _surviving(self._folder, _KEPT_SECONDS))):
            if session_handle(each.host, each.conversation) == handle:
                return [each.folder]
        return []

    def is_twin(self, call: HookInput, claimant: str) -> bool:
        """Whether another hook has just taken this very event. A server claims it in its hook's name."""
        _surviving(private_folder(self._claims), _TWIN_SECONDS)
        name = digest("\n".join([call.conversation, str(call.moment), call.turn, call.prompt, call.reply]))
        try:
            with (self._claims / name).open("x") as claim:
                claim.write(claimant)
        except FileExistsError:
            return not claimant or (self._claims / name).read_text() != claimant
        return False

    def _path(self, conversation: str) -> Path:
        return self._folder / f"{digest(conversation)}.json"


def _read(path: Path) -> Bookmark | None:
    try:
        return Bookmark(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _surviving(folder: Path, seconds: float) -> list[Path]:
    """Delete a folder's old files, and give the others newest first."""
    written = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # another hook got there first
                if time.time() - entry.stat().st_mtime > seconds:
                    Path(entry.path).unlink()
                else:
                    written[entry.name] = entry.stat().st_mtime
    return [folder / name for name in sorted(written, key=written.__getitem__, reverse=True)]
