"""Finding where a text is held, and offering to erase it there."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mossbook.cli import shared
from mossbook.cli.output import printed_json, remark, say
from mossbook.cli.shared import TEXT, book, common_options, text_or_stdin
from mossbook.text.display import counted, one_line

if TYPE_CHECKING:
    from mossbook.journal.purge import Copy

PENDING = "Pending: the store's files still hold it. Close other programs; run `mossbook doctor --repair`."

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
    remark(None if found else f"No version of any memory in {shared.workspace().store.location} holds that.")


def _described(copy: "Copy") -> str:
    from mossbook.journal.purge import whereabouts

    memory = copy.memory
    place = f"{memory.id} ({memory.space}, {memory.status})"
    return f"{place}: {whereabouts(copy)}\n  It now says: {one_line(memory.content)}"


def choose(copies: Sequence["Copy"], *, same_is_agreed: bool = False) -> list["Copy"]:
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


def name_kept(copies: Sequence["Copy"]) -> None:
    if copies:
        remark(f"The text may remain in {counted(len(copies), 'other memory')}, which you can purge too:")
    for each in copies[:_KEPT_LISTED]:
        space = shlex.quote(each.memory.space)
        remark(_described(each), f"  mossbook purge {each.memory.id} --space {space}")
    if len(copies) > _KEPT_LISTED:
        remark(f"And {len(copies) - _KEPT_LISTED:,} more, which `mossbook find` lists.")


def offer(copies: Sequence["Copy"]) -> None:
    """After a plan has purged something."""
    from mossbook.journal.purge import purge_copies

    if chosen := choose(copies):
        purged = purge_copies(shared.workspace(), chosen)
        remark(f"Purged {', '.join(purged.ids)}.", PENDING if purged.pending else None)
