"""One import: find the documents, tell their formats, store what they hold, and then embed it."""

import os
from contextlib import closing
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, ModelError
from mossbook.exchange import detection
from mossbook.exchange.documents import Document
from mossbook.exchange.formats import notes
from mossbook.exchange.formats.rows import DATE_ORDERS
from mossbook.exchange.formats.shape import Reading
from mossbook.exchange.intake import Intake
from mossbook.exchange.own_format import import_export
from mossbook.exchange.report import KNOWN, Tally
from mossbook.exchange.resuming import Bookmark
from mossbook.exchange.sources import documents
from mossbook.recall.embedding import embed_backlog
from mossbook.text import values
from mossbook.workspace.workspace import Workspace

_PASSED_OVER_NAMED = 5


class Job:
    def __init__(
        self,
        workspace: Workspace,
        source: str | os.PathLike[str] | BinaryIO,
        progress: Progress | None,
        *,
        dry_run: bool,
    ) -> None:
        self._workspace, self._source, self._progress = workspace, source, progress
        self._passed_over: list[str] = []
        self.tally = Tally(dry_run=dry_run)

    def read(self, chosen: str | None, column: str | None, date_order: str | None) -> None:
        chosen = values.choice(chosen, "format", detection.NAMES) if chosen else None
        date_order = values.choice(date_order, "date order", DATE_ORDERS) if date_order else None
        column = values.filled(column, "column") if column else None
        with closing(documents(self._source, self.tally)) as found:
            for document in found:
                if name := self._format_of(document, chosen, column):
                    self._take(Reading(document, self.tally, column, date_order), name)
        if self._passed_over:
            kind = f"that are not {chosen}" if chosen else "in no known format"
            self.tally.skip(f"files {kind}", len(self._passed_over))
            self.tally.notices += [] if chosen else [_passed_over(self._passed_over)]
        if not self.tally.formats:
            given = self._source if isinstance(self._source, str | os.PathLike) else "the input"
            kind = f"the format {chosen}" if chosen else "a known format"
            causes = [*(self.tally.problems[:3] or [f"It holds no file in {kind}."]), *self.tally.notices]
            raise InvalidInput(
                f"Nothing in {given} can be imported. {' '.join(causes)} {detection.known_formats()}"
            )

    def finish(self, *, embed: bool) -> None:
        self._intake.finish()
        if self.tally.dry_run:
            return
        if embed and not self._workspace.models.keywords_only:
            self._embed()
        self._bookmark.remove()

    def _format_of(self, document: Document, chosen: str | None, column: str | None) -> str | None:
        try:
            if document.was_named and document.is_database:
                raise InvalidInput(
                    f"{document.name} is a database. If it is a backup, `mossbook restore` puts it in place "
                    "of your store, and `mossbook export --store FILE` makes a file to import."
                )
            if document.was_named and not document.head.strip():
                raise InvalidInput(f"{document.name} is empty, or not text. {detection.known_formats()}")
            if name := detection.detect(document, chosen, column):
                return name
            if document.was_named:
                raise detection.unknown_format(document, column)
            self._passed_over.append(document.name)
        except InvalidInput as error:
            if document.was_named:
                raise
            self.tally.problem(document.name, error)
        return None

    def _take(self, reading: Reading, name: str) -> None:
        document, formats = reading.document, self.tally.formats
        if not formats:
            self._begin(document)
        if name not in formats:
            formats.append(name)
        is_started = False
        try:
            if name == detection.OWN:
                self._intake.flush()
                import_export(self._workspace, reading, self._bookmark.group, self._progress)
                return
            for found in detection.FORMATS[name].read(reading):
                is_started = True
                self._intake.add(found)
        except InvalidInput as error:
            if document.was_named and not is_started:
                if str(error).startswith(document.name):
                    raise
                raise InvalidInput(f"Cannot import {document.name}. {error}") from None
            self.tally.stopped(document.name, error)

    def _begin(self, first: Document) -> None:
        tally = self.tally
        self._bookmark = Bookmark(self._workspace, self._source, first)
        self._intake = Intake(self._workspace, tally, self._bookmark.group, self._progress)
        if not tally.dry_run:
            self._bookmark.place()
            if self._bookmark.is_resumed:
                tally.group = self._bookmark.group
                tally.notice("This finishes an interrupted import. Undoing it takes back both parts.")

    def _embed(self) -> None:
        """Also when nothing was new, since an earlier run may have left its embedding for later."""
        if self.tally.added or self.tally.updated or self.tally.skipped.get(KNOWN):
            try:
                embed_backlog(self._workspace, self._progress)
            except ModelError as error:
                self.tally.notices.append(
                    f"Imported, and found by keywords until it can be embedded. {error}"
                )


def _passed_over(names: list[str]) -> str:
    more = len(names) - _PASSED_OVER_NAMED
    listed = ", ".join(names[:_PASSED_OVER_NAMED]) + (f" and {more:,} more" if more > 0 else "")
    notice = f"Passed over: {listed}. To read one of them, import it by name."
    if any(each.lower().endswith(notes.SUFFIXES) for each in names):
        notice += " For a folder of Markdown, use `mossbook bank add`, or `--format markdown` to copy it."
    return notice
