"""Routes for people: a cookie in, HTML out."""

from collections.abc import Callable
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mossbook.core.errors import InvalidInput, MossbookError
from mossbook.web.calls import read_body
from mossbook.web.pages import cookies, templating
from mossbook.web.pages.frame import frame_of
from mossbook.web.pages.visit import Done, Shown, Visit, show
from mossbook.web.refusals import headers_of, status_of
from mossbook.web.site import site_of
from mossbook.workspace.workspace import Workspace

Page = Callable[[Visit], Shown | Done]

_FIELDS = 20_000


def page(path: str, handle: Page) -> Route:
    return _route("GET", path, handle)


def form(path: str, handle: Page) -> Route:
    """It runs only with the CSRF token of the visitor's own pages."""
    return _route("POST", path, handle)


def _route(method: str, path: str, handle: Page) -> Route:
    async def endpoint(request: Request) -> Response:
        body = b""
        try:
            token = cookies.token_of(request) or ""
            workspace = await run_in_threadpool(site_of(request).admit, request, token, "person")
            body = await read_body(request) if method == "POST" else b""
            return await run_in_threadpool(_answer, request, token, workspace, body, handle)
        except MossbookError as error:
            return await run_in_threadpool(refusal, request, error, body)

    return Route(path, endpoint, methods=[method])


def _answer(request: Request, token: str, workspace: Workspace, body: bytes, handle: Page) -> Response:
    visit = Visit(
        workspace=workspace,
        here=request.scope["path"],
        path=request.path_params,
        query=request.query_params,
        form=parsed_form(body),
        space=request.query_params.get("space") or None,
    )
    try:
        if request.method == "POST":
            cookies.check_csrf(visit.form, token)
        answer = handle(visit)
    except MossbookError as error:
        unsaved = visit.form.get("content")
        answer = show("error.html", visit, status_of(error), message=str(error), unsaved=unsaved)
    if isinstance(answer, Shown):
        return _rendered(request, token, answer)
    response = RedirectResponse(answer.url, 303)
    cookies.leave_message(request, response, token, answer)
    return response


def _rendered(request: Request, token: str, shown: Shown) -> Response:
    html = templating.render(
        shown.template,
        visit=shown.visit,
        url=shown.visit.url,
        now=shown.visit.workspace.now(),
        may=shown.visit.workspace.may,
        frame=frame_of(shown.visit),
        csrf=cookies.csrf_token(token),
        said=cookies.message_left(request, token),
        status=shown.status,
        **shown.values,
    )
    response = HTMLResponse(html, shown.status)
    cookies.clear_message(request, response)
    return response


def refusal(request: Request, error: MossbookError, body: bytes = b"") -> Response:
    """For when there is no store or no visitor to frame the page with."""
    status = status_of(error)
    if status != 401:
        unsaved = parsed_form(body).get("content") if status == 503 else None
        html = templating.render("refusal.html", status=status, message=str(error), unsaved=unsaved)
        return HTMLResponse(html, status, headers_of(error))
    is_attempt = request.scope["path"] == "/sign-in"
    html = templating.render(
        "sign_in.html",
        message=str(error) if is_attempt or cookies.token_of(request) else None,
        is_shared=site_of(request).address.is_shared,
        knows_another_store=cookies.knows_another_store(request),
        next=f"{request.url.path}?{request.url.query}" if request.method == "GET" and not is_attempt else "/",
    )
    return HTMLResponse(html, status, headers_of(error))


def parsed_form(body: bytes) -> QueryParams:
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_FIELDS, errors="strict")
    except ValueError:
        raise InvalidInput("The form is not UTF-8, or has too many fields. Send it from its page.") from None
    return QueryParams([(name, value.replace("\r\n", "\n")) for name, value in pairs])
