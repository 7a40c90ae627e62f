"""Paths and globs, relative to a checkout. The hook before an edit imports this, so it imports little."""

import os
import zlib

# Where the state folder has that hook's lists of marks, and the file there whose change outdates them all.
WATCHED, STAMP = ("hooks", "edits"), "stamp"

_WILD = frozenset("*?[")


def normal(path: str, root: str | None = None) -> str:
    """With forward slashes, and relative to the root if it lies under it."""
    if root and os.path.isabs(path):
        real = os.path.realpath(path)
        if os.path.normcase(real).startswith(os.path.normcase(root).rstrip(os.sep) + os.sep):
            path = real[len(root) :].lstrip(os.sep)
    parts = path.replace("\\", "/").split("/")
    return "/" * path.startswith("/") + "/".join(each for each in parts if each not in ("", "."))


def is_inside(path: str) -> bool:
    """Whether a normal path can only be one of a checkout's own."""
    parts = path.lower().split("/")
    return path.isprintable() and ":" not in path and {"", "..", ".git", "~"}.isdisjoint(parts)


def fixed_part(pattern: str) -> str:
    """The folders before any wildcard, or all of a plain path."""
    parts = pattern.split("/")
    return "/".join(parts[: next((at for at, each in enumerate(parts) if _WILD & {*each}), len(parts))])


def covers(pattern: str, path: str) -> bool:
    """`*` stays within a folder and `**` does not. A folder covers its files, and `*.py` any folder's."""
    from fnmatch import fnmatchcase

    if f"{path}/".startswith(f"{pattern}/") or not pattern:  # a real name may hold brackets
        return True
    if _WILD.isdisjoint(pattern):
        return False
    parts, reached = path.split("/"), {0}
    for wanted in pattern.split("/") if "/" in pattern else ("**", pattern):
        if wanted == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], wanted)}
    return len(parts) in reached or (bool(reached) and _WILD.isdisjoint(pattern.rpartition("/")[2]))


def mark(pattern: str) -> int:
    """A number that is among the `marks` of every path that the pattern covers, and of few others."""
    fixed, last = fixed_part(pattern), pattern.rpartition("/")[2]
    ending = last.rpartition(".")[2] if "." in last and "*" in last else ""
    return _number(fixed, ending if ending.isalnum() else "")


def marks(path: str) -> set[int]:
    parts = path.split("/")
    endings = ("", parts[-1].rpartition(".")[2])
    return {_number("/".join(parts[:count]), each) for count in range(len(parts) + 1) for each in endings}


def _number(folder: str, ending: str) -> int:
    return zlib.crc32(f"{folder}|{ending}".encode(errors="replace"))
