"""`book.sessions`."""

import builtins  # from Python 3.14 on, `list` in an annotation here would mean the method
from collections.abc import Mapping, Sequence
from typing import Any

from mossbook.core import limits
from mossbook.sessions import checkpoints, managing, measuring
from mossbook.sessions.checkpoints import Saved
from mossbook.sessions.compressing import noted
from mossbook.sessions.compression.compress import Compressed, compress
from mossbook.sessions.compression.digests import Summarise
from mossbook.sessions.compression.pieces import fetch
from mossbook.sessions.lifecycle import local_caller
from mossbook.sessions.managing import SessionInfo
from mossbook.sessions.resuming import Resumed, resume
from mossbook.sessions.score import Score
from mossbook.text import values
from mossbook.workspace.workspace import Workspace


class Sessions:
    """`session` is a handle, or any name. Without one, a call is about this worktree and branch."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def start(self, task: str | None = None, budget: int = 1500, *, session: str | None = None) -> Resumed:
        """Begin a session, and resume earlier work in it. The result's `session` is its handle."""
        return resume(self._workspace, task, budget, session=session, anew=True)[0]

    def checkpoint(
        self,
        task: str | None = None,
        *,
        done: Sequence[str] | None = None,
        in_progress: Sequence[str] | None = None,
        next: Sequence[str] | None = None,
        blockers: Sequence[str] | None = None,
        counters: Mapping[str, float] | None = None,
        quick_resume: str | None = None,
        finished: bool = False,
        state_file: bool = False,
        session: str | None = None,
    ) -> Saved:
        """Save a task's whole state or, without `task`, change parts of it.

        `state_file` creates `CURRENT_STATE.json`. One that exists is always kept current.
        """
        lists = {"done": done, "in_progress": in_progress, "next": next, "blockers": blockers}
        return checkpoints.save(
            self._workspace,
            local_caller(self._workspace, session),
            {"task": task, **lists, "counters": counters, "quick_resume": quick_resume},
            finished=finished,
            create_file=values.flag(state_file, "state_file"),
        )

    def resume(self, task: str | None = None, budget: int = 1500, *, session: str | None = None) -> Resumed:
        """The checkpoint, protected memories and what the task needs, within a token budget."""
        return resume(self._workspace, task, budget, session=session)[0]

    def compress(
        self,
        messages: Sequence[Mapping[str, Any]],
        target_reduction: int | None = None,
        *,
        window: int | None = None,
        summarise: Summarise | None = None,
        session: str | None = None,
    ) -> Compressed:
        """Free so many tokens, or get back under 70% of a window. Whatever leaves can be fetched."""
        caller = local_caller(self._workspace, session)
        compressed = compress(
            self._workspace, messages, target_reduction=target_reduction, window=window, summarise=summarise
        )
        return noted(self._workspace, caller, compressed)

    def fetch(self, pointer: str) -> builtins.list[dict[str, Any]]:
        """The messages that a pointer stands for, as they were given."""
        return fetch(self._workspace, pointer)

    def score(self, session: str | None = None) -> Score:
        """The continuity score M(x) of this session, or of the one that was last active here."""
        return measuring.score(self._workspace, local_caller(self._workspace, session))

    def end(self, session: str | None = None, *, discard: bool = False) -> SessionInfo:
        """End a session. An unfinished task stays open, unless `discard` erases its checkpoints for good."""
        caller = local_caller(self._workspace, session)
        return managing.end_session(self._workspace, caller, discard=values.flag(discard, "discard"))

    def list(self, limit: int = 20) -> builtins.list[SessionInfo]:
        """This space's sessions, the most recently active first."""
        return managing.list_sessions(self._workspace, values.whole(limit, "limit", 1, limits.RESULTS))
