"""A user-wide `mossbook mcp`, started away from the project, as a process with the SDK's client."""

import json
import os

import anyio
import pytest
from mcp import MCPError, types

from mossbook import Mossbook
from mossbook.mcp.projects import path_in
from tests.editor import Editor, hooked_session
from tests.support import ids_in

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.sqlite_only,
    pytest.mark.filterwarnings("ignore:The roots capability is deprecated"),
]

UNKNOWN = "cannot tell which project"


def repository(folder):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return folder.resolve()


@pytest.fixture
def app(home, cli):
    folder = repository(home / "my app é%20#1")
    (folder / "memory_bank").mkdir()
    (folder / "memory_bank" / "releases.md").write_text("# Rollback\n\nRoll back with the amber lever.\n")
    return folder


@pytest.fixture
def shop(home):
    return repository(home / "shop")


async def space_used(agent, **arguments):
    """Where a new memory goes, and the reply."""
    reply = await agent.call("store_chunk", content=f"Note {os.urandom(3).hex()}", **arguments)
    with Mossbook() as book:
        return book.get(ids_in(reply)[0]).space, reply


def about_projects(cli):
    findings = json.loads(cli("doctor", "--json").stdout)
    return " ".join(f"{each['detail']} {each['remedy']}" for each in findings if each["subject"] == "project")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_everything_follows_the_roots_as_they_change(app, shop, home, cli, monkeypatch, mode):
    repository(home)  # dotfiles
    monkeypatch.chdir(app)
    with Mossbook() as book:
        fact = book.remember("We deploy on Tuesdays").memory.id
        book.knowledge.add_skill("greet", "Say hello", verified=True)
    editor = Editor(app)
    async with editor.serving(mode=mode, cwd=home) as agent:
        found = await agent.call("query", search_text="deploy")
        assert ids_in(found) == [fact] and UNKNOWN not in found
        assert "amber lever" in await agent.call("retrieve_context", query="roll back", scope="bank")
        assert fact in [each.name for each in (await agent.client.list_resources()).resources]
        assert "greet" in [each.name for each in (await agent.client.list_prompts()).prompts]
        assert "Say hello" in (await agent.client.get_prompt("greet")).messages[0].content.text
        await agent.call("checkpoint", task="Mend the importer")

        await editor.open(agent, shop)
        assert not ids_in(await agent.call("query", search_text="deploy"))
        assert "importer" not in await agent.call("retrieve_context", scope="session")
        assert "amber" not in await agent.call("retrieve_context", query="roll back")
        assert fact not in [each.name for each in (await agent.client.list_resources()).resources]

        (home / "notes").mkdir()
        await editor.open(agent, home / "gone", home / "notes", shop / ".git" / "HEAD", app)
        space, reply = await space_used(agent)
        assert space == "shop" and "Several projects" in reply

        await editor.open(agent)
        space, reply = await space_used(agent)
        assert space == "default" and UNKNOWN in reply and "could not be told" in about_projects(cli)

        assert "actions" in json.loads(await agent.call("consolidate_memory", operation="decay"))

        await editor.open(agent, app)
        assert "Mend the importer" in await agent.call("retrieve_context", scope="session")
        assert about_projects(cli) == ""


async def test_a_stateless_client_is_asked_for_roots_and_for_approval_in_one_call(app):
    async def agree(*_):
        return types.ElicitResult(action="accept", content={})

    async with Editor(app).serving(elicitation_callback=agree) as agent:
        replies = []

        async def write():
            replies.append(await space_used(agent))

        async with anyio.create_task_group() as several:
            for _ in range(4):
                several.start_soon(write)
        assert [space for space, _ in replies] == [app.name] * 4
        await agent.call("propose", document={"title": "Ports", "content": "Use 8123.", "reason": "Agreed"})
    assert any("8123" in each.read_text("utf-8") for each in (app / "memory_bank").rglob("*.md"))


@pytest.mark.parametrize(("mode", "fault"), [("legacy", "error"), ("legacy", "silence"), ("auto", "error")])
async def test_a_client_that_offers_roots_and_gives_none_is_still_served(app, mode, fault):
    asked = []

    async def failing(_):
        asked.append(fault)
        if fault == "silence":
            await anyio.sleep_forever()
        return types.ErrorData(code=types.INTERNAL_ERROR, message="No roots today")

    async with Editor().serving(mode=mode, list_roots_callback=failing) as agent:
        if mode == "auto":  # the client itself gives this call up
            with pytest.raises(MCPError, match="No roots today"):
                await agent.call("query")
        for _ in range(2):
            space, reply = await space_used(agent)
            assert space == "default" and UNKNOWN in reply
    assert len(asked) == (2 if (mode, fault) == ("legacy", "error") else 1)


