"""`mossbook profile`, `pin` and `unpin`. On a team member's machine the server answers them."""

import click

from mossbook import operations
from mossbook.cli import shared, team
from mossbook.cli.output import printed_json, remark, report, say
from mossbook.cli.shared import common_options, id_argument
from mossbook.core.event import START_TOKENS
from mossbook.core.plain import plain
from mossbook.text.display import counted


@click.command("profile")
@click.option("--budget", type=int, default=START_TOKENS, show_default=True, help="Of the whole start.")
@common_options
def profile_command(budget: int) -> None:
    """Print what an agent is given at every start."""
    shown = team.ask_server("GET", f"/member/profile?budget={budget}") or plain(
        operations.search.profile(shared.workspace(may_download=False), budget)
    )
    if printed_json(shown):
        return
    if not (shown["text"] or shown["omitted"]):
        remark("The profile is empty. `mossbook pin ID` adds a memory to it.")
        return
    say(shown["text"])
    remark(
        f"{counted(len(shown['ids']), 'memory')} in {shown['tokens']:,} tokens.",
        *shown["notices"],
        f"Left out: {', '.join(shown['omitted'])}" * bool(shown["omitted"]),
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
    changed = team.ask_server("POST", "/member/pin", {"id": id, "pinned": pinned})
    if changed is None:
        corrected = operations.memories.set_pinned(shared.workspace(), id, pinned)
        changed = {"memory": plain(corrected.after), "notices": corrected.notices}
    remark(*changed["notices"])
    report(changed["memory"], outcome.format(changed["memory"]["id"]))


COMMANDS = [profile_command, pin_command, unpin_command]
