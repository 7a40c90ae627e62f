"""Errors as HTTP sees them."""

from starlette.responses import JSONResponse

from mossbook.core.errors import Conflict, Forbidden, InvalidInput, MossbookError, NotFound

_STATUSES = ((Forbidden, 403), (NotFound, 404), (Conflict, 409), (InvalidInput, 400))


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
    return JSONResponse({"error": message}, status_of(error), headers_of(error))
