"""Routes for programs: a bearer token in, JSON out."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.core.plain import plain
from mossbook.web.auth import bearer, site_of
from mossbook.web.middleware import BODY_BYTES, as_json, too_large
from mossbook.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class JsonRequest:
    workspace: Workspace  # acts as the caller's token, in the space that they named
    path: Mapping[str, str]
    query: QueryParams
    body: dict[str, Any]


def json_route(method: str, path: str, handle: Callable[[JsonRequest], object]) -> Route:
    """`handle` runs in a thread, and returns anything that `plain` takes or raises a `MossbookError`."""

    def answer(request: Request, workspace: Workspace, body: bytes) -> Response:
        result = handle(JsonRequest(workspace, request.path_params, request.query_params, _object(body)))
        return Response(json.dumps(plain(result)), media_type="application/json")

    async def endpoint(request: Request) -> Response:
        try:
            workspace = await admit_program(request)
            return await run_in_threadpool(answer, request, workspace, await read_body(request))
        except MossbookError as error:
            return as_json(error)

    return Route(path, endpoint, methods=[method])


async def admit_program(request: Request) -> Workspace:
    return await run_in_threadpool(site_of(request).admit, request, bearer(request), "agent")


async def read_body(request: Request, limit: int = BODY_BYTES) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large(limit)
    except ClientDisconnect:
        raise InvalidInput("The request was cut short, so nothing was changed. Send it again.") from None
    return bytes(body)


def _object(body: bytes) -> dict[str, Any]:
    try:
        given = json.loads(body) if body.strip() else {}
    except RecursionError:
        raise InvalidInput("The body is nested too deeply. Send a flatter JSON object.") from None
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON: {error}.") from None
    if not isinstance(given, dict):
        raise InvalidInput("The body must be a JSON object.")
    return given
