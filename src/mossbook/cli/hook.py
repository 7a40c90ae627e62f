"""`mossbook hook`. A host's call does not come this way: `__main__` sends it straight to the hook."""

import sys

import click

from mossbook import operations
from mossbook.cli import shared, team
from mossbook.cli.output import printed_json, remark, report, say
from mossbook.hosts import HOOKS


@click.group("hook", invoke_without_command=True)
@click.option("--host", metavar="NAME", help=f"One of {', '.join(HOOKS)}. Default: detected.")
@click.option("--server", metavar="URL", help="Post to a team's server, with the token that `setup` saved.")
@click.option("--config", metavar="PATH", help="The settings file.")
@click.option("--state-folder", metavar="PATH", help="Where bookmarks and the log of failures are kept.")
@click.option(
    "--via", type=click.Choice(["plugin"]), help="Do nothing where `setup` has registered this hook as well."
)
@shared.store_options
@click.pass_context
def hook_command(ctx: click.Context, /, **options: str | None) -> None:
    """Handle an agent host's event, read from standard input.

    `mossbook setup` registers it. It always exits with 0; `mossbook doctor` shows what failed.
    """
    if ctx.invoked_subcommand:
        return
    if sys.stdin is None or sys.stdin.isatty():
        say(ctx.get_help())
        return
    from mossbook.hooks.process import Run

    given = shared.given(options | shared.chosen())
    if reply := Run({name.replace("_", "-"): value for name, value in given.items()}).reply():
        click.echo(reply)


@hook_command.command()
@shared.common_options
def pause() -> None:
    """Stop the hooks from injecting, checkpointing and capturing in this space."""
    _set_paused(True, "Hooks are paused in {}. `mossbook hook resume` starts them again.")


@hook_command.command()
@shared.common_options
def resume() -> None:
    """Start this space's hooks again."""
    _set_paused(False, "Hooks are running in {}.")


def _set_paused(paused: bool, outcome: str) -> None:
    if answer := team.ask_server("POST", "/member/hooks/pause", {"paused": paused}):
        space = answer["space"]
    else:
        operations.hooks.set_paused(shared.workspace(), paused)
        space = shared.workspace().spaces().current_name
    report({"space": space, "paused": paused}, outcome.format(space))


@hook_command.command()
@shared.common_options
def last() -> None:
    """Show what a hook last injected in this space."""
    hooks = operations.hooks
    if answer := team.ask_server("GET", "/member/hooks/last"):
        injected = hooks.as_injection(answer["injected"]) if answer["injected"] else None
        paused = answer["paused"]
    else:
        injected, paused = hooks.last_injection(shared.workspace()), hooks.is_paused(shared.workspace())
    if printed_json({"paused": paused, "injected": injected and injected._asdict()}):
        return
    remark("Hooks are paused in this space." * paused)
    if injected:
        remark(f"At {injected.at}, for the {injected.moment} of {injected.session} in {injected.host}:")
        say(injected.text)
    else:
        remark("Nothing has been injected in this space.")


COMMANDS = [hook_command]
