import json

import pytest
from mcp.shared.exceptions import MCPError

from mossbook.text.token_budget import estimate_tokens
from tests.support import given_in, short

pytestmark = pytest.mark.anyio


async def test_the_last_five_decisions_come_in_order_after_the_cycle(connect, book, clock):
    book.knowledge.set_owner("episodic", "the editor")
    async with connect() as agent:
        ids = []
        for chapter in range(1, 8):
            extra = {"chapter": chapter, "reasoning": f"reason {chapter}"}
            ids.append(await agent.store(f"Footnotes rule {chapter}", type="decision", extra=extra))
            last = await agent.store(f"Verse rule {chapter}", type="decision", extra=extra)
            clock.advance(days=1)
        await agent.call("update_chunk", id=ids[2], metadata={"extra": {"result": "it held"}})
        await agent.call("consolidate_memory")
        assert book.get(ids[2]).status == "archived"

        text = await agent.call("retrieve_context", query="footnotes", scope="episodic", depth=5)
        assert given_in(text) == short(*ids[2:])
        assert "+ Reasoning: reason 3\n+ Result: it held" in text
        assert "the editor" in text
        assert given_in(await agent.call("retrieve_context", scope="episodic", depth=1)) == short(last)
        tight = await agent.call("retrieve_context", query="footnotes", scope="episodic", budget=110)
        assert given_in(tight.partition("Left out")[0]) in (short(ids[-1]), short(*ids[-2:]))


async def test_an_agent_defines_relates_and_is_told_of_a_conflict(connect):
    async with connect() as agent:
        dharma = await agent.store("Dharma: the teaching", type="term", extra={"rendering": "the Teaching"})
        await agent.store("Karma: action, see [[Rebirth]]", type="term")
        await agent.store(
            "Rebirth: coming again", type="term", related=[{"id": dharma, "relation": "part_of"}]
        )
        text = await agent.call("retrieve_context", query="karma and dharma", scope="semantic", budget=600)
        assert "Standard rendering: the Teaching" in text
        assert "Karma -links_to-> Rebirth" in text
        assert "Rebirth -part_of-> Dharma" in text
        assert estimate_tokens(text) <= 600

        reply = await agent.call("store_chunk", content="dharma: the law", metadata={"type": "term"})
        assert f"Conflict: this redefines {dharma}" in reply


async def test_verified_skills_are_prompts_and_outcomes_are_counted(connect, book):
    async with connect() as agent:
        skill = await agent.store("Proofread {{chapter}} aloud", type="skill", extra={"name": "proofread"})
        assert [each.name for each in (await agent.client.list_prompts()).prompts] == ["memory_workflow"]
        with pytest.raises(MCPError, match="once it is verified"):
            await agent.client.get_prompt("proofread", {"chapter": "3"})
        await agent.store("It caught two slips", type="log", related=[{"id": skill, "relation": "succeeded"}])
        text = await agent.call("retrieve_context", query="proofread aloud", scope="procedural")
        assert f"{skill} has succeeded 1 and failed 0" in text

    book.knowledge.verify_skill("proofread")
    async with connect() as agent:
        prompt = (await agent.client.list_prompts()).prompts[1]
        assert (prompt.name, [each.name for each in prompt.arguments]) == ("proofread", ["chapter"])
        filled = await agent.client.get_prompt("proofread", {"chapter": "chapter 3"})
        assert filled.messages[0].content.text == "Proofread chapter 3 aloud"
        with pytest.raises(MCPError, match="needs a value for chapter"):
            await agent.client.get_prompt("proofread")


async def test_the_end_of_session_work_hands_the_agent_what_to_word(connect):
    async with connect() as agent:
        await agent.store("Thinking aloud", type="trace")
        entry = await agent.store("After some debate we define sangha as monks and nuns", type="log")
        plan = json.loads(await agent.call("consolidate_memory", operation="forgetting"))
        assert [each["newMemory"]["text"] for each in plan["actions"]] == ["sangha: monks and nuns"]

        reply = await agent.call("consolidate_memory")
        assert "Erased 1 trace" in reply
        assert entry in reply
        assert "After some debate" in reply
        await agent.store("Sangha: the ordained community", type="term")
        assert "Nothing waits for the person" in await agent.call("consolidate_memory")
