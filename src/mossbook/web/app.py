"""The whole application: pages, the JSON API and `/mcp`, behind one guard."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from mossbook.web import api, members, probes
from mossbook.web.auth import Site
from mossbook.web.mcp_endpoint import McpEndpoint
from mossbook.web.middleware import Guard, Refused, RequestLog, as_json
from mossbook.web.pages import (
    activity,
    bank,
    bulk,
    edit,
    health,
    home,
    inbox,
    knowledge,
    memory,
    search,
    sessions,
    sign_in,
)
from mossbook.web.pages.request import refusal

_FOR_PROGRAMS = [*probes.ROUTES, *api.ROUTES, *members.ROUTES]
_FOR_PEOPLE = [
    *sign_in.ROUTES,
    *home.ROUTES,
    *search.ROUTES,
    *memory.ROUTES,
    *edit.ROUTES,
    *bulk.ROUTES,
    *inbox.ROUTES,
    *activity.ROUTES,
    *sessions.ROUTES,
    *health.ROUTES,
    *knowledge.ROUTES,
    *bank.ROUTES,
]
ROUTES: list[Route] = [*_FOR_PROGRAMS, *_FOR_PEOPLE]

# Citations and sign-in links outlive a version. The other pages and their forms are free to change.
PROMISED = _FOR_PROGRAMS + [each for each in _FOR_PEOPLE if each.path in ("/memory/{id}", "/sign-in")]


def build_app(site: Site) -> ASGIApp:
    mcp = McpEndpoint()
    app = Starlette(
        routes=[*ROUTES, Route("/mcp", mcp), Route("/mcp/", mcp)],
        lifespan=lambda _: mcp.manager.run(),
        exception_handlers={HTTPException: _unrouted, Exception: _failed},
    )
    app.router.redirect_slashes = False
    app.state.site = site
    return RequestLog(Guard(app, site.address))


def _unrouted(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        return _refuse(
            request, Refused(405, "This address does not take that method.", dict(error.headers or {}))
        )
    return _refuse(request, Refused(404, "There is nothing at this address. Check its spelling."))


def _failed(request: Request, _: Exception) -> Response:
    return _refuse(request, Refused(500, "Mossbook failed, which is a bug. The server's log says where."))


def _refuse(request: Request, error: Refused) -> Response:
    return refusal(request, error) if "text/html" in request.headers.get("accept", "") else as_json(error)
