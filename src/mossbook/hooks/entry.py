"""A hook takes the cheapest way that will do: saying nothing, asking a server, or doing the work itself."""

import _thread
import gc
import os
import sys
import time

from mossbook.hooks.arguments import INPUT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_QUICK_BYTES = 2_000_000
_QUICK_SECONDS = 1.0
_UNWATCHED_SECONDS = 30  # no host waits longer


def main(options: dict[str, str], strays: list[str]) -> "NoReturn":
    gc.disable()  # the process is too short to need it, and imports set it off again and again
    try:
        if reply := _reply(options, strays):
            print(reply, flush=True)
    except (OSError, KeyboardInterrupt):  # the host has stopped listening
        pass
    os._exit(0)  # a search that was given up may still be running


def _reply(options: dict[str, str], strays: list[str]) -> str:
    given, attempt = _Input(), None
    data = given.read(_QUICK_SECONDS)
    if data and len(data) < _QUICK_BYTES and (state_folder := _state_folder(options)):
        if b'"tool_input"' in data:
            from mossbook.hooks import edits

            if edits.is_idle(data, state_folder):
                return ""
        if not strays and b"MossbookCheck" not in data:  # `doctor` asks whether this command can work alone
            from mossbook.hooks import warm

            attempt = warm.ask(state_folder, options, data)
            if attempt.answer is not None:
                return attempt.answer
    from mossbook.core.generated import compiled_once

    with compiled_once():
        from mossbook.hooks import process

        given.is_watched = True
        return process.watched_reply(options, strays, given.read, attempt)


class _Input:
    """Read by a thread, since a host may never close it. It also ends a hook that hangs unwatched."""

    def __init__(self) -> None:
        self.is_watched = False
        self._data, self._reading = b"", _thread.allocate_lock()
        self._reading.acquire()
        _thread.start_new_thread(self._run, ())

    def read(self, seconds: float = -1) -> bytes:
        """Nothing, if it has not all come by then."""
        if self._reading.acquire(timeout=seconds):
            self._reading.release()
        return self._data

    def _run(self) -> None:
        try:
            self._data = sys.stdin.buffer.read(INPUT_BYTES + 1)
        except (OSError, AttributeError):
            self._data = b""
        self._reading.release()
        time.sleep(_UNWATCHED_SECONDS)
        if not self.is_watched:
            os._exit(0)


def _state_folder(options: dict[str, str]) -> str | None:
    """`setup` names it. A hook that was registered by hand may have to read the settings."""
    if named := options.get("state-folder") or os.environ.get("MOSSBOOK_STATE_FOLDER"):
        return named
    from mossbook.hooks import process

    try:
        return process.settings_for(options).state_folder
    except Exception:  # noqa: BLE001 - it is met again where it can be logged
        return None
