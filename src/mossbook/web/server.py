"""Running the application on a socket."""

import json
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from typing import Literal

import uvicorn

from mossbook.web import auth
from mossbook.web.app import build_app
from mossbook.web.auth import Site
from mossbook.web.middleware import log
from mossbook.workspace.settings import Settings

_DRAIN_SECONDS = 25  # longer than a write waits for a lock, and shorter than most supervisors wait

Holder = Literal["this store", "another store", "another program"]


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


def holder_of(bind: str, port: int, settings: Settings) -> Holder:
    """The holder may be anyone's program, so it is sent a challenge and never the token."""
    challenge = secrets.token_hex(16)
    connection = HTTPConnection(bind, port, timeout=5)
    try:
        connection.request("GET", f"/healthz?challenge={challenge}")
        answer = json.loads(connection.getresponse().read(500))
    except (OSError, HTTPException, ValueError):
        return "another program"
    finally:
        connection.close()
    if not isinstance(answer, dict) or "proof" not in answer:
        return "another program"
    return "this store" if answer["proof"] == auth.proof(settings, challenge) else "another store"
