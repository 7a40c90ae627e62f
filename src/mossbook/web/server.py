"""Running the application on a socket."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from mossbook.web.app import build_app
from mossbook.web.logs import log
from mossbook.web.site import Site

_DRAIN_SECONDS = 25  # longer than a write waits for a lock, and shorter than most supervisors wait


def _server_for(site: Site, drain_seconds: int) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            build_app(site),
            log_config=None,
            access_log=False,  # it would print queries and the sign-in link
            server_header=False,
            ws="none",
            lifespan="on",
            timeout_keep_alive=75,  # a proxy or client should be the one to close
            timeout_graceful_shutdown=drain_seconds,
        )
    )


def serve(site: Site, listener: socket.socket) -> None:
    """Until interrupted or terminated. Requests under way are finished, and then the store is closed."""
    server = _server_for(site, _DRAIN_SECONDS)
    for name in (signal.SIGINT, signal.SIGTERM):
        # Uvicorn raises the signal again when it has drained, which would end the process there and then.
        signal.signal(name, server.handle_exit)
    site.service.start()
    log.info("started", extra={"facts": {"bind": site.address.bind, "port": listener.getsockname()[1]}})
    try:
        server.run([listener])
    finally:
        site.service.stop()
    log.info("stopped")


@contextmanager
def serving(site: Site, listener: socket.socket, drain_seconds: int = _DRAIN_SECONDS) -> Iterator[None]:
    """In a thread, for as long as the block lasts."""
    server = _server_for(site, drain_seconds)
    thread = threading.Thread(target=server.run, args=([listener],), name="mossbook-web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
