"""Asking git. It only reads, and neither a repository's settings nor a memory's words can start a program."""

import os
import time
from pathlib import Path

# Each of these could name a program. The commands that we use run no filter, editor or driver.
_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "log.showSignature=false",
    "submodule.recurse=false",
    "protocol.allow=never",
)
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "none",  # a partial clone would fetch what it lacks
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}


class Unanswered(Exception):
    """Git is not installed, or the time for it has run out."""


def is_commit(text: object) -> bool:
    return isinstance(text, str) and len(text) in (40, 64) and not text.strip("0123456789abcdef")


class Git:
    """An argument is a constant, or starts with a checked commit, or follows `--` or `-e`."""

    def __init__(self, root: Path, seconds: float) -> None:
        self._root, self.seconds = root, seconds  # that are left, for all calls together
        self._answers: dict[tuple[str, ...], bytes | None] = {}

    def run(self, *arguments: str) -> bytes | None:
        """None when it answers no, or fails."""
        if arguments not in self._answers:
            self._answers[arguments] = self._run(arguments)
        return self._answers[arguments]

    def text(self, *arguments: str) -> str:
        return (self.run(*arguments) or b"").decode(errors="replace").strip()

    def listed(self, *arguments: str) -> list[str]:
        """For a command that was given `-z`."""
        return (self.run(*arguments) or b"").decode(errors="replace").split("\0")[:-1]

    def _run(self, arguments: tuple[str, ...]) -> bytes | None:
        import subprocess

        # Never one in the checkout, which a relative entry of PATH, or Windows, would find.
        name = "git.exe" if os.name == "nt" else "git"
        programs = (Path(each, name) for each in os.get_exec_path() if Path(each).is_absolute())
        program = next((each for each in programs if os.access(each, os.X_OK)), None)
        if program is None or self.seconds <= 0:
            raise Unanswered
        options = [word for each in _SETTINGS for word in ("-c", each)]
        options += ["--literal-pathspecs"] * (arguments[0] != "check-ignore")  # which refuses it
        variables = {key: each for key, each in os.environ.items() if not key.startswith("GIT_")}
        if arguments[0] == "diff-tree":  # it would load the index, which it does not need
            variables["GIT_INDEX_FILE"] = str(self._root / ".git-no-index")
        began = time.monotonic()
        try:
            done = subprocess.run(
                [program, "--no-pager", *options, *arguments],
                cwd=self._root,
                env=variables | _VARIABLES,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self.seconds,
                check=False,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise Unanswered from error
        finally:
            self.seconds -= time.monotonic() - began
        return None if done.returncode else done.stdout
