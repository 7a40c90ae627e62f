"""The hook as a process. Whatever goes wrong, it says nothing to its host, logs why, and ends with 0."""

import json
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn

from mossbook import operations
from mossbook.core import surroundings
from mossbook.core.clock import system_clock
from mossbook.core.errors import MossbookError, shown, unknown
from mossbook.hooks import log
from mossbook.hooks.arguments import INPUT_BYTES
from mossbook.hooks.host_input import HookInput, is_check, is_set_up, parse
from mossbook.hosts import HOOKS, Json
from mossbook.text.display import printable
from mossbook.workspace import environment
from mossbook.workspace.settings import Settings, data_folder, load_any_settings

if TYPE_CHECKING:
    from mossbook.hooks.warm import Attempt
    from mossbook.operations.hooks import Handover
    from mossbook.workspace.models import Models

_PATIENCE_SECONDS = 5.0


def _input() -> bytes:
    return sys.stdin.buffer.read(INPUT_BYTES + 1) if sys.stdin else b""


class Run:
    def __init__(
        self,
        options: Mapping[str, str],
        strays: Sequence[str] = (),
        given: Callable[[], bytes] = _input,
        attempt: "Attempt | None" = None,
    ) -> None:
        """`attempt` is what a server did of this work, if one was asked."""
        self._options, self._strays, self._given, self._attempt = options, strays, given, attempt
        self._where = self._options.get("host") or "a hook"
        self._state_folder = self._options.get("state-folder") or os.environ.get("MOSSBOOK_STATE_FOLDER")
        self._patience = _PATIENCE_SECONDS
        self._notices: list[str] = list(attempt.notices) if attempt else []
        self._notice_key: str | None = None
        self._is_check = False

    def reply(self) -> str:
        """Saying nothing is valid in every host, and never blocks."""
        answer: dict[str, object] = {}
        try:
            answer |= self._answer()
        except Exception as error:  # noqa: BLE001 - a fault of ours must not disturb the person's work
            self._fail(error)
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

    def _fail(self, error: Exception) -> None:
        is_foreseen = isinstance(error, MossbookError | OSError)
        self.complain(
            str(error) if is_foreseen else f"{type(error).__name__}: {error}. Please report this as a bug."
        )

    def _tell(self, notice: str) -> None:
        if notice not in self._notices:
            self._notices.append(notice)

    def _check(self, settings: Settings) -> None:
        self._is_check = True

    def _handover(self, settings: Settings, call: HookInput) -> "Handover":
        models = _loading_for(settings, call)  # before the rest is imported, which then runs beside it
        handover = operations.hooks.Handover(models=models)
        if attempt := self._attempt:
            return handover._replace(name=attempt.name, committed=attempt.committed, began=attempt.began)
        return handover

    def _answer(self) -> Json:
        options = self._options
        data = self._given()
        settings = settings_for(options)
        self._state_folder = settings.state_folder
        self._patience = _PATIENCE_SECONDS + settings.prompt_seconds
        environment.restore(settings.state_folder)
        if is_check(data):
            self._check(settings)
            return {}
        if surroundings.variables().get("MOSSBOOK_HOOKS") == "off":  # in the agent that is our language model
            return {}
        if self._strays:
            self.complain(f"Arguments were ignored: {shown(self._strays)}. Run `mossbook setup` again.")
        if options.get("host") not in (None, *HOOKS):
            raise unknown("host", options["host"], HOOKS)
        call = parse(data, options.get("host"))
        self._where = f"{call.host} {call.name}"
        if call.moment is None or ("via" in options and is_set_up(call.host, call.name)):
            return {}
        handover = self._handover(settings, call)
        from mossbook.hooks.client import visit

        self._notice_key = HOOKS[call.host].notice_key
        context = visit(settings, call, self.complain, self._tell, handover)
        return HOOKS[call.host].answer(call.name, context, call.given) if context else {}


def settings_for(options: Mapping[str, str]) -> Settings:
    if "config" in options:
        surroundings.variables()["MOSSBOOK_CONFIG"] = options["config"]
    return load_any_settings(
        {name: options.get(name) for name in ("store", "server", "space", "state-folder")}
    )


def watched_reply(
    options: Mapping[str, str], strays: Sequence[str], given: Callable[[], bytes], attempt: "Attempt | None"
) -> str:
    run = Run(options, strays, given, attempt)
    threading.Thread(target=run.watch, daemon=True).start()
    return run.reply()


def _loading_for(settings: Settings, call: HookInput) -> "Models | None":
    """Only for a prompt that is likely to be searched."""
    if call.moment != "prompt" or settings.server:
        return None
    from mossbook.text.language import is_small_talk
    from mossbook.workspace.models import Models

    is_hosts_own = call.prompt.lstrip().startswith(("/", "<"))
    return (
        None if is_hosts_own or is_small_talk(call.prompt) else Models(settings, may_download=False).loading()
    )


def _usual_state_folder() -> str:
    """For when it is the settings that cannot be read."""
    return str(data_folder() / "state")
