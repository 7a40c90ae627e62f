"""Commands that move memories in and out."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from mossbook import operations
from mossbook.cli.output import printed_json, progress_bar, remark, say
from mossbook.cli.shared import TEXT, book, common_options, settings, store_options, wants_json, workspace
from mossbook.text.display import counted

if TYPE_CHECKING:
    from mossbook.operations.admin import ImportReport


_LEFT = (
    "Keywords find all of it. `mossbook mcp` and `mossbook web` embed the rest while they run, newest first, "
    "and each search does a little. To finish it now, import it again."
)


@click.command("export")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A new file to write.")
@click.option("--only", type=TEXT, multiple=True, metavar="SPACE", help="Only this space. May be repeated.")
@store_options
def export_command(output: Path | None, only: tuple[str, ...]) -> None:
    """Write every space, with its history, as JSON Lines.

    From a damaged store it writes all that can be read, names what cannot, and ends with status 1.
    """
    with (
        progress_bar("Exporting") as progress,
        _new_file(output) if output else nullcontext(sys.stdout) as file,
    ):
        exported = operations.admin.export_readable(
            settings(), workspace, file, only, None if file.isatty() else progress
        )
        file.flush()
    if exported.memories is None:
        remark(*exported.losses)
        sys.exit(1)
    remark(f"Exported {counted(exported.memories, 'memory')}.")


@contextmanager
def _new_file(path: Path) -> Iterator[TextIO]:
    """Private, on disk when the block ends, and gone if it fails."""
    try:
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        raise click.ClickException(f"{path} exists already. Name a new file.") from None
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}. Check its folder.") from None
    try:
        with path.open("w", encoding="utf-8") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink()
        raise


@click.command("import")
@click.argument("path", type=click.Path(allow_dash=True))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and store nothing.")
@click.option("--format", metavar="NAME", help="Read it as this format. Default: detected for each file.")
@click.option(
    "--column", type=TEXT, metavar="NAME", help="The column or field of a table that holds the text."
)
@click.option("--date-order", metavar="ORDER", help="How a table's 01/02/2024 is meant: dmy, mdy or ymd.")
@click.option(
    "--no-embed", is_flag=True, help="Leave embedding to the background. Keywords find it meanwhile."
)
@click.option("--purge", is_flag=True, help="Purge here, for good, what was purged in an exported store.")
@common_options
def import_command(path: str, no_embed: bool, **options: Any) -> None:
    """Import conversations or memories from a file, folder or zip.

    \b
    Conversations: chatgpt, claude-ai, claude-code, codex, gemini, cursor,
    specstory, aider.
    Memories: mossbook, mcp-memory, mem0, basic-memory, claude-memory, letta,
    cursor-rules, markdown (CLAUDE.md, AGENTS.md), csv, jsonl.

    Importing again adds only what is new, and resumes an import that was interrupted. With -, standard
    input is read. The exit status is 1 when some of it could not be read; the rest is still imported.
    """
    try:
        with progress_bar("Importing") as progress:
            source = sys.stdin.buffer if path == "-" else path
            done = book().import_from(source, embed=False, progress=progress, **options)
    except KeyboardInterrupt:
        remark("Stopped. What was imported is kept; run the same command again to finish.")
        sys.exit(130)
    if not wants_json():  # at once, since embedding may take hours
        say(_summary(done))
        remark(*done.notices, *done.problems)
    notices, is_stopped = list[str](), False
    if operations.admin.awaits_embedding(workspace(), done):
        try:
            notices = [_LEFT] if no_embed else _embedded()
        except KeyboardInterrupt:
            notices, is_stopped = [_LEFT], True
    if printed_json(replace(done, notices=done.notices + notices)):
        remark(*done.notices, *done.problems)
    remark(*notices)
    if is_stopped:
        sys.exit(130)
    if done.problems:
        sys.exit(1)


def _embedded() -> list[str]:
    with progress_bar(
        "Embedding, newest first (Ctrl-C leaves it to the background)", logged=True
    ) as progress:
        return operations.admin.embed_imported(workspace(), progress)


def _summary(done: "ImportReport") -> str:
    counts = [counted(done.added, "memory")]
    counts += [counted(done.updated, "later version")] if done.updated else []
    counts += [counted(done.linked, "link")] if done.linked else []
    added, skipped = ("Would add", "Would skip") if done.dry_run else ("Added", "Skipped")
    lines = [f"{added} {' and '.join(counts)} ({', '.join(done.formats)})."]
    lines += [f"{skipped} {count:,}: {why}." for why, count in done.skipped.items()]
    lines += [f"`mossbook undo {done.group}` takes it back."] if done.group else []
    return "\n".join(lines)


COMMANDS = [export_command, import_command]
