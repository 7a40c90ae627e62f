"""The door to the importers. They are loaded on first use, since every process that opens a book pays."""

import os
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.exchange.report import ImportReport
from mossbook.workspace.workspace import Workspace

Source = str | os.PathLike[str] | BinaryIO


def import_from(
    workspace: Workspace,
    source: Source,
    progress: Progress | None = None,
    *,
    format: str | None = None,
    dry_run: bool = False,
    column: str | None = None,
    date_order: str | None = None,
    embed: bool = True,
) -> ImportReport:
    """Progress runs twice: through the records, with no total, and then through the embedding."""
    from mossbook.exchange.job import run

    return run(
        workspace,
        source,
        progress,
        format=format,
        dry_run=dry_run,
        column=column,
        date_order=date_order,
        embed=embed,
    )
