"""One import: find the documents, tell their formats, store what they hold, and then embed it."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, ModelError
from mossbook.exchange import detection
from mossbook.exchange.documents import Document
from mossbook.exchange.formats.rows import DATE_ORDERS
from mossbook.exchange.formats.shape import Reading
from mossbook.exchange.intake import KNOWN, Intake
from mossbook.exchange.own_format import import_export
from mossbook.exchange.report import ImportReport
from mossbook.exchange.resuming import Bookmark
from mossbook.exchange.sources import documents
from mossbook.recall.embedding import embed_backlog
from mossbook.text import values
from mossbook.workspace.workspace import Workspace


def run(
    workspace: Workspace,
    source: str | os.PathLike[str] | BinaryIO,
    progress: Progress | None,
    *,
    format: str | None,
    dry_run: bool,
    column: str | None,
    date_order: str | None,
    embed: bool,
) -> ImportReport:
    format = values.choice(format, "format", detection.NAMES) if format else None
    date_order = values.choice(date_order, "date order", DATE_ORDERS) if date_order else None
    column = values.filled(column, "column") if column else None
    report = ImportReport("", dry_run=dry_run)
    job = _Job(workspace, source, report, progress)
    with closing(documents(source, report)) as found:
        for document, name in _recognised(found, format, column, report):
            job.take(Reading(document, report, column, date_order), name)
    if not report.format:
        cause = " ".join(report.problems[:3]) or "It holds no file in a known format."
        given = source if isinstance(source, str | os.PathLike) else "the input"
        raise InvalidInput(f"Nothing in {given} can be imported. {cause} {detection.known_formats()}")
    job.finish(embed=embed)
    return report


def _recognised(
    found: Iterator[Document], chosen: str | None, column: str | None, report: ImportReport
) -> Iterator[tuple[Document, str]]:
    for document in found:
        try:
            if document.was_named and not document.head.strip():
                raise InvalidInput(f"{document.name} is empty, or not text. {detection.known_formats()}")
            name = detection.detect(document, chosen, column)
            if name is None and document.was_named:
                raise detection.unknown_format(document, column)
        except InvalidInput as error:
            if document.was_named:
                raise
            report.problem(document.name, error)
            continue
        if name:
            yield document, name
        else:
            report.skip("files in no known format")
            report.notice(f"{document.name} was passed over. If it should be read, import it by name.")


class _Job:
    """One import, of however many documents."""

    def __init__(
        self, workspace: Workspace, source: object, report: ImportReport, progress: Progress | None
    ) -> None:
        self._workspace, self._source, self._report, self._progress = workspace, source, report, progress
        self._formats: dict[str, None] = {}

    def take(self, reading: Reading, name: str) -> None:
        document, report = reading.document, self._report
        if not self._formats:
            self._begin(document)
        self._formats[name] = None
        report.format = ", ".join(self._formats)
        is_started = False
        try:
            if name == detection.OWN:
                self._intake.flush()
                report.include(import_export(self._workspace, reading, self._bookmark.group, self._progress))
                return
            for found in detection.FORMATS[name].read(reading):
                is_started = True
                self._intake.add(found)
        except InvalidInput as error:
            if document.was_named and not is_started:
                raise InvalidInput(f"Cannot import {document.name}. {error}") from None
            report.stopped(document.name, error)

    def finish(self, *, embed: bool) -> None:
        report = self._report
        self._intake.finish()
        if report.dry_run:
            return
        if embed and not self._workspace.models.keywords_only:
            self._embed()
        self._bookmark.remove()

    def _begin(self, first: Document) -> None:
        report = self._report
        self._bookmark = Bookmark(self._workspace, self._source, first)
        self._intake = Intake(self._workspace, report, self._bookmark.group, self._progress)
        if not report.dry_run:
            self._bookmark.place()
            if self._bookmark.is_resumed:
                report.group = self._bookmark.group
                report.notice(
                    "This finishes an import that was interrupted. Undoing it takes back both parts."
                )

    def _embed(self) -> None:
        """Also when nothing was new, since an earlier run may have left its embedding for later."""
        if self._report.added or self._report.updated or self._report.skipped.get(KNOWN):
            try:
                embed_backlog(self._workspace, self._progress)
            except ModelError as error:
                self._report.notices.append(
                    f"Imported, and found by keywords until it can be embedded. {error}"
                )
