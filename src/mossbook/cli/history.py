"""Commands for the journal and for spaces."""

import click

from mossbook import operations
from mossbook.book import call
from mossbook.cli.output import local, printed_json, remark, report, table
from mossbook.cli.shared import TEXT, book, common_options, confirm, id_argument, workspace
from mossbook.core.history import Change
from mossbook.text.display import counted, one_line


@click.command("log")
@click.option("--since", metavar="DATE", help="Only changes from then on, such as 2025-03-01 or 7d.")
@click.option("--limit", "-n", default=20, show_default=True, help="The most changes to show.")
@click.option("--before", metavar="CHANGE", help="Only changes before this one.")
@common_options
def log_command(since: str | None, limit: int, before: str | None) -> None:
    """List changes, newest first."""
    changes = book().audit(since, limit=limit, before=before)
    if not printed_json(changes) and changes:
        sources = operations.memories.sources_of(workspace(), changes)
        rows = (
            [each.id, local(each.at), each.by, each.operation, _subject(each, sources.get(each.group or ""))]
            for each in changes
        )
        table(["change", "when", "by", "what", "to"], rows)
    if not changes:
        remark("No changes.")
    elif book().audit(since, limit=1, before=changes[-1].id):
        remark(f"For older ones, add --before {changes[-1].id}.")


@click.command("undo")
@id_argument("change", required=False)
@common_options
def undo_command(change: str | None) -> None:
    """Undo a change, or a whole import by its group id.

    Without CHANGE, the latest is shown and you are asked. An undo can itself be undone.
    """
    if change is None:
        latest = book().audit(limit=1)
        if not latest:
            raise click.ClickException("There is no change to undo in this space.")
        change = latest[0].group or latest[0].id
        what = f"{latest[0].operation} of {_subject(latest[0])}"
        question = f"Undo {change}, {'which ends with the ' * bool(latest[0].group)}{what}?"
        confirm(question, unasked=f"run `mossbook undo {change}`")
    undone, notices = call(book(), operations.calls.undo, change)
    remark(*notices)
    report(undone, f"Undid {undone.undoes}. `mossbook undo {undone.group or undone.id}` redoes it.")


def _subject(change: Change, source: str | None = None) -> str:
    ids = change.memory_ids
    spaces = [f"space {edit.before.name}" for edit in change.space_edits]
    subject = ", ".join(spaces or ids) if len(ids) < 3 else counted(len(ids), "memory")
    notes = filter(
        None, [change.reason and one_line(change.reason, 100), source and one_line(source), change.group]
    )
    return subject + "".join(f" ({note})" for note in notes)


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


COMMANDS = [log_command, undo_command, space_command]
