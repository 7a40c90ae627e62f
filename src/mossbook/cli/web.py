"""`mossbook web`."""

import click


@click.command("web")
def web_command() -> None:
    pass
