"""`mossbook profile`, `pin` and `unpin`. On a team member's machine the server answers them."""

import click

from mossbook import operations
from mossbook.book import call
from mossbook.cli.output import printed_json, remark, report, say
from mossbook.cli.shared import book, common_options, id_argument
from mossbook.core.event import START_TOKENS
from mossbook.text.display import counted


@click.command("profile")
@click.option("--budget", type=int, default=START_TOKENS, show_default=True, help="Of the whole start.")
@common_options
def profile_command(budget: int) -> None:
    """Print what an agent is given at every start."""
    shown = call(book(may_download=False), operations.calls.profile, budget)
    if printed_json(shown):
        return
    if not (shown.text or shown.omitted):
        remark("The profile is empty. `mossbook pin ID` adds a memory to it.")
        return
    say(shown.text)
    remark(
        f"{counted(len(shown.ids), 'memory')} in {shown.tokens:,} tokens.",
        *shown.notices,
        f"Left out: {', '.join(shown.omitted)}" * bool(shown.omitted),
    )


@click.command("pin")
@id_argument()
@common_options
def pin_command(id: str) -> None:
    """Give a memory to every agent at every start."""
    _set_pinned(id, True, "{} is pinned. `mossbook profile` shows what agents get.")


@click.command("unpin")
@id_argument()
@common_options
def unpin_command(id: str) -> None:
    """Take a memory out of the profile. Searches still find it."""
    _set_pinned(id, False, "{} is not in the profile.")


def _set_pinned(id: str, pinned: bool, outcome: str) -> None:
    corrected = call(book(), operations.calls.set_pinned, id, pinned)
    remark(*corrected.notices)
    report(corrected.after, outcome.format(corrected.after.id))


COMMANDS = [profile_command, pin_command, unpin_command]
