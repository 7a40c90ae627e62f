"""Pages from a stdio server, so that citations open with no other process running."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mossbook.core.errors import MossbookError
from mossbook.mcp.service import Service

if TYPE_CHECKING:
    from mossbook.workspace.settings import Settings

_AFTER_HANDSHAKE_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_DRAIN_SECONDS = 1  # hosts give a server about two seconds to exit


@contextmanager
def pages_alongside(service: Service, load_settings: Callable[[], "Settings"]) -> Iterator[None]:
    """Serves while the block lasts, from whenever the port is free."""
    stopping = threading.Event()
    thread = threading.Thread(
        target=_serve_when_free, args=(service, load_settings, stopping), name="mossbook-pages", daemon=True
    )
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_DRAIN_SECONDS + 0.5)


def _serve_when_free(
    service: Service, load_settings: Callable[[], "Settings"], stopping: threading.Event
) -> None:
    if stopping.wait(_AFTER_HANDSHAKE_SECONDS):
        return
    from mossbook.web import addresses

    try:
        settings = load_settings()
    except MossbookError:  # every tool call reports it
        return
    bind, port = addresses.local_bind(settings.base_url), addresses.local_port(settings.base_url)
    while port and settings.serve_pages and not stopping.is_set():
        try:
            listener = addresses.listen(bind, port)
        except OSError:
            stopping.wait(_RETRY_SECONDS)
            continue
        # Only the one process that holds the port pays for these.
        from mossbook.web.auth import Site
        from mossbook.web.server import serving

        with serving(
            Site(service, settings, addresses.ListenAddress(settings.base_url, bind)),
            listener,
            _DRAIN_SECONDS,
        ):
            stopping.wait()
