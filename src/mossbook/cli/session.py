"""`mossbook session`."""

import click


@click.group("session")
def session_command() -> None:
    pass
