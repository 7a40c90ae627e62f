"""Options and arguments that commands have in common, and opening the store that they name."""

import os
import sys
from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mossbook import operations
from mossbook.core import limits
from mossbook.core.clock import time_zone
from mossbook.core.errors import InvalidInput, MossbookError, NotFound, shown, suggestion
from mossbook.core.fields import FIELDS, FILTERS, LISTS, Field
from mossbook.core.files import decode
from mossbook.core.space import GLOBAL
from mossbook.text.display import printable

if TYPE_CHECKING:
    from mossbook.book import Mossbook
    from mossbook.workspace.settings import Settings
    from mossbook.workspace.workspace import Workspace

Function = TypeVar("Function", bound=Callable[..., Any])

_ONLY_READING = ("recall", "context", "show", "list", "log", "export", "profile", "timeline")  # commands
# These make sense on a new store. Any other command reads, or changes what must be there already.
_MAKING = {
    *(
        "remember",
        "import",
        "learn",
        "sync",
        "setup",
        "mcp",
        "web",
        "hook pause",
        "hook resume",
        "token create",
        "skill add",
    ),
    *(f"bank {each}" for each in ("init", "add", "sync", "write")),
    *(f"garden {each}" for each in ("apply", "run")),
    *(f"knowledge {each}" for each in ("define", "relate", "decide", "read-log", "set-owner")),
    *(f"session {each}" for each in ("start", "resume", "checkpoint", "compress")),
}
# What a team's member can do on their own machine.
_BANK = {f"bank {each}" for each in ("init", "add", "remove", "sync", "status", "check", "stale", "write")}
_INBOX = {f"garden {each}" for each in ("inbox", "review", "accept", "reject")}


class _Text(click.ParamType[str]):
    """UTF-8 whatever the locale: bytes that Python could not decode are read again."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return str(value) if value.isprintable() else os.fsencode(value).decode()
        except UnicodeError:
            return str(value)


TEXT = _Text()


def options(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _keep(ctx: click.Context, param: click.Parameter, value: object) -> None:
    if value is not None and value is not False:
        ctx.meta[f"mossbook.{str(param.name).removeprefix('kept_')}"] = value


def _kept(name: str, **more: Any) -> Callable[[Any], Any]:
    """An option that may come before or after the command's name."""
    return click.option(name, f"kept_{name.lstrip('-')}", expose_value=False, callback=_keep, **more)


store_options = options(
    _kept("--store", metavar="PATH", help="The store to use."),
    _kept("--space", type=TEXT, metavar="NAME", help="The space to work in. Default: this repository's."),
)
common_options = options(store_options, _kept("--json", is_flag=True, help="Print JSON."))

_METAVARS = {"date": "DATE", "object": "JSON", "links": "ID"}


def _option(name: str, field: Field) -> Callable[[Any], Any]:
    choices = f"{', '.join(field.choices[:-1])} or {field.choices[-1]}." if field.choices else ""
    is_repeated = field.form in LISTS or bool(field.selects)
    return click.option(
        field.flag or f"--{name.replace('_', '-')}",
        name,
        type=TEXT,
        multiple=is_repeated,
        metavar=_METAVARS.get(field.form),
        help=" ".join(filter(None, [field.help, choices, "May be repeated." * is_repeated])),
    )


field_options = options(*(_option(name, each) for name, each in FIELDS.items() if each.flag is not None))
filter_options = options(
    *(_option(name, each) for name, each in FILTERS.items() if each.flag is not None),
    click.option("--all-spaces", "space", flag_value="*", default=None, help="Look in every space."),
)


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, ())}


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("mossbook.json"))


def chosen() -> dict[str, Any]:
    """The settings that were given as options."""
    meta = click.get_current_context().meta
    return {name: meta.get(f"mossbook.{name}") for name in ("store", "space")}


def settings() -> "Settings":
    """A member's commands work on their bank, or else are refused."""
    from mossbook.workspace.settings import load_any_settings, load_settings

    loaded, command = load_any_settings(chosen()), _command_name(click.get_current_context())
    if not loaded.server:
        return loaded
    from mossbook.remote.local_bank import bank_settings

    if command in _INBOX:
        note = f"Only documents for this checkout's bank are here. The team's inbox is on {loaded.server}."
        click.echo(printable(note), err=True)
    return bank_settings(loaded) if command in _BANK | _INBOX else load_settings(chosen())


def _command_name(ctx: click.Context) -> str:
    """With its group's, such as `bank init`."""
    return f"{ctx.parent.command.name if ctx.parent else ''} {ctx.command.name}"


