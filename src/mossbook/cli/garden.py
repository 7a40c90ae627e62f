"""`mossbook garden`."""

import click


@click.group("garden")
def garden_command() -> None:
    pass
