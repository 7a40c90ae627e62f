"""Real processes, ended without warning while clients write."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from benchmarks import postgres
from benchmarks.servers import load, web_server
from mossbook import Mossbook
from mossbook.access import tokens
from mossbook.book import workspace_of
from mossbook.web.auth import NO_DATABASE
from tests.web.served import local_client

SCRIPT = Path(__file__).parents[2] / "scripts" / "postgres"
PATH = os.environ["PATH"]
KEYWORDS = {"MOSSBOOK_MODEL": "none"}
CLIENTS = 4


def write(client, turn):
    return "store_chunk", {"content": f"Client {client} made its note number {turn}"}


def until(is_enough, outcomes, number=10):
    """Wait for that many more outcomes of a kind."""
    start, deadline = len(outcomes), time.monotonic() + 120
    while sum(map(is_enough, outcomes[start:])) < number:
        assert time.monotonic() < deadline, outcomes[-3:]
        time.sleep(0.02)


def stored(outcome):
    return not outcome.failed


def failed(outcome):
    return outcome.failed


def readiness(server):
    with local_client(f"http://127.0.0.1:{server.port}") as client:
        return client.get("/healthz").status_code, client.get("/readyz").status_code


def assert_nothing_is_lost(book, outcomes):
    acknowledged = {each.memory_id: each.arguments["content"] for each in outcomes if stored(each)}
    held = {hit.memory.id: hit.memory.content for hit in book.recall("", limit=10_000)}
    assert acknowledged.items() <= held.items()
    assert (
        len(set(held.values())) == len(held) == sum(len(each.memory_ids) for each in book.audit(limit=10_000))
    )
    assert all(each.ok for each in book.doctor())


def test_a_killed_server_loses_no_acknowledged_write(store, token, open_book):
    secrets = [token("ann", "app")] * CLIENTS
    with web_server(store, 0, KEYWORDS) as first, load([first.port], secrets, write) as outcomes:
        until(stored, outcomes)
        first.process.kill()
        first.process.wait()
        until(failed, outcomes)
        with web_server(store, first.port, KEYWORDS) as second:
            until(stored, outcomes)
            second.process.terminate()
            assert second.process.wait(60) == 0 or os.name == "nt"
            log = second.log()
    assert_nothing_is_lost(open_book(space="app", settings={"model": "none"}), outcomes)
    events = [json.loads(line)["event"] for line in log.splitlines() if line.startswith("{")]
    assert "request" in events and (events[-1] == "stopped" or os.name == "nt")
    assert "its note" not in log and secrets[0] not in log


@pytest.fixture
def cluster():
    """One of its own, since other tests are using the shared one."""
    if not postgres.SERVER:
        pytest.skip(postgres.ABSENT)
    folder = tempfile.mkdtemp(prefix="mossbook-cluster-")

    def run(verb):
        command = [SCRIPT, verb, folder]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": PATH})
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    yield run
    run("stop")
    shutil.rmtree(folder, ignore_errors=True)


def test_a_server_outlives_a_crash_of_postgresql(cluster):
    url = cluster("start")
    with Mossbook(url, "app", settings={"model": "none"}) as book:
        secrets = [tokens.create(workspace_of(book), "ann", spaces=["app"])[1]] * CLIENTS
    with web_server(url, 0, KEYWORDS) as server:
        with load([server.port], secrets, write) as outcomes:
            until(stored, outcomes)
            cluster("crash")
            until(failed, outcomes, CLIENTS)
            assert readiness(server) == (200, 503)
            cluster("start")
            until(stored, outcomes)
        assert readiness(server) == (200, 200)
        log = server.log()
    said = {each.text for each in outcomes if each.failed}
    # Only a caller whose token could be checked is told which database it is.
    assert all(NO_DATABASE in each or "postgresql://" in each for each in said), said
    assert "postgresql://" in log
    assert urlsplit(url).password not in log + "".join(said)
    with Mossbook(url, "app", settings={"model": "none"}) as book:
        assert_nothing_is_lost(book, outcomes)
