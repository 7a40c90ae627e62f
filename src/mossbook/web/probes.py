"""Whether the server is up, and whether it can reach its store. They need no token, and tell nothing more."""

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from mossbook.core.errors import MossbookError
from mossbook.web import auth
from mossbook.web.auth import site_of
from mossbook.web.middleware import log


async def health(request: Request) -> JSONResponse:
    """A `challenge` lets the owner's other processes learn that we serve their store, and send no token."""
    site, answer = site_of(request), {"status": "ok"}
    if (challenge := request.query_params.get("challenge")) and site.address.is_loopback:
        answer["proof"] = auth.proof(site.settings, challenge)
    return JSONResponse(answer)


def readiness(request: Request) -> JSONResponse:
    try:
        site_of(request).service.workspace().spaces()
    except MossbookError as error:
        log.warning("not ready", extra={"facts": {"reason": str(error)}})
        return JSONResponse({"status": "unavailable"}, 503)
    return JSONResponse({"status": "ok"})


ROUTES = [Route("/healthz", health), Route("/readyz", readiness)]
