"""The Markdown bank: `book.bank`, and what front ends need to browse it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mossbook.bank import checks, drafts, manage
from mossbook.bank.contents import OpenDocument, contents, document_of
from mossbook.bank.documents import FileProblem
from mossbook.bank.drafts import Draft
from mossbook.bank.export import export_markdown
from mossbook.bank.folders import NO_BANK, folders_of, require_folders
from mossbook.bank.manage import BankStatus
from mossbook.bank.sync import TEMPLATE
from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, shown
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

__all__ = [
    "NO_BANK",
    "TEMPLATE",
    "Bank",
    "BankStatus",
    "OpenDocument",
    "contents",
    "document_of",
    "has_folders",
    "require_folders",
]

Location = str | os.PathLike[str]


def has_folders(workspace: Workspace) -> bool:
    """Whether there is a bank, or something to say of one. It reads no document."""
    return any(folders_of(workspace))


class Bank:
    """Folders of Markdown whose sections every search covers. The files are the truth."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def init(self, folder: Location | None = None) -> Path:
        """Make the topic folders and a template, by default in the project's `memory_bank`."""
        return manage.init(self._workspace, folder)

    def add(self, folder: Location, *, progress: Progress | None = None) -> BankStatus:
        """Register a folder for this space on this machine, and index it."""
        values.function(progress, "progress")
        return manage.add(self._workspace, folder, progress)

    def remove(self, folder: Location) -> None:
        """Stop searching a folder. Its files stay."""
        manage.remove(self._workspace, folder)

    def sync(self, *, progress: Progress | None = None) -> BankStatus:
        """Index and embed now what searches would otherwise catch up with."""
        values.function(progress, "progress")
        return manage.sync(self._workspace, progress)

    def status(self) -> BankStatus:
        """The folders, what they hold and what could not be read."""
        return manage.status(self._workspace)

    def check(self) -> list[FileProblem]:
        """Every problem with the files, their front matter and their links."""
        return checks.check(require_folders(self._workspace))

    def stale(self, days: int | None = None) -> checks.StaleDocuments:
        """Documents not updated for `days`, by default the setting `stale_days`; oldest first."""
        return checks.stale(self._workspace, days)

    def suggest(self) -> list[Draft]:
        """An outline for each question that keeps finding nothing."""
        return checks.suggestions(self._workspace)

    def draft(
        self,
        content: str,
        *,
        path: str | None = None,
        title: str | None = None,
        tags: Iterable[str] = (),
        heading: str | None = None,
        reason: str = "Offered by a person.",
    ) -> Draft:
        """A new document, or an addition to the one at `path`, with its diff. Nothing is written."""
        return drafts.prepare(
            self._workspace,
            path=path,
            title=title,
            content=content,
            tags=tags,
            heading=heading,
            reason=reason,
        )

    def write(self, draft: Draft) -> Path:
        """Write an approved draft, unless its file has changed since."""
        if not isinstance(draft, Draft):
            raise InvalidInput(f"Give a draft from `bank.draft` or `bank.suggest`, not {shown(draft)}.")
        return drafts.write(self._workspace, draft)

    def export(self, folder: Location, ids: Iterable[str] | None = None, **filters: Any) -> list[Path]:
        """Write the memories with these ids, or that pass the filters, as Markdown files."""
        if ids is not None and filters:
            raise InvalidInput("Give ids or filters, not both.")
        return export_markdown(self._workspace, folder, filters if ids is None else ids)
