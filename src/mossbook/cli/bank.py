"""`mossbook bank`."""

import click


@click.group("bank")
def bank_command() -> None:
    pass
