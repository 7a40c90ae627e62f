"""The door to the importers, and what an import did.

The door to the importers. They are loaded on first use, since every process that opens a book pays.
"""

import os
from dataclasses import asdict, dataclass, field
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.plain import Plain
from mossbook.workspace.workspace import Workspace

KNOWN = "already here"
PRIVATE = "Text marked <private> was left out."

_LISTED = 100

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


@dataclass(slots=True)
class Tally:
    """The report while it is being made."""

    formats: list[str] = field(default_factory=list)
    added: int = 0
    updated: int = 0
    linked: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    group: str | None = None
    dry_run: bool = False

    def skip(self, why: str, count: int = 1) -> None:
        if count:
            self.skipped[why] = self.skipped.get(why, 0) + count

    def notice(self, text: str) -> None:
        if len(self.notices) < _LISTED and text not in self.notices:
            self.notices.append(text)

    def problem(self, place: str, what: object) -> None:
        self.skip("unreadable")
        if len(self.problems) < _LISTED:
            self.problems.append(f"{place}: {what}")

    def stopped(self, place: str, why: object) -> None:
        """That the rest of a file was not read must be listed, however many problems came before."""
        del self.problems[_LISTED - 1 :]
        self.problem(place, why)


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
