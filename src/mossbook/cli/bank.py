"""`mossbook bank`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from mossbook import operations
from mossbook.cli.output import local, printed_json, progress_bar, remark, report, say, table
from mossbook.cli.shared import (
    TEXT,
    book,
    common_options,
    confirm,
    filter_options,
    given,
    id_argument,
    text_or_stdin,
    workspace,
)
from mossbook.core.errors import Conflict, MossbookError
from mossbook.text.display import counted, printable

if TYPE_CHECKING:
    from mossbook.operations.bank import BankStatus

_FOUND_FAULTS, _CANNOT_TELL = 1, 2  # exit statuses
_PROBLEMS_SHOWN = 10


@click.group("bank")
def bank_command() -> None:
    """Folders of Markdown that agents search by section.

    A project's memory_bank/ or memory-bank/ is found without set-up, and edits show within seconds.
    """


@bank_command.command("init")
@click.argument("folder", required=False)
@common_options
def init_command(folder: str | None) -> None:
    """Make the topic folders and a template, by default in memory_bank/."""
    path, template = book().bank.init(folder), operations.bank.TEMPLATE
    report({"folder": path}, f"The bank is {path}. Copy {template} into a topic folder to start a document.")


@bank_command.command("add")
@click.argument("folder")
@common_options
def add_command(folder: str) -> None:
    """Search another folder too, such as docs/ or an Obsidian vault. Its files are only read."""
    with progress_bar("Indexing") as progress:
        status = book().bank.add(folder, progress=progress)
    _show(status)


@bank_command.command("remove")
@click.argument("folder")
@common_options
def remove_command(folder: str) -> None:
    """Stop searching a folder. Its files stay."""
    book().bank.remove(folder)
    report({"folder": folder}, f"{folder} is no longer searched. Its files were not touched.")


@bank_command.command("sync")
@common_options
def sync_command() -> None:
    """Index and embed every change now. Exits with 2 if a folder is missing."""
    with progress_bar("Indexing") as progress:
        status = book().bank.sync(progress=progress)
    remark(f"Read {counted(status.read, 'file')}; {status.removed:,} gone." if status.folders else None)
    _show(status)
    if any(each.missing for each in status.folders):
        sys.exit(_CANNOT_TELL)


@bank_command.command("status")
@common_options
def status_command() -> None:
    """List the folders, what they hold and what could not be read."""
    _show(book().bank.status())


@bank_command.command("check")
@click.option("--strict", is_flag=True, help="Exit with 1 for warnings too.")
@common_options
def check_command(strict: bool) -> None:
    """Find unreadable files, faulty front matter and broken links. Exits with 1 if there is an error."""
    problems = book().bank.check()
    errors = sum(each.severity == "error" for each in problems)
    total = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}."
    report(problems, "\n".join([*map(str, problems), total]))
    if errors or (strict and problems):
        sys.exit(_FOUND_FAULTS)


@bank_command.command("stale")
@click.option("--days", type=int, help="The age that is stale. Default: the setting stale_days, 90.")
@common_options
def stale_command(days: int | None) -> None:
    """List the documents that are due for review, with their owners.

    Exits with 0 if there are none, 1 if there are some, and 2 if it cannot tell, as when the bank is missing.
    """
    try:
        operations.bank.require_folders(workspace())
        documents = book().bank.stale(days)
    except MossbookError as error:
        remark(f"Error: {error}")
        sys.exit(_CANNOT_TELL)
    if not printed_json(documents) and documents:
        rows = [
            (each.path, each.owner or "-", local(each.last_updated)[:10], f"{each.days:,}", each.dated_by)
            for each in documents
        ]
        table(("document", "owner", "updated", "days", "dated by"), rows, wrap=(0,))
    remark(*documents.notices, None if documents or documents.notices else "No document is stale.")
    sys.exit(_CANNOT_TELL if documents.notices else _FOUND_FAULTS if documents else 0)


@bank_command.command("suggest")
@click.option("--propose", is_flag=True, help="File them in the inbox, for `mossbook garden review`.")
@common_options
def suggest_command(propose: bool) -> None:
    """Suggest a document for each question that keeps finding nothing."""
    operations.bank.require_folders(workspace())
    drafts = book().bank.suggest()
    if not printed_json(drafts) and drafts:
        table(
            ("path", "title", "why"), [(each.path, each.title, each.reason) for each in drafts], wrap=(1, 2)
        )
    remark(None if drafts else "Nothing to suggest: no question has gone unanswered three times.")
    for draft in drafts if propose else ():
        try:
            remark(f"Filed {book().garden.propose(document=draft).id} for {draft.path}.")
        except Conflict as error:  # it was rejected before, or the inbox is full
            remark(str(error))


@bank_command.command("write")
@click.argument("words", nargs=-1, type=TEXT, metavar="[TEXT]...")
@click.option("--title", type=TEXT, help="The title of a new document. It also suggests the path.")
@click.option("--path", type=TEXT, help="The document to make or add to, within the bank.")
@click.option("--heading", type=TEXT, help="Add the text under this heading, which is made if need be.")
@click.option("--tag", "tags", type=TEXT, multiple=True, help="A tag for the front matter. May be repeated.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@common_options
def write_command(words: tuple[str, ...], yes: bool, **parts: Any) -> None:
    """Add text to the bank, after showing the change. The text may come on standard input, with --yes."""
    text = text_or_stdin(words, "text")
    draft = book().bank.draft(text, **given(parts))
    for line in printable(draft.diff).split("\n"):
        click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]), err=True)
    remark(*draft.notices)
    if not yes:
        confirm("Add to Memory Bank?")
    file = book().bank.write(draft)
    report({"file": file, "path": draft.path, "diff": draft.diff}, f"Wrote {file}.")


@bank_command.command("export")
@click.argument("folder")
@id_argument("ids", nargs=-1)
@filter_options
@common_options
def export_command(folder: str, ids: tuple[str, ...], **filters: Any) -> None:
    """Write memories as Markdown with front matter and wikilinks: those named, or that pass the filters."""
    files = book().bank.export(folder, ids or None, **given(filters))
    report(files, f"Exported {counted(len(files), 'memory')} to {folder}.")


def _show(status: "BankStatus") -> None:
    if printed_json(status):
        return
    for each in status.folders:
        held = f"{counted(each.documents, 'document')}, {counted(each.sections, 'section')}"
        say(f"{each.folder}: {held}{' (missing)' if each.missing else ''}")
    if not status.folders:
        say(operations.bank.NO_BANK)
    problems = sorted(status.problems, key=lambda each: each.severity)
    remark(*map(str, problems[:_PROBLEMS_SHOWN]))
    if len(problems) > _PROBLEMS_SHOWN:
        remark(f"And {len(problems) - _PROBLEMS_SHOWN:,} more. `mossbook bank check` lists them all.")
    remark(*status.notices)


COMMANDS = [bank_command]
