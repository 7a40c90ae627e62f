"""The server's address, and what to say when it fails.

No message holds the password. The driver's exceptions carry the connection's parameters, so ours are raised
outside the `except` block and are never chained to them.
"""

import os
import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from mossbook.core.errors import StoreError

BUSY = "is locked by another process. Try again, or stop the process that holds it."

# A silent server is noticed in half a minute, rather than in the system's two hours.
_DEFAULTS = {
    "application_name": "mossbook",
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_CONNECT_SECONDS = "5"
_PORTS = re.compile(r"[0-9,]*")

# A failure to connect has no code, only its text.
_REFUSALS = {
    "password authentication failed": "refused the password. Check the user and the password",
    "no password supplied": "needs a password. Give it in the URL, in PGPASSWORD or in ~/.pgpass",
    "SASL authentication failed": "refused the password. Check the user and the password",
    "no such database": "has no such database. Add it to the pooler's settings, or correct the URL",
    "no more connections": "has no connection to spare. Try again, or raise the pooler's max_client_conn",
    "pg_hba.conf": "does not admit this client. Ask its administrator to allow it in pg_hba.conf",
    'FATAL:  database "': "has no such database. Create it with `createdb`, or correct the URL",
    'FATAL:  role "': "does not admit this user. Create it with `createuser`, or correct the URL",
    "the database system is": "is starting or stopping. Try again in a moment",
    "too many": "has no connection to spare. Try again, or raise max_connections",
    "connection slots": "has no connection to spare. Try again, or raise max_connections",
}
_UNREACHABLE = "cannot be reached. Check that PostgreSQL is running, and the URL's host, port and options"
_EXPLANATIONS: dict[type[Exception], str] = {
    errors.LockNotAvailable: BUSY,
    errors.DeadlockDetected: BUSY,
    errors.ReadOnlySqlTransaction: "is read-only. Connect to the primary server, as a user who may write.",
    errors.DiskFull: "cannot grow: the server's disk is full. Free some space and try again.",
}


class Address:
    def __init__(self, url: str) -> None:
        given = _parsed(url)
        timeout = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
        self.parameters: dict[str, Any] = {
            **_DEFAULTS,
            "connect_timeout": timeout,
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
        }
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.shown = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"

    def connect(self) -> psycopg.Connection[Any]:
        try:
            return psycopg.connect(**self.parameters)
        except (psycopg.Error, UnicodeError) as error:
            said = str(error)
        advice = next((advice for sign, advice in _REFUSALS.items() if sign in said), _UNREACHABLE)
        raise StoreError(f"The server of {self.shown} {advice}. ({_first_line(said)})")

    def failure(self, problem: str) -> StoreError:
        return StoreError(f"The store {self.shown} {problem}")

    def explain(self, error: psycopg.Error | UnicodeError, *, is_lost: bool) -> StoreError:
        if is_lost:
            return self.failure("lost its connection. Try again; Mossbook reconnects by itself.")
        said = _first_line(str(error))  # later lines may quote a memory
        if isinstance(error, errors.InsufficientPrivilege):
            return self.failure(f"refused this user: {said}. Ask its administrator to grant that.")
        return self.failure(_EXPLANATIONS.get(type(error), f"failed: {said}. Run `mossbook doctor`."))


def _parsed(url: str) -> dict[str, Any]:
    """A stray `@` or `/` in a password would make part of it the host or database, which messages name."""
    before, at, after = url.partition("://")[2].partition("@")
    if not (at and ("/" in before or "@" in after)):
        with suppress(psycopg.Error, UnicodeError):
            given = conninfo_to_dict(url)
            if _PORTS.fullmatch(str(given.get("port", ""))):
                return given
    raise StoreError(
        "The store's URL is malformed, or has an option that PostgreSQL does not know. Write it as "
        "postgresql://user:password@host:5432/database, with %40 for @, %2F for /, %20 for a space "
        "and %25 for % in any part."
    )


def _first_line(text: str) -> str:
    return " ".join(text.partition("\n")[0].split())[:300]
