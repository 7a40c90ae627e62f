"""Commands for spaces."""

import click

from mossbook.cli.output import printed_json, remark, report, table
from mossbook.cli.shared import TEXT, book, common_options


@click.group("space")
def space_command() -> None:
    """List, rename and merge spaces."""


@space_command.command("list")
@common_options
def list_spaces() -> None:
    """List the spaces, and mark the current one."""
    spaces = book().spaces()
    if not printed_json(spaces) and spaces:
        rows = (
            [each.name + " *" * each.current, f"{each.memories:,}", "\n".join(each.aliases)]
            for each in spaces
        )
        table(["space", "memories", "known by"], rows)
    if not any(each.current for each in spaces):
        remark(f"The current space, {book().space}, has nothing in it yet.")


@space_command.command()
@click.argument("name", type=TEXT)
@click.argument("new_name", type=TEXT)
@common_options
def rename(name: str, new_name: str) -> None:
    """Rename a space. Its old name keeps working."""
    report(book().rename_space(name, new_name), f"Renamed {name} to {new_name}.")


@space_command.command()
@click.argument("name", type=TEXT)
@click.argument("into", type=TEXT)
@common_options
def merge(name: str, into: str) -> None:
    """Make one space part of another."""
    change = book().merge_spaces(name, into)
    report(change, f"Merged {name} into {into}. `mossbook undo {change.id}` parts them.")
