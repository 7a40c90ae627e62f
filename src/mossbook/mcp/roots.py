"""Asking a client for its roots, in either era of the protocol, and answering each request in its project."""

import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ValidationError

from mossbook.mcp.projects import Location, Locator, Lookup, callers_folder
from mossbook.mcp.questions import STATELESS_FROM
from mossbook.mcp.tool import Tool, string

Context = ServerRequestContext[Any]
Handler = Callable[[Context, Any], Awaitable[Any]]

_KEY = "roots"
_ANSWER_SECONDS = 4.0
_LEFT_ALONE_SECONDS = 300.0  # after no answer, since asking again would hold up or fail every call
_LOCATED = ("tools/call", "prompts/list", "prompts/get", "resources/list", "resources/read")

# Their replies are records, in which one more line would pass for data.
_WITHOUT_NOTICE = ("get_audit_log", "get_chunks", "get_memories")


class _Listed(BaseModel):
    """The SDK's own model refuses the whole list for one root that is not a `file:` URI."""

    roots: list[dict[str, Any]]


class _Roots:
    """Those of the one client that a server on standard input has."""

    def __init__(self) -> None:
        self.changes = 0
        self._uris: list[str] = []
        self._current_at: int | None = None  # the count of changes for which `_uris` hold
        self._unanswered_since = -math.inf
        self._answered = anyio.Event()
        self._asking = anyio.Lock()

    async def note_change(self, *_: Any) -> None:
        self.changes += 1
        self._uris, self._unanswered_since = [], -math.inf

    async def of(self, context: Context, params: object) -> list[str] | types.InputRequiredResult:
        declared = context.session.client_capabilities
        if not declared or declared.roots is None:
            return []
        if context.protocol_version >= STATELESS_FROM:
            return await self._through_a_retry(params)
        async with self._asking:
            is_current = self._current_at == self.changes and declared.roots.list_changed
            if not is_current and not self._is_left_alone():
                await self._ask_now(context)
            return self._uris

    async def _ask_now(self, context: Context) -> None:
        changes, self._uris = self.changes, []
        with anyio.move_on_after(_ANSWER_SECONDS) as waiting:
            try:
                listed = await context.session.send_request(types.ListRootsRequest(), _Listed)
            except (MCPError, ValidationError):  # perhaps it is not ready, and a refusal costs no time
                return
            self._uris, self._current_at = [str(each.get("uri")) for each in listed.roots], changes
        if waiting.cancelled_caught and changes == self.changes:
            self._unanswered_since = anyio.current_time()

    async def _through_a_retry(self, params: object) -> list[str] | types.InputRequiredResult:
        """Nothing tells of a change, so each call asks. A client that fails just never calls again."""
        if not isinstance(params, types.InputResponseRequestParams):  # a list cannot ask
            return self._uris
        answer = (params.input_responses or {}).get(_KEY)
        if isinstance(answer, types.ListRootsResult):
            self._uris, self._unanswered_since = [str(each.uri) for each in answer.roots], -math.inf
            self._answered.set()
        if answer is not None or params.request_state not in (None, _KEY):  # or it answers a tool's question
            return self._uris
        with anyio.CancelScope(deadline=self._unanswered_since + _ANSWER_SECONDS):
            await self._answered.wait()  # calls may come several at once
        if params.request_state == _KEY or (self._is_left_alone() and self._is_overdue()):
            self._uris = []
            return []
        if not self._is_left_alone():
            self._unanswered_since, self._answered = anyio.current_time(), anyio.Event()
        return types.InputRequiredResult(input_requests={_KEY: types.ListRootsRequest()}, request_state=_KEY)

    def _is_overdue(self) -> bool:
        return anyio.current_time() >= self._unanswered_since + _ANSWER_SECONDS

    def _is_left_alone(self) -> bool:
        return anyio.current_time() < self._unanswered_since + _LEFT_ALONE_SECONDS


class _Router:
    def __init__(self, locator: Locator, tools: list[Tool], stored: Lookup) -> None:
        self._locator, self._stored, self.roots = locator, stored, _Roots()
        self._without_session = {tool.name for tool in tools if "session" not in tool.arguments}

    async def list_tools(self, handler: Handler, context: Context, params: Any) -> Any:
        """Where a handle may be all that tells the project, every tool offers to take one."""
        listed = await handler(context, params)
        for tool in () if self._locator.start else listed.tools:
            tool.input_schema["properties"].setdefault(
                "session", string("The session handle, if you were given one")
            )
        return listed

    async def answer(self, handler: Handler, context: Context, params: Any) -> Any:
        handle = ""
        if isinstance(params, types.CallToolRequestParams):
            handle, params = self._handle_in(params)
        location = await self._locate(context, params, handle)
        if isinstance(location, types.InputRequiredResult):
            return location
        entered = callers_folder.set(location.folder)
        try:
            result = await handler(context, params)
        finally:
            callers_folder.reset(entered)
        if isinstance(result, types.CallToolResult) and params.name not in _WITHOUT_NOTICE:
            hello = context.session.client_params
            client = hello.client_info.name if hello else "a client"
            notice = await anyio.to_thread.run_sync(self._locator.report, location, client)
            last = result.content[-1]
            if notice and isinstance(last, types.TextContent) and last.text[:1] != "{":  # a plan stays JSON
                last.text += f"\n{notice}"
        return result

    def _handle_in(self, params: types.CallToolRequestParams) -> tuple[str, types.CallToolRequestParams]:
        """And the call as its tool, or a team's server of any version, takes it."""
        arguments = dict(params.arguments or {})
        handle, metadata = arguments.get("session"), arguments.get("metadata")
        if params.name in self._without_session and isinstance(handle, str | None):
            arguments.pop("session", None)
        if not handle and params.name == "store_chunk" and isinstance(metadata, dict):
            handle = metadata.get("session")
        found = handle.strip() if isinstance(handle, str) else ""
        return found, params.model_copy(update={"arguments": arguments})

    async def _locate(
        self, context: Context, params: object, handle: str
    ) -> Location | types.InputRequiredResult:
        locator = self._locator
        if handle and (found := await anyio.to_thread.run_sync(locator.by_hook, handle)):
            return found
        if locator.wants_roots(have_changed=self.roots.changes > 0):
            uris = await self.roots.of(context, params)
            if isinstance(uris, types.InputRequiredResult):
                return uris
            if found := await anyio.to_thread.run_sync(locator.by_roots, uris):
                return found
        return await anyio.to_thread.run_sync(locator.otherwise, handle, self._stored)


def follow_projects(server: Server[Any], locator: Locator, tools: list[Tool], stored: Lookup) -> None:
    """Have the server's handlers run with `callers_folder` set."""
    router = _Router(locator, tools, stored)
    for method in ("tools/list", *_LOCATED):
        if own := server.get_request_handler(method):
            around = router.answer if method in _LOCATED else router.list_tools
            server.add_request_handler(method, own.params_type, partial(around, own.handler))
    server.add_notification_handler(
        "notifications/roots/list_changed", types.NotificationParams, router.roots.note_change
    )
