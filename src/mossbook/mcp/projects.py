"""Which project a call is about. An editor starts one server in the home folder, whatever is open in it."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from mossbook.core.clock import system_clock
from mossbook.core.errors import MossbookError
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.core.plain import iso
from mossbook.core.records import Finding
from mossbook.text.display import one_line
from mossbook.workspace.project import find_project

if TYPE_CHECKING:
    from mossbook.workspace.settings import Settings

VARIABLE = "MOSSBOOK_PROJECT"

# Of the request that is being answered. None leaves it where the server started.
callers_folder: ContextVar[Path | None] = ContextVar("callers_folder", default=None)

_FILE_URI = re.compile(r"file:(?://([^/]*))?(.*)", re.IGNORECASE | re.DOTALL)
_DRIVE = re.compile(r"/*([a-z])[:|](?=[/\\]|$)", re.IGNORECASE)
_ROOTS = 100
_REPORTED = timedelta(days=3)
_UNKNOWN = (
    "Mossbook cannot tell which project this is, so it used the shared space `default`. "
    "Pass `session` if you were given a handle; `mossbook doctor` says more."
)

Lookup = Callable[[str], Iterable[str]]  # from a session's handle to the folders where it may work


class Location(NamedTuple):
    folder: Path | None  # None when it cannot be told
    notice: str = ""


class Locator:
    """Tries a hook's handle, where the server was started, the client's roots, and then any other handle."""

    def __init__(
        self, load_settings: Callable[[], "Settings"], hooked: Lookup, variables: Iterable[str] = ()
    ) -> None:
        """`variables` are those in which hosts name the project of their own accord."""
        self._load_settings, self._hooked = load_settings, hooked
        ours = _existing(os.environ.get(VARIABLE, ""))
        # With no folder open, a placeholder may become the home folder.
        told = [None if ours and _is_nowhere(ours) else ours]
        told += [_existing(os.environ.get(name, "")) for name in variables]
        self._told = next(filter(None, told), None)
        working = _existing(".")
        self.start = self._told or (None if working is None or _is_nowhere(working) else working)
        self._is_in_repository = bool(self.start and _repository(self.start))
        self._heard_of: dict[object, Path] = {}  # through handles, by project
        self._reported: dict[str, bool] = {}

    def wants_roots(self, *, have_changed: bool) -> bool:
        return not self._told and (have_changed or not self._is_in_repository)

    def by_hook(self, handle: str) -> Location | None:
        return self._by_handle(filter(None, map(_existing, _found(self._hooked, handle))))

    def by_roots(self, uris: list[str]) -> Location | None:
        """The first that is in a repository, unless the server was started in another of them."""
        paths = filter(None, map(path_in, uris[:_ROOTS]))
        folders = [found for each in paths if (found := _existing(each, or_parent=True))]
        folders = [each for each in folders if find_project(each) or not _is_nowhere(each)]
        projects: dict[str, Path] = {}
        for folder in folders:
            if repository := _repository(folder):
                projects.setdefault(repository, folder)
        if self.start and _repository(self.start) in projects:
            return Location(self.start)
        if len(projects) > 1:
            first = next(iter(projects.values()))
            return Location(first, f"Several projects are open. Mossbook used the first, {_named(first)}.")
        return next(map(Location, [*projects.values(), *folders]), None)

    def otherwise(self, handle: str, stored: Lookup) -> Location:
        if self.start:
            return Location(self.start)
        folders = filter(None, map(_existing, _found(stored, handle)))
        if found := self._by_handle(each for each in folders if not _is_nowhere(each)):
            return found
        if len(self._heard_of) != 1 or handle:  # one server may be shared by several windows
            return Location(None, _UNKNOWN)
        (folder,) = self._heard_of.values()
        return Location(folder, f"Mossbook assumed the project {_named(folder)}. Pass `session` to be sure.")

    def report(self, location: Location, client: str) -> str:
        """What to say in a tool's reply. `doctor` is left word of it too."""
        is_unknown = location.folder is None
        if not location.notice and self._reported.get(client) is False:
            return ""
        try:
            settings = self._load_settings()
        except MossbookError:  # the reply says so already
            return ""
        is_unknown = is_unknown and not settings.space
        if self._reported.get(client) != is_unknown:
            self._reported[client] = is_unknown
            _leave_word(settings, client, is_unknown)
        return "" if settings.space else location.notice

    def _by_handle(self, folders: Iterable[Path]) -> Location | None:
        for folder in folders:
            repository = _repository(folder)
            self._heard_of[repository or folder] = folder
            # A session may be taken up from another worktree, whose bank is then the one to search.
            is_here = self.start and repository and repository == _repository(self.start)
            return Location(self.start if is_here else folder)
        return None


