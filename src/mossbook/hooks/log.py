"""Why hooks failed. A hook must not disturb its host, so it writes here and `doctor` reads it."""

import json
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from mossbook.core.clock import system_clock
from mossbook.core.event import TOO_SLOW
from mossbook.core.files import private_folder
from mossbook.core.plain import iso
from mossbook.core.records import Finding
from mossbook.text.display import counted, one_line
from mossbook.workspace.settings import Settings

_SLOW_BY_CHANCE = 4  # a busy moment or a cold disk
_RECENT = timedelta(days=3)
_LOG_BYTES = 200_000
_CAUSE_CHARACTERS = 600
_CAUSES_SHOWN = 5


def log_path(state_folder: str) -> Path:
    return Path(state_folder).expanduser() / "hooks" / "failures.log"


def note_failure(state_folder: str, where: str, cause: str, at: datetime) -> None:
    """With nowhere left to report to, a failure to write is passed over."""
    from mossbook.text.secrets import redact

    entry = {
        "at": iso(at.replace(microsecond=0)),
        "where": one_line(where, 60),
        "cause": one_line(redact(cause[: 10 * _CAUSE_CHARACTERS])[0], _CAUSE_CHARACTERS),
    }
    with suppress(OSError, ValueError):
        path = log_path(state_folder)
        private_folder(path.parent)
        with path.open("ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")
            is_full = file.tell() > _LOG_BYTES
        if is_full:
            path.write_bytes(path.read_bytes()[-_LOG_BYTES // 2 :].partition(b"\n")[2])


def findings(settings: Settings) -> list[Finding]:
    """The latest causes of failure in the last three days, or that there were none."""
    path = log_path(settings.state_folder)
    recent = [entry for entry in _entries(path) if system_clock() - entry[0] <= _RECENT]
    times = Counter(cause for _, _, cause in recent)
    found = []
    for cause, (at, where) in {cause: (at, where) for at, where, cause in recent}.items():
        is_harmless = cause == TOO_SLOW and times[cause] <= _SLOW_BY_CHANCE
        detail = f"{counted(times[cause], 'failure')}, last in {where} at {iso(at)}: {cause}"
        remedy = None if is_harmless else f"Once that is mended, delete {path}."
        found.append((at, Finding("hooks", is_harmless, detail, remedy)))
    latest = [finding for _, finding in sorted(found, key=lambda each: each[0])[-_CAUSES_SHOWN:]]
    return latest or [Finding("hooks", True, f"no failures in the last {_RECENT.days} days")]


def _entries(path: Path) -> list[tuple[datetime, str, str]]:
    entries = []
    with suppress(OSError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):  # a line that was cut short
                entry = json.loads(line)
                entries.append((datetime.fromisoformat(entry["at"]), entry["where"], entry["cause"]))
    return entries
