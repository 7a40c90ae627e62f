"""Commands that move memories in and out."""

import os
import sys
from pathlib import Path

import click

from mossbook.cli.output import progress_bar, remark, report
from mossbook.cli.shared import TEXT, book, common_options, store_options
from mossbook.text.display import counted


@click.command("export")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A new file to write.")
@click.option("--only", type=TEXT, multiple=True, metavar="SPACE", help="Only this space. May be repeated.")
@store_options
def export_command(output: Path | None, only: tuple[str, ...]) -> None:
    """Write every space, with its history, as JSON Lines."""
    source = book()
    with progress_bar("Exporting") as progress:
        if output is None:
            count = source.export_to(
                sys.stdout, only=only, progress=None if sys.stdout.isatty() else progress
            )
            sys.stdout.flush()
        else:
            if output.exists():
                raise click.ClickException(f"{output} exists already. Name a new file.")
            with open(
                output, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as file:
                count = source.export_to(file, only=only, progress=progress)
    remark(f"Exported {counted(count, 'memory')}.")


@click.command("import")
@click.argument("path", type=click.Path(allow_dash=True))
@common_options
def import_command(path: str) -> None:
    """Import a file written by `mossbook export`.

    Importing it again adds nothing. With -, standard input is read. The exit status is 1 when some of it
    could not be read; the rest is still imported.
    """
    with progress_bar("Importing") as progress:
        done = book().import_from(sys.stdin.buffer if path == "-" else path, progress=progress)
    lines = [f"Added {counted(done.added, 'memory')} and {counted(done.updated, 'later version')}."]
    lines += [f"Skipped {count:,}: {why}." for why, count in done.skipped.items()]
    lines += [f"`mossbook undo {done.group}` takes it back."] if done.group else []
    report(done, "\n".join(lines))
    remark(*done.notices, *done.problems)
    if done.problems:
        sys.exit(1)
