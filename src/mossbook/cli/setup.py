"""`mossbook setup`."""

import click


@click.group("setup")
def setup_command() -> None:
    pass
