"""Commands that run a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mossbook.cli import shared
from mossbook.core.errors import MossbookError

if TYPE_CHECKING:
    from mossbook.mcp.projects import Locator
    from mossbook.workspace.workspace import Workspace


@click.command("mcp")
@click.option(
    "--tools",
    type=click.Choice(["memory", "refine"]),
    default="memory",
    help="refine offers only tools that read and propose, for an agent that plans a tidy-up.",
)
@click.option("--server", metavar="URL", help="Relay to a team's server, with the token that `setup` saved.")
@shared.store_options
def mcp_command(tools: str, server: str | None) -> None:
    """Serve MCP on standard input and output, for an agent host."""
    from mossbook.hosts.catalogue import HOSTS
    from mossbook.mcp.projects import Locator
    from mossbook.workspace.settings import load_any_settings

    chosen = {**shared.chosen(), "server": server}

    def hooked(handle: str) -> list[str]:
        from mossbook.hosts.hooks.bookmarks import Bookmarks

        return Bookmarks(load_any_settings(chosen)).folders_of(handle)

    variables = filter(None, (host.server.project_variable for host in HOSTS.values()))
    locator = Locator(lambda: load_any_settings(chosen), hooked, variables)
    if server or _is_member(chosen):
        from mossbook.hosts.team.relay import serve_relay

        serve_relay(lambda: load_any_settings(chosen), locator, tools)
    else:
        _serve_store(chosen, locator, tools)


def _is_member(chosen: dict[str, Any]) -> bool:
    from mossbook.workspace.settings import load_any_settings

    try:
        return bool(load_any_settings(chosen).server)
    except MossbookError:  # every tool call reports it
        return False


def _serve_store(chosen: dict[str, Any], locator: "Locator", tools: str) -> None:
    from mossbook.mcp.server import build_server, serve_stdio
    from mossbook.mcp.service import Service
    from mossbook.web.alongside import pages_alongside
    from mossbook.workspace.settings import load_settings

    def open_workspace() -> "Workspace":
        folder = locator.start or Path.home()
        opened = shared.open_for(load_settings(chosen), patient=False, origin="agent", folder=folder)
        return opened.at(locator.start)

    service = Service(open_workspace, tends=tools == "memory")
    with pages_alongside(service, lambda: load_settings(chosen)):
        serve_stdio(build_server(service, tools), service, locator, tools)
