"""A program that ends a process and all that it started, as soon as its own input is closed.

A host may kill our server without warning. The pipe closes then too, so `llm_command` never outlives us.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def end_tree(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True, check=False)
    else:
        for group in _groups_under(leader):
            with suppress(OSError):
                os.killpg(group, signal.SIGKILL)


def _groups_under(leader: int) -> set[int]:
    """An agent starts its tools in process groups of their own."""
    try:
        listed = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="], timeout=5)
        rows = [tuple(map(int, line.split())) for line in listed.splitlines()]
    except (OSError, ValueError, subprocess.SubprocessError):
        rows = []
    groups = {leader}
    while True:
        members = {pid for pid, _, group in rows if group in groups}
        further = {group for _, parent, group in rows if parent in members} - groups
        if not further:
            return groups
        groups |= further


if __name__ == "__main__":
    sys.stdin.buffer.read()
    end_tree(int(sys.argv[1]))
