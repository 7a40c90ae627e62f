"""One server's hold on the store, who a request is from, and the owner's token.

The owner's token. It is derived from a private file, so any of their processes can print the link.
"""

import hmac
import json
import os
import secrets
from dataclasses import replace
from pathlib import Path

from starlette.requests import Request

from mossbook import operations
from mossbook.core.errors import InvalidInput, StoreError
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest
from mossbook.core.space import Space
from mossbook.mcp.service import Service
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.web.addresses import ListenAddress
from mossbook.web.middleware import RateLimit, Refused, log
from mossbook.workspace.project import Project, find_project
from mossbook.workspace.settings import Settings
from mossbook.workspace.spaces import space_name
from mossbook.workspace.workspace import Workspace

OWNER_PREFIX = "mbo_"

_FILE = "web.key"
_KEY_BYTES = 32

SPACE_HEADER = "X-Mossbook-Space"
PROJECT_HEADER = "X-Mossbook-Project"
PLACE_HEADER = "X-Mossbook-Place"

NO_DATABASE = (
    "The server cannot read its database, so nothing was changed. Try again shortly; its log has the cause."
)

_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="mossbook"'}
_TOKEN_CHARACTERS = 200
_ALIASES = 10


def owner_token(settings: Settings) -> str:
    """Each store has its own, so that a link never signs in to another store that holds the port."""
    key = _machine_key(Path(settings.state_folder).expanduser() / _FILE)
    return OWNER_PREFIX + signed(key, _key_place(settings.store))


def store_tag(settings: Settings) -> str:
    """Tells stores apart. It is no secret, so a URL's password has no part in it."""
    place = _key_place(settings.store)
    return digest(place.rpartition("@")[2].partition("?")[0] if "://" in place else place)[:8]


def sign_in_link(settings: Settings) -> str:
    return f"{settings.base_url}/sign-in?token={owner_token(settings)}"


def proof(settings: Settings, challenge: str) -> str:
    return signed(owner_token(settings), f"proof {challenge}")


def signed(key: str, purpose: str) -> str:
    return hmac.new(_bytes(key), _bytes(purpose), "sha256").hexdigest()[:40]


def same(one: str, other: str) -> bool:
    return hmac.compare_digest(_bytes(one), _bytes(other))


def _key_place(store: str) -> str:
    return store if "://" in store else os.path.normcase(Path(store).expanduser().resolve())


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _machine_key(path: Path) -> str:
    """Read on every use, so that deleting the file signs every browser out at once."""
    try:
        if not path.exists():
            _create(path)
        key = path.read_bytes().strip()
    except OSError as error:
        raise StoreError(
            f"Cannot keep the sign-in key in {path}: {error.strerror}. Change the setting `state_folder`."
        ) from None
    if len(key) < 2 * _KEY_BYTES:
        raise StoreError(f"The sign-in key in {path} is damaged. Delete that file, and sign in again.")
    return key.hex()


def _create(path: Path) -> None:
    """Of several processes that start together, the first wins, and none sees half a key."""
    draft = private_folder(path.parent) / f".{_FILE}.{secrets.token_hex(6)}"
    write_atomically(draft, secrets.token_hex(_KEY_BYTES).encode())
    try:
        os.link(draft, path)
    except OSError:  # another process won, or the file system has no hard links
        if not path.exists():
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class NoToken(Refused):
    """Its message is for programs. A person is shown the form, which says what to do."""


