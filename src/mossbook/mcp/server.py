"""The MCP server, for both the handshake protocols and the stateless one."""

from collections.abc import Callable
from typing import Any, TypeVar

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from mossbook import __version__
from mossbook.core.errors import InvalidInput, MossbookError, NotFound, unknown
from mossbook.mcp import guidance
from mossbook.mcp.catalogue import TOOLS
from mossbook.mcp.service import Service

Result = TypeVar("Result")

_WORKFLOW = types.Prompt(name="memory_workflow", description="How to look up, write and tend memories well")


class _Handlers:
    """The library is synchronous, so whatever touches the store runs in a thread."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._tools = {tool.name: tool for tool in TOOLS}

    async def list_tools(self, *_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.describe() for tool in self._tools.values()])

    async def call_tool(self, _: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        def run() -> str:
            if params.name not in self._tools:
                raise unknown("tool", params.name, self._tools)
            return self._tools[params.name].run(self._service.workspace(), params.arguments or {})

        try:
            text, failed = await anyio.to_thread.run_sync(run), False
        except MossbookError as error:
            text, failed = str(error), True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    async def list_prompts(self, *_: Any) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_WORKFLOW])

    async def get_prompt(self, _: Any, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != _WORKFLOW.name:
            raise MCPError(types.INVALID_PARAMS, str(unknown("prompt", params.name, [_WORKFLOW.name])))
        message = types.PromptMessage(
            role="user", content=types.TextContent(type="text", text=guidance.WORKFLOW)
        )
        return types.GetPromptResult(description=_WORKFLOW.description, messages=[message])

    async def list_templates(self, *_: Any) -> types.ListResourceTemplatesResult:
        from mossbook.mcp import resources

        return resources.templates()

    async def list_resources(
        self, _: Any, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        from mossbook.mcp import resources

        return await _answer(
            lambda: resources.listed(self._service.workspace(), params.cursor if params else None)
        )

    async def read_resource(
        self, _: Any, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        from mossbook.mcp import resources

        return await _answer(lambda: resources.read(self._service.workspace(), params.uri))


async def _answer(work: Callable[[], Result]) -> Result:
    try:
        return await anyio.to_thread.run_sync(work)
    except MossbookError as error:
        code = types.INVALID_PARAMS if isinstance(error, NotFound | InvalidInput) else types.INTERNAL_ERROR
        raise MCPError(code, str(error)) from None


def build_server(service: Service) -> Server[Any]:
    handlers = _Handlers(service)
    return Server(
        "mossbook",
        version=__version__,
        instructions=guidance.INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
    )


def serve_stdio(service: Service) -> None:
    """Serve until the host closes our input."""

    async def serve() -> None:
        server = build_server(service)
        async with stdio_server() as (incoming, outgoing):
            service.start()
            await server.run(incoming, outgoing, server.create_initialization_options())

    try:
        anyio.run(serve)
    finally:
        service.stop()
