"""Our own export as one importer among the others, and its dry run."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace

from mossbook.core.clock import Progress
from mossbook.exchange.formats.importer import Reading
from mossbook.exchange.native.export import Line, export
from mossbook.exchange.native.merge import Merge
from mossbook.exchange.tally import Tally
from mossbook.store.location import open_store
from mossbook.store.temp_files import scratch
from mossbook.workspace.workspace import Workspace

_LINES_BETWEEN_REPORTS = 500


def import_export(
    workspace: Workspace, reading: Reading, group: str, progress: Progress | None, *, purge: bool = False
) -> None:
    name, tally = reading.document.name, reading.tally
    # What a merge does depends on every step before it, so a dry run makes one in a copy.
    with _copy_of(workspace, group) if tally.dry_run else nullcontext(workspace) as target:
        Merge(target, tally, group=group, purges=purge).take(_lines(reading, progress), name)
    if tally.dry_run:
        tally.group = None


@contextmanager
def _copy_of(workspace: Workspace, group: str) -> Iterator[Workspace]:
    with scratch(workspace.store.location) as folder, tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        store = open_store(str(folder / "rehearsal.db"), lock_timeout=workspace.settings.lock_timeout)
        with closing(store):
            copy = replace(workspace, store=store, bank_indexes=None)
            export(workspace, file)
            file.seek(0)
            Merge(copy, Tally(), group=group).take(enumerate(map(json.loads, file), 1), "the store")
            yield copy


def _lines(reading: Reading, progress: Progress | None) -> Iterator[tuple[int, Line]]:
    for count, numbered in enumerate(reading.objects(), 1):
        if progress and count % _LINES_BETWEEN_REPORTS == 0:
            progress(count, None)
        yield numbered
