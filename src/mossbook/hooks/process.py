"""The hook as a process. Whatever goes wrong, it says nothing to its host, logs why, and ends with 0."""

import gc
import json
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from mossbook.core.clock import system_clock
from mossbook.core.errors import MossbookError, shown, unknown
from mossbook.hooks import log
from mossbook.hooks.edits import INPUT_BYTES
from mossbook.hooks.host_input import is_check, parse
from mossbook.hosts import HOOKS, Json
from mossbook.text.display import printable
from mossbook.workspace import environment
from mossbook.workspace.settings import data_folder, load_any_settings

_PATIENCE_SECONDS = 5.0


def _input() -> bytes:
    return sys.stdin.buffer.read(INPUT_BYTES + 1) if sys.stdin else b""


class Run:
    def __init__(
        self, options: Mapping[str, str], strays: Sequence[str] = (), given: Callable[[], bytes] = _input
    ) -> None:
        self._options, self._strays, self._given = options, strays, given
        self._where = self._options.get("host") or "a hook"
        self._state_folder = self._options.get("state-folder") or os.environ.get("MOSSBOOK_STATE_FOLDER")
        self._patience = _PATIENCE_SECONDS
        self._notices: list[str] = []
        self._notice_key: str | None = None
        self._is_check = False

    def reply(self) -> str:
        """Saying nothing is valid in every host, and never blocks."""
        answer: dict[str, object] = {}
        try:
            answer |= self._answer()
        except (MossbookError, OSError) as error:
            self.complain(str(error))
        except Exception as error:  # noqa: BLE001 - a fault of ours must not disturb the person's work
            self.complain(f"{type(error).__name__}: {error}. Please report this as a bug.")
        if self._notices and self._notice_key:
            answer[self._notice_key] = printable("\n".join(self._notices))
        return json.dumps(answer) if answer or self._is_check else ""

    def complain(self, cause: str) -> None:
        log.note_failure(self._state_folder or _usual_state_folder(), self._where, cause, system_clock())

    def watch(self) -> NoReturn:
        """End the process if it hangs, as on input that is never closed or a disk that does not answer."""
        waited = 0.0
        while waited < self._patience:  # the settings may lengthen it meanwhile
            remaining, waited = self._patience - waited, self._patience
            threading.Event().wait(remaining)
        self.complain(f"The hook gave up after {waited:g} seconds. Check that the store's disk answers.")
        os._exit(0)

    def _answer(self) -> Json:
        options = self._options
        data = self._given()
        if "config" in options:
            os.environ["MOSSBOOK_CONFIG"] = options["config"]
        named = ("store", "server", "space", "state-folder")
        settings = load_any_settings({name: options.get(name) for name in named})
        self._state_folder = settings.state_folder
        self._patience = _PATIENCE_SECONDS + settings.prompt_seconds
        if is_check(data):
            self._is_check = True
            return {}
        if os.environ.get("MOSSBOOK_HOOKS") == "off":  # in an agent that we started as our language model
            return {}
        environment.restore(settings.state_folder)
        if self._strays:
            self.complain(f"Arguments were ignored: {shown(self._strays)}. Run `mossbook setup` again.")
        if options.get("host") not in (None, *HOOKS):
            raise unknown("host", options["host"], HOOKS)
        call = parse(data, options.get("host"))
        self._where = f"{call.host} {call.name}"
        if call.moment is None:
            return {}
        from mossbook.hooks.client import visit

        self._notice_key = HOOKS[call.host].notice_key
        context = visit(settings, call, self.complain, self._notices.append)
        return HOOKS[call.host].answer(call.name, context) if context else {}


def main(options: Mapping[str, str], strays: Sequence[str], given: Callable[[], bytes]) -> NoReturn:
    gc.disable()  # the process is too short to need it, and imports set it off again and again
    run = Run(options, strays, given)
    threading.Thread(target=run.watch, daemon=True).start()
    with suppress(OSError, KeyboardInterrupt):  # the host has stopped listening
        if reply := run.reply():
            print(reply, flush=True)
    os._exit(0)  # a search that was given up may still be running


def _usual_state_folder() -> str:
    """For when it is the settings that cannot be read."""
    return str(data_folder() / "state")
