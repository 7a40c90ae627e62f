from contextlib import asynccontextmanager

import pytest
from mcp import Client

from mossbook.access import tokens
from mossbook.book import workspace_of
from mossbook.setup.settings_file import save_settings
from mossbook.team.relay import Relay, build_relay
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.settings import load_any_settings
from tests.editor import Editor, hooked_session
from tests.support import Agent, bytes_beside, ids_in, server_process

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite_only]

ASKED = "roll back a failed release"


@asynccontextmanager
async def relayed(folder, tools="memory", **options):
    relay = Relay(load_any_settings, folder, tools)
    try:
        async with Client(build_relay(relay, tools), **options) as client:
            yield Agent(client)
    finally:
        relay.close()


@pytest.mark.filterwarnings("ignore:The roots capability is deprecated")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_relay_started_at_home_follows_roots_and_handles(checkout, repository, cli, open_book, mode):
    repository(".", "team/app")  # even dotfiles that the token covers are not the project
    editor, handle = Editor(checkout), hooked_session(cli, checkout)
    async with editor.serving(mode=mode) as agent:
        stored = await agent.store("We ship on Tuesdays")
        assert "amber lever" in await agent.call("retrieve_context", query=ASKED)
        assert stored in [each.name for each in (await agent.client.list_resources()).resources]

        await editor.open(agent, repository("private", "ann/private"))
        assert "does not cover" in await agent.call("store_chunk", content="My own affair", fails=True)
        await editor.open(agent)
        assert "cannot tell" in await agent.call("store_chunk", content="Of no project", fails=True)
        await agent.call("store_chunk", content="We test on Mondays", session=handle)
    assert open_book(space="app").count() == 2


async def test_the_relay_starts_without_its_server_and_recovers(checkout, team, open_book):
    team.stop()
    async with server_process("--server", team.url, mode="legacy") as agent:
        assert "store_chunk" in [each.name for each in (await agent.client.list_tools()).tools]
        assert (await agent.client.list_prompts()).prompts
        assert "cannot be reached" in await agent.call("store_chunk", content="Early", fails=True)
        refusal = await agent.call("query", search_text=ASKED, fails=True)
        assert "cannot be reached" in refusal and "amber lever" in refusal
        team.start()
        stored = await agent.store("We ship on Tuesdays")
        with team.stopped():
            pass
        assert "Tuesdays" in await agent.call("get_chunks", ids=[stored])
    assert open_book(space="app").get(stored).space == "app"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_resources_prompts_and_both_tool_sets_come_from_the_server(checkout, open_book, mode):
    book = open_book(space="app")
    memory = book.remember("We ship on Tuesdays").memory
    book.knowledge.add_skill("greet", "Say hello to {{name}}", verified=True)
    async with relayed(checkout, mode=mode) as agent:
        assert memory.id in [each.name for each in (await agent.client.list_resources()).resources]
        read = await agent.client.read_resource(f"mossbook://memory/{memory.id}")
        assert "Tuesdays" in read.contents[0].text
        assert [each.name for each in (await agent.client.list_prompts()).prompts] == [
            "memory_workflow",
            "greet",
        ]
        filled = await agent.client.get_prompt("greet", {"name": "all"})
        assert "Say hello to all" in filled.messages[0].content.text
        assert "Unknown argument" in await agent.call("query", text="x", fails=True)
    async with relayed(checkout, "refine", mode=mode) as agent:
        assert memory.id in await agent.call("search_memories", query="Tuesdays")
        assert "Unknown tool" in await agent.call("store_chunk", content="x", fails=True)


async def test_the_bank_joins_the_answers_and_stays_on_this_machine(checkout, store):
    async with relayed(checkout) as agent:
        stored = await agent.store("To roll back a failed release, tell the on-call engineer")
        listed = await agent.call("query", search_text=ASKED)
        (section,) = set(ids_in(listed)) - {stored}
        assert stored in listed
        assert len(ids_in(await agent.call("query", search_text=ASKED, limit=1))) == 1
        read = await agent.call("get_chunks", ids=[section, stored])
        assert "amber lever" in read and "on-call" in read
        await agent.call("mark_relevant_chunks", ids=[section, stored])
        context = await agent.call("retrieve_context", query=ASKED)
        assert "amber lever" in context and "on-call" in context
        assert context.count("<knowledge_base_context>") == 1
        for budget in (0, 60, 110, 160):
            context = await agent.call("retrieve_context", query=ASKED, budget=budget)
            assert estimate_tokens(context[context.find("<") : context.rfind(">") + 1]) <= budget
        only = await agent.call("retrieve_context", query="amber lever")
        assert "amber lever" in only and "Nothing relevant" not in only
    assert b"with the amber" not in bytes_beside(store)


async def test_a_proposed_document_is_decided_in_the_checkout(checkout, cli, store):
    document = {
        "title": "Caching",
        "content": "Prices are cached for ninety seconds.",
        "reason": "asked twice",
    }
    async with relayed(checkout) as agent:
        (proposal,) = ids_in(await agent.call("propose", document=document), "prp")
    assert "team's inbox" in cli("garden", "accept", proposal).output
    assert any("ninety seconds" in each.read_text() for each in (checkout / "memory_bank").rglob("*.md"))
    assert b"ninety" not in bytes_beside(store)


@pytest.mark.parametrize("place", ["diary", "."])
async def test_nothing_is_stored_from_a_project_that_the_token_does_not_cover(
    checkout, repository, home, store, place
):
    repository("diary", "ann/diary")
    async with relayed(home / place) as agent:
        for tool, arguments in [
            ("store_chunk", {"content": "Zugzwang"}),
            ("query", {"search_text": "Zugzwang"}),
        ]:
            refusal = await agent.call(tool, fails=True, **arguments)
            assert "does not cover" in refusal and "It covers: app" in refusal
    assert b"Zugzwang" not in bytes_beside(store)


async def test_a_new_token_needs_no_restart(checkout, book, token):
    async with relayed(checkout) as agent:
        await agent.store("Before")
        tokens.revoke(workspace_of(book), "ann")
        assert "mossbook setup --server" in await agent.call("store_chunk", content="After", fails=True)
        save_settings(token=token("ann", "app"))
        await agent.store("After")
