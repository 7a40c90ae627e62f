"""One import: find the documents, tell their formats, store what they hold, and resume if cut short.

Keys make any import safe to repeat. `ImportPosition` lets the repeat join the group of a run that stopped.
"""

import os
from contextlib import closing, suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, shown
from mossbook.core.files import private_folder, write_atomically
from mossbook.core.ids import digest, is_id, new_id
from mossbook.core.records import Record, RecordKind
from mossbook.core.space import GLOBAL
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats import (
    agent_transcripts,
    basic_memory,
    chatgpt,
    claude_ai,
    claude_memory,
    csv_rows,
    instructions,
    json_rows,
    letta,
    markdown,
    mcp_memory,
    mem0,
    unread,
)
from mossbook.exchange.formats.importer import Format, Reading, storable
from mossbook.exchange.formats.markdown import is_markdown
from mossbook.exchange.formats.native import import_export
from mossbook.exchange.formats.rows import DATE_ORDERS
from mossbook.exchange.ingest import Intake
from mossbook.exchange.json_stream import Bad
from mossbook.exchange.pages import Pages
from mossbook.exchange.sources import SIDE_FILES, documents, is_tool_output
from mossbook.exchange.tally import Tally
from mossbook.text import values
from mossbook.text.secrets import redact
from mossbook.workspace.workspace import Workspace

OWN = "mossbook"

# The first that recognises a document takes it, so the general ones come last.
_NOTES = (instructions.CURSOR_RULES, basic_memory.FORMAT, claude_memory.FORMAT)
_MARKDOWN = (*_NOTES, instructions.FORMAT)
_TABLES = (json_rows.FORMAT, csv_rows.FORMAT)
_DATA = (
    chatgpt.FORMAT,
    claude_ai.FORMAT,
    *agent_transcripts.FORMATS,
    letta.FORMAT,
    mcp_memory.FORMAT,
    mem0.FORMAT,
)
FORMATS = {each.name: each for each in (*_DATA, *_TABLES, *_MARKDOWN)}
NAMES = (OWN, *FORMATS)

_PASSED_OVER_NAMED = 5


def detect(document: SourceFile, chosen: str | None, column: str | None) -> str | None:
    """A chosen format is forced on a named file. In a folder it picks out the files of its kind."""
    if chosen and document.was_named:
        return chosen
    if chosen and FORMATS.get(chosen) in _MARKDOWN and FORMATS[chosen] is not instructions.CURSOR_RULES:
        return chosen if is_markdown(document) else None
    found = _detected(document, column)
    return found if chosen in (None, found) else None


def _detected(document: SourceFile, column: str | None) -> str | None:
    particular: tuple[Format, ...]
    general: tuple[Format, ...]
    if is_markdown(document):
        particular, general = (*agent_transcripts.FORMATS, *_NOTES), (instructions.FORMAT,)
    elif document.sample and document.sample[0].get("kind") == OWN:
        return OWN
    elif column:
        return next(
            (each.FORMAT.name for each in (json_rows, csv_rows) if each.has_text(document, column)), None
        )
    else:
        particular, general = _DATA, _TABLES
    found = next((each.name for each in particular if each.recognises(document)), None)
    if found or _unread_kind(document):
        return found
    return next((each.name for each in general if each.recognises(document)), None)


def _unread_kind(document: SourceFile) -> str | None:
    return None if instructions.is_placed(document) else unread.kind_of(document)


def known_formats() -> str:
    lines = [f"  {each.name}: {each.description}" for each in FORMATS.values()]
    return "\n".join(["Known formats:", f"  {OWN}: the JSON Lines of `mossbook export`", *lines])


def unknown_format(document: SourceFile, column: str | None) -> InvalidInput:
    hint = "Choose one with --format."
    if document.sample or document.suffix in (".csv", ".tsv"):
        names = ", ".join(document.sample[0]) if document.sample else document.head.strip().partition("\n")[0]
        missing = f"No column is called {shown(column)}" if column else "No column is known to hold text"
        hint = f"{missing}; it starts with {shown(names.strip())}. Name the column with --column."
    elif document.is_json:
        line, first = next(iter(document.records()), (1, None))
        hint = f"Line {line:,}: {first.why}" if isinstance(first, Bad) else "It holds no JSON objects."
    return InvalidInput(f"The format of {document.name} is unknown. {hint} {known_formats()}")


