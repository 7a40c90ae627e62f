"""`/mcp`: streamable HTTP without sessions, so that any server can answer any request."""

from contextvars import ContextVar

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from mossbook.core.errors import MossbookError
from mossbook.mcp.server import build_server
from mossbook.mcp.service import Service
from mossbook.web.json_routes import admit_program
from mossbook.web.middleware import BODY_BYTES, as_json
from mossbook.workspace.workspace import Workspace

_caller: ContextVar[Workspace] = ContextVar("caller")


class _CallersService(Service):
    def workspace(self) -> Workspace:
        return _caller.get()


class McpEndpoint:
    def __init__(self) -> None:
        self.manager = StreamableHTTPSessionManager(
            build_server(_CallersService(_caller.get)),
            json_response=True,
            stateless=True,
            max_request_body_size=BODY_BYTES,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            entered = _caller.set(await admit_program(Request(scope)))
        except MossbookError as error:
            return await as_json(error)(scope, receive, send)
        try:
            return await self.manager.handle_request(scope, receive, send)
        finally:
            _caller.reset(entered)
