"""Making, listing, revoking and checking tokens. Only a digest of each secret is stored."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass, replace
from datetime import datetime

from mossbook.access.confinement import ConfinedStore
from mossbook.core.clock import local
from mossbook.core.errors import Forbidden, InvalidInput, NotFound, shown
from mossbook.core.ids import new_id
from mossbook.core.plain import Plain, plain
from mossbook.core.records import WHOLE_STORE, Record, RecordKind
from mossbook.core.space import GLOBAL, ROLES, Grant
from mossbook.store.protocol import Reader, Writer
from mossbook.store.trips import glance, together
from mossbook.text import values
from mossbook.text.dates import parse_moment
from mossbook.workspace.spaces import EVERY_SPACE, Spaces, space_name
from mossbook.workspace.workspace import Workspace

_SECRET = re.compile(r"mbk_([a-z2-7]{12})[0-9a-f]{48}")
_NAME = re.compile(r"\w[\w.@ -]{0,99}")


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessToken(Plain):
    id: str
    name: str
    principal: str  # whose `global` it reaches
    role: str
    spaces: list[str]  # names, or `*`
    created_at: datetime
    expires: datetime | None
    revoked_at: datetime | None

    def is_valid(self, now: datetime) -> bool:
        return self.revoked_at is None and (self.expires is None or self.expires > now)


def create(
    workspace: Workspace,
    name: object,
    *,
    spaces: object,
    role: object = "write",
    principal: object = None,
    expires: object = None,
) -> tuple[AccessToken, str]:
    """The token and its secret, which cannot be shown again. Spaces that do not exist yet are made."""
    _require_owner(workspace)
    now, token_id = workspace.now(), new_id("tok")
    secret = f"mbk_{token_id.removeprefix('tok_')}{secrets.token_hex(24)}"
    names = _space_names(spaces)
    ends = local(parse_moment(expires, "expires", now=now), now.tzinfo) if expires else None
    if ends and ends <= now:
        raise InvalidInput(
            f'expires is in the past ({ends.date()}). Give a later date, such as "in 90 days".'
        )
    value = {
        "name": _name(name, "name"),
        "person": _name(principal or name, "principal"),
        "role": values.choice(role, "role", ROLES),
        "expires": plain(ends),
        "created_at": plain(now),
        "revoked_at": None,
        "digest": _digest(secret),
    }
    with workspace.writing() as (writer, known):
        tokens = [_token(each, known) for each in writer.records([WHOLE_STORE], RecordKind.TOKEN)]
        if any(each.name == value["name"] and each.is_valid(now) for each in tokens):
            raise InvalidInput(
                f"There is already a token {value['name']!r}. Revoke it, or choose another name."
            )
        ids = None if names is None else [known.ensure(writer, each).id for each in names]
        record = Record(
            space_id=WHOLE_STORE,
            kind=RecordKind.TOKEN,
            key=token_id,
            value={**value, "spaces": ids},
            updated_at=now,
        )
        writer.put_record(record)
        return _token(record, known), secret


def listed(workspace: Workspace) -> list[AccessToken]:
    _require_owner(workspace)
    with workspace.reading() as (reader, known):
        tokens = [_token(each, known) for each in reader.records([WHOLE_STORE], RecordKind.TOKEN)]
    return sorted(tokens, key=lambda token: (token.created_at, token.name))


def revoke(workspace: Workspace, name_or_id: str) -> AccessToken:
    """It stops working at once, on every server."""
    _require_owner(workspace)
    now = workspace.now()
    with workspace.writing() as (writer, known):
        records = list(writer.records([WHOLE_STORE], RecordKind.TOKEN))
        named = [each for each in records if name_or_id in (each.key, each.value["name"])]
        if not named:
            raise NotFound(f"There is no token {shown(name_or_id[:20])}. `mossbook token list` names them.")
        record = max(named, key=lambda each: _token(each, known).is_valid(now))
        revoked_at = record.value["revoked_at"] or plain(now)
        record = replace(record, value={**record.value, "revoked_at": revoked_at}, updated_at=now)
        writer.put_record(record)
        return _token(record, known)


def authenticate(workspace: Workspace, secret: str) -> Workspace | None:
    """The workspace as this token's holder sees it; None for a token that is unknown, revoked or expired."""
    if not (match := _SECRET.fullmatch(secret)):
        return None

    def read_record() -> Record | None:
        with workspace.store.reading() as reader:
            return reader.record([WHOLE_STORE], RecordKind.TOKEN, f"tok_{match[1]}")

    record, known = glance(lambda: together(read_record, workspace.spaces))
    if not record or not hmac.compare_digest(record.value["digest"], _digest(secret)):
        return None
    token, ids = _token(record, known), record.value["spaces"]
    if not token.is_valid(workspace.now()):
        return None
    grant = Grant(token.id, token.name, token.role, None if ids is None else tuple(ids))
    home = workspace.home if ids is None else token.spaces[0]
    # The server's own checkout and bank are nothing to do with the holder.
    return replace(
        workspace,
        store=ConfinedStore(workspace.store, token.principal, grant),
        grant=grant,
        principal=token.principal,
        home=home,
        project=None,
        bank_indexes=None,
    )


def carry_over(reader: Reader, writer: Writer, spaces: Spaces) -> None:
    """Copy every token to another store, with the spaces that it names, by id: a name could widen it."""
    known = {each.id: each for each in reader.spaces()}
    for record in reader.records([WHOLE_STORE], RecordKind.TOKEN):
        for space_id in record.value["spaces"] or ():
            if space_id not in spaces.reachable:
                spaces.admit(writer, replace(known[space_id], merged_into=None))
        writer.put_record(record)


def _require_owner(workspace: Workspace) -> None:
    if workspace.grant:
        raise Forbidden("Tokens are managed where the store itself can be reached, with `mossbook token`.")


def _name(value: object, what: str) -> str:
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise InvalidInput(
            f"The {what} must be up to 100 letters, digits, spaces or . @ - _, not {shown(value)}."
        )
    return value.strip()


def _space_names(spaces: object) -> list[str] | None:
    names = values.labels(spaces, "spaces")
    if EVERY_SPACE in names:
        return None
    projects = [name for name in map(space_name, names) if name != GLOBAL]
    if not projects:
        raise InvalidInput(
            "Name the spaces that the token may use, or * for all. `global` is always included."
        )
    return projects


def _token(record: Record, known: Spaces) -> AccessToken:
    value = record.value
    times = {
        name: value[name] and parse_moment(value[name], name)
        for name in ("created_at", "expires", "revoked_at")
    }
    names = (
        [EVERY_SPACE] if value["spaces"] is None else [known.root_of(each).name for each in value["spaces"]]
    )
    return AccessToken(
        id=record.key,
        name=value["name"],
        principal=value["person"],
        role=value["role"],
        spaces=names,
        **times,
    )


def _digest(secret: str) -> str:
    """The secret is long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()
