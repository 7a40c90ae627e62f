"""A Pydantic AI agent that remembers each of its users.

pip install pydantic-ai-slim

As it stands, a function plays the part of the model, so it needs no API key and sends nothing.
"""

import asyncio
import tempfile
from pathlib import Path

from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel

from mossbook import AsyncMossbook, InvalidInput

# The dependency is the book of the user who is speaking, so the model cannot name another.
agent = Agent(deps_type=AsyncMossbook, instructions="You help with deployments. Remember what will matter.")


@agent.instructions
async def known(run: RunContext[AsyncMossbook]) -> str:
    prompt = run.prompt if isinstance(run.prompt, str) else ""
    return (await run.deps.context(prompt, budget=800)).text


@agent.tool
async def remember(run: RunContext[AsyncMossbook], fact: str) -> str:
    """Keep a fact about the user for later conversations.

    Args:
        fact: One sentence that stands by itself.
    """
    try:
        stored = await run.deps.remember(fact)
    except InvalidInput as error:  # its message tells the model what to change
        raise ModelRetry(str(error)) from error
    return f"Stored as {stored.memory.id}."


@agent.tool
async def search_memory(run: RunContext[AsyncMossbook], query: str) -> str:
    """Look for something that the user said in an earlier conversation.

    Args:
        query: What to look for.
    """
    return (await run.deps.context(query)).text or "Nothing relevant is stored."


async def answer(memory: AsyncMossbook, user_id: str, prompt: str, model: Model | str) -> str:
    return (await agent.run(prompt, deps=await memory.for_user(user_id), model=model)).output


async def main() -> None:
    fact = "Our staging cluster runs in Frankfurt"
    script: list[TextPart | ToolCallPart] = [
        ToolCallPart("remember", {"fact": ""}),
        ToolCallPart("remember", {"fact": fact}),
        TextPart("Noted."),
        ToolCallPart("search_memory", {"query": "staging cluster"}),
        TextPart("In Frankfurt."),
        TextPart("I do not know."),
    ]
    given: list[tuple[str, str]] = []

    def scripted(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        given.append((str(info.instructions), str(messages[-1].parts)))
        return ModelResponse([script.pop(0)])

    model = FunctionModel(scripted)  # for a real one, give its name instead
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncMossbook(Path(folder, "memory.db")) as memory:
            await answer(memory, "user-1", fact, model)
            for user_id in ("user-1", "user-2"):
                await answer(memory, user_id, "Where does our staging cluster run?", model)
                print(f"{user_id} in the instructions:", fact in given[-1][0])
                print(f"{user_id} from the tool:", fact in given[-1][1])


if __name__ == "__main__":
    asyncio.run(main())
