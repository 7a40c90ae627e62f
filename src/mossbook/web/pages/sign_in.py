"""What needs no token: signing in and out, and the style sheet and its kin."""

import re

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from mossbook.core.errors import MossbookError, NotFound
from mossbook.web.auth import site_of
from mossbook.web.json_routes import read_body
from mossbook.web.pages import templates
from mossbook.web.pages.request import check_csrf, drop_token, keep_token, parsed_form, refusal, token_of

_FORM_BYTES = 20_000
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


async def sign_in(request: Request) -> Response:
    """By the printed link, or by the form, into which the link or a token is pasted."""
    try:
        is_form = request.method == "POST"
        given = parsed_form(await read_body(request, _FORM_BYTES)) if is_form else request.query_params
        token = given.get("token", "").rpartition("token=")[2].strip()
        await run_in_threadpool(site_of(request).admit, request, token, "person")
    except MossbookError as error:
        return refusal(request, error)
    wanted = given.get("next", "").rstrip("?")
    response = RedirectResponse(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)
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