async def test_a_handle_names_the_project_for_every_tool(app, shop, home, cli):
    in_app, in_shop = hooked_session(cli, app), hooked_session(cli, shop)
    async with Editor().serving(cwd=home.anchor, list_roots_callback=None) as agent:
        tools = (await agent.client.list_tools()).tools
        assert all("session" in each.input_schema["properties"] for each in tools)
        space, reply = await space_used(agent, session=in_app)
        assert space == app.name and "Mossbook" not in reply
        space, assumed = await space_used(agent)
        assert space == app.name and "assumed" in assumed

        assert (await space_used(agent, metadata={"session": in_shop}))[0] == "shop"
        await agent.call("mark_obsolete", id=ids_in(reply)[0], reason="Done", session=in_app)
        await agent.call("checkpoint", task="Mend the till", session=in_shop)
        assert "till" not in await agent.call("retrieve_context", session=in_app)
        for handle in (None, "main", "ses_unheardof"):
            space, reply = await space_used(agent, session=handle)
            assert space == "default" and UNKNOWN in reply

        (home / "state" / "hooks").rename(home / "lost")
        assert "Mend the till" in await agent.call("retrieve_context", session=in_shop)


@pytest.mark.parametrize("arrives_as", ["the folder", "${workspaceFolder}", "", "~"])
async def test_what_setup_passes_to_cursor(app, shop, home, cli, arrives_as):
    cli("setup", "cursor", "--yes")
    variables = json.loads((home / ".cursor/mcp.json").read_text())["mcpServers"]["mossbook"]["env"]
    value = str(app) if arrives_as == "the folder" else arrives_as
    expanded = {name: each.replace("${workspaceFolder}", value) for name, each in variables.items()}
    async with Editor(shop).serving(mode="legacy", variables=expanded) as agent:
        assert (await space_used(agent))[0] == (app.name if arrives_as == "the folder" else "shop")


async def test_a_chosen_space_stays_and_the_bank_is_the_projects(app):
    editor = Editor(app)
    async with editor.serving("--space", "work") as agent:
        assert (await space_used(agent))[0] == "work"
        assert "amber lever" in await agent.call("retrieve_context", query="roll back", scope="bank")
        await editor.open(agent)
        space, reply = await space_used(agent)
        assert space == "work" and UNKNOWN not in reply


async def test_a_server_started_in_a_project_stays_until_the_roots_leave_it(app, shop):
    editor = Editor(shop)
    async with editor.serving(mode="legacy", cwd=app) as agent:
        assert (await space_used(agent))[0] == app.name
        await editor.open(agent, shop, app)
        assert (await space_used(agent))[0] == app.name
        await editor.open(agent, shop)
        assert (await space_used(agent))[0] == "shop"


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # the client is made to break the rules
async def test_a_root_of_another_scheme_does_not_spoil_the_rest(shop, cli):
    async def roots(_):
        uris = ["vscode-vfs://github/team/app", "file://elsewhere/app", str(shop)]
        return types.ListRootsResult.model_construct(
            roots=[types.Root.model_construct(uri=each) for each in uris]
        )

    async with Editor().serving(mode="legacy", list_roots_callback=roots) as agent:
        assert (await space_used(agent))[0] == "shop"


async def test_upkeep_indexes_the_bank_of_a_project_that_is_worked_in(app, home):
    async with Editor(app).serving() as agent:
        await agent.call("get_audit_log")  # which does not open the bank
        with anyio.fail_after(60):
            while not list((home / "state" / "bank").rglob("*.db")):
                await anyio.sleep(0.05)


def test_doctor_says_how_each_host_tells_the_project(cli, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))
    (home / "settings.toml").write_text('model = "none"\n')
    cli("setup", "cursor", "vscode", "claude-desktop", "--yes")
    path = home / ".cursor/mcp.json"
    current, released = json.loads(path.read_text()), json.loads(path.read_text())
    del released["mcpServers"]["mossbook"]["env"]["MOSSBOOK_PROJECT"]
    path.write_text(json.dumps(released))

    said = about_projects(cli)
    assert "`mossbook setup cursor`" in said and "VS Code tells it only by its roots" in said
    assert "Claude Desktop does not say" in said and "could not be told" not in said
    cli("setup", "cursor", "--yes")
    assert json.loads(path.read_text()) == current
    cli("setup", "--remove", "--yes")
    assert not path.exists()


@pytest.mark.parametrize(
    ("uri", "on_windows", "path"),
    [
        ("file:///c%3A/My%20Work/caf%C3%A9", True, "C:/My Work/café"),
        ("file:///C:/app", True, "C:/app"),
        ("file://C:/app", True, "C:/app"),
        ("file:///d|", True, "D:/"),
        ("/c:/app", True, "C:/app"),
        ("c:\\a%20b", True, "C:\\a%20b"),
        ("file://wsl.localhost/Debian/app", True, "//wsl.localhost/Debian/app"),
        ("file:///home/app", True, None),
        ("FILE://localhost/srv/a%2520b+c", False, "/srv/a%20b+c"),
        ("file:/srv/app", False, "/srv/app"),
        ("file://elsewhere/srv/app", False, None),
        ("vscode-remote://ssh/srv/app", False, None),
        ("app", False, None),
    ],
)
def test_the_path_in_a_root(uri, on_windows, path):
    assert path_in(uri, on_windows=on_windows) == path