def path_in(uri: str, *, on_windows: bool = os.name == "nt") -> str | None:
    """The absolute path that a root names, if it is on this machine. Some clients send the bare path."""
    host, path = "", uri
    if match := _FILE_URI.fullmatch(uri):
        host, path = (unquote(each or "", errors="surrogateescape") for each in match.groups())
    if host.lower() == "localhost":
        host = ""
    if not on_windows:
        return path if path.startswith("/") and not host else None
    path = f"//{host}{path}" if host else path
    if drive := _DRIVE.match(path):
        return f"{drive[1].upper()}:{path[drive.end() :] or '/'}"
    return path if path.startswith(("//", "\\\\")) else None


def findings(settings: "Settings") -> list[Finding]:
    """No fault in itself: an editor may have had no folder open."""
    found = []
    for path in sorted(_words_folder(settings).glob("*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            word = json.loads(path.read_bytes())
            if system_clock() - datetime.fromisoformat(word["at"]) <= _REPORTED:
                detail = (
                    f"the project could not be told for {word['client']} at {word['at']}, "
                    "so the space `default` was used"
                )
                remedy = f"Open a folder there. Or, in its server's entry, set {VARIABLE} or add --space."
                found.append(Finding("project", True, detail, remedy))
    return found


def _leave_word(settings: "Settings", client: str, is_unknown: bool) -> None:
    name = one_line(client, 60).encode(errors="replace").decode()
    path = _words_folder(settings) / f"{digest(name)}.json"
    with suppress(OSError):  # the reply has said it
        if is_unknown:
            private_folder(path.parent)
            at = iso(system_clock().replace(microsecond=0))
            write_atomically(path, json.dumps({"client": name, "at": at}).encode())
        else:
            path.unlink()


def _words_folder(settings: "Settings") -> Path:
    return Path(settings.state_folder).expanduser() / "without-project"


def _found(lookup: Lookup, handle: str) -> list[str]:
    """Only a handle that we made is sure to mean one conversation. Agents choose names such as `main`."""
    try:
        return list(lookup(handle)) if handle.startswith("ses_") else []
    except (MossbookError, OSError):  # if it matters, the call itself will meet it
        return []


def _existing(path: str, *, or_parent: bool = False) -> Path | None:
    """A placeholder that was not expanded, or became nothing, names no folder."""
    with suppress(OSError, ValueError, RuntimeError):
        found = Path(path).expanduser().resolve()
        if path and found.is_dir():
            return found
        if or_parent and found.is_file():
            return found.parent
    return None


def _repository(folder: Path) -> str | None:
    """Its surest alias. Dotfiles kept in the home folder do not make all that is beneath it one project."""
    project = find_project(folder)
    return project.aliases[0] if project and not _home().is_relative_to(project.root) else None


def _is_nowhere(folder: Path) -> bool:
    """Whether a host would start a server there for want of a better place."""
    if folder == folder.parent or _home().is_relative_to(folder):
        return True
    is_hidden = folder.parent == _home() and folder.name.startswith(".")  # such as the host's own
    names = ("SYSTEMROOT", "PROGRAMFILES", "LOCALAPPDATA") if os.name == "nt" else ()
    programs = filter(None, (_existing(os.environ.get(name, "")) for name in names))
    return (is_hidden or any(map(folder.is_relative_to, programs))) and not _repository(folder)


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 - Path's raises where there is none


def _named(folder: Path) -> str:
    return json.dumps(one_line(folder.name.encode(errors="replace").decode(), 60), ensure_ascii=False)