class Site:
    def __init__(
        self, service: Service, settings: Settings, address: ListenAddress, *, scratch: bool = False
    ) -> None:
        """A `scratch` store is gone when the server stops, so its cookie does not last."""
        self.service, self.address, self.scratch = service, address, scratch
        self.settings = replace(settings, base_url=address.base_url)
        self._rate = RateLimit(settings.requests_per_minute)

    def admit(self, request: Request, token: str | None, origin: str) -> Workspace:
        """The workspace that acts as this token, in the space that the request names."""
        workspace = self._holder(token)
        request.state.token = workspace.grant.id if workspace.grant else "owner"
        if workspace.grant:
            self._rate.spend(workspace.grant.id, workspace.now())
        settings = replace(workspace.settings, base_url=self.address.base_url)
        workspace = replace(workspace, origin=origin, settings=settings, place=_place(request))
        home = _named_home(request)
        if not home:
            return workspace
        workspace = moved(workspace, home)
        is_reported = request.scope["path"].startswith("/member")  # to Mossbook on that machine
        if workspace.grant and workspace.grant.spaces and not is_reported:
            workspace.spaces().require_covered()
        return workspace

    def _holder(self, token: str | None) -> Workspace:
        if not token:
            raise NoToken(401, "A token is needed. Send it as `Authorization: Bearer TOKEN`.", _CHALLENGE)
        if token.startswith(OWNER_PREFIX):
            return self._owner(token)
        try:
            if len(token) <= _TOKEN_CHARACTERS and (
                found := operations.admin.authenticate(self.service.workspace(), token)
            ):
                return found
        except StoreError as error:  # it names the database, and this caller is not known yet
            log.warning(str(error))
            raise Refused(503, NO_DATABASE) from None
        raise Refused(401, "That token is unknown, expired or revoked. Ask for a new one.", _CHALLENGE)

    def _owner(self, token: str) -> Workspace:
        if not self.address.is_loopback:
            reason = "A shared server does not take the owner's token. Make one with `mossbook token create`."
        elif same(token, owner_token(self.settings)):
            return self.service.workspace()
        else:
            reason = (
                "That token is for another store, or is out of date. `mossbook web` prints the right one."
            )
        raise Refused(401, reason, _CHALLENGE)


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def moved(workspace: Workspace, home: str | Project) -> Workspace:
    """In another space, with that space's checkout and bank rather than those where the server started."""
    there = replace(workspace, home=home, project=None)
    spaces = there.spaces()
    if spaces.current_name == workspace.spaces().current_name:
        return workspace
    project = None if workspace.grant or not spaces.current else checkout_of(spaces.current)
    nowhere = Path(workspace.settings.state_folder).expanduser()
    return replace(there, project=project, folder=project.root if project else nowhere)


def checkout_of(space: Space) -> Project | None:
    """Its repository on this machine, if that is still where it was last seen."""
    places = [Path(each.removeprefix("git:")) for each in space.aliases if each.startswith("git:")]
    found = (find_project(each.parent) for each in reversed(places) if os.path.isdir(each))  # noqa: PTH112
    return next((each for each in found if each and each.aliases[-1] in space.aliases), None)


def _named_home(request: Request) -> str | Project | None:
    if name := request.query_params.get("space") or _header(request, SPACE_HEADER):
        return space_name(name)
    described = _header(request, PROJECT_HEADER)
    return _project(described) if described else None


def _place(request: Request) -> tuple[str, str | None]:
    """Only labels for the caller's checkpoints. Nothing on this machine is opened by them."""
    given = values.mapping(_header(request, PLACE_HEADER), PLACE_HEADER)
    worktree, branch = (
        redact(values.text(given.get(each) or "", each))[0] for each in ("worktree", "branch")
    )
    return worktree, branch or None


def _header(request: Request, name: str) -> str:
    return request.headers.get(name, "").encode("latin-1").decode(errors="replace")


def _project(described: str) -> Project:
    try:
        given = values.mapping(json.loads(described), PROJECT_HEADER)
    except (ValueError, RecursionError):
        raise InvalidInput(f"{PROJECT_HEADER} must be a JSON object with `name` and `aliases`.") from None
    aliases = values.labels(given.get("aliases"), f"{PROJECT_HEADER}'s aliases")
    if not 0 < len(aliases) <= _ALIASES or not all(each.startswith(("remote:", "git:")) for each in aliases):
        raise InvalidInput(f"{PROJECT_HEADER} needs 1 to {_ALIASES} aliases, each `remote:...` or `git:...`.")
    return Project(Path(), space_name(given.get("name")), tuple(redact(each)[0] for each in aliases), None)
