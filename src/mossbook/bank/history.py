"""When git last saw each file of a folder change."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from mossbook.bank.problems import storable
from mossbook.workspace.project import find_project

_SECONDS = 60
_SAFELY = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "--no-optional-locks")


def commit_dates(folder: Path) -> tuple[dict[str, datetime], list[str]]:
    """By path within the folder, for files without uncommitted changes; and notices."""
    if not find_project(folder):
        return {}, []
    try:
        if not _git(folder, "ls-files", "-z") or not _git(folder, "rev-list", "-n1", "--all"):
            return {}, []
        log = _git(
            folder, "log", "--format=/%at", "--name-only", "--no-renames", "--relative", "-z", "--", "."
        )
        edited = set(
            _git(folder, "diff", "--name-only", "--no-ext-diff", "--relative", "-z", "HEAD", "--", ".")
        )
        is_shallow = _git(folder, "rev-parse", "--is-shallow-repository") == ["true"]
    except (OSError, subprocess.SubprocessError):
        return {}, [f"Git could not give the history of {folder}, so the files' own times were used."]
    shallow = (
        f"{folder} is in a shallow clone, where files look newer than they are. Run `git fetch --unshallow`."
    )
    return {path: at for path, at in _latest(log).items() if path not in edited}, [shallow] * is_shallow


def _latest(log: list[str]) -> dict[str, datetime]:
    dates: dict[str, datetime] = {}
    moment = None
    for entry in log:
        if entry.startswith("/"):  # as no path does
            moment = datetime.fromtimestamp(min(max(int(entry[1:] or 0), 0), 2**33), UTC)
        elif moment:
            dates.setdefault(entry, moment)
    return dates


def _git(folder: Path, *arguments: str) -> list[str]:
    # Inside a git hook these name another repository's files.
    variables = {name: each for name, each in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    done = subprocess.run(
        ["git", "-C", str(folder), *_SAFELY, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=_SECONDS,
        env=variables,
    )
    entries = (storable(os.fsdecode(each)).strip("\n") for each in done.stdout.split(b"\0"))
    return list(filter(None, entries))
