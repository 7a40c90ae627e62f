"""Which project a folder belongs to. Git's files are read directly, as a hook cannot afford to run it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mossbook.core import limits
from mossbook.core.ids import digest

_SECTION = re.compile(r'\s*\[\s*(?:remote\s+"([^"]*)")?', re.IGNORECASE)
_URL = re.compile(r"\s*url\s*=\s*(\S.*)", re.IGNORECASE)
_REMOTE = re.compile(
    r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]*@)?([^/:\\]{2,}):(?!//))(.+)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Project:
    root: Path  # of this worktree
    name: str
    aliases: tuple[str, ...]  # the surest first; worktrees share them all, and clones the remote
    branch: str | None

    @property
    def identities(self) -> list[str]:
        """The aliases as digests, which can be shared: one holds a folder of this machine."""
        return [digest(each)[:16] for each in self.aliases]


class Place(NamedTuple):
    """Where work is done."""

    worktree: str
    branch: str | None  # None outside a repository


def place_at(folder: Path, project: Project | None) -> Place:
    root = project.root if project else folder.resolve()
    name = str(root).encode(errors="backslashreplace").decode()
    return Place(name, project.branch or "HEAD" if project else None)


def find_project(folder: Path) -> Project | None:
    folder = folder.resolve()
    for root in (folder, *folder.parents):
        if private := _git_folder(root):
            common = (private / _read(private / "commondir")).resolve()
            remote = _remote(_read(common / "config"))
            place = _storable(os.path.normcase(common))
            aliases = (f"remote:{remote}", f"git:{place}") if remote else (f"git:{place}",)
            name = remote.rpartition("/")[2] if remote else _folder_name(common)
            head = _read(private / "HEAD")
            branch = _storable(head.removeprefix("ref: refs/heads/")) if head.startswith("ref:") else None
            return Project(root, _storable(name)[: limits.NAME_CHARACTERS - 10] or "project", aliases, branch)
    return None


def head_of(root: Path) -> tuple[str | None, str]:
    """The branch as it is now, and its commit, which is empty before the first."""
    private = _git_folder(root) or root
    head = _read(private / "HEAD")
    if not head.startswith("ref:"):
        return None, head
    ref, common = head.removeprefix("ref:").strip(), private / _read(private / "commondir")
    commit = (
        _read(common / ref)
        or f"{_read(common / 'packed-refs')}\n".partition(f" {ref}\n")[0][-65:].split("\n")[-1]
    )
    return _storable(ref.removeprefix("refs/heads/")), commit


def _git_folder(root: Path) -> Path | None:
    """In a worktree or submodule, `.git` is a file that points elsewhere."""
    pointer = _read(root / ".git")
    folder = root / (pointer.removeprefix("gitdir:").strip() if pointer.startswith("gitdir:") else ".git")
    return folder if _read(folder / "HEAD") else None


def _folder_name(common: Path) -> str:
    return common.parent.name if common.name.startswith(".") else common.name.removesuffix(".git")


def _remote(config: str) -> str | None:
    """`origin`, or else the first remote, without its scheme, credentials, port or letter case."""
    urls: dict[str, str] = {}
    remote = None
    for line in config.splitlines():
        if section := _SECTION.match(line):
            remote = section[1]
        elif remote and (url := _URL.match(line)):
            urls.setdefault(remote, url[1].strip().strip('"')[:1000])
    match = _REMOTE.fullmatch(urls.get("origin") or next(iter(urls.values()), ""))
    if not match:
        return None
    return _storable(f"{match[1] or match[2]}/{match[3].strip('/').removesuffix('.git')}".lower())


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return os.fsdecode(file.read(1_000_000)).lstrip("\ufeff").strip()
    except (OSError, ValueError):
        return ""


def _storable(text: str) -> str:
    return os.fsencode(text).decode(errors="backslashreplace")
