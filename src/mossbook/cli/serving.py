"""Commands that run a server."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mossbook.cli import shared

if TYPE_CHECKING:
    from mossbook.workspace.workspace import Workspace


@click.command("mcp")
@click.option(
    "--tools",
    type=click.Choice(["memory", "refine"]),
    default="memory",
    help="refine offers only tools that read and propose, for an agent that plans a tidy-up.",
)
@shared.store_options
def mcp_command(tools: str) -> None:
    """Serve MCP on standard input and output, for an agent host."""
    from mossbook.mcp.server import serve_stdio
    from mossbook.mcp.service import Service

    chosen = shared.chosen()

    def open_workspace() -> "Workspace":
        from mossbook.workspace.settings import load_settings

        project = os.environ.get("CLAUDE_PROJECT_DIR")
        folder = Path(project) if project else None
        return shared.open_for(load_settings(chosen), patient=False, origin="agent", folder=folder)

    serve_stdio(Service(open_workspace, tends=tools == "memory"), tools)
