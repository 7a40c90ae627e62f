"""The MCP server, for both the handshake protocols and the stateless one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from mossbook import __version__
from mossbook.core.errors import InvalidInput, MossbookError, NotFound, unknown
from mossbook.mcp import guidance, resources
from mossbook.mcp.catalogue import REFINE_TOOLS, TOOLS
from mossbook.mcp.projects import Locator
from mossbook.mcp.questions import ask
from mossbook.mcp.roots import follow_projects
from mossbook.mcp.service import Service
from mossbook.mcp.tool import FACTS_KEY, Facts, Question, Reply, Tool
from mossbook.text.prompt_tags import inert

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class _ToolSet:
    tools: Sequence[Tool]
    instructions: str
    prompt: types.Prompt
    prompt_text: str
    serves_skills: bool = False


_SETS = {
    "memory": _ToolSet(
        TOOLS,
        guidance.INSTRUCTIONS,
        types.Prompt(name="memory_workflow", description="How to look up, write and tend memories well"),
        guidance.WORKFLOW,
        serves_skills=True,
    ),
    "refine": _ToolSet(
        REFINE_TOOLS,
        guidance.REFINE_INSTRUCTIONS,
        types.Prompt(name="refine_memory", description="Review the stored memories and propose a plan"),
        guidance.REFINE,
    ),
}

_REPLACED = (
    "Mossbook was upgraded while this server ran, so the call could not be finished. "
    "Ask the person to restart the server, or the host that started it."
)


class _Handlers:
    """The library is synchronous, so whatever touches the store runs in a thread."""

    def __init__(self, service: Service, offered: _ToolSet) -> None:
        self._service, self._offered = service, offered
        self._tools = {tool.name: tool for tool in offered.tools}

    async def list_tools(self, *_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.describe() for tool in self._tools.values()])

    async def call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        def run() -> str | Reply | Question:
            if params.name not in self._tools:
                raise unknown("tool", params.name, self._tools)
            return self._tools[params.name].run(self._service.workspace(), params.arguments or {})

        try:
            result = await anyio.to_thread.run_sync(run)
            reply = await ask(context, params, result) if isinstance(result, Question) else result
        except MossbookError as error:
            return text_result(inert(str(error)), failed=True)
        except ImportError as error:  # much is imported late, and may by then be another version's
            if not (error.name or "").startswith("mossbook"):
                raise
            return text_result(_REPLACED, failed=True)
        if isinstance(reply, Reply):
            return text_result(reply.text, reply.facts)
        return text_result(reply) if isinstance(reply, str) else reply

    async def list_prompts(self, *_: Any) -> types.ListPromptsResult:
        def skills() -> list[types.Prompt]:
            return resources.listed_skills(self._service.workspace())

        served = await _answer(skills) if self._offered.serves_skills else []
        return types.ListPromptsResult(prompts=[self._offered.prompt, *served])

    async def get_prompt(self, _: Any, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        def skill() -> types.GetPromptResult:
            return resources.filled_skill(
                self._service.workspace(), params.name, params.arguments, [prompt.name]
            )

        prompt = self._offered.prompt
        if params.name != prompt.name and self._offered.serves_skills:
            return await _answer(skill)
        if params.name != prompt.name:
            raise MCPError(types.INVALID_PARAMS, inert(str(unknown("prompt", params.name, [prompt.name]))))
        message = types.PromptMessage(
            role="user", content=types.TextContent(type="text", text=self._offered.prompt_text)
        )
        return types.GetPromptResult(description=prompt.description, messages=[message])

    async def list_templates(self, *_: Any) -> types.ListResourceTemplatesResult:
        return resources.templates()

    async def list_resources(
        self, _: Any, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        return await _answer(
            lambda: resources.listed(self._service.workspace(), params.cursor if params else None)
        )

    async def read_resource(
        self, _: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return await _answer(
            lambda: resources.read(self._service.workspace(), params.uri), {"uri": params.uri}
        )


def text_result(text: str, facts: Facts | None = None, *, failed: bool = False) -> types.CallToolResult:
    meta = {FACTS_KEY: facts.model_dump(exclude_defaults=True)} if facts else None
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)], is_error=failed, _meta=meta
    )


async def _answer(work: Callable[[], Result], about: dict[str, str] | None = None) -> Result:
    try:
        return await anyio.to_thread.run_sync(work)
    except MossbookError as error:
        code = types.INVALID_PARAMS if isinstance(error, NotFound | InvalidInput) else types.INTERNAL_ERROR
        raise MCPError(code, inert(str(error)), about) from None


def build_server(service: Service, tools: str = "memory") -> Server[Any]:
    handlers = _Handlers(service, _SETS[tools])
    return Server(
        "mossbook",
        version=__version__,
        instructions=_SETS[tools].instructions,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
    )


def serve_stdio(server: Server[Any], service: Service, locator: Locator, tools: str) -> None:
    """Serve until the host closes our input."""

    async def serve() -> None:
        follow_projects(server, locator, list(_SETS[tools].tools), service.worktrees_of)
        async with stdio_server() as (incoming, outgoing):
            service.start()
            await server.run(incoming, outgoing, server.create_initialization_options())

    try:
        anyio.run(serve)
    finally:
        service.stop()
