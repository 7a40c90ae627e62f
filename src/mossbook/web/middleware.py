"""What every request passes through: the Host, Origin, size and rate checks, errors and the log.

The rate limit. Each server counts for itself.

Logs as JSON Lines. They hold no memory, query, address or token: only what kind of thing happened.
"""

import json
import logging
import math
import threading
import time
import traceback
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mossbook.core import limits
from mossbook.core.errors import Conflict, Forbidden, InvalidInput, MossbookError, NotFound, shown
from mossbook.core.plain import iso
from mossbook.web.addresses import ListenAddress

_STATUSES = ((Forbidden, 403), (NotFound, 404), (Conflict, 409), (InvalidInput, 400))


BODY_BYTES = limits.REQUEST_BYTES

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

log = logging.getLogger("mossbook.web")

# Other libraries may quote a request in their messages, so of theirs only the place is kept.
_TRUSTED = ("mossbook", "uvicorn")


class Refused(MossbookError):
    """A request that is turned away before it reaches the store."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


def status_of(error: MossbookError) -> int:
    if isinstance(error, Refused):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def headers_of(error: MossbookError) -> dict[str, str]:
    return error.headers if isinstance(error, Refused) else {}


def as_json(error: MossbookError) -> JSONResponse:
    message = str(error).encode(errors="backslashreplace").decode()
    kind = {} if isinstance(error, Refused) else {"kind": type(error).__name__}
    return JSONResponse({"error": message, **kind}, status_of(error), headers_of(error))


def too_large(limit: int) -> Refused:
    return Refused(413, f"The request is over the limit of {limit:,} bytes. Send less at a time.")


class Guard:
    def __init__(self, app: ASGIApp, address: ListenAddress) -> None:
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


class RateLimit:
    """A token may spend a minute's requests at once, and earns them back steadily. Zero is no limit."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._left: dict[str, tuple[float, datetime]] = {}
        self._lock = threading.Lock()

    def spend(self, token_id: str, now: datetime) -> None:
        if not self._per_minute:
            return
        with self._lock:
            left, then = self._left.get(token_id, (self._per_minute, now))
            earned = max(0.0, (now - then).total_seconds()) * self._per_minute / 60
            left = min(self._per_minute, left + earned)
            self._left[token_id] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            raise Refused(
                429,
                f"This token is over its limit of {self._per_minute:,} requests a minute. Wait {wait} s.",
                {"Retry-After": str(wait)},
            )


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        is_trusted = record.name.partition(".")[0] in _TRUSTED
        line: dict[str, Any] = {
            "at": iso(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "event": record.getMessage().strip() if is_trusted else f"{record.name}:{record.lineno}",
            **getattr(record, "facts", {}),
        }
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])
            line["error"] = record.exc_info[0].__name__  # its message could quote a memory
            line["frames"] = [f"{PurePath(each.filename).name}:{each.lineno} {each.name}" for each in frames]
        return json.dumps(line)


def log_as_json(*, requests: bool) -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    log.setLevel(logging.INFO if requests else logging.WARNING)


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not log.isEnabledFor(logging.INFO):
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, send_noted)
        finally:
            facts = {
                "method": scope["method"][:10],
                "route": getattr(scope.get("route"), "path", None),  # the pattern, not the address
                "status": status,
                "ms": round(1000 * (time.perf_counter() - started), 1),
                "token": scope.get("state", {}).get("token"),
            }
            log.info("request", extra={"facts": facts})
