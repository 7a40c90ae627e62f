"""The command line on a machine whose memory is on a team's server."""

import os
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mossbook.cli import shared
from mossbook.core.errors import InvalidInput
from mossbook.core.files import decode
from mossbook.workspace.settings import Settings, checked_settings, load_any_settings

_TOKEN_BYTES = 4096


def ask_server(method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | None:
    """None on a machine that has a store of its own."""
    settings = load_any_settings(shared.chosen())
    if not settings.server:
        return None
    from mossbook.remote.client import Connection

    with closing(Connection(settings, Path.cwd())) as connection:
        connection.admitted()
        return connection.ask(method, path, body)


def joining(server: str, allow_http: bool, *, yes: bool) -> Settings:
    """The settings with a token for this server. One that is given beats the one that was saved."""
    settings = load_any_settings({"server": server, "allow_http": allow_http or None})
    is_at_terminal = sys.stdin is not None and sys.stdin.isatty()
    if os.environ.get("MOSSBOOK_TOKEN") or (yes and is_at_terminal and settings.token):
        return settings
    if given := _given_token(is_needed=not settings.token):
        return replace(settings, **checked_settings({"token": given}, "what was given"))
    if not settings.token:
        raise InvalidInput("No token was given. Type it, pipe it in, or put it in MOSSBOOK_TOKEN.")
    return settings


def _given_token(*, is_needed: bool) -> str:
    if sys.stdin is None:
        return ""
    if not sys.stdin.isatty():
        line = sys.stdin.buffer.readline(_TOKEN_BYTES)
        # A line of UTF-16, as PowerShell writes it, ends one byte after its line feed.
        return decode(line + b"\0" * line.endswith(b"\0\n"), "The token").strip()
    label = "Token" if is_needed else "Token (Enter keeps the saved one)"
    return str(click.prompt(label, default="", show_default=False, hide_input=True, err=True)).strip()
