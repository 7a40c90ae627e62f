"""`mossbook garden review`: one decision at a time, each carried out as it is made."""

import shutil
import sys
from collections.abc import Mapping

import click

from mossbook.cli import garden_views as views
from mossbook.cli.output import local, remark, say
from mossbook.core.errors import MossbookError
from mossbook.garden.api import Garden
from mossbook.garden.applying import Outcome
from mossbook.garden.conflicts import Dispute
from mossbook.garden.inbox import Proposal
from mossbook.garden.reviewing import Preview
from mossbook.text.display import counted, one_line

_LEAVE = {"s": "skip", "q": "quit"}
_SIDES = {"1": "keep 1", "2": "keep 2", "b": "both hold"}


class _Quit(Exception):
    pass


def review(garden: Garden, only: Proposal | None = None) -> None:
    proposals = [only] if only else garden.inbox()
    disputes = [] if only else garden.conflicts()
    if not proposals and not disputes:
        say("Nothing waits for you. `mossbook garden run` looks for something to tidy.")
        return
    try:
        for number, proposal in enumerate(proposals, 1):
            views.heading(f"[{number}/{len(proposals)}] {one_line(proposal.summary)}")
            say(f"{proposal.id}, filed by {proposal.origin} on {local(proposal.filed_at)}")
            _review_proposal(garden, proposal)
        _review_disputes(garden, disputes)
    except _Quit:
        pass
    left = f"{counted(len(garden.inbox()), 'proposal')} and {counted(len(garden.conflicts()), 'conflict')}"
    say(f"\nStill waiting: {left}.")


def _review_disputes(garden: Garden, disputes: list[Dispute]) -> None:
    """Settling one can end another, so each is looked up again."""
    for earlier in disputes:
        pair = earlier.older.id, earlier.newer.id
        if found := [each for each in garden.conflicts() if (each.older.id, each.newer.id) == pair]:
            views.show_disputes(found)
            _settle(garden, *pair, _choose(_SIDES | _LEAVE))


def _review_proposal(garden: Garden, proposal: Proposal) -> None:
    try:
        if proposal.document:
            say(one_line(proposal.document.reason))
            views.show_diff(proposal.document.diff)
            _decide(garden, proposal, None, _choose({"y": "write it", "n": "no"} | _LEAVE))
            return
        remaining = list(proposal.actions)
        while remaining:
            preview = next(each for each in garden.preview(proposal) if each.number == remaining[0])
            remaining = _review_action(garden, proposal, preview, remaining[1:])
    except MossbookError as error:  # one proposal that cannot be carried out must not end the review
        remark(str(error))


def _review_action(garden: Garden, proposal: Proposal, preview: Preview, later: list[int]) -> list[int]:
    """Returns the actions that are still to be shown."""
    views.show_action(preview)
    key = _choose(_choices(preview, len(later)) | _LEAVE)
    if key == "a":
        sound = [
            each.number for each in garden.preview(proposal) if _is_routine(each) and each.number in later
        ]
        _decide(garden, proposal, [preview.number, *sound], "y")
        return [each for each in later if each not in sound]
    if key in _SIDES:
        _decide(garden, proposal, [preview.number], "flag")
        _settle(garden, preview.cited[0].id, preview.steps[0].after.id, key)
    else:
        _decide(garden, proposal, [preview.number], key)
    return later


def _is_routine(preview: Preview) -> bool:
    """A deletion is approved only once it has been seen."""
    return not preview.problem and preview.action.type != "DELETE"


def _choices(preview: Preview, later: int) -> dict[str, str]:
    if preview.problem:
        return {"d": "drop it"}
    if preview.action.type == "DELETE":
        return {"y": "archive", "p": "purge for good", "n": "keep"}
    rest = {"a": "yes to all, deletions aside"} if later else {}
    if views.is_flag(preview):
        return _SIDES | {"y": "mark as disputed"} | rest
    return {"y": "yes", "n": "no"} | rest


def _decide(garden: Garden, proposal: Proposal, numbers: list[int] | None, key: str) -> None:
    if (
        key == "p"
        and _choose({"y": "erase it and its history, with no undo", "n": "leave it waiting"}) == "n"
    ):
        return
    if key == "flag":
        garden.accept(proposal, numbers)
    elif key in ("y", "p"):
        say(described(garden.accept(proposal, numbers, deletions="purge" if key == "p" else "archive")))
    elif key in ("n", "d"):
        garden.reject(proposal, numbers, for_good=key == "n")
        say("Rejected. It will not be proposed again." if key == "n" else "Dropped.")


def _settle(garden: Garden, first: str, second: str, key: str) -> None:
    if keep := {"1": first, "2": second, "b": "both"}.get(key):
        change = garden.settle(first, second, keep=keep)
        say(f"Kept {keep}. `mossbook undo {change.id}` reopens the conflict.")


def described(outcome: Outcome) -> str:
    if outcome.document:
        return f"Wrote {outcome.document}."
    parts = [f"Applied {counted(len(outcome.applied), 'action')}."]
    parts += [f"Purged {', '.join(outcome.purged)}."] * bool(outcome.purged)
    parts += [f"`mossbook undo {outcome.change.id}` takes it back."] if outcome.change else []
    skipped = f"Skipped {counted(len(outcome.skipped), 'deletion')}, which --deletions archive would approve."
    return " ".join(parts + [skipped] * bool(outcome.skipped) + outcome.notices)


def _choose(choices: Mapping[str, str]) -> str:
    """One key on a terminal, and one line from anything else."""
    click.echo(_menu(choices), nl=False)
    while (key := _key()) not in (*choices, "q"):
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
