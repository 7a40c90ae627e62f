"""The door to the importers, and what an import did.

The importers are loaded on first use, since every process that opens a book would pay for them.
"""

import os
from dataclasses import asdict, dataclass
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.plain import Plain
from mossbook.workspace.workspace import Workspace

Source = str | os.PathLike[str] | BinaryIO


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport(Plain):
    formats: list[str]
    added: int  # new memories
    updated: int  # later versions of memories
    linked: int  # relations that became links
    skipped: dict[str, int]  # why -> how many
    problems: list[str]  # what could not be read, each with its place
    notices: list[str]
    group: str | None  # give it to `undo` to take the whole import back
    dry_run: bool  # then the counts are of what would happen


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
    purge: bool = False,
) -> ImportReport:
    """Progress runs twice: through the records, with no total, and then through the embedding."""
    from mossbook.exchange.job import Job

    job = Job(workspace, source, progress, dry_run=dry_run, purge=purge)
    job.read(format, column, date_order)
    job.finish(embed=embed)
    return ImportReport(**asdict(job.tally))
