"""Commands that look after a store: backups, the check-up, access tokens and shell completion."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from mossbook import operations
from mossbook.cli import shared
from mossbook.cli.output import local, printed_json, progress_bar, remark, report, table
from mossbook.cli.shared import TEXT, common_options
from mossbook.core.errors import MossbookError
from mossbook.core.records import Finding
from mossbook.core.space import ROLES
from mossbook.text.display import counted

if TYPE_CHECKING:
    from mossbook.operations.admin import AccessToken
    from mossbook.workspace.settings import Settings


_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("backup")
@click.argument("path", type=click.Path(path_type=Path))
@shared.common_options
def backup_command(path: Path) -> None:
    """Copy the whole store to a new file.

    It is safe while agents are writing. The copy is itself a store, which --store can open.
    """
    operations.admin.back_up(shared.settings(), path)
    report({"path": str(path)}, f"Backed up to {path}. `mossbook restore` brings it back.")


@click.command("restore")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@shared.common_options
def restore_command(path: Path, yes: bool) -> None:
    """Replace the whole store with a backup.

    It is safe while agents are running, and the store as it was is kept beside it. What was purged since
    the backup stays purged. It also works over a damaged store.
    `mossbook doctor` lists the automatic backups.
    """
    settings = shared.settings()
    operations.admin.require_restorable(settings)  # PostgreSQL is refused before the question, not after
    if not yes and path.is_file():
        shared.confirm(f"Replace every space with what {path} holds?")
    restored = operations.admin.restore(settings, path)
    report(restored, f"Restored {path}. The store as it was is in {restored.kept}.")
    if restored.purged:
        remark(f"Left out {counted(restored.purged, 'memory')} purged since the backup.")


@click.command("doctor")
@click.option(
    "--repair",
    is_flag=True,
    help="Salvage a damaged store, rebuild the indexes, fetch the model, and finish embedding and purging.",
)
@shared.common_options
def doctor_command(repair: bool) -> None:
    """Check the settings, store, indexes, models, hosts and hooks.

    Each command that `mossbook setup` registered with a host is started.
    The exit status is 1 when something is wrong.
    """
    findings = _findings(repair)
    if not printed_json(findings):
        rows = (
            [each.subject, "ok" if each.ok else "WRONG", "\n".join(filter(None, [each.detail, each.remedy]))]
            for each in findings
        )
        table(["", "", ""], rows)
    sys.exit(0 if all(each.ok for each in findings) else 1)


def _findings(repair: bool) -> list[Finding]:
    from mossbook.hooks import background, log
    from mossbook.setup import checks
    from mossbook.workspace.settings import load_any_settings, settings_path

    try:
        settings = load_any_settings(shared.chosen())
    except MossbookError as error:
        return [Finding("settings", False, str(error), "Mend that, and run this again.")]
    path = settings_path()
    findings = [Finding("settings", True, str(path) if path.exists() else f"defaults; {path} does not exist")]
    findings += _of_server(settings, repair) if settings.server else _of_store(settings, repair)
    is_usual = not shared.chosen()["store"]  # no host need use a store that is named just now
    findings += background.findings(settings) + checks.findings(settings, compares_stores=is_usual)
    return findings + log.findings(settings)


def _of_store(settings: "Settings", repair: bool) -> list[Finding]:
    try:
        if not repair and not shared.chosen()["store"] and operations.workspaces.is_missing(settings.store):
            return operations.admin.check_absent_store(settings)
    except MossbookError as error:
        return [Finding("store", False, str(error))]
    with progress_bar("Embedding") as progress:
        return operations.admin.check_store(
            settings, lambda: shared.workspace(may_download=False), repair=repair, progress=progress
        )


def _of_server(settings: "Settings", repair: bool) -> list[Finding]:
    from mossbook.remote.client import server_findings
    from mossbook.remote.local_bank import bank_settings

    return server_findings(settings) + operations.admin.check_bank_store(
        bank_settings(settings), repair=repair
    )


@click.group("token")
def token_command() -> None:
    """Give teammates access to a shared server."""


@token_command.command()
@click.argument("name", type=TEXT)
@click.option(
    "--spaces",
    type=TEXT,
    multiple=True,
    metavar="NAME",
    help="A space that it may use, or * for all. May be repeated. Default: the current one.",
)
@click.option("--role", type=click.Choice(ROLES), default="write", show_default=True, help="What it may do.")
@click.option(
    "--principal", type=TEXT, metavar="WHO", help="Whose global memories and sessions it has. Default: NAME."
)
@click.option("--expires", metavar="DATE", help='When it stops working, such as "in 90 days".')
@common_options
def create(name: str, spaces: tuple[str, ...], role: str, principal: str | None, expires: str | None) -> None:
    """Make a token, and print its secret once."""
    from mossbook.workspace.spaces import EVERY_SPACE

    chosen = spaces or [shared.book().space]
    known = {each.name for each in shared.workspace().spaces().roots()}
    token, secret = operations.admin.create_token(
        shared.workspace(), name, spaces=chosen, role=role, principal=principal, expires=expires
    )
    places = ", ".join(
        "every space" if each == EVERY_SPACE else each if each in known else f"{each} (a new space)"
        for each in token.spaces
    )
    remark(f"{token.name} has the role {token.role} in {places}. Its secret is shown only now.")
    report({**token.to_dict(), "secret": secret}, secret)


@token_command.command("list")
@common_options
def list_tokens() -> None:
    """List tokens, without their secrets."""
    found = operations.admin.list_tokens(shared.workspace())
    if not printed_json(found) and found:
        rows = (
            [each.name, each.principal, each.role, _state(each), ", ".join(each.spaces)] for each in found
        )
        table(["name", "principal", "role", "state", "spaces"], rows)
    if not found:
        remark("No tokens. `mossbook token create NAME` makes one.")


@token_command.command()
@click.argument("name", type=TEXT)
@common_options
def revoke(name: str) -> None:
    """Stop a token from working, at once and on every server."""
    token = operations.admin.revoke_token(shared.workspace(), name)
    report(token, f"Revoked {token.name}.")


def _state(token: "AccessToken") -> str:
    if token.revoked_at:
        return f"revoked {local(token.revoked_at)}"
    if token.expires:
        return f"{'until' if token.is_valid(shared.workspace().now()) else 'expired'} {local(token.expires)}"
    return "valid"


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and ids.

    For bash, put this in ~/.bashrc: eval "$(mossbook completion bash)"
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "mossbook", "_MOSSBOOK_COMPLETE").source())


COMMANDS = [backup_command, restore_command, token_command, doctor_command, completion_command]
