"""A running server hands the conversations that the hooks have seen to a language model."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mossbook import operations
from mossbook.core.clock import Clock, system_clock
from mossbook.core.errors import MossbookError
from mossbook.core.records import Finding
from mossbook.hooks.bookmarks import Bookmarks
from mossbook.workspace.allowance import Allowance, NotNow, folder_of, is_configured, is_own_child
from mossbook.workspace.settings import Settings

if TYPE_CHECKING:
    from mossbook.mcp.service import Service
    from mossbook.operations.llm import Conversation, Destination

log = logging.getLogger("mossbook")

_AFTER_HANDSHAKE_SECONDS = 1.0
_BETWEEN_ROUNDS_SECONDS = 30.0


@contextmanager
def model_at_work(load_settings: Callable[[], Settings], service: "Service | None") -> Iterator[None]:
    """In a thread of its own, so that a slow model holds up nothing. A team's member has no `service`."""
    stopping = threading.Event()

    def work() -> None:
        reported: set[str] = set()
        elsewhere: set[object] = set()
        pause = _AFTER_HANDSHAKE_SECONDS
        while not stopping.wait(pause):
            pause = _BETWEEN_ROUNDS_SECONDS
            try:
                with suppress(NotNow):  # the settings are read anew, so turning it off needs no restart
                    pause = 0 if step(load_settings(), service, elsewhere) else pause
            except Exception as error:  # noqa: BLE001 - one bad round must not end the others
                cause = str(error) if isinstance(error, MossbookError) else f"{error!r}. Please report this."
                if cause not in reported and not stopping.is_set():
                    reported.add(cause)
                    log.warning(cause)

    threading.Thread(target=work, name="mossbook-llm", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def step(
    settings: Settings, service: "Service | None", elsewhere: set[object], clock: Clock = system_clock
) -> bool:
    """Make at most one request, and say whether there may be more to do at once."""
    is_on = is_configured(settings) and settings.learn
    if is_own_child() or not (is_on or folder_of(settings).exists()):
        return False
    allowance = Allowance(settings, clock)
    jobs = operations.llm.Jobs(settings, allowance)
    if not is_on:
        jobs.end(is_refused=not settings.learn)
        return False
    jobs.begin()
    with allowance.turn():
        conversations = _conversations(settings)
        jobs.forget_others(conversations)
        if jobs.step(conversations, partial(_destination, settings, service), elsewhere):
            return True
        workspaces = service.workspaces() if service else []
        return any(operations.llm.word_a_summary(each, allowance) for each in workspaces)


def findings(settings: Settings) -> list[Finding]:
    if not is_configured(settings):
        return []
    if not settings.learn:
        return [Finding("llm", True, "not used, since the setting `learn` is off")]
    allowance = Allowance(settings)
    model = allowance.finding()
    return [model, *operations.llm.Jobs(settings, allowance).findings(_conversations(settings), model.detail)]


def _conversations(settings: Settings) -> list["Conversation"]:
    from mossbook.transcripts import session_handle

    return [
        operations.llm.Conversation(
            session_handle(each.host, each.conversation),
            each.host,
            each.folder,
            each.transcript,
            each.withheld,
        )
        for each in Bookmarks(settings).recent(None)
        if each.transcript
    ]


@contextmanager
def _destination(settings: Settings, service: "Service | None", folder: Path) -> Iterator["Destination"]:
    if service:
        yield operations.llm.OwnStore(service.workspace().at(folder))
    else:
        from mossbook.team.llm_client import TeamStore

        with closing(TeamStore(settings, folder)) as server:
            yield server
