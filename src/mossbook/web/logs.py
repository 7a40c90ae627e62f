"""Logs as JSON Lines. They hold no memory, query, address or token: only what kind of thing happened."""

import json
import logging
import time
import traceback
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mossbook.core.plain import iso

log = logging.getLogger("mossbook.web")

# Other libraries may quote a request in their messages, so of theirs only the place is kept.
_TRUSTED = ("mossbook", "uvicorn")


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
