"""Shell completion."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and ids.

    For bash, put this in ~/.bashrc: eval "$(mossbook completion bash)"
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "mossbook", "_MOSSBOOK_COMPLETE").source())
