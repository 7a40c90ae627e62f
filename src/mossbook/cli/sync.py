"""The command that keeps one memory on several machines."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from mossbook import operations
from mossbook.cli.output import local, progress_bar, remark, report
from mossbook.cli.shared import TEXT, chosen, common_options, workspace
from mossbook.core.files import decode
from mossbook.core.surroundings import variables
from mossbook.text.display import counted

if TYPE_CHECKING:
    from mossbook.operations.sync import MachineStatus, SyncReport, SyncStatus
    from mossbook.workspace.workspace import Workspace


@click.command("sync")
@click.argument("folder", type=click.Path(), required=False)
@click.option(
    "--encrypt", is_flag=True, help="Ask for a passphrase, or read one from standard input. Recommended."
)
@click.option(
    "--exclude", type=TEXT, multiple=True, metavar="SPACE", help="Leave this space out from now on."
)
@click.option("--include", type=TEXT, multiple=True, metavar="SPACE", help="Stop leaving this space out.")
@click.option(
    "--status", is_flag=True, help="List the machines, and the purges that each has yet to confirm."
)
@click.option("--off", is_flag=True, help="Stop syncing. The store and the folder stay as they are.")
@common_options
def sync_command(
    folder: str | None,
    encrypt: bool,
    exclude: tuple[str, ...],
    include: tuple[str, ...],
    status: bool,
    off: bool,
) -> None:
    """Exchange changes with your other machines through a folder.

    Name a folder that Syncthing, Dropbox, iCloud, a share or a USB stick carries. It is remembered, and a
    running server then syncs by itself. The exit status is 1 when a file was refused; the rest still syncs.
    """
    if (status or off) and (encrypt or exclude or include or (off and (status or folder))):
        raise click.UsageError("Give --status or --off by itself.")
    opened = workspace()
    if status:
        found = operations.sync.status(opened, folder)
        return report(found, _described(found))
    if off:
        operations.sync.stop(opened)
        _save(sync_folder=None)
        return remark("This machine no longer syncs.")
    names = None
    if exclude or include:
        wanted = {each.casefold() for each in include}
        names = [
            each for each in (*operations.sync.excluded(opened), *exclude) if each.casefold() not in wanted
        ]
        opened = replace(opened, settings=replace(opened.settings, sync_exclude=""))
    done = _synced(opened, folder, names, encrypt=encrypt)
    if folder:
        _save(sync_folder=done.folder)
    if names is not None:
        _save(sync_exclude=", ".join(dict.fromkeys(names)) or None)
    report(done, _summary(done))
    remark(*done.notices, *(f"Waiting for {each}" for each in done.waiting), *done.problems)
    if done.problems:
        sys.exit(1)
    return None


def _synced(
    opened: "Workspace", folder: str | None, exclude: list[str] | None, *, encrypt: bool
) -> "SyncReport":
    can_ask = sys.stdin is not None and sys.stdin.isatty()
    is_given = bool(variables().get(operations.sync.PASSPHRASE))
    if can_ask and folder and not (encrypt or is_given) and operations.sync.is_new_folder(opened, folder):
        question = "Whoever carries the folder can read it. Encrypt it with a passphrase (recommended)?"
        encrypt = click.confirm(question, default=True, err=True)
    passphrase = _passphrase(twice=True) if encrypt and not is_given else None
    try:
        with progress_bar("Syncing") as progress:
            return operations.sync.sync(opened, folder, passphrase, exclude, progress)
    except operations.sync.NeedsPassphrase:
        if not can_ask:
            raise
    passphrase = _passphrase(twice=False)
    with progress_bar("Syncing") as progress:
        return operations.sync.sync(opened, folder, passphrase, exclude, progress)


def _passphrase(*, twice: bool) -> str:
    if sys.stdin is not None and sys.stdin.isatty():
        return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True))
    given = decode(sys.stdin.buffer.read(10_000), "Standard input") if sys.stdin else ""
    return given.partition("\n")[0].removesuffix("\r")


def _save(**settings: str | None) -> None:
    """The settings file is about the usual store. Any other remembers for itself."""
    from mossbook.setup.settings_file import save_settings

    if not chosen()["store"]:
        save_settings(**settings)


def _summary(done: "SyncReport") -> str:
    counts = {"new memory": done.added, "edit": done.updated, "purge": done.purged}
    received = ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "no memories"
    return f"Received {received}, and sent {counted(done.sent, 'change')}, through {done.folder}."


def _described(status: "SyncStatus") -> str:
    lines = [f"{status.folder}: {'encrypted' if status.encrypted else 'not encrypted'}."]
    lines += [f"Left out: {', '.join(status.excluded)}."] * bool(status.excluded)
    return "\n".join(
        [*lines, *(map(_machine, status.machines) if status.machines else ["No machine has synced yet."])]
    )


def _machine(machine: "MachineStatus") -> str:
    name = ", ".join(filter(None, [machine.name, "this machine" * machine.is_this]))
    heard = f"last heard from {local(machine.last_heard)}" if machine.last_heard else "never heard from"
    owed = len(machine.unconfirmed_purges)
    purges = f"has yet to confirm {counted(owed, 'purge')}" if owed else "no purge is pending"
    return f"{machine.id}{f' ({name})' * bool(name)}: {heard}; {purges}. {machine.problem or ''}".rstrip()


COMMANDS = [sync_command]
