"""The anchors are on the server, and the checkout is on the member's machine."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from mossbook.core.space import Membership
from mossbook.remote.client import Connection
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import load_any_settings
from tests.hooks.conftest import Host
from tests.repository import GIT, NOTE, UTILS, Repository
from tests.team.test_relay import relayed
from tests.web.served import local_client

pytestmark = pytest.mark.anyio

MOVED = "app/_utils.py has moved to app/helpers.py."
ASKED = "How is the length of an upload computed?"


@pytest.fixture
def clock():
    return lambda: datetime.now(UTC)


@pytest.fixture
def repo(checkout, monkeypatch):
    monkeypatch.setenv("PATH", os.fspath(Path(GIT).parent))
    made = Repository(checkout)
    made.commit({"app/_utils.py": UTILS}, at="2025-01-01T00:00:00Z")
    return made


@pytest.fixture
def host(checkout, cli):
    return lambda: Host("claude-code", checkout, lambda words, event: cli("hook", *words, input=event).stdout)


def edit(agent, path):
    return agent.send("edit", tool_input={"file_path": str(agent.folder / path)})


async def test_a_members_memory_is_noted_and_checked_in_their_checkout(repo, host):
    async with relayed(repo.folder) as agent:
        stored = await agent.store(NOTE)
        assert "STALE" not in await agent.call("query", search_text=ASKED)
        editing = host()
        assert edit(editing, "README.md") == ""
        assert NOTE in edit(editing, "app/_utils.py")
        assert edit(editing, "app/_utils.py") == ""
        assert stored in await agent.call("query", search_text="upload", filters={"path": "app/_utils.py"})
        repo.move("app/_utils.py", "app/helpers.py")
        assert MOVED in await agent.call("query", search_text=ASKED)
        assert MOVED in await agent.call("get_chunks", ids=[stored])
        assert f"\n! Stale: {MOVED}\n" in await agent.call("retrieve_context", query=ASKED)
        for budget in range(60, 120, 10):
            given = await agent.call("retrieve_context", query=ASKED, budget=budget)
            assert ("\n[" in given) == ("\n! Stale: app/" in given)
            assert estimate_tokens(given[given.find("<") : given.rfind(">") + 1]) <= budget
    assert f"\n! Stale: {MOVED}\n" in host().ask(ASKED)


def test_what_an_older_client_stored_is_noted_by_a_newer_one(repo, host, team):
    (team.folder / "app").mkdir()
    (team.folder / "app" / "server.py").write_text("x = 1\n")
    connection = Connection(load_any_settings(), repo.folder)
    for content in (NOTE, "The upload length limit is in app/server.py"):
        call = {"name": "store_chunk", "arguments": {"content": content}}
        connection.ask("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    connection.close()
    repo.move("app/_utils.py", "app/helpers.py")
    first = host()
    assert "Stale:" not in first.ask(ASKED)
    first.answer("By a helper.")
    given = host().ask(ASKED)
    assert (MOVED in given, given.count("Stale:")) == (True, 1)


async def test_the_pages_show_a_member_what_their_checkout_found(repo, host, team, token):
    def page(path, secret):
        with local_client(team.url, headers={"Authorization": f"Bearer {secret}"}) as client:
            return client.get(path).raise_for_status().text

    async with relayed(repo.folder) as agent:
        stored = await agent.store(NOTE)
    own = load_any_settings().token
    repo.move("app/_utils.py", "app/helpers.py")
    host().ask(ASKED)
    assert all(MOVED in page(path, own) for path in ("/", f"/memory/{stored}", "/?q=upload"))
    assert MOVED not in page(f"/memory/{stored}", token("bob", "app"))
    repo.move("app/helpers.py", "app/_utils.py")
    host().ask(ASKED)
    assert MOVED not in page("/", own)


async def test_an_older_server_is_asked_nothing_about_code(repo, host, monkeypatch, home):
    older = Membership._asdict
    monkeypatch.setattr(
        Membership,
        "_asdict",
        lambda self: {key: each for key, each in older(self).items() if "anch" not in key},
    )
    async with relayed(repo.folder) as agent:
        await agent.store(NOTE, paths=["app/**"])
    assert edit(host(), "app/_utils.py") == ""
    repo.move("app/_utils.py", "app/helpers.py")
    given = host().ask(ASKED)
    assert NOTE in given and "Stale:" not in given
    assert not (home / "state" / "hooks" / "failures.log").exists()
