"""A stand-in for a model's server on loopback, and the background work of one Mossbook server."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mossbook.book import workspace_of
from mossbook.hooks import background
from mossbook.mcp.service import Service
from mossbook.workspace.allowance import NotNow
from mossbook.workspace.settings import load_any_settings
from tests.hooks.conftest import book, host, project  # noqa: F401 - fixtures


def item(text, quote, kind="rule", replaces=0, **more):
    return {"text": text, "quote": quote, "kind": kind, "replaces": replaces, **more}


SAID = "The build is slow again. Tuesdays are for releases as support is thin on Fridays."
FOUND = item(
    "Releases ship on Tuesdays, since support is thin on Fridays.", "tuesdays are for releases", "fact"
)


class Model(BaseHTTPRequestHandler):
    """The server's `answer` is items, text, a tuple of status, headers and body, or a function for one."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, **body})
        answer = self.server.answer(body) if callable(self.server.answer) else self.server.answer
        if not isinstance(answer, tuple):
            text = answer if isinstance(answer, str) else json.dumps({"items": answer})
            blocks = {"content": [{"type": "thinking"}, {"type": "text", "text": text}]}
            choices = {"choices": [{"message": {"content": text}}]}
            answer = 200, {}, json.dumps(blocks if self.path.endswith("/messages") else choices)
        self.send_response_only(answer[0])
        for header in answer[1].items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer[2].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.requests, server.answer = [], [FOUND]
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.sent = lambda: "\n".join(each["messages"][-1]["content"] for each in server.requests)
        monkeypatch.setenv("MOSSBOOK_LLM", "small")
        monkeypatch.setenv("MOSSBOOK_LLM_URL", f"{server.url}/v1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def worked(service, **later):
    """All that a newly started server would do, at a time that may be ahead."""
    try:
        while background.step(
            load_any_settings(), service, set(), lambda: datetime.now(UTC) + timedelta(**later)
        ):
            pass
    except NotNow:
        pass


@pytest.fixture
def work(store, model, book):  # noqa: F811
    service = Service(lambda: workspace_of(book))
    worked(service)
    return lambda **later: worked(service, **later)


@pytest.fixture
def talk(host):  # noqa: F811
    def finished(prompt=SAID, reply="I see.", name="claude-code"):
        session = host(name)
        session.ask(prompt)
        session.answer(reply)
        session.send("end", reason="exit")
        return session

    return finished


def waiting(book):  # noqa: F811
    return [action.text for each in book.garden.inbox() for action in each.actions.values() if action.text]


def faults():
    return " ".join(each.detail for each in background.findings(load_any_settings()) if not each.ok)
