"""`mossbook knowledge`."""

import click


@click.group("knowledge")
def knowledge_command() -> None:
    pass
