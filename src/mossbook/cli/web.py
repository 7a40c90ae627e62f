"""`mossbook web`."""

import errno
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from mossbook.cli import shared
from mossbook.cli.output import remark, say
from mossbook.web import addresses

if TYPE_CHECKING:
    from mossbook.workspace.settings import Settings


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
        from mossbook.mcp.service import Service
        from mossbook.web.logs import log_as_json
        from mossbook.web.server import serve
        from mossbook.web.site import Site

        port = listener.getsockname()[1]
        address = addresses.address_for(settings.base_url, bind, port, allowed_hosts)
        # Each request says who acts. What is left is the daily tidy-up, which no person does.
        service = Service(lambda: shared.open_for(settings, patient=False, origin="agent"))
        site = Site(service, settings, address)
        service.workspace()  # a store that cannot be opened is named now, not at the first request
        if address.is_loopback:
            remark("Open this link to sign in. Ctrl-C stops the server.")
            _print_link(settings, port)
        log_as_json(requests=address.is_shared if log is None else log)
        return serve(site, listener)


def _print_link(settings: "Settings", port: int) -> None:
    from mossbook.web.keys import sign_in_link

    address = addresses.address_for(settings.base_url, addresses.LOOPBACK, port)
    say(sign_in_link(replace(settings, base_url=address.base_url)))


def _explain_refusal(error: OSError, settings: "Settings", bind: str, port: int) -> None:
    from mossbook.web.holder import holder_of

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
