"""Routes for people: a cookie in, HTML out.

The sign-in cookie, the CSRF token and the message left after a form all follow from the visitor's
token, so that any server can check what another issued.
"""

import base64
import json
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl, quote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mossbook import operations
from mossbook.book import Mossbook, book_on
from mossbook.core.errors import Conflict, InvalidInput, MossbookError, NotFound
from mossbook.core.ids import digest
from mossbook.core.memory import Memory
from mossbook.core.space import GLOBAL
from mossbook.text import values
from mossbook.text.display import one_line
from mossbook.web import auth
from mossbook.web.auth import Site, bearer, moved, site_of
from mossbook.web.json_routes import read_body
from mossbook.web.middleware import Refused, headers_of, status_of
from mossbook.web.pages import templates
from mossbook.workspace.workspace import Workspace

Item = TypeVar("Item")

_MOST_PAGES = 100_000
_MOST_FIELDS = 20_000  # of a form
UNSIGNED_BYTES = 1_000_000  # of a form from someone who is not signed in
_DOUBLE_CLICK = timedelta(seconds=10)
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_OF_ONE_SPACE = ("page", "before", "of", "id")  # in a query

_PREFIX = "mossbook"
_MESSAGE = "said_by_mossbook"
_LASTING_SECONDS = 400 * 86_400  # the longest that browsers allow
_NOTICES, _NOTICE_CHARACTERS = 3, 200

# The first part of an address, where it differs from that of its entry in the navigation.
_SECTIONS = {"memory": "search", "memories": "search", "conflicts": "inbox"}
_PAGES_OF_TYPES = {"log": "timeline", "term": "graph", "decision": "decisions", "skill": "skills"}


@dataclass(frozen=True, slots=True, kw_only=True)
class PageRequest:
    workspace: Workspace
    here: str  # the path
    path: Mapping[str, str]
    query: QueryParams
    form: QueryParams
    space: str | None  # what links must name to stay in this space
    is_form: bool = False

    @property
    def book(self) -> Mossbook:
        return book_on(self.workspace)

    @property
    def page(self) -> int:
        return values.whole(self.query.get("page") or 1, "page", 1, _MOST_PAGES)

    def url(self, /, *parts: str, **query: object) -> str:
        given = {name: each for name, each in {"space": self.space, **query}.items() if each}
        path = "/" + "/".join(quote(each, safe="") for each in parts)
        return f"{path}?{urlencode(given)}" if given else path

    def varied(self, **changes: object) -> str:
        """This page's address, with some of its query changed."""
        given = {name: self.query.getlist(name) for name in self.query}
        kept = {name: each for name, each in {**given, **changes}.items() if each and each != [""]}
        return f"{quote(self.here)}?{urlencode(kept, doseq=True)}".rstrip("?")

    @property
    def back(self) -> str | None:
        """Where the person is: this page, or the one that the form was sent from."""
        return own_path(self.form.get("back", "")) if self.is_form else self.varied()

    def elsewhere(self, space: str, section: str) -> str:
        """The same question in another space. A page about one thing gives way to its section's."""
        if self.is_form or self.here.count("/") > 1:
            return self.url(section, space=space)
        return self.varied(space=space, **dict.fromkeys(_OF_ONE_SPACE))

    def in_space(self, name: str) -> "PageRequest":
        """A citation does not say which space its memory is in."""
        if name in (GLOBAL, "", self.workspace.spaces().current_name):
            return self
        return replace(self, workspace=moved(self.workspace, name), space=name)

    def memories(self, ids: Iterable[str]) -> dict[str, Memory]:
        """Those that exist and may be read."""
        return operations.garden.memories_named(self.workspace, ids)


@dataclass(frozen=True, slots=True)
class Shown:
    template: str
    visit: PageRequest
    values: Mapping[str, Any]
    status: int = 200


@dataclass(frozen=True, slots=True)
class Done:
    """After a form: where to go, and what to say there. It travels in a cookie, so it quotes no memory."""

    url: str
    message: str
    change: str | None = None  # to offer to undo
    notices: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Paged(Generic[Item]):
    items: Sequence[Item]
    number: int
    has_more: bool


def show(template: str, visit: PageRequest, status: int = 200, /, **given: Any) -> Shown:
    return Shown(template, visit, given, status)


def paged(items: Sequence[Item], number: int, size: int) -> Paged[Item]:
    return Paged(items[(number - 1) * size : number * size], number, len(items) > number * size)


