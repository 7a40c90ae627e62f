"""The server's hold on the store: opened on first use, and kept up in the background."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from mossbook.core.errors import MossbookError

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace

log = logging.getLogger("mossbook")

_AFTER_HANDSHAKE_SECONDS = 1.0
_BETWEEN_ROUNDS_SECONDS = 20.0


class Service:
    """A store that cannot be opened fails each call with the reason, and is tried again on the next."""

    def __init__(self, open_workspace: Callable[[], "Workspace"], *, tends: bool = True) -> None:
        self._open, self._tends = open_workspace, tends
        self._workspace: Workspace | None = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def workspace(self) -> "Workspace":
        with self._lock:
            self._workspace = self._workspace or self._open()
            return self._workspace

    def start(self) -> None:
        threading.Thread(target=self._keep_up, name="mossbook-upkeep", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        with self._lock:
            if self._workspace:
                self._workspace.close()

    def _keep_up(self) -> None:
        pause, reported = _AFTER_HANDSHAKE_SECONDS, None
        while not self._stopping.wait(pause):
            pause = _BETWEEN_ROUNDS_SECONDS
            try:
                self._round()
            except MossbookError as error:
                if str(error) != reported and not self._stopping.is_set():
                    log.warning(reported := str(error))

    def _round(self) -> None:
        """Download the models, embed what was stored without them, and tidy up when that is due."""
        from mossbook.bank.annex import keep_up
        from mossbook.garden.tending import tend_if_due
        from mossbook.recall.embedding import embed_backlog

        workspace = self.workspace()
        if not workspace.models.keywords_only:
            workspace.models.embedder(download=True)
            embed_backlog(workspace)
        workspace.models.reranker(download=True)
        keep_up(workspace)
        if self._tends:
            tend_if_due(workspace)