def zone() -> tzinfo:
    from mossbook.workspace.settings import load_any_settings

    meta = click.get_current_context().meta
    if "mossbook.zone" not in meta:
        meta["mossbook.zone"] = time_zone(load_any_settings(chosen()).timezone)
    found: tzinfo = meta["mossbook.zone"]
    return found


def open_for(
    loaded: "Settings", *, may_download: bool = True, origin: str = "person", folder: Path | None = None
) -> "Workspace":
    from mossbook.workspace.models import Models

    return operations.workspaces.open_full_workspace(
        loaded, models=Models(loaded, may_download=may_download), origin=origin, folder=folder
    )


def workspace(*, may_download: bool = True) -> "Workspace":
    """Opened once for the command, and closed when it ends."""
    ctx = click.get_current_context()
    if "mossbook.workspace" not in ctx.meta:
        _refuse_mistyped_store(ctx)
        ctx.meta["mossbook.workspace"] = open_for(settings(), may_download=may_download)
        ctx.call_on_close(ctx.meta["mossbook.workspace"].close)
        _question_mistyped_space(ctx, ctx.meta["mossbook.workspace"])
    opened: Workspace = ctx.meta["mossbook.workspace"]
    return opened


def _refuse_mistyped_store(ctx: click.Context) -> None:
    """Making it would let a slip of the keyboard look like a store that has lost everything."""
    named, command = chosen()["store"], _command_name(ctx)
    if named and _MAKING.isdisjoint([command, ctx.command.name]) and operations.workspaces.is_missing(named):
        raise InvalidInput(f"There is no store at {named}. Check --store; only a write makes one.")


def _question_mistyped_space(ctx: click.Context, opened: "Workspace") -> None:
    """A new name that is nearly an old one is more often a slip than a new space."""
    if not chosen()["space"] or ctx.resilient_parsing:
        return
    spaces = opened.spaces()
    known = [GLOBAL, *(each.name for each in spaces.roots())]
    name = spaces.current_name
    if spaces.current or name in known or not (hint := suggestion(name, known)):
        return
    if ctx.info_name in _ONLY_READING:
        raise NotFound(f"There is no space {shown(name)}; only a write makes one.{hint}")
    click.echo(f"The space {shown(name)} is new.{hint} `mossbook space merge` joins two.", err=True)


def book(*, may_download: bool = True) -> "Mossbook":
    """Its notices reach standard error through the log."""
    from mossbook.book import book_on
    from mossbook.workspace.settings import load_any_settings

    ctx = click.get_current_context()
    if "mossbook.book" not in ctx.meta:
        if (loaded := load_any_settings(chosen())).server and _command_name(ctx) not in _BANK | _INBOX:
            from mossbook.remote.memories import TeamMemory

            ctx.meta["mossbook.book"] = ctx.with_resource(book_on(TeamMemory(loaded)))
        else:
            ctx.meta["mossbook.book"] = book_on(workspace(may_download=may_download))
    opened: Mossbook = ctx.meta["mossbook.book"]
    return opened


def server() -> str:
    """Its address on a member's machine, and otherwise nothing."""
    from mossbook.workspace.settings import load_any_settings

    return load_any_settings(chosen()).server


def location() -> str:
    return server() or operations.memories.location(workspace())


def text_or_stdin(words: tuple[str, ...], what: str) -> str:
    """The words given, or standard input when they are `-` or missing."""
    if words and words != ("-",):
        return " ".join(words)
    if sys.stdin is None or (not words and sys.stdin.isatty()):
        raise click.UsageError(f"Give the {what} as an argument, or on standard input.")
    most = 4 * limits.CONTENT_CHARACTERS + 4
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise InvalidInput(
            f"Standard input is over the limit of {limits.CONTENT_CHARACTERS:,} characters. Split it."
        )
    return decode(data, "Standard input")


def _complete_id(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    kind = "chg" if param.name == "change" else "mem"
    typed = incomplete if incomplete.startswith(f"{kind}_") else f"{kind}_"
    try:
        with ctx.scope():
            found = operations.workspaces.ids_starting(workspace(may_download=False), typed, 50)
    except MossbookError:
        return []
    return [each for each in found if each.startswith(incomplete)]


def id_argument(name: str = "id", **more: Any) -> Callable[[Function], Function]:
    return click.argument(name, shell_complete=_complete_id, **more)


def confirm(question: str, *, unasked: str = "pass --yes") -> None:
    """Stop unless the person says yes."""
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise click.ClickException(f"Not confirmed, so nothing was changed. In a script, {unasked}.")
