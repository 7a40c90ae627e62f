"""Commands that run a server."""

import errno
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mossbook.cli import shared
from mossbook.cli.output import remark, say
from mossbook.core.errors import MossbookError
from mossbook.web import addresses

if TYPE_CHECKING:
    from mossbook.mcp.projects import Locator
    from mossbook.mcp.service import Service
    from mossbook.workspace.settings import Settings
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
    from mossbook.core.workers import Caches, share_one_heap
    from mossbook.hosts import HOSTS
    from mossbook.mcp.projects import Locator
    from mossbook.workspace.environment import drop_references
    from mossbook.workspace.settings import load_any_settings

    _build_messages_on_first_use()
    share_one_heap()
    Caches.keep_small()
    drop_references()
    chosen = {**shared.chosen(), "server": server}

    def hooked(handle: str) -> list[str]:
        from mossbook.hooks.bookmarks import Bookmarks

        return Bookmarks(load_any_settings(chosen)).folders_of(handle)

    variables = filter(None, (host.server.project_variable for host in HOSTS.values()))
    locator = Locator(lambda: load_any_settings(chosen), hooked, variables)
    if server or _is_member(chosen):
        from mossbook.team.relay import serve_relay

        with _model_at_work(lambda: load_any_settings(chosen), None, tools):
            serve_relay(
                lambda: load_any_settings(chosen), locator, tools, partial(_answering_hooks, tools=tools)
            )
    else:
        _serve_store(chosen, locator, tools)


def _build_messages_on_first_use() -> None:
    """The SDK defines hundreds, and building the validators of all is a quarter of a server's start."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True


def _model_at_work(
    load: Callable[[], "Settings"], service: "Service | None", tools: str = "memory"
) -> AbstractContextManager[None]:
    from mossbook.hooks.background import model_at_work

    return model_at_work(load, service) if tools == "memory" else nullcontext()


def _answering_hooks(service: "Service", tools: str = "memory") -> AbstractContextManager[None]:
    from mossbook.hooks.listener import answering_hooks

    return answering_hooks(service) if tools == "memory" else nullcontext()


def _is_member(chosen: dict[str, Any]) -> bool:
    from mossbook.workspace.settings import load_any_settings

    try:
        return bool(load_any_settings(chosen).server)
    except MossbookError:  # every tool call reports it
        return False


def _serve_store(chosen: dict[str, Any], locator: "Locator", tools: str) -> None:
    from mossbook.mcp.server import build_server, serve_stdio
    from mossbook.mcp.service import Service
    from mossbook.web.stdio_pages import pages_alongside
    from mossbook.workspace.settings import load_settings

    def open_workspace() -> "Workspace":
        folder = locator.start or Path.home()
        opened = shared.open_for(load_settings(chosen), may_download=False, origin="agent", folder=folder)
        return opened.at(locator.start)

    service = Service(open_workspace, tends=tools == "memory")
    load = partial(load_settings, chosen)
    with (
        pages_alongside(service, load),
        _model_at_work(load, service, tools),
        _answering_hooks(service, tools),
    ):
        serve_stdio(build_server(service, tools), service, locator, tools)


@click.command("web")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Default: that of `base_url`, 8010. 0 picks one.",
)
@click.option("--host", metavar="ADDRESS", help="The address to listen on. Default: 127.0.0.1.")
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name by which others call the server. Needed beyond loopback; may be repeated.",
)
@click.option("--log/--no-log", default=None, help="Log each request as JSON. Default: when shared.")
@click.option("--link", is_flag=True, help="Only print the sign-in link.")
@shared.store_options
def web_command(
    port: int | None, host: str | None, allowed_hosts: tuple[str, ...], log: bool | None, link: bool
) -> None:
    """Serve the pages, the JSON API and /mcp, and print a link that signs you in.

    While it runs, it also does what `garden run` does, once a day.
    """
    settings = shared.settings()
    bind = host or addresses.local_bind(settings.base_url)
    addresses.host_names(bind, allowed_hosts)
    if port is None:
        port = addresses.local_port(settings.base_url) or addresses.DEFAULT_PORT
    if link:
        return _print_link(settings, port)
    try:
        listener = addresses.listen(bind, port)
    except OSError as error:
        return _explain_refusal(error, settings, bind, port)
    with listener:
        _build_messages_on_first_use()
        from mossbook.mcp.service import Service
        from mossbook.web.auth import Site
        from mossbook.web.middleware import log_as_json
        from mossbook.web.server import serve
        from mossbook.workspace.settings import load_settings

        port = listener.getsockname()[1]
        address = addresses.address_for(settings.base_url, bind, port, allowed_hosts)
        # Each request says who acts. What is left is the daily tidy-up, which no person does.
        service = Service(
            lambda: replace(shared.open_for(settings, may_download=False, origin="agent"), is_server=True)
        )
        site = Site(service, settings, address)
        service.workspace()  # a store that cannot be opened is named now, not at the first request
        if address.is_loopback:
            remark("Open this link to sign in. Ctrl-C stops the server.")
            _print_link(settings, port)
        log_as_json(requests=address.is_shared if log is None else log)
        with _model_at_work(partial(load_settings, shared.chosen()), service), _answering_hooks(service):
            return serve(site, listener)


def _print_link(settings: "Settings", port: int) -> None:
    from mossbook.web.auth import sign_in_link

    address = addresses.address_for(settings.base_url, addresses.LOOPBACK, port)
    say(sign_in_link(replace(settings, base_url=address.base_url)))


def _explain_refusal(error: OSError, settings: "Settings", bind: str, port: int) -> None:
    from mossbook.web.server import holder_of

    if error.errno != errno.EADDRINUSE or not addresses.is_loopback(bind):
        raise click.ClickException(
            f"Cannot listen on {bind}:{port}: {error.strerror}. Change --host or --port."
        )
    holder = holder_of(bind, port, settings)
    if holder != "this store":
        who = "Mossbook serving another store" if holder == "another store" else holder
        raise click.ClickException(
            f"Port {port} is held by {who}. Choose another with --port, "
            "and put it in the setting `base_url` so that citations lead there."
        )
    remark(f"Another Mossbook process already serves this store on port {port}. Open this link to sign in.")
    _print_link(settings, port)


COMMANDS = [mcp_command, web_command]
