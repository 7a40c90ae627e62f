import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_TOKEN", "HF_HUB_ETAG_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    return tmp_path / "hf"


@pytest.fixture(autouse=True)
def no_proxy_of_this_machine(request, monkeypatch):
    if "serve" in request.fixturenames:
        for name in [each for each in os.environ if each.upper().endswith("_PROXY")]:
            monkeypatch.delenv(name)


@pytest.fixture
def slept(monkeypatch):
    """The pauses that were made. The clocks move on by each, and no time passes."""
    pauses, now, monotonic = [], time.time, time.monotonic
    monkeypatch.setattr(time, "sleep", pauses.append)
    monkeypatch.setattr(time, "time", lambda: now() + sum(pauses))
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(pauses))
    return pauses


@pytest.fixture
def python():
    """Runs a script in a new process, with the loaders imported."""

    def run(script):
        command = [sys.executable, "-c", f"import sys\nfrom mossbook.inference.loader import *\n{script}"]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def serve():
    """Gives the URL of a loopback server whose `answer(request)` returns status, headers and body."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = answer(self)
                length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
                self.send_response_only(status)
                for name, value in (length | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.writelines([body] if isinstance(body, bytes) else body)

            do_HEAD = do_POST = do_CONNECT = do_GET

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.handle_error = lambda *_: None  # clients hang up on purpose
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
