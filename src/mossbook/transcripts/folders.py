"""The project's folder, for chats that say so only by where they lie."""

import hashlib
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mossbook.core.errors import InvalidInput
from mossbook.core.files import read_text
from mossbook.transcripts import aider

_PATH_BYTES = 10_000
_VISITED = 200  # folders, in search of the one that Cursor means


def held_in(file: Path) -> str | None:
    if not file.is_absolute():  # it is in an archive
        return None
    if file.name == aider.FILE:
        return str(file.parent)
    for folder in list(file.parents)[:3]:
        if folder.name == ".specstory":
            return str(folder.parent)
        if folder.name == "agent-transcripts":
            return _spelled(folder.parent.name)
        if folder.name == "chats":
            return _gemini_project(folder.parent)
    return None


def _gemini_project(folder: Path) -> str | None:
    """Early versions left only a digest of the path, which can be compared with where we are."""
    with suppress(InvalidInput):
        return read_text(folder / ".project_root", limit=_PATH_BYTES).strip()
    with suppress(OSError):
        for each in (Path.cwd(), *Path.cwd().parents):
            if hashlib.sha256(os.fsencode(each)).hexdigest() == folder.name:
                return str(each)
    return None


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))


@lru_cache(maxsize=256)
def _spelled(name: str) -> str | None:
    """Cursor writes a path with a dash for all but its letters and digits. It must fit just one folder."""
    wanted, found = _slug(name), []
    drive, _, rest = wanted.partition("-")
    waiting = [(f"{drive}:\\", rest) if os.name == "nt" else ("/", wanted)]
    for _visit in range(_VISITED):
        if not waiting:
            break
        folder, rest = waiting.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            for each in entries:
                slug = _slug(each.name)
                if slug == rest and slug and each.is_dir():
                    found.append(each.path)
                elif rest.startswith(f"{slug}-"):
                    waiting.append((each.path, rest[len(slug) + 1 :]))
    return found[0] if len(found) == 1 else None
