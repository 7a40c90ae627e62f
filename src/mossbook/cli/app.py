"""The root command. Each command's module is imported only when it is asked for."""

import errno
from importlib import import_module
from typing import Any

import click

from mossbook import __version__
from mossbook.cli.shared import store_options
from mossbook.core.errors import MossbookError, unknown
from mossbook.text.display import printable

# Command -> the module in `mossbook.cli` that defines `<command>_command`, in the order of the help.
_COMMANDS = {
    "remember": "memories",
    "recall": "memories",
    "context": "memories",
    "show": "memories",
    "list": "memories",
    "edit": "memories",
    "archive": "memories",
    "unarchive": "memories",
    "purge": "memories",
    "find": "purge",
    "log": "history",
    "undo": "history",
    "export": "exchange",
    "import": "exchange",
    "backup": "admin",
    "restore": "admin",
    "space": "history",
    "session": "session",
    "bank": "bank",
    "knowledge": "knowledge",
    "garden": "garden.commands",
    "token": "admin",
    "setup": "setup",
    "hook": "hook",
    "doctor": "admin",
    "demo": "demo.tour",
    "mcp": "serve",
    "web": "serve",
    "completion": "admin",
}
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


class _App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"mossbook.cli.{_COMMANDS[cmd_name]}"), f"{cmd_name}_command"
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click suggests only commands that are imported already."""
        if args[0] in _MEANT and not ctx.resilient_parsing:
            ctx.fail(f"Unknown command {args[0]!r}. Did you mean {_MEANT[args[0]]!r}?")
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(str(unknown("command", args[0], _COMMANDS)))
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
