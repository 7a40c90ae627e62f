"""The door to the importers, and what an import did.

The importers are loaded on first use, since every process that opens a book would pay for them.
"""

import os
from dataclasses import asdict, dataclass
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.errors import ModelError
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
    job.finish()
    report = ImportReport(**asdict(job.tally))
    if embed and awaits_embedding(workspace, report):
        report.notices.extend(embed_imported(workspace, progress))
    job.end()
    return report


def awaits_embedding(workspace: Workspace, report: ImportReport) -> bool:
    """Also when nothing was new, since an earlier run may have left its embedding for later."""
    from mossbook.exchange.tally import KNOWN

    is_here = bool(report.added or report.updated or report.skipped.get(KNOWN))
    return is_here and not report.dry_run and not workspace.models.keywords_only


def embed_imported(workspace: Workspace, progress: Progress | None) -> list[str]:
    """A model's failure is a notice."""
    from mossbook.recall.embeddings import embed_backlog

    try:
        embed_backlog(workspace, progress)
    except ModelError as error:
        return [f"Imported, and found by keywords until it can be embedded. {error}"]
    return []
