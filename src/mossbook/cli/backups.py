"""Commands for backups."""

from pathlib import Path

import click

from mossbook.cli import shared
from mossbook.cli.output import remark, report
from mossbook.text.display import counted


@click.command("backup")
@click.argument("path", type=click.Path(path_type=Path))
@shared.common_options
def backup_command(path: Path) -> None:
    """Copy the whole store to a new file.

    It is safe while agents are writing. The copy is itself a store, which --store can open.
    """
    from mossbook.backups import back_up

    back_up(shared.settings(), path)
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
    from mossbook.backups import restore
    from mossbook.store.copying import file_of

    settings = shared.settings()
    file_of(settings.store)  # PostgreSQL is refused before the question, not after
    if not yes and path.is_file():
        shared.confirm(f"Replace every space with what {path} holds?")
    restored = restore(settings, path)
    report(restored, f"Restored {path}. The store as it was is in {restored.kept}.")
    if restored.purged:
        remark(f"Left out {counted(restored.purged, 'memory')} purged since the backup.")
