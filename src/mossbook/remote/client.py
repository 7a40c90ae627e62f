"""Requests to a team's server, and what `doctor` and `setup` say of it."""

import json
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import httpx2

from mossbook.core import limits
from mossbook.core.endpoints import Route, is_loopback
from mossbook.core.errors import (
    Conflict,
    Forbidden,
    InvalidInput,
    ModelError,
    MossbookError,
    NotFound,
    StoreError,
)
from mossbook.core.records import Finding
from mossbook.core.space import DEFAULT, Membership
from mossbook.text.display import one_line
from mossbook.workspace.project import find_project, place_at
from mossbook.workspace.settings import Settings

_CONNECT_SECONDS = 3.0
_REPLY_SECONDS = 55.0  # hosts give a tool call a minute
_CHECK_SECONDS = 15
_REPLY_BYTES = 256_000_000
_ERRORS: dict[int, type[MossbookError]] = {400: InvalidInput, 401: Forbidden, 403: Forbidden}
_KINDS = {each.__name__: each for each in (Conflict, Forbidden, InvalidInput, ModelError, NotFound)}
_UNROUTED = "There is nothing at this address"  # as every version says of a route that it lacks


class Connection:
    """It may be shared between threads. Nothing is retried, so a write is never made twice."""

    def __init__(self, settings: Settings, folder: Path | None, *, seconds: float = _REPLY_SECONDS) -> None:
        self.server, self._space, self._folder = settings.server, settings.space, folder
        address = _checked_address(settings)
        if not settings.token:
            raise InvalidInput(f"There is no token for {self.server}. Run `{self._setup}`.")
        # A proxy would see the token of a plain request.
        self._route = Route(address, is_direct=address.scheme != "https")
        try:
            self._client = self._route.client(
                {"Authorization": f"Bearer {settings.token}", "Accept": "application/json"}
            )
        except ModelError as error:
            raise InvalidInput(str(error)) from None
        self._client.timeout = httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))

    def close(self) -> None:
        self._client.close()

    def membership(self) -> Membership:
        answer = self.ask("GET", "/member")
        try:
            return Membership(**{name: answer[name] for name in Membership._fields if name in answer})
        except TypeError:
            raise self._stranger(200) from None

    def admitted(self) -> Membership:
        """Ask this first, so that nothing said in another project leaves the machine."""
        membership = self.membership()
        if not membership.covered:
            raise Forbidden(not_covered(membership))
        return membership

    def ask(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, *, as_local: bool = False
    ) -> dict[str, Any]:
        """With `as_local`, an operation's own error is raised as it would be on a store here."""
        sent = json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace") if body else None
        if sent and len(sent) > limits.REQUEST_BYTES:
            raise InvalidInput(f"That is over a server's limit of {limits.REQUEST_BYTES:,} bytes. Split it.")
        status, content = self._exchange(method, path, sent)
        answer = None
        with suppress(ValueError, RecursionError):
            answer = json.loads(content)
        if isinstance(answer, dict) and (status == 200 or "jsonrpc" in answer):
            return answer
        if isinstance(answer, dict) and isinstance(answer.get("error"), str):
            if as_local and (kind := _KINDS.get(str(answer.get("kind")))):
                raise kind(answer["error"])
            if status == 404 and answer["error"].startswith(_UNROUTED) and path.startswith("/member/"):
                raise StoreError(
                    f"The server {self.server} runs an older Mossbook, which cannot do this. "
                    "Nothing was read or stored. Ask for the server to be upgraded."
                )
            advice = f" Then run `{self._setup}`." * (status == 401)
            said = f"{self.server} says: {one_line(answer['error'], 600)}{advice}"
            raise _ERRORS.get(status, StoreError)(said)
        raise self._stranger(status)

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        content = bytearray()
        try:
            with self._client.stream(
                method, self.server + path, content=body, headers=self._headers()
            ) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _REPLY_BYTES:
                        raise StoreError(f"The answer is over {_REPLY_BYTES:,} bytes. Ask for less.")
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            usual = _cause(error), "Check the address and the network, and try again."
            cause, remedy = self._route.obstacle(error) or usual
            raise StoreError(
                f"The server {self.server} cannot be reached ({cause}), so nothing was read or "
                f"stored. {remedy}"
            ) from None
        except httpx2.HTTPError as error:
            raise StoreError(
                f"The server {self.server} did not answer ({_cause(error)}). "
                "A write may or may not have been made. Try again."
            ) from None
        return response.status_code, bytes(content)

    def _headers(self) -> dict[bytes, bytes]:
        """The checkout is read each time, since its branch changes under a relay that keeps running."""
        project = find_project(self._folder) if self._folder else None
        place = json.dumps(place_at(self._folder or Path.home(), project)._asdict())
        headers = {"Content-Type": "application/json", "X-Mossbook-Place": place}
        if project and not self._space:
            # Only the surest alias: the same path on the server's machine may be another repository.
            headers["X-Mossbook-Project"] = json.dumps({"name": project.name, "aliases": project.aliases[:1]})
        else:
            headers["X-Mossbook-Space"] = self._space or DEFAULT
        return {name.encode(): value.encode(errors="replace") for name, value in headers.items()}

    def _stranger(self, status: int) -> StoreError:
        if 300 <= status < 400:
            reason = "redirects elsewhere, and a token never follows. Give the final address to `setup`."
        elif status >= 500:
            reason = f"is not available (HTTP {status}). A write may or may not have been made. Try again."
        else:
            reason = f"does not answer as Mossbook does (HTTP {status}). Check the address."
        return StoreError(f"The server {self.server} {reason}")

    @property
    def _setup(self) -> str:
        return f"mossbook setup --server {self.server}"


def not_covered(membership: Membership) -> str:
    return (
        f"The token does not cover this project ({membership.space}), so the team's memory is not used here "
        f"and nothing is stored. It covers: {', '.join(membership.spaces)}. "
        "Ask for a token that does, or choose one of those with the setting `space`."
    )


def _checked_address(settings: Settings) -> httpx2.URL:
    try:
        address = httpx2.URL(settings.server)
    except httpx2.InvalidURL as error:
        raise InvalidInput(f"{settings.server} is not an address: {error}. Check its spelling.") from None
    if (address.port or 0) > 65535:
        raise InvalidInput(f"{settings.server} has a port above 65535. Check its spelling.")
    if address.scheme == "http" and not is_loopback(address.host) and not settings.allow_http:
        raise InvalidInput(
            f"{settings.server} is plain HTTP, so anyone on the way could read the token. It was not sent. "
            "Use https://, or run `mossbook setup` with --allow-http on a network that you trust."
        )
    return address


def _cause(error: httpx2.HTTPError) -> str:
    return (
        "timed out" if isinstance(error, httpx2.TimeoutException) else one_line(str(error), 200) or "cut off"
    )


def membership_here(settings: Settings) -> Membership:
    with closing(Connection(settings, Path.cwd(), seconds=_CHECK_SECONDS)) as connection:
        return connection.membership()


def described(settings: Settings, membership: Membership) -> str:
    return (
        f"{settings.server}: {membership.principal} may {membership.role} in {', '.join(membership.spaces)}"
    )


def server_findings(settings: Settings) -> list[Finding]:
    """A project that the team has no part in is no fault."""
    try:
        membership = membership_here(settings)
    except MossbookError as error:
        return [Finding("server", False, str(error))]
    return [
        Finding("server", True, described(settings, membership)),
        Finding("space", True, membership.space if membership.covered else not_covered(membership)),
    ]
