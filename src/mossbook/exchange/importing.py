"""The door to the importers. They are loaded on first use, since every process that opens a book pays."""

import os
from dataclasses import asdict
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
    from mossbook.exchange.job import Job

    job = Job(workspace, source, progress, dry_run=dry_run)
    job.read(format, column, date_order)
    job.finish(embed=embed)
    return ImportReport(**asdict(job.tally))
