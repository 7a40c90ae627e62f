"""The hook before an edit. An agent edits often, and most files have no memory, so this decides first.

Each conversation has a list of marks for the files that have memories it has not seen. Reading it takes no
settings, store or network, and nothing here may import more than it does.
"""

import _thread
import json
import os
import time

from mossbook.checkout import globs

TYPE_CHECKING = False  # importing `typing` would cost a tenth of the whole
if TYPE_CHECKING:
    from typing import Any

_LIST_SECONDS = 600  # what is stored on this machine outdates a list at once, and what others store, by then
_KEPT_SECONDS = 86_400
_PATCHED = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_MOST_FILES, _LONGEST = 100, 2_000


def is_idle(data: bytes, state_folder: str) -> bool:
    """Whether it is an edit that has nothing to be told."""
    try:
        given = json.loads(data)
        if given.get("agent_id") or "cursor_version" in given:
            return True
        if not (listed := Watch(state_folder, given["session_id"]).current(_LIST_SECONDS)):
            return False
        root, marks = listed
        files = within(root, given["cwd"], files_in(given["tool_input"]))
        return all(globs.marks(each).isdisjoint(marks) for each in files)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def files_in(given: "Any") -> list[str]:
    """From a tool's input: a path, or a patch."""
    given = given if isinstance(given, dict) else {}
    named = [given.get("file_path"), given.get("notebook_path")]
    lines = given["command"].splitlines() if isinstance(given.get("command"), str) else []
    named += [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCHED)]
    return [each for each in named if isinstance(each, str) and 0 < len(each) < _LONGEST][:_MOST_FILES]


def within(root: str, folder: str, files: list[str]) -> list[str]:
    found = (globs.normal(os.path.join(folder, each), root) for each in files if each.isprintable())
    return [each for each in found if globs.is_inside(each) and len(each) < _LONGEST]


class Watch:
    """One conversation's list. It is disposable, so a failure to write it is passed over."""

    def __init__(self, state_folder: str, conversation: str) -> None:
        self._folder = os.path.join(os.path.expanduser(state_folder), *globs.WATCHED)
        self.file = os.path.join(self._folder, f"{conversation.encode(errors='replace').hex()[-200:]}.json")
        try:  # before the store is read, so that a write in between outdates the list
            with open(os.path.join(self._folder, globs.STAMP), encoding="latin-1") as file:
                self.stamp = file.read()
        except OSError:
            self.stamp = ""

    def current(self, seconds: float = _LIST_SECONDS / 2) -> tuple[str, list[int]] | None:
        """The worktree and the marks, unless they are outdated. By default, or soon will be."""
        try:
            with open(self.file, "rb") as file:
                root, stamp, at, marks = json.load(file)
            return (root, marks) if stamp == self.stamp and 0 <= time.time() - at < seconds else None
        except (OSError, ValueError, TypeError):
            return None

    def save(self, root: str, marks: list[int]) -> None:
        from contextlib import suppress

        from mossbook.core.files import private_folder

        with suppress(OSError):
            draft = private_folder(self._folder) / f"{os.getpid()}-{_thread.get_ident()}.tmp"
            draft.write_text(json.dumps([root, self.stamp, time.time(), marks]))
            draft.replace(self.file)

    def forget(self) -> None:
        """With the lists of conversations that are long over."""
        from contextlib import suppress

        with suppress(OSError), os.scandir(self._folder) as entries:
            for each in entries:
                if each.path == self.file or time.time() - each.stat().st_mtime > _KEPT_SECONDS:
                    os.unlink(each.path)
