"""Text files under `/memories`, each of them one memory. Folders exist while they hold a file."""

from urllib.parse import unquote

from mossbook.adapters.shelf import Shelved, Shelving
from mossbook.core import limits
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.records import Record
from mossbook.text import values
from mossbook.text.secrets import redact

ROOT = "/memories"

_PATH_CHARACTERS = 1_000
_BLANK = "(an empty file)"  # a memory cannot be blank, so the record holds what such a file has


def checked_path(given: object, name: str = "path") -> str:
    written = values.filled(given, name, _PATH_CHARACTERS)
    path = "/" + "/".join(part for part in written.split("/") if part not in ("", "."))
    climbs = ".." in unquote(path).replace("\\", "/").split("/")
    if climbs or not written.startswith("/") or not f"{path}/".startswith(f"{ROOT}/"):
        raise InvalidInput(f"The path {shown(written)} is outside {ROOT}. Give one that starts with {ROOT}/.")
    if not path.isprintable() or redact(path)[1]:
        raise InvalidInput(f"The {name} holds a control character or a secret. Choose another.")
    return path


def read(shelf: Shelved, record: Record) -> str:
    """The memory holds the text, so a person's correction or undo reaches the file."""
    memory = shelf.memory_of(record)
    return memory.content if memory and memory.content != _BLANK else str(record.value.get("blank", ""))


def write(shelf: Shelving, path: str, text: str, reason: str) -> tuple[str, list[str]]:
    """Returns the text as it was stored, and the kinds of secret that were taken out of it."""
    text, secrets = redact(values.text(text, "The file", limits.CONTENT_CHARACTERS))
    is_blank = not text.strip() or text == _BLANK
    memory = {"content": _BLANK if is_blank else text, "source": path}
    shelf.put(path, {"blank": text} if is_blank else {}, memory, reason)
    return text, secrets


def within(shelf: Shelved, path: str) -> list[Record]:
    """The file at this path, or the files of the folder there."""
    file = shelf.get(path)
    return [file] if file else shelf.under(f"{path}/")


def require_room(shelf: Shelved, path: str) -> None:
    """Refuse a path that a folder has, or that leads through a file."""
    if path == ROOT or shelf.under(f"{path}/"):
        raise InvalidInput(f"The path {path} is a directory. Name a file in it.")
    parent = path
    while (parent := parent.rpartition("/")[0]) != ROOT:
        if shelf.get(parent):
            raise InvalidInput(f"The path {parent} is a file, not a directory. Choose another path.")


def listing(shelf: Shelved, folder: str, depth: int) -> dict[str, int]:
    """Paths and their sizes in bytes, the folder's own first. Those of folders inside it end in a slash."""
    sizes = {folder: 0}
    for record in shelf.under(f"{folder}/"):
        size = len(read(shelf, record).encode())
        sizes[folder] += size
        parts = record.key.removeprefix(f"{folder}/").split("/")
        for level, part in enumerate(parts[:depth], 1):
            if part.startswith(".") or part == "node_modules":
                break
            path = "/".join([folder, *parts[:level]]) + ("/" if level < len(parts) else "")
            sizes[path] = sizes.get(path, 0) + size
    return dict(sorted(sizes.items(), key=lambda each: each[0].split("/")))
