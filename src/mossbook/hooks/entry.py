"""A hook takes the cheapest way that will do: saying nothing, asking a server, or doing the work itself."""

import _thread
import gc
import os
import sys

from mossbook.hooks.arguments import INPUT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

_QUICK_BYTES = 2_000_000
_QUICK_SECONDS = 1.0


def main(options: dict[str, str], strays: list[str]) -> "NoReturn":
    gc.disable()  # the process is too short to need it, and imports set it off again and again
    data, given = _input()
    attempt = None
    if data and len(data) < _QUICK_BYTES and (state_folder := _state_folder(options)):
        if b'"tool_input"' in data:
            from mossbook.hooks import edits

            if edits.is_idle(data, state_folder):
                leave("")
        if not strays and b"MossbookCheck" not in data:  # `doctor` asks whether this command can work alone
            from mossbook.hooks import warm

            attempt = warm.ask(state_folder, options, data)
            if attempt.answer is not None:
                leave(attempt.answer)
    from mossbook.core.generated import compiled_once

    with compiled_once():
        from mossbook.hooks import process

        reply = process.watched_reply(options, strays, given, attempt)
    leave(reply)


def leave(reply: str) -> "NoReturn":
    try:
        if reply:
            print(reply, flush=True)
    finally:  # though the host has stopped listening, or a search that was given up still runs
        os._exit(0)


def _input() -> "tuple[bytes | None, Callable[[], bytes]]":
    """All of it if it comes promptly, and a function that waits for it."""
    data, reading = [], _thread.allocate_lock()

    def read() -> None:
        try:
            data.append(sys.stdin.buffer.read(INPUT_BYTES + 1))
        except (OSError, AttributeError):
            data.append(b"")
        reading.release()

    def waited() -> bytes:
        with reading:
            return data[0]

    reading.acquire()
    _thread.start_new_thread(read, ())  # a host may never close it, and the watchdog is not running yet
    if not reading.acquire(timeout=_QUICK_SECONDS):
        return None, waited
    reading.release()
    return data[0], waited


def _state_folder(options: dict[str, str]) -> str | None:
    """`setup` names it. A hook that was registered by hand may have to read the settings."""
    if named := options.get("state-folder") or os.environ.get("MOSSBOOK_STATE_FOLDER"):
        return named
    from mossbook.hooks import process

    try:
        return process.settings_for(options).state_folder
    except Exception:  # noqa: BLE001 - it is met again where it can be logged
        return None
