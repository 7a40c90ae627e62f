"""Our own export as one importer among the others, and its dry run."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput
from mossbook.exchange.export import export
from mossbook.exchange.formats.shape import Reading
from mossbook.exchange.record_shapes import damage_in
from mossbook.exchange.replay import is_export, replay
from mossbook.exchange.report import ImportReport
from mossbook.store.opening import open_store
from mossbook.workspace.workspace import Workspace

_LINES_BETWEEN_REPORTS = 500


def import_export(
    workspace: Workspace, reading: Reading, group: str, progress: Progress | None
) -> ImportReport:
    lines = _lines(reading, progress)
    first = next(lines, None)
    if first is None or not is_export(first[1]):
        raise InvalidInput("It does not start as `mossbook export` writes. Leave the format to be detected.")
    if reading.report.dry_run:
        return _rehearse(workspace, chain([first], lines), reading.document.name, group)
    return replay(workspace, chain([first], lines), reading.document.name, group)


def _rehearse(workspace: Workspace, lines: Iterator[tuple[int, str]], name: str, group: str) -> ImportReport:
    """On a copy of the store, since what a replay does depends on every step before it."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", encoding="utf-8") as copy:
        store = open_store(str(Path(folder, "rehearsal.db")), lock_timeout=workspace.settings.lock_timeout)
        with closing(store):
            scratch = replace(workspace, store=store, annexes=None)
            export(workspace, copy)
            copy.seek(0)
            replay(scratch, enumerate(copy, 1), "the store", group)
            return replace(replay(scratch, lines, name, group), group=None)


def _lines(reading: Reading, progress: Progress | None) -> Iterator[tuple[int, str]]:
    for number, line in reading.document.lines():
        if progress and number % _LINES_BETWEEN_REPORTS == 0:
            progress(number, None)
        if not isinstance(line, str):
            reading.problem(number, line.why)
        elif damage := damage_in(line):
            reading.problem(number, damage)
        else:
            yield number, line
