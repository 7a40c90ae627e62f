"""`mossbook garden review`: one decision at a time, each carried out as it is made."""

import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from mossbook import operations
from mossbook.cli.garden import views
from mossbook.cli.output import local, remark, say
from mossbook.cli.purge import offer
from mossbook.cli.shared import book, workspace
from mossbook.core.errors import MossbookError
from mossbook.core.history import Change
from mossbook.text.display import counted, one_line

if TYPE_CHECKING:
    from mossbook.operations.garden import OpenConflict, Preview, Proposal

_SIDES = {"1": "keep 1", "2": "keep 2", "b": "both are true"}


class _Quit(Exception):
    pass


def review(only: str | None) -> None:
    garden = book().garden
    proposals = [operations.garden.proposal_named(workspace(), only)] if only else garden.inbox()
    open_before = [] if only else garden.conflicts()
    if not proposals and not open_before:
        say("Nothing waits for you. `mossbook garden run` looks for something to tidy.")
        return
    with suppress(_Quit):
        for number, proposal in enumerate(proposals, 1):
            views.heading(f"[{number}/{len(proposals)}] {one_line(proposal.summary)}")
            say(f"{proposal.id}, filed by {proposal.origin} on {local(proposal.filed_at)}")
            try:
                _review_proposal(proposal)
            except MossbookError as error:  # one that cannot be carried out must not end the review
                remark(str(error))
        for each in open_before:
            _review_conflict(each.earlier.id, each.later.id)
    left = f"{counted(len(garden.inbox()), 'proposal')} and {counted(len(garden.conflicts()), 'conflict')}"
    say(f"\nStill waiting: {left}.")


def _review_conflict(*pair: str) -> None:
    """Settling one can end another, so each is looked up again."""
    garden = book().garden
    if found := [each for each in garden.conflicts() if (each.earlier.id, each.later.id) == pair]:
        views.show_conflicts(found)
        if keep := _kept(found[0], _choose(_SIDES)):
            _say_settled(keep, garden.settle(*pair, keep=keep))


def _review_proposal(proposal: "Proposal") -> None:
    if proposal.document:
        say(one_line(proposal.document.reason))
        views.show_diff(proposal.document.diff)
        _decide(proposal, None, _choose({"y": "write it", "n": "reject"}))
    remaining = list(proposal.actions)
    while remaining:
        number = remaining.pop(0)
        (preview,) = operations.garden.preview_proposal(workspace(), proposal, [number])
        views.show_actions([preview])
        key = _choose(_choices(preview, is_last=not remaining))
        if key == "a":
            others = operations.garden.preview_proposal(workspace(), proposal, remaining)
            rest = {each.number for each in others if _is_safe(each)}
            _decide(proposal, [number, *rest], "y")
            remaining = [each for each in remaining if each not in rest]
        elif preview.conflict and (keep := _kept(preview.conflict, key)):
            _say_settled(keep, operations.garden.settle_flag(workspace(), proposal, number, keep))
        else:
            _decide(proposal, [number], key)


def _is_safe(preview: "Preview") -> bool:
    """A deletion is approved only once it has been seen."""
    return not preview.problem and preview.action.type != "DELETE"


def _choices(preview: "Preview", *, is_last: bool) -> dict[str, str]:
    if preview.problem:
        return {"d": "dismiss"}
    if preview.action.type == "DELETE":
        return {"y": "archive", "p": "purge for good", "n": "keep"}
    rest = {} if is_last else {"a": "accept all, deletions aside"}
    return (_SIDES | {"y": "mark as disputed"} if preview.conflict else {"y": "accept", "n": "reject"}) | rest


def _decide(proposal: "Proposal", numbers: list[int] | None, key: str) -> None:
    if key == "y":
        say(views.described(book().garden.accept(proposal, actions=numbers)))
    elif key == "p" and _choose({"y": "erase it and its history, with no undo", "n": "leave it"}) == "y":
        done = book().garden.accept(proposal, actions=numbers, deletions="purge")
        say(views.described(done))
        offer(done.copies)
    elif key == "n":
        book().garden.reject(proposal, actions=numbers)
        say("Rejected. It will not be proposed again.")
    elif key == "d":
        operations.garden.dismiss(workspace(), proposal, numbers)
        say("Dismissed.")


def _kept(conflict: "OpenConflict", key: str) -> str | None:
    return {"1": conflict.earlier.id, "2": conflict.later.id, "b": operations.garden.BOTH}.get(key)


def _say_settled(keep: str, change: Change) -> None:
    say(f"Kept {keep}. `mossbook undo {change.id}` reopens the conflict.")


def _choose(offered: Mapping[str, str]) -> str:
    """One key on a terminal, and one line from anything else."""
    choices = {**offered, "s": "skip", "q": "quit"}
    click.echo(_menu(choices), nl=False)
    while (key := _key()) not in choices:
        if not sys.stdin.isatty():
            raise click.UsageError(f"{key!r} is not a choice here. Answer one of: {', '.join(choices)}.")
    click.echo(key)
    if key == "q":
        raise _Quit
    return key


def _menu(choices: Mapping[str, str]) -> str:
    """It breaks between choices, never within one."""
    width, lines = shutil.get_terminal_size().columns - len(" > x"), [""]
    for key, label in choices.items():
        entry = f"{click.style(f'[{key}]', bold=True, fg='cyan')} {label}"
        if len(click.unstyle(f"{lines[-1]}  {entry}")) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]}  {entry}".lstrip()
    return "\n".join(lines) + " > "


def _key() -> str:
    try:
        typed = click.getchar() if sys.stdin.isatty() else sys.stdin.readline()
    except (KeyboardInterrupt, EOFError):
        return "q"
    return (typed.strip().lower() or "s") if typed else "q"
