"""`mossbook hook`."""

import click


@click.group("hook")
def hook_command() -> None:
    pass