class ImportPosition:
    """A file in the state folder. Without it an import still resumes, but as a group of its own."""

    def __init__(self, workspace: Workspace, source: object, first: SourceFile) -> None:
        name = Path(source).expanduser().resolve() if isinstance(source, str | os.PathLike) else first.head
        with workspace.reading() as (reader, spaces):
            key = digest(f"{workspace.store.location}\n{spaces.current_name}\n{name}")
            self._file = Path(workspace.settings.state_folder) / "imports" / key
            earlier = self._read()
            self.is_resumed = is_id(earlier, "grp") and any(reader.changes(spaces.reachable, named=earlier))
        self.group = earlier if self.is_resumed else new_id("grp")

    def place(self) -> None:
        with suppress(OSError):
            private_folder(self._file.parent)
            write_atomically(self._file, self.group.encode())

    def remove(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    def _read(self) -> str:
        try:
            return self._file.read_text("ascii", "replace")
        except OSError:
            return ""


class Job:
    def __init__(
        self,
        workspace: Workspace,
        source: str | os.PathLike[str] | BinaryIO,
        progress: Progress | None,
        *,
        dry_run: bool,
        purge: bool = False,
    ) -> None:
        self._purge = purge
        self._workspace, self._source, self._progress = workspace, source, progress
        self._passed_over: list[str] = []
        self._unread: dict[str, list[str]] = {}  # the files of each kind
        self.tally = Tally(dry_run=dry_run)

    def read(self, chosen: str | None, column: str | None, date_order: str | None) -> None:
        chosen = values.choice(chosen, "format", NAMES) if chosen else None
        date_order = values.choice(date_order, "date order", DATE_ORDERS) if date_order else None
        column = values.filled(column, "column") if column else None
        pages = Pages()
        with closing(documents(self._source, self.tally)) as found:
            for document in found:
                if name := self._format_of(document, chosen, column):
                    self._take(Reading(document, self.tally, column, date_order, pages), name)
        self.tally.notices += pages.notices()
        for kind, names in self._unread.items():
            self.tally.skip("files in formats that are not read", len(names))
            others = f" (like {len(names) - 1:,} more)" * (len(names) > 1)
            self.tally.notices.append(unread.refusal(names[0] + others, kind))
        if self._passed_over:
            kind = f"that are not {chosen}" if chosen else "in no known format"
            self.tally.skip(f"files {kind}", len(self._passed_over))
            self.tally.notices += [] if chosen else [_passed_over(self._passed_over)]
        if not self.tally.formats:
            given = self._source if isinstance(self._source, str | os.PathLike) else "the input"
            if not self._passed_over and not self.tally.problems:
                if self._unread:
                    raise InvalidInput(" ".join(self.tally.notices))
                if SIDE_FILES in self.tally.skipped:
                    raise InvalidInput(
                        f"{given} holds only {SIDE_FILES}. Give the folder of its transcripts."
                    )
            kind = f"the format {chosen}" if chosen else "a known format"
            causes = [*(self.tally.problems[:3] or [f"It holds no file in {kind}."]), *self.tally.notices]
            raise InvalidInput(f"Nothing in {given} can be imported. {' '.join(causes)} {known_formats()}")

    def finish(self) -> None:
        self._intake.finish()
        if group := self.tally.group:
            self._note_name(group)

    def _note_name(self, group: str) -> None:
        """For the audit log. A conversation may have gone elsewhere, and then no space is made for this."""
        name = (
            Path(self._source).resolve().name if isinstance(self._source, str | os.PathLike) else self._first
        )
        with self._workspace.writing(within=()) as (writer, spaces):
            space = spaces.current or spaces.named(GLOBAL) or spaces.roots()[0]
            value, now = redact(storable(name))[0], self._workspace.now()
            writer.put_record(
                Record(space_id=space.id, kind=RecordKind.IMPORT, key=group, value=value, updated_at=now)
            )

    def end(self) -> None:
        """Until this, running it again joins its group."""
        if not self.tally.dry_run:
            self._bookmark.remove()

    def _format_of(self, document: SourceFile, chosen: str | None, column: str | None) -> str | None:
        try:
            if document.was_named and not chosen:
                _refuse_at_sight(document)
            if document.was_named and document.is_database:
                raise InvalidInput(
                    f"{document.name} is a database. If it is a backup, `mossbook restore` puts it in place "
                    "of your store, and `mossbook export --store FILE` makes a file to import."
                )
            if document.was_named and not document.head.strip():
                raise InvalidInput(f"{document.name} is empty, or not text. {known_formats()}")
            if name := detect(document, chosen, column):
                return name
            kind = None if chosen or column else _unread_kind(document)
            if document.was_named:
                raise (
                    InvalidInput(unread.refusal(document.name, kind))
                    if kind
                    else unknown_format(document, column)
                )
            (self._unread.setdefault(kind, []) if kind else self._passed_over).append(document.name)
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
            if name == OWN:
                self._intake.flush()
                import_export(
                    self._workspace, reading, self._bookmark.group, self._progress, purge=self._purge
                )
                return
            for found in FORMATS[name].read(reading):
                is_started = True
                self._intake.add(found)
        except InvalidInput as error:
            if document.was_named and not is_started:
                if str(error).startswith(document.name):
                    raise
                raise InvalidInput(f"Cannot import {document.name}. {error}") from None
            self.tally.stopped(document.name, error)

    def _begin(self, first: SourceFile) -> None:
        tally, self._first = self.tally, first.name
        self._bookmark = ImportPosition(self._workspace, self._source, first)
        self._intake = Intake(self._workspace, tally, self._bookmark.group, self._progress)
        if not tally.dry_run:
            self._bookmark.place()
            if self._bookmark.is_resumed:
                tally.group = self._bookmark.group
                tally.notice("This finishes an interrupted import. Undoing it takes back both parts.")


def _refuse_at_sight(document: SourceFile) -> None:
    """Tool output can be in any format, so only where it lies tells."""
    is_output = is_tool_output(PurePath(*document.path.parts[-2:]))
    if kind := unread.TOOL_OUTPUT if is_output else unread.BY_SUFFIX.get(document.suffix):
        raise InvalidInput(unread.refusal(document.name, kind))


def _passed_over(names: list[str]) -> str:
    more = len(names) - _PASSED_OVER_NAMED
    listed = ", ".join(names[:_PASSED_OVER_NAMED]) + (f" and {more:,} more" if more > 0 else "")
    notice = f"Passed over: {listed}. To read one of them, import it by name."
    if any(each.lower().endswith(markdown.SUFFIXES) for each in names):
        notice += " For a folder of Markdown, use `mossbook bank add`, or `--format markdown` to copy it."
    return notice