def own_path(given: str) -> str | None:
    return given if _OWN_PATH.fullmatch(given) else None


def token_of(request: Request) -> str | None:
    return bearer(request) or request.cookies.get(_cookie_name(site_of(request)))


def knows_another_store(request: Request) -> bool:
    return any(
        each.startswith(f"{_PREFIX}_") and each != _cookie_name(site_of(request)) for each in request.cookies
    )


def keep_token(request: Request, response: Response, token: str) -> None:
    site = site_of(request)
    _set_cookie(request, response, _cookie_name(site), token, None if site.scratch else _LASTING_SECONDS)


def drop_token(request: Request, response: Response) -> None:
    _set_cookie(request, response, _cookie_name(site_of(request)), "", 0)


def csrf_token(token: str) -> str:
    return auth.signed(token, "csrf")


class _EarlierSignIn(Refused):
    pass


def check_csrf(form: Mapping[str, str], token: str) -> None:
    if not auth.same(form.get("csrf", ""), csrf_token(token)):
        raise _EarlierSignIn(403, "That form is not from your current sign-in, so nothing changed yet.")


def leave_message(request: Request, response: Response, token: str, done: Done) -> None:
    notices = [one_line(each, _NOTICE_CHARACTERS) for each in done.notices[:_NOTICES]]
    said = json.dumps({"text": done.message, "change": done.change, "notices": notices}, ensure_ascii=False)
    packed = base64.urlsafe_b64encode(said.encode(errors="replace")).decode().rstrip("=")
    _set_cookie(request, response, _MESSAGE, f"{packed}.{auth.signed(token, f'message {packed}')}", 60)


def message_left(request: Request, token: str) -> dict[str, Any] | None:
    packed, _, signature = request.cookies.get(_MESSAGE, "").partition(".")
    is_ours = auth.same(signature, auth.signed(token, f"message {packed}"))
    return dict(json.loads(base64.urlsafe_b64decode(packed + "=="))) if is_ours else None


def clear_message(request: Request, response: Response) -> None:
    if _MESSAGE in request.cookies:
        _set_cookie(request, response, _MESSAGE, "", 0)


def _cookie_name(site: Site) -> str:
    """Cookies ignore ports, so on one machine each store needs a name of its own."""
    if site.address.is_shared:
        return _PREFIX
    return f"{_PREFIX}_{auth.store_tag(site.settings)}"


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int | None) -> None:
    address = site_of(request).address
    is_secure = request.url.scheme == "https" or address.is_https(request.headers["host"])
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_secure)


@dataclass(frozen=True, slots=True)
class Frame:
    section: str
    space: str
    spaces: list[str]
    waiting: int
    listed: set[str]  # the sections that have something in them
    holder: str | None  # of the token; None for the owner


def frame_of(visit: PageRequest) -> Frame:
    spaces, grant = visit.workspace.spaces(), visit.workspace.grant
    first = visit.here.split("/")[1] or "search" * bool(visit.query.keys() - {"space"})
    held, waiting = operations.garden.held(visit.workspace), operations.garden.waiting_count(visit.workspace)
    has_bank = operations.bank.has_folders(visit.workspace)
    filled = {
        **{section: name in held.types for name, section in _PAGES_OF_TYPES.items()},
        "inbox": waiting > 0,
        "activity": held.has_changes,
        "sessions": held.has_sessions,
        "health": held.has_changes or has_bank,
        "bank": has_bank,
        "sync": operations.sync.is_set_up(visit.workspace),
    }
    return Frame(
        section=_SECTIONS.get(first, first),
        space=spaces.current_name,
        spaces=sorted({spaces.current_name, *(each.name for each in spaces.roots())}, key=str.casefold),
        waiting=waiting,
        listed={"", "search", *(section for section, is_filled in filled.items() if is_filled)},
        holder=f"{grant.name} ({grant.role})" if grant else None,
    )


Page = Callable[[PageRequest], Shown | Done]


def page(path: str, handle: Page) -> Route:
    return _route("GET", path, handle)


def form(path: str, handle: Page) -> Route:
    """It runs only with the CSRF token of the visitor's own pages."""
    return _route("POST", path, handle)


