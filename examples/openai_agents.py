"""An agent of the OpenAI Agents SDK that remembers each of its users.

pip install openai-agents

As it stands, a scripted model plays the part of OpenAI's, so it needs no API key and sends nothing.
"""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path

from agents import Agent, RunConfig, RunContextWrapper, Runner, function_tool
from agents.models.interface import Model
from agents.testing import ScriptedModel, assistant_message, function_call

from mossbook import AsyncMossbook


@dataclass
class Turn:
    book: AsyncMossbook  # of the user who is speaking, so the model cannot name another
    prompt: str


@function_tool
async def remember(run: RunContextWrapper[Turn], fact: str) -> str:
    """Keep a fact about the user for later conversations.

    Args:
        fact: One sentence that stands by itself.
    """
    stored = await run.context.book.remember(fact)
    return f"Stored as {stored.memory.id}."


@function_tool
async def search_memory(run: RunContextWrapper[Turn], query: str) -> str:
    """Look for something that the user said in an earlier conversation.

    Args:
        query: What to look for.
    """
    found = await run.context.book.context(query)
    return found.text or "Nothing relevant is stored."


async def instructions(run: RunContextWrapper[Turn], _: Agent[Turn]) -> str:
    known = await run.context.book.context(run.context.prompt, budget=800)
    return f"You help with deployments. Remember what will matter later.\n{known.text}"


agent = Agent[Turn]("assistant", instructions=instructions, tools=[remember, search_memory])


async def answer(memory: AsyncMossbook, user_id: str, prompt: str, model: Model | str) -> str:
    turn = Turn(await memory.for_user(user_id), prompt)
    # A trace would send prompts and memories to OpenAI's dashboard.
    config = RunConfig(model=model, tracing_disabled=True)
    return str((await Runner.run(agent, prompt, context=turn, run_config=config)).final_output)


async def main() -> None:
    fact = "Our staging cluster runs in Frankfurt"
    model = ScriptedModel(  # for a real one, give its name instead
        [
            [function_call("remember", {"fact": fact}, call_id="1")],
            [assistant_message("Noted.")],
            [function_call("search_memory", {"query": "staging cluster"}, call_id="2")],
            [assistant_message("In Frankfurt.")],
            [assistant_message("I do not know.")],
        ]
    )
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncMossbook(Path(folder, "memory.db")) as memory:
            await answer(memory, "user-1", fact, model)
            for user_id in ("user-1", "user-2"):
                await answer(memory, user_id, "Where does our staging cluster run?", model)
                given = model.calls[-1]
                print(f"{user_id} in the instructions:", fact in str(given.system_instructions))
                print(f"{user_id} from the tool:", fact in str(given.input))


if __name__ == "__main__":
    asyncio.run(main())
