"""The root command. Each command's module is imported only when it is asked for."""

import errno
from collections.abc import Iterator
from typing import Any

import click

from mossbook import __version__
from mossbook.cli.shared import store_options
from mossbook.core.errors import MossbookError, unknown
from mossbook.text.display import printable

# What other tools call them.
_MEANT = {
    "add": "remember",
    "search": "recall",
    "query": "recall",
    "get": "show",
    "update": "edit",
    "delete": "archive",
    "forget": "archive",
    "history": "log",
}


def _commands() -> Iterator[click.Command]:
    """In the order of the help. A module is imported only if those before it lack the command."""
    from mossbook.cli import memories

    yield from memories.COMMANDS
    from mossbook.cli import history, learn, serve

    yield from (*history.COMMANDS, *learn.COMMANDS, *serve.COMMANDS)
    from mossbook.cli import admin, exchange, hook, setup

    yield from (*exchange.COMMANDS, *admin.COMMANDS, *setup.COMMANDS, *hook.COMMANDS)
    from mossbook.cli import profile, sync

    yield from (*profile.COMMANDS, *sync.COMMANDS)
    from mossbook.cli import bank, knowledge, session
    from mossbook.cli.demo import tour
    from mossbook.cli.garden import commands as garden

    yield from (*session.COMMANDS, *bank.COMMANDS, *knowledge.COMMANDS, *garden.COMMANDS, *tour.COMMANDS)


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [str(each.name) for each in _commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((each for each in _commands() if each.name == cmd_name), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click suggests only commands that are imported already."""
        if args[0] in _MEANT and not ctx.resilient_parsing:
            ctx.fail(f"Unknown command {args[0]!r}. Did you mean {_MEANT[args[0]]!r}?")
        if not (args[0].startswith("-") or ctx.resilient_parsing or self.get_command(ctx, args[0])):
            ctx.fail(str(unknown("command", args[0], self.list_commands(ctx))))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except MossbookError as error:
            raise click.ClickException(printable(str(error))) from None
        except OSError as error:
            cause = ": ".join(str(each) for each in (error.filename, error.strerror or error) if each)
            remedy = (
                "Free some space" if error.errno == errno.ENOSPC else "Check the path and its permissions"
            )
            raise click.ClickException(printable(f"{cause}. {remedy}, and try again.")) from None


@click.group(cls=_App, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="mossbook")
@store_options
def app() -> None:
    """Long-term memory for AI agents. Try `mossbook demo`."""