def _route(method: str, path: str, handle: Page) -> Route:
    async def endpoint(request: Request) -> Response:
        body = b""
        try:
            token = token_of(request) or ""
            workspace = await run_in_threadpool(site_of(request).admit, request, token, "person")
            body = await read_body(request) if method == "POST" else b""
            return await run_in_threadpool(_answer, request, token, workspace, body, handle)
        except MossbookError as error:
            if method == "POST" and not body and status_of(error) in (401, 429, 503):
                with suppress(MossbookError):  # so that what was typed can be given back
                    body = await read_body(request, UNSIGNED_BYTES)
            return await run_in_threadpool(refusal, request, error, body)

    return Route(path, endpoint, methods=[method])


class _LastForms:
    """A double click sends a form twice. If the second finds its work gone, it gets the first's answer."""

    def __init__(self) -> None:
        self._turns = [threading.Lock() for _ in range(64)]
        self._last: dict[str, tuple[str, datetime, Done]] = {}  # by CSRF token

    def answer(self, visit: PageRequest, handle: Page) -> Shown | Done:
        visitor, sent = visit.form["csrf"], digest(f"{visit.varied()} {visit.form}")
        with self._turns[hash(sent) % len(self._turns)]:
            try:
                answer = handle(visit)
            except (NotFound, Conflict):
                last = self._last.get(visitor)
                if last and last[0] == sent and visit.workspace.now() - last[1] < _DOUBLE_CLICK:
                    return last[2]
                raise
            if isinstance(answer, Done):
                self._last[visitor] = (sent, visit.workspace.now(), answer)
            return answer


_last_forms = _LastForms()


def _answer(request: Request, token: str, workspace: Workspace, body: bytes, handle: Page) -> Response:
    visit = PageRequest(
        workspace=workspace,
        here=request.scope["path"],
        path=request.path_params,
        query=request.query_params,
        form=parsed_form(body),
        space=request.query_params.get("space") or None,
        is_form=request.method == "POST",
    )
    try:
        if visit.is_form:
            check_csrf(visit.form, token)
        answer = _last_forms.answer(visit, handle) if visit.is_form else handle(visit)
    except MossbookError as error:
        # Only what the person typed is offered again: one more press must not carry out a forged purge.
        may_resend = isinstance(error, _EarlierSignIn) and "content" in visit.form
        answer = show(
            "error.html",
            visit,
            status_of(error),
            message=str(error),
            unsaved=visit.form.get("content"),
            held=_held(visit.form, "csrf") if may_resend else [],
        )
    if isinstance(answer, Shown):
        return _rendered(request, token, answer)
    response = RedirectResponse(answer.url, 303)
    leave_message(request, response, token, answer)
    return response


def _rendered(request: Request, token: str, shown: Shown) -> Response:
    html = templates.render(
        shown.template,
        visit=shown.visit,
        url=shown.visit.url,
        now=shown.visit.workspace.now(),
        may=shown.visit.workspace.may,
        frame=frame_of(shown.visit),
        csrf=csrf_token(token),
        said=message_left(request, token),
        status=shown.status,
        **shown.values,
    )
    response = HTMLResponse(html, shown.status)
    clear_message(request, response)
    return response


def refusal(request: Request, error: MossbookError, body: bytes = b"") -> Response:
    """For when there is no store or no visitor to frame the page with."""
    status, sent = status_of(error), QueryParams()
    with suppress(InvalidInput):
        sent = parsed_form(body)
    if status != 401:
        html = templates.render(
            "refusal.html", status=status, message=str(error), unsaved=sent.get("content")
        )
        return HTMLResponse(html, status, headers_of(error))
    is_attempt = request.scope["path"] == "/sign-in"
    held = _held(sent)
    if is_attempt:
        wanted = (sent or request.query_params).get("next", "")
    elif held or request.method != "POST":
        wanted = f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")
    else:
        wanted = "/"
    html = templates.render(
        "sign_in.html",
        message=None if isinstance(error, auth.NoToken) else str(error),
        is_shared=site_of(request).address.is_shared,
        knows_another_store=knows_another_store(request),
        next=own_path(wanted) or "/",
        held=held,
        unsaved=sent.get("content"),
    )
    return HTMLResponse(html, status, headers_of(error))


def _held(sent: QueryParams, *without: str) -> list[tuple[str, str]]:
    """The fields of one of our forms, to be sent again once the person has signed in."""
    ours = ("token", "next", *without)
    return [each for each in sent.multi_items() if each[0] not in ours] if "csrf" in sent else []


def parsed_form(body: bytes) -> QueryParams:
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS, errors="strict")
    except ValueError:
        raise InvalidInput("The form is not UTF-8, or has too many fields. Send it from its page.") from None
    return QueryParams([(name, value.replace("\r\n", "\n")) for name, value in pairs])
