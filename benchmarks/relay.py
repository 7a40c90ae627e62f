"""A relay on loopback to a PostgreSQL server. It counts round trips, and can make each take longer."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from benchmarks.postgres import at_port


class Relay:
    """A round trip begins whenever a client speaks and the server was the last to have spoken."""

    def __init__(self, url: str, listener: socket.socket) -> None:
        self.url = at_port(url, listener.getsockname()[1])
        self.trips = 0
        self.delay = 0.0  # seconds
        self._server = (urlsplit(url).hostname, urlsplit(url).port or 5432)
        self._counting = threading.Lock()

    def serve(self, client: socket.socket) -> None:
        answered = threading.Event()
        answered.set()

        def answer() -> None:
            with suppress(OSError):
                while data := server.recv(1 << 18):
                    answered.set()
                    client.sendall(data)
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

        with suppress(OSError), client, socket.create_connection(self._server) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=answer, daemon=True).start()
            try:
                while data := client.recv(1 << 18):
                    if answered.is_set():
                        answered.clear()
                        with self._counting:
                            self.trips += 1
                        time.sleep(self.delay)
                    server.sendall(data)
            finally:
                server.shutdown(socket.SHUT_RDWR)


@contextmanager
def relay(url: str) -> Iterator[Relay]:
    def accept() -> None:
        while (client := listener.accept()[0]) and not stopping.is_set():
            threading.Thread(target=relayed.serve, args=(client,), daemon=True).start()
        client.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        relayed, stopping = Relay(url, listener), threading.Event()
        accepting = threading.Thread(target=accept, daemon=True)
        accepting.start()
        try:
            yield relayed
        finally:
            stopping.set()
            socket.create_connection(listener.getsockname()).close()
            accepting.join()
