"""`mossbook mcp --server`: MCP on standard input and output, answered by a team's server."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ValidationError

from mossbook import operations
from mossbook.core.errors import MossbookError
from mossbook.mcp.catalogue import TOOLS
from mossbook.mcp.projects import Locator, callers_folder
from mossbook.mcp.server import build_server, serve_stdio, text_result
from mossbook.mcp.service import Service
from mossbook.mcp.tool import FACTS_KEY, Facts, PartlyAnswered, Reply, present
from mossbook.text import values
from mossbook.text.prompt_tags import inert

if TYPE_CHECKING:
    from mossbook.remote.client import Connection
    from mossbook.remote.code import TeamCode
    from mossbook.workspace.settings import Settings
    from mossbook.workspace.workspace import Workspace

_ARGUMENTS = {tool.name: list(tool.arguments) for tool in TOOLS}
_WRITING = ("store_chunk", "update_chunk")
_FORWARDED: dict[str, type[BaseModel]] = {
    "prompts/list": types.ListPromptsResult,
    "prompts/get": types.GetPromptResult,
    "resources/list": types.ListResourcesResult,
    "resources/read": types.ReadResourceResult,
}


class Relay:
    """The settings are read for each call, so a new token needs no restart."""

    def __init__(self, load_settings: Callable[[], "Settings"], folder: Path | None, tools: str) -> None:
        """`folder` is for requests that name none. None is no project."""
        self._load_settings, self._folder, self._tools = load_settings, folder, tools
        self.bank = Service(self._open_bank, tends=False)
        self._lock = threading.Lock()
        self._connections: dict[tuple[Settings, Path | None], Connection] = {}
        self._admitted: dict[Connection, TeamCode] = {}

    def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        if self._tools == "refine":
            answer = self._connection().ask("POST", "/member/refine", {"name": name, "arguments": arguments})
            return self._admitted[self._connection()].marked(str(answer["text"]))
        from mossbook.team.merge_results import BLENDED

        if name not in BLENDED:
            return self._call_server(name, arguments).text
        values.only(arguments, f"argument of {name}", _ARGUMENTS[name])
        return BLENDED[name](self.bank.workspace(), partial(self._call_server, name), present(arguments))

    def request(self, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = self._connection().ask("POST", "/mcp", message)
        if "error" in answer:
            raise MCPError(answer["error"]["code"], inert(str(answer["error"]["message"])))
        result: dict[str, Any] = answer["result"]
        return result

    def close(self) -> None:
        self.bank.stop()
        for connection in self._connections.values():
            connection.close()

    def _call_server(self, name: str, arguments: Mapping[str, Any]) -> Reply:
        result = self.request("tools/call", {"name": name, "arguments": arguments})
        text = "\n".join(each.get("text", "") for each in result["content"])
        if result.get("isError"):
            raise MossbookError(text)
        code = self._admitted[self._connection()]
        if name in _WRITING:
            code.note_written(text)
        else:
            budget = arguments.get("budget", 1500) if name == "retrieve_context" else None
            text = code.marked(text, budget if isinstance(budget, int) else None)
        try:
            return Reply(text, Facts.model_validate((result.get("_meta") or {}).get(FACTS_KEY)))
        except ValidationError:  # a tool that has none, or an old server
            return Reply(text)

    def _connection(self) -> "Connection":
        """Nothing is sent until the token is known to cover this project."""
        from mossbook.remote.client import Connection
        from mossbook.remote.code import TeamCode

        key = (self._load_settings(), callers_folder.get() or self._folder)
        with self._lock:
            if key not in self._connections:
                self._connections[key] = Connection(*key)
            connection = self._connections[key]
        if connection not in self._admitted:
            self._admitted[connection] = TeamCode(*key, connection, connection.admitted())
            self._admitted[connection].catch_up()
        return connection

    def _open_bank(self) -> "Workspace":
        from mossbook.remote.local_bank import bank_settings
        from mossbook.workspace.models import Models

        settings = bank_settings(self._load_settings())
        models = Models(settings, may_download=False)
        return operations.workspaces.open_full_workspace(
            settings, models=models, origin="agent", folder=self._folder or Path.home()
        ).at(self._folder)


def build_relay(relay: Relay, tools: str) -> Server[Any]:
    """A server on the bank alone, which answers the handshake and lists the tools without the network."""
    server = build_server(relay.bank, tools)
    for method in ("tools/call", *_FORWARDED):
        if own := server.get_request_handler(method):
            relayed = partial(_call_tool if method == "tools/call" else partial(_forward, method), relay)
            server.add_request_handler(method, own.params_type, partial(relayed, own.handler))
    return server


async def _call_tool(relay: Relay, locally: Any, context: Any, params: types.CallToolRequestParams) -> Any:
    arguments = params.arguments or {}
    if params.name == "propose" and arguments.get("document"):
        return await locally(context, params)
    try:
        return text_result(await anyio.to_thread.run_sync(relay.call, params.name, arguments))
    except PartlyAnswered as error:
        return text_result(str(error), failed=True)
    except MossbookError as error:
        return text_result(inert(str(error)), failed=True)


async def _forward(method: str, relay: Relay, locally: Any, context: Any, params: BaseModel) -> Any:
    if method == "prompts/get":
        with suppress(MCPError):  # not one of our own, so perhaps one of the team's skills
            return await locally(context, params)
    given = params.model_dump(include={"name", "arguments", "uri", "cursor"}, exclude_none=True)
    try:
        result = await anyio.to_thread.run_sync(relay.request, method, given)
    except MossbookError as error:
        if method == "prompts/list":  # hosts ask as they start, and some give up on a server that fails
            return await locally(context, params)
        raise MCPError(types.INTERNAL_ERROR, inert(str(error))) from None
    if method == "prompts/list":
        own = await locally(context, params)
        return own.model_copy(update={"prompts": own.prompts + _skills(result)})
    return _FORWARDED[method].model_validate(result)


def _skills(listed: dict[str, Any]) -> list[types.Prompt]:
    """Our own prompts have an underscore in their names, which a skill cannot."""
    return [each for each in types.ListPromptsResult.model_validate(listed).prompts if "_" not in each.name]


def serve_relay(
    load_settings: Callable[[], "Settings"],
    locator: Locator,
    tools: str,
    beside: Callable[[Service], AbstractContextManager[None]],
) -> None:
    with closing(Relay(load_settings, locator.start, tools)) as relay, beside(relay.bank):
        serve_stdio(build_relay(relay, tools), relay.bank, locator, tools)
