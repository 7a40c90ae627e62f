"""Finding where a text is held, and erasing it."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mossbook import operations
from mossbook.cli import many, shared
from mossbook.cli.output import printed_json, remark, report, say
from mossbook.cli.shared import TEXT, book, common_options, text_or_stdin
from mossbook.text.display import counted, one_line

if TYPE_CHECKING:
    from mossbook.core.memory import Memory
    from mossbook.operations.memories import Copy, Purged

_PENDING = "Pending: the store's files still hold it. Close other programs; run `mossbook doctor --repair`."

_KEPT_LISTED = 20


@click.command("find")
@click.argument("text", type=TEXT, nargs=-1)
@common_options
def find_command(text: tuple[str, ...]) -> None:
    """Find an exact text, in history and the archive too.

    It reads every field of every version in every space, whatever the case or white space.
    """
    found = book().find(text_or_stdin(text, "text"))
    if not printed_json(found):
        for each in found:
            say(_described(each))
    if not found:
        remark(f"No version of any memory in {operations.memories.location(shared.workspace())} holds that.")


@click.command("purge")
@many.many_options
@click.option("--derived", is_flag=True, help="Also purge the memories that were made from it.")
@click.option("--copies", is_flag=True, help="Also purge the memories whose present text is the same.")
@common_options
def purge_command(
    id: tuple[str, ...], where: tuple[str, ...], dry_run: bool, derived: bool, copies: bool, yes: bool
) -> None:
    """Erase memories and their history for good.

    Other memories that hold the text are named, and for a single ID you are asked about them.
    `mossbook find` finds a memory by text that only its history holds.

    ID may also be the pointer to something that compression moved out.
    """
    if not many.is_single(id, where, dry_run):
        _purge_many(many.chosen(id, where), derived, copies, dry_run=dry_run, yes=yes)
    elif id[0].startswith("blob_"):
        _purge_piece(id[0], yes)
    else:
        _purge_one(id[0], derived, copies, yes)


def _purge_many(memories: list["Memory"], derived: bool, copies: bool, *, dry_run: bool, yes: bool) -> None:
    workspace, agreed = shared.workspace(), copies
    if dry_run or (memories and not yes):
        if dry_run or derived or copies:
            found = operations.memories.purge_all(
                workspace, memories, derived=derived, copies=copies, dry_run=True
            )
            added = operations.memories.chosen(workspace, found.ids[len(memories) :], anywhere=True)
            memories, derived, agreed = memories + added, False, False  # just what is counted here
        many.preview(memories, whole=dry_run)
        if dry_run:
            report(found, f"Would purge {counted(len(memories), 'memory')}.")
            return
        shared.confirm(f"Erase {counted(len(memories), 'memory')}, with all history? This cannot be undone.")
    purged = operations.memories.purge_all(workspace, memories, derived=derived, copies=agreed)
    _tell(purged, counted(len(purged.ids), "memory"))


def _purge_one(id: str, derived: bool, copies: bool, yes: bool) -> None:
    memory = operations.memories.get(shared.workspace(), id)
    chosen: object = copies
    if not yes:
        remark(f"{memory.id}: {one_line(memory.summary)}")
        shared.confirm("Erase it and its history? This cannot be undone.")
        found = operations.memories.purge(shared.workspace(), memory.id, derived=derived, dry_run=True)
        made = [operations.memories.get(shared.workspace(), each) for each in found.derived]
        remark(*(f"{each.id}: {one_line(each.summary)}" for each in made))
        if made and click.confirm("These were made from it, and may say more. Erase them too?", err=True):
            found = operations.memories.purge(shared.workspace(), memory.id, derived=True, dry_run=True)
            derived = True
        chosen = _choose(found.copies, same_is_agreed=copies)
    purged = operations.memories.purge(shared.workspace(), memory.id, derived=derived, copies=chosen)
    _tell(purged, ", ".join(purged.ids))


def _tell(purged: "Purged", what: str) -> None:
    report(purged, f"Purged {what}.")
    if purged.derived:
        remark(f"Made from it, and kept: {', '.join(purged.derived)}.")
    _name_kept(purged.copies)
    remark(_PENDING if purged.pending else None)


def _purge_piece(pointer: str, yes: bool) -> None:
    if not yes:
        remark(f"{pointer}: {one_line(operations.memories.piece_text(shared.workspace(), pointer))}")
        shared.confirm("Erase it? This cannot be undone.")
    purged = operations.memories.purge_piece(shared.workspace(), pointer)
    report(purged, f"Purged {pointer}.")
    remark(_PENDING if purged.pending else None)


def _described(copy: "Copy") -> str:
    memory = copy.memory
    place = f"{memory.id} ({memory.space}, {memory.status})"
    return f"{place}: {operations.memories.whereabouts(copy)}\n  It now says: {one_line(memory.content)}"


def _choose(copies: Sequence["Copy"], *, same_is_agreed: bool = False) -> list["Copy"]:
    """One question for those with the same text, and one for each that says something else."""
    same, others = ([each for each in copies if each.differs is differs] for differs in (False, True))
    chosen: list[Copy] = []
    try:
        remark(*map(_described, same))
        question = (
            f"The same text is in {counted(len(same), 'other memory')}. Erase that too, with all history?"
        )
        if same and (same_is_agreed or click.confirm(question, err=True)):
            chosen += same
        for number, each in enumerate(others, 1):
            remark(_described(each))
            question = (
                f"[{number}/{len(others)}] Its present text is different, and would be lost. Erase it too?"
            )
            answers = click.Choice(["y", "n", "keep-rest"], case_sensitive=False)
            answer = click.prompt(question, "n", type=answers, err=True)
            if answer == "keep-rest":
                break
            chosen += [each] * (answer == "y")
    except click.Abort as stop:
        # A script's answers may run out, and what it did not agree to is kept. Ctrl-C stops everything.
        if not isinstance(stop.__context__, EOFError):
            raise
        remark(" ")
    return chosen


def _name_kept(copies: Sequence["Copy"]) -> None:
    if copies:
        remark(f"The text may remain in {counted(len(copies), 'other memory')}, which you can purge too:")
    for each in copies[:_KEPT_LISTED]:
        space = shlex.quote(each.memory.space)
        remark(_described(each), f"  mossbook purge {each.memory.id} --space {space}")
    if len(copies) > _KEPT_LISTED:
        remark(f"And {len(copies) - _KEPT_LISTED:,} more, which `mossbook find` lists.")


def offer(copies: Sequence["Copy"]) -> None:
    """After a plan has purged something."""
    if chosen := _choose(copies):
        purged = operations.memories.purge_copies(shared.workspace(), chosen)
        remark(f"Purged {', '.join(purged.ids)}.", _PENDING if purged.pending else None)
