"""The whole application: pages, the JSON API and `/mcp`, behind one guard."""

from starlette.applications import Starlette
from starlette.routing import Route
from starlette.types import ASGIApp

from mossbook.web import probes
from mossbook.web.agents import McpEndpoint
from mossbook.web.guard import Guard
from mossbook.web.logs import RequestLog
from mossbook.web.site import Site

ROUTES: list[Route] = [
    *probes.ROUTES,
]


def build_app(site: Site) -> ASGIApp:
    mcp = McpEndpoint()
    app = Starlette(routes=[*ROUTES, Route("/mcp", mcp)], lifespan=lambda _: mcp.manager.run())
    app.state.site = site
    return RequestLog(Guard(app, site.address))
