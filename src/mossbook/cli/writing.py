"""Commands that store, change and remove memories."""

import os
import sys
import tempfile
from typing import Any

import click

from mossbook.cli import shared
from mossbook.cli.copies import PENDING, choose, name_kept
from mossbook.cli.output import remark, report
from mossbook.cli.shared import TEXT, book, common_options, given, id_argument, options, text_or_stdin
from mossbook.core.errors import MossbookError
from mossbook.core.files import decode
from mossbook.core.memory import GIVEN_TYPES, Memory, differences
from mossbook.store import leftovers
from mossbook.text.display import one_line

_field_options = options(
    click.option("--type", help=f"One of {', '.join(GIVEN_TYPES)}."),
    click.option("--summary", type=TEXT, help="One or two sentences. Default: the opening."),
    click.option("--tag", "tags", type=TEXT, multiple=True, help="A label. May be repeated."),
    click.option(
        "--surface-tag",
        "surface_tags",
        type=TEXT,
        multiple=True,
        help="When it should come up. May be repeated.",
    ),
    click.option("--importance", help="low, medium, high, or 0 to 1."),
    click.option("--confidence", help="0 to 1."),
    click.option("--epistemic", help="established, working, speculative or deprecated."),
    click.option("--stability", help="tentative, stable or canonical."),
    click.option("--category", help="working, episodic, factual, procedural or semantic."),
    click.option("--status", help="active, dormant, review or archived."),
    click.option("--related", multiple=True, metavar="ID", help="A memory to link to. May be repeated."),
    click.option("--author", type=TEXT, help="Who said it."),
    click.option("--session", type=TEXT, help="The conversation that it came from."),
    click.option("--source", type=TEXT, help="Where it came from."),
    click.option("--source-key", type=TEXT, help="Its id at the source; a key is stored only once."),
    click.option("--context-notes", type=TEXT, help="How it came up, and why it matters."),
    click.option("--occurred-at", metavar="DATE", help="When it happened. Default: now."),
    click.option("--expires", metavar="DATE", help='When it stops being true, such as "in 30 days".'),
    click.option("--extra", type=TEXT, metavar="JSON", help="An object of further values."),
)


@click.command("remember")
@click.argument("content", type=TEXT, nargs=-1)
@click.option(
    "--supersedes", multiple=True, metavar="ID", help="A memory that this replaces. May be repeated."
)
@_field_options
@common_options
def remember_command(content: tuple[str, ...], **fields: Any) -> None:
    """Store a memory.

    Without CONTENT, or with -, the text is read from standard input.
    """
    stored = book().remember(text_or_stdin(content, "text"), **given(fields))
    memory = stored.memory
    lines = [f"{'Stored' if stored.created else 'Already stored as'} {memory.id} in {memory.space}."]
    lines += [f"Archived {link.id}." for link in memory.related if link.relation == "supersedes"]
    lines += [f"Close to {each.id}: {one_line(each.summary, 80)}" for each in stored.similar]
    report(stored, "\n".join(lines))


@click.command("edit")
@id_argument()
@click.option("--content", type=TEXT, help="The new text, or - for standard input.")
@click.option(
    "--move-to", "space", type=TEXT, metavar="SPACE", help="Move it to another space, such as global."
)
@click.option("--reason", type=TEXT, help="Why, for the history.")
@click.option("--version", type=int, help="Refuse unless the memory is still at this version.")
@_field_options
@common_options
def edit_command(id: str, reason: str | None, version: int | None, **fields: Any) -> None:
    """Change a memory, keeping its history.

    With no field given, the text opens in your editor. A list replaces the old one, and "" clears a field.
    """
    from mossbook.journal import correcting, reading

    changes = {name: "" if value == ("",) else value for name, value in given(fields).items()}
    if changes.get("content") == "-":
        changes["content"] = text_or_stdin(("-",), "text")
    in_editor = not changes
    if in_editor:
        opened = reading.get(shared.workspace(), id)
        changes, version = {"content": _edited(opened)}, version or opened.version
    try:
        corrected = correcting.correct(shared.workspace(), id, changes, reason=reason, version=version)
    except MossbookError:
        if in_editor and changes["content"].strip():
            remark(f"Your text is kept in {_rescued(changes['content'])}.")
        raise
    remark(*corrected.notices)
    memory, changed = corrected.after, differences(corrected.before, corrected.after)
    done = f"Changed {', '.join(changed)} of {memory.id}; it is at version {memory.version}."
    report(memory, done if changed else "Nothing changed.")


