"""Who holds a port that we wanted."""

import json
import secrets
from http.client import HTTPConnection, HTTPException
from typing import Literal

from mossbook.web import keys
from mossbook.workspace.settings import Settings

Holder = Literal["this store", "another store", "another program"]


def holder_of(bind: str, port: int, settings: Settings) -> Holder:
    """The holder may be anyone's program, so it is sent a challenge and never the token."""
    challenge = secrets.token_hex(16)
    connection = HTTPConnection(bind, port, timeout=5)
    try:
        connection.request("GET", f"/healthz?challenge={challenge}")
        answer = json.loads(connection.getresponse().read(500))
    except (OSError, HTTPException, ValueError):
        return "another program"
    finally:
        connection.close()
    if not isinstance(answer, dict) or "proof" not in answer:
        return "another program"
    return "this store" if answer["proof"] == keys.proof(settings, challenge) else "another store"
