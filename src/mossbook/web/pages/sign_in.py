"""What needs no token: signing in and out, and the style sheet and its kin."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mossbook.core.errors import MossbookError, NotFound
from mossbook.web.auth import site_of
from mossbook.web.json_routes import read_body
from mossbook.web.pages import templates
from mossbook.web.pages.request import (
    UNSIGNED_BYTES,
    check_csrf,
    drop_token,
    keep_token,
    own_path,
    parsed_form,
    refusal,
    token_of,
)

_FORM_BYTES = 20_000


async def sign_in(request: Request) -> Response:
    """By the printed link, or by the form, into which the link or a token is pasted."""
    body = b""
    try:
        is_form = request.method == "POST"
        body = await read_body(request, UNSIGNED_BYTES + _FORM_BYTES) if is_form else b""
        given = parsed_form(body) if is_form else request.query_params
        token = given.get("token", "").rpartition("token=")[2].strip()
        await run_in_threadpool(site_of(request).admit, request, token, "person")
    except MossbookError as error:
        return refusal(request, error, body)
    wanted = own_path(given.get("next", "").rstrip("?"))
    # A form that met a lapsed sign-in came along. 307 sends it on, to be checked like any other.
    response = RedirectResponse(wanted or "/", 307 if wanted and is_form and "csrf" in given else 303)
    keep_token(request, response, token)
    return response


async def sign_out(request: Request) -> Response:
    try:
        token = token_of(request) or ""
        await run_in_threadpool(site_of(request).admit, request, token, "person")
        check_csrf(parsed_form(await read_body(request, _FORM_BYTES)), token)
    except MossbookError as error:
        return refusal(request, error)
    response = RedirectResponse("/", 303)
    drop_token(request, response)
    return response


async def static(request: Request) -> Response:
    """Only the files that are listed, so that no address becomes a path."""
    name = request.path_params["name"]
    if name not in templates.ASSETS:
        return refusal(request, NotFound("There is no such file."))
    lasting = {"Cache-Control": "private, max-age=31536000, immutable"}  # its address changes when it does
    return Response(templates.asset(name), headers=lasting, media_type=templates.ASSETS[name])


ROUTES = [
    Route("/sign-in", sign_in, methods=["GET", "POST"]),
    Route("/sign-out", sign_out, methods=["POST"]),
    Route("/static/{name}", static),
]
