"""The sign-in cookie, the CSRF token, and the message that a form leaves for the next page.

All three follow from the visitor's token, so that any server can check what another issued.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from mossbook.text.display import one_line
from mossbook.web import keys
from mossbook.web.pages.visit import Done
from mossbook.web.refusals import Refused
from mossbook.web.site import Site, bearer, site_of

_PREFIX = "mossbook"
_MESSAGE = "said_by_mossbook"
_LASTING_SECONDS = 400 * 86_400  # the longest that browsers allow
_NOTICES, _NOTICE_CHARACTERS = 3, 200


def token_of(request: Request) -> str | None:
    return bearer(request) or request.cookies.get(_name(site_of(request)))


def knows_another_store(request: Request) -> bool:
    return any(each.startswith(f"{_PREFIX}_") and each != _name(site_of(request)) for each in request.cookies)


def sign_in(request: Request, response: Response, token: str) -> None:
    site = site_of(request)
    _set(request, response, _name(site), token, None if site.scratch else _LASTING_SECONDS)


def sign_out(request: Request, response: Response) -> None:
    _set(request, response, _name(site_of(request)), "", 0)


def csrf_token(token: str) -> str:
    return keys.signed(token, "csrf")


def check_csrf(form: Mapping[str, str], token: str) -> None:
    if not keys.same(form.get("csrf", ""), csrf_token(token)):
        raise Refused(403, "That form is not from your current sign-in, so nothing changed. Reload it.")


def leave_message(request: Request, response: Response, token: str, done: Done) -> None:
    notices = [one_line(each, _NOTICE_CHARACTERS) for each in done.notices[:_NOTICES]]
    said = json.dumps({"text": done.message, "change": done.change, "notices": notices}, ensure_ascii=False)
    packed = base64.urlsafe_b64encode(said.encode(errors="replace")).decode().rstrip("=")
    _set(request, response, _MESSAGE, f"{packed}.{keys.signed(token, f'message {packed}')}", 60)


def message_left(request: Request, token: str) -> dict[str, Any] | None:
    packed, _, signature = request.cookies.get(_MESSAGE, "").partition(".")
    is_ours = keys.same(signature, keys.signed(token, f"message {packed}"))
    return dict(json.loads(base64.urlsafe_b64decode(packed + "=="))) if is_ours else None


def clear_message(request: Request, response: Response) -> None:
    if _MESSAGE in request.cookies:
        _set(request, response, _MESSAGE, "", 0)


def _name(site: Site) -> str:
    """Cookies ignore ports, so on one machine each store needs a name of its own."""
    if site.address.is_shared:
        return _PREFIX
    return f"{_PREFIX}_{keys.store_tag(site.settings)}"


def _set(request: Request, response: Response, name: str, value: str, seconds: int | None) -> None:
    address = site_of(request).address
    is_secure = request.url.scheme == "https" or address.is_https(request.headers["host"])
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_secure)
