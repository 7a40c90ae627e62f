"""What every request passes through: the Host, Origin and size checks, and the protective headers."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mossbook.core.errors import shown
from mossbook.web.addresses import Address
from mossbook.web.refusals import Refused, as_json

BODY_BYTES = 16_000_000  # the largest memory fits, with every character escaped

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with `no-referrer`, browsers send our own forms with `Origin: null`
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def too_large(limit: int) -> Refused:
    return Refused(413, f"The request is over the limit of {limit:,} bytes. Send less at a time.")


class Guard:
    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app, self._address = app, address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        return await (as_json(refusal) if refusal else self._app)(scope, receive, send_protected)

    def _refusal(self, headers: Headers) -> Refused | None:
        host = ",".join(headers.getlist("host"))
        if not self._address.admits_host(host):
            return Refused(
                421,
                f"This server does not answer to {shown(host)}. If it should, start it with --allow-host.",
            )
        if not all(self._address.admits_origin(each, host) for each in headers.getlist("origin")):
            return Refused(403, "Requests from other sites are refused. Open Mossbook's own pages instead.")
        length = headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 20 or int(length) > BODY_BYTES):
            return too_large(BODY_BYTES)
        return None
