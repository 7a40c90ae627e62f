"""Which folders are a workspace's banks. The list belongs to this machine, like the indexes."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mossbook.core.errors import Forbidden, InvalidInput, NotFound, StoreError, shown
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.workspace.workspace import Workspace

USUAL_NAMES = ("memory_bank", "memory-bank")
MOST_FOLDERS = 50
NO_BANK = "There is no memory bank here. Run `mossbook bank init`, or `mossbook bank add FOLDER`."

_Entry = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path  # with links resolved
    label: str  # the same in every worktree: the path from the project's root, where there is one


def bank_state(workspace: Workspace) -> Path:
    return Path(workspace.settings.state_folder).expanduser().absolute() / "bank"


def root_of(workspace: Workspace) -> Path:
    return workspace.project.root if workspace.project else workspace.folder.resolve()


def folders_of(workspace: Workspace) -> tuple[list[Folder], list[str]]:
    """The project's own banks and then the registered ones, missing or not; and notices."""
    if workspace.grant:
        return [], []
    entries = [
        each for space_id in workspace.spaces().in_scope for each in _load(_list_of(workspace, space_id))
    ]
    registered = [_here(workspace, entry) for entry in entries]
    own = _own(workspace)
    # A cloned repository must not be able to point the bank at the rest of the disk.
    leaving = [each for each in own if not _real(each).is_relative_to(root_of(workspace))]
    notices = [
        f"{each} is a link that leaves the project, so it is not searched. `mossbook bank add` allows it."
        for each in leaving
        if _real(each) not in registered
    ]
    paths = dict.fromkeys([*(_real(each) for each in own if each not in leaving), *registered])
    return [as_folder(workspace, path) for path in paths], notices


def require_folders(workspace: Workspace) -> list[Folder]:
    folders, notices = folders_of(workspace)
    if not folders:
        raise NotFound(" ".join(notices) or NO_BANK)
    return folders


def as_folder(workspace: Workspace, path: Path) -> Folder:
    return Folder(path, _relative(workspace, path) or path.as_posix())


def require_local(workspace: Workspace) -> None:
    if workspace.grant:
        raise Forbidden("A token or a user's book cannot reach a bank. Work on it in your own checkout.")


def given_path(workspace: Workspace, folder: object) -> Path:
    require_local(workspace)
    spelled = os.fspath(folder) if isinstance(folder, os.PathLike) else folder
    if not isinstance(spelled, str) or not spelled.strip() or "\0" in spelled:
        raise InvalidInput(f"Give the path of a folder, not {shown(folder)}.")
    return _real(workspace.folder / os.path.expanduser(spelled))  # noqa: PTH111 - Path's raises on ~nobody


def register(workspace: Workspace, path: Path) -> None:
    """The store's write lock keeps two processes from losing each other's entry."""
    entry = {
        "path": str(path),
        "relative": _relative(workspace, path),
        "projects": list(workspace.project.aliases) if workspace.project else [],
    }
    with workspace.writing() as (writer, spaces):
        file = _list_of(workspace, spaces.ensure(writer).id)
        others = [each for each in _load(file) if _here(workspace, each) != path]
        if len(others) >= MOST_FOLDERS:
            raise InvalidInput(f"A space has at most {MOST_FOLDERS} banks. Add a folder that holds several.")
        _save(file, [*others, entry])


def unregister(workspace: Workspace, path: Path) -> None:
    with workspace.writing() as (_, spaces):
        files = [_list_of(workspace, each) for each in spaces.in_scope]
        files += [] if path.is_dir() else [_seen_list(workspace)]
        listing = [file for file in files if any(_here(workspace, each) == path for each in _load(file))]
        for file in listing:
            _save(file, [each for each in _load(file) if _here(workspace, each) != path])
    if not listing and path in map(_real, _own(workspace)):
        raise InvalidInput(f"{path} is the project's bank by its name. Rename it to stop searching it.")
    if not listing:
        raise NotFound(f"{path} is not a bank of this space. `mossbook bank status` lists them.")


def _own(workspace: Workspace) -> list[Path]:
    """Found by name, from the working folder up to the root. One that has gone is remembered."""
    root, start = root_of(workspace), workspace.folder.resolve()
    places = [each for each in (*reversed(start.parents), start) if each.is_relative_to(root)] or [root]
    found = [place / name for place in places for name in USUAL_NAMES if _is_folder(place / name)]
    file = _seen_list(workspace)
    seen = [Path(each["path"]) for each in _load(file)]
    known = [*found, *(each for each in seen if each.parent not in {path.parent for path in found})]
    if set(known) != set(seen):
        with suppress(StoreError):  # indexing will say what is wrong with the state folder
            _save(file, [{"path": str(each)} for each in known])
    return [each for each in known if each.parent in places]


def _here(workspace: Workspace, entry: _Entry) -> Path:
    """A folder inside the project stands for its counterpart in each worktree."""
    project = workspace.project
    if project and entry.get("relative") and not set(project.aliases).isdisjoint(entry.get("projects", ())):
        counterpart = _real(project.root / entry["relative"])
        if counterpart.is_relative_to(project.root) and _is_folder(counterpart):
            return counterpart
    return Path(entry["path"])


def _relative(workspace: Workspace, path: Path) -> str | None:
    project = workspace.project
    return (
        path.relative_to(project.root).as_posix() if project and path.is_relative_to(project.root) else None
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it puts up with a loop


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path's raises where permission is lacking


def _list_of(workspace: Workspace, space_id: str) -> Path:
    """A space keeps its id when the store is moved, and so keeps its banks."""
    return bank_state(workspace) / "folders" / f"{digest(space_id)}.json"


def _seen_list(workspace: Workspace) -> Path:
    return bank_state(workspace) / "seen" / f"{digest(str(root_of(workspace)))}.json"


def _load(file: Path) -> list[_Entry]:
    try:
        return [{**each, "path": os.fspath(each["path"])} for each in json.loads(file.read_bytes())]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(
            f"The list of banks, {file}, cannot be read. Delete it and add the folders again."
        ) from error


def _save(file: Path, entries: list[_Entry]) -> None:
    try:
        private_folder(file.parent)
        write_atomically(file, json.dumps(entries, indent=2).encode())
    except OSError as error:
        raise StoreError(
            f"Cannot write {file}: {error.strerror}. Set `state_folder` to a folder that can be written."
        ) from error
