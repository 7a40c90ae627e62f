"""`mossbook web`, `demo --web` and stdio servers, as processes."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

import anyio
import httpx2
import pytest

from mossbook.book import workspace_of
from mossbook.garden.run import tend_if_due
from tests.support import server_process
from tests.web.served import free_port, local_client

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def port(monkeypatch):
    chosen = free_port()
    monkeypatch.setenv("MOSSBOOK_BASE_URL", f"http://localhost:{chosen}")
    monkeypatch.setenv("MOSSBOOK_MODEL", "none")
    return chosen


@contextmanager
def running(*arguments):
    """The process, and the link that it printed."""
    command = [sys.executable, "-m", "mossbook", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, httpx2.URL(process.stdout.readline().strip())
        finally:
            process.kill()


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_a_request_under_way_is_finished_at_shutdown_and_the_log_holds_no_text(port, keyword_book):
    with running("web", "--log") as (process, link), local_client(link.copy_with(raw_path=b"/")) as client:
        token = link.params["token"]
        client.get(link)
        client.get("/", params={"q": "tangerine"}).raise_for_status()
        body = json.dumps({"content": "The code is tangerine."}).encode()
        head = f"POST /api/memories HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        with socket.create_connection(("127.0.0.1", port)) as slow:
            slow.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
            assert b"100 Continue" in slow.recv(100)
            process.terminate()
            wait_until(lambda: not is_listening(port))
            slow.sendall(body)
            assert b"200 OK" in slow.recv(100)
        log = process.communicate()[1]
    assert (process.returncode, keyword_book.count(), "tangerine" in log, token in log) == (
        0,
        1,
        False,
        False,
    )
    lines = [json.loads(each) for each in log.splitlines()[1:]]
    assert [each.get("route", each["event"]) for each in lines] == [
        "started",
        "/sign-in",
        "/",
        "/api/memories",
        "stopped",
    ]


def test_the_daily_tidy_up_is_not_journalled_as_a_persons_doing(port, keyword_book):
    keyword_book.remember_many({"content": "Said twice.", "author": name} for name in "ab")
    long_ago = datetime(2000, 1, 1, tzinfo=UTC)
    tend_if_due(
        replace(workspace_of(keyword_book), clock=lambda: long_ago)
    )  # the first call only starts the count
    with running("web"):
        wait_until(lambda: keyword_book.count() == 1)
    assert (keyword_book.audit()[0].operation, keyword_book.audit()[0].origin) == ("apply", "agent")


def test_a_port_that_is_taken_is_explained(cli, serve, home):
    ours, theirs = serve(), serve(settings={"store": str(home / "other.db")})
    assert cli("web", "--port", ours.port).stdout.strip() == ours.link
    refused = cli("web", "--port", theirs.port, status=1)
    assert ("another store" in refused.stderr, refused.stdout) == (True, "")


def test_listening_beyond_loopback_needs_a_named_host(cli):
    assert "--allow-host" in cli("web", "--host", "0.0.0.0", status=1).stderr
    assert "not a host name" in cli("web", "--allow-host", "*", "--link", status=1).stderr


@pytest.mark.anyio
async def test_stdio_servers_take_turns_to_serve_citations(port, cli):
    link, serving = cli("web", "--link").stdout.strip(), {"MOSSBOOK_SERVE_PAGES": "true"}
    handed_over = anyio.Event()

    async def cited(agent):
        memory_id = await agent.store("Citations just open.")
        address = (
            (await agent.call("get_chunks", ids=[memory_id])).partition(f"{memory_id}](")[2].partition(")")[0]
        )
        await anyio.to_thread.run_sync(wait_until, lambda: is_listening(port))
        with local_client(link, follow_redirects=True) as browser:
            browser.get(link)
            return browser.get(address).text

    async def second(*, task_status):
        async with server_process("--space", "other", **serving) as agent:
            task_status.started()
            await handed_over.wait()
            assert "Citations just open." in await cited(agent)

    async with anyio.create_task_group() as group:
        async with server_process(**serving) as agent:
            assert "Citations just open." in await cited(agent)
            assert cli("web").stdout.strip() == link
            await group.start(second)
        handed_over.set()
    assert not is_listening(port)


@pytest.mark.anyio
async def test_a_setting_keeps_a_stdio_server_off_the_port(port):
    async with server_process(MOSSBOOK_SERVE_PAGES="false") as agent:
        await agent.store("Nothing is served.")
        await anyio.sleep(1.5)
        assert not is_listening(port)


def test_setup_prints_the_link(port, cli):
    assert cli("web", "--link").stdout.strip() in cli("setup", "cursor", "--yes").stdout


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_the_demo_serves_a_sample_and_leaves_nothing(port, home, monkeypatch):
    (home / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    with running("demo", "--web") as (process, link), local_client(link, follow_redirects=True) as browser:
        assert "Tuesdays" in browser.get(link).text
        process.terminate()
        assert process.wait() == 0
    assert [each for each in home.rglob("*") if each.is_file()] == []