def _edited(memory: Memory) -> str:
    if not (sys.stdin and sys.stdin.isatty()) and not {"EDITOR", "VISUAL"} & os.environ.keys():
        raise click.UsageError("Say what to change, such as --content TEXT.")
    with leftovers.scratch(shared.workspace().store.location) as folder:  # swap files land there too
        file = folder / "memory.md"
        file.write_bytes(written := memory.content.encode())
        click.edit(filename=str(file))
        if (saved := file.read_bytes()) == written:
            return memory.content
    text = decode(saved, "The edited text").replace("\r\n", "\n")
    return text if memory.content.endswith("\n") else text.removesuffix("\n")  # editors add one


def _rescued(text: str) -> str:
    prefix = leftovers.prefix(shared.workspace().store.location)
    with tempfile.NamedTemporaryFile("wb", prefix=prefix, suffix=".md", delete=False) as file:
        file.write(text.encode(errors="replace"))
    return file.name


@click.command("archive")
@id_argument()
@click.option("--reason", type=TEXT, default="archived by hand", help="Why, for the history.")
@common_options
def archive_command(id: str, reason: str) -> None:
    """Take a memory out of use. It can be brought back."""
    memory = book().archive(id, reason)
    report(memory, f"Archived {memory.id}. `mossbook unarchive {memory.id}` brings it back.")


@click.command("unarchive")
@id_argument()
@common_options
def unarchive_command(id: str) -> None:
    """Bring a memory back from the archive."""
    memory = book().unarchive(id)
    report(memory, f"{memory.id} is active.")


@click.command("purge")
@id_argument()
@click.option("--derived", is_flag=True, help="Also purge the memories that were made from it.")
@click.option("--copies", is_flag=True, help="Also purge the memories whose present text is the same.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, and erase only what the options say.")
@common_options
def purge_command(id: str, derived: bool, copies: bool, yes: bool) -> None:
    """Erase a memory and its history for good.

    Other memories that hold its text are named, and you are asked about them. `mossbook find` finds a
    memory by text that only its history holds.

    ID may also be the pointer to something that compression moved out.
    """
    from mossbook.journal import purging, reading

    if id.startswith("blob_"):
        _purge_piece(id, yes)
        return
    memory = reading.get(shared.workspace(), id)
    chosen: object = copies
    if not yes:
        remark(f"{memory.id}: {one_line(memory.summary)}")
        shared.confirm("Erase it and its history? This cannot be undone.")
        found = purging.purge(shared.workspace(), memory.id, derived=derived, dry_run=True)
        made = [reading.get(shared.workspace(), each) for each in found.derived]
        remark(*(f"{each.id}: {one_line(each.summary)}" for each in made))
        if made and click.confirm("These were made from it, and may say more. Erase them too?", err=True):
            found = purging.purge(shared.workspace(), memory.id, derived=True, dry_run=True)
            derived = True
        chosen = choose(found.copies, same_is_agreed=copies)
    purged = purging.purge(shared.workspace(), memory.id, derived=derived, copies=chosen)
    report(purged, f"Purged {', '.join(purged.ids)}.")
    if purged.derived:
        remark(f"Made from it, and kept: {', '.join(purged.derived)}.")
    name_kept(purged.copies)
    remark(PENDING if purged.pending else None)


def _purge_piece(pointer: str, yes: bool) -> None:
    from mossbook.sessions.compression.pieces import erase, fetch_text

    if not yes:
        remark(f"{pointer}: {one_line(fetch_text(shared.workspace(), pointer))}")
        shared.confirm("Erase it? This cannot be undone.")
    pending = erase(shared.workspace(), pointer)
    report({"ids": [pointer], "derived": [], "pending": pending, "copies": []}, f"Purged {pointer}.")
    remark(PENDING if pending else None)
