"""A checkout's files, as they are on disk or as they were at a commit, and what git has said of them."""

import json
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from mossbook.checkout import globs, names
from mossbook.checkout.git import Git, Unanswered, is_commit
from mossbook.core.errors import InvalidInput
from mossbook.core.files import decode, private_folder
from mossbook.core.ids import digest
from mossbook.workspace.project import Project, head_of

_FILE_BYTES = 2_000_000
_FILES_READ = 300  # in a search for a definition
_READ_UNASKED = 20  # so few are read sooner than git could search them
_ANSWERS_KEPT = 2_000
_WORTH = 300  # an answer that may change without a commit is kept for this many times what it cost


class Tree:
    """The files on disk. It lasts for one operation, and reads each of them once."""

    def __init__(self, root: Path, git: Git) -> None:
        self.root, self.git = root, git
        self._sources: dict[str, str | None] = {}

    def has(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def source(self, path: str) -> str | None:
        """None for what is not a text file of a size that we read."""
        if path not in self._sources:
            self._sources[path] = None
            with suppress(OSError, InvalidInput):
                if (data := self.data(path)) is not None:
                    self._sources[path] = decode(data, path)
        return self._sources[path]

    def data(self, path: str) -> bytes | None:
        real = Path(os.path.realpath(self.root / path))
        found = real.stat()
        is_ours = real.is_relative_to(self.root) and stat.S_ISREG(found.st_mode)
        return real.read_bytes() if is_ours and found.st_size <= _FILE_BYTES else None

    def holds(self, path: str, name: str, *, defined: bool = True) -> bool:
        return (names.defines if defined else names.mentions)(self.source(path) or "", name)

    def ending_in(self, path: str) -> list[str]:
        named = self._by_name.get(path.rpartition("/")[2], [])
        return [each for each in named if each.endswith(f"/{path}") and self.has(each)]

    def definers(self, name: str, among: list[str] | None = None) -> list[str]:
        """Empty too for a name that is all over the checkout."""
        is_few = among is not None and len(among) <= _READ_UNASKED
        found = among or [] if is_few else self._holding(name, among or [])
        return [each for each in found if self.holds(each, name)] if len(found) <= _FILES_READ else []

    def _holding(self, name: str, among: list[str]) -> list[str]:
        return self.git.listed(*_GREP, "--untracked", "-e", name, "--", *among)

    def _listed(self) -> list[str]:
        return self.git.listed("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for each in self._listed():
            found.setdefault(each.rpartition("/")[2], []).append(each)
        return found


_GREP = ("grep", "-z", "-l", "-I", "-F", "-w", "--no-color", "--no-textconv")


class PastTree(Tree):
    def __init__(self, root: Path, git: Git, commit: str) -> None:
        super().__init__(root, git)
        self.commit = commit

    def has(self, path: str) -> bool:
        return bool(self.git.run("ls-tree", self.commit, "--", path))

    def data(self, path: str) -> bytes | None:
        data = self.git.run("cat-file", "blob", f"{self.commit}:{path}")
        return data if data is None or len(data) <= _FILE_BYTES else None

    def _holding(self, name: str, among: list[str]) -> list[str]:
        found = self.git.listed(*_GREP, "-e", name, self.commit, "--", *among)
        return [each.partition(":")[2] for each in found]

    def _listed(self) -> list[str]:
        return self.git.listed("ls-tree", "-z", "-r", "--name-only", self.commit)


class Checkout(Tree):
    """`seconds` is all the time that git may take. Leaving its `with` block saves what git said."""

    def __init__(self, project: Project, state_folder: str, seconds: float) -> None:
        super().__init__(project.root, Git(project.root, seconds))
        self._seconds = seconds
        self.repository = project.identities
        self.branch, commit = head_of(project.root)
        if not is_commit(commit):  # its refs may be in a form that only git reads
            with suppress(Unanswered):
                commit = self.git.text("rev-parse", "--verify", "-q", "HEAD")
                self.branch = self.git.text("symbolic-ref", "-q", "--short", "HEAD") or None
        self.commit = commit if is_commit(commit) else None
        self._file = cache_file(state_folder, self.root)
        self._past: dict[str, PastTree] = {}
        self._is_changed = False
        self.is_unsettled = False  # the answer in hand has looked at work that is not committed

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_changed:
            with suppress(OSError):  # it is only a cache
                draft = private_folder(self._file.parent) / f"{os.urandom(6).hex()}.tmp"
                draft.write_text(json.dumps(dict(list(self._answers.items())[-_ANSWERS_KEPT:])))
                draft.replace(self._file)

    def at(self, commit: str) -> PastTree:
        return self._past.setdefault(commit, PastTree(self.root, self.git, commit))

    def relative(self, path: str) -> str | None:
        """None for a path that is not this checkout's."""
        found = globs.normal(path, str(self.root))
        return found if globs.is_inside(found) else None

    def recalled(
        self, question: object, ask: Callable[[], Any], holds: Callable[[Any], bool] | None = None
    ) -> Any:
        """An answer lasts until the next commit or, if it can be checked, for as long as it `holds`."""
        key, now = digest(repr(question))[:20], time.time()
        with suppress(KeyError, ValueError, TypeError):
            answer, commit, until, given_up_after = self._answers[key]
            is_fresh = commit == self.commit and (until is None or now < until)
            if is_fresh and given_up_after >= self._seconds:
                raise Unanswered
            if not given_up_after and (holds(answer) if holds and answer else is_fresh):
                return answer
        before, self.is_unsettled = self.git.seconds, False
        try:
            answer = ask()
        except Unanswered:
            if before > self._seconds / 2:  # it had a fair try, so the next prompt need not wait again
                self._keep(
                    key, [None, self.commit, now + (before - self.git.seconds) * _WORTH, self._seconds]
                )
            raise
        until = now + (before - self.git.seconds) * _WORTH if self.is_unsettled else None
        self._keep(key, [answer, self.commit, until, 0])
        return answer

    def _keep(self, key: str, entry: list[Any]) -> None:
        self._answers.pop(key, None)
        self._answers[key], self._is_changed = entry, True

    @cached_property
    def _answers(self) -> dict[str, list[Any]]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._file.read_bytes()))
        return {}


def cache_file(state_folder: str, *named: object) -> Path:
    return Path(state_folder).expanduser() / "checkouts" / digest(ascii(named))[:16]
