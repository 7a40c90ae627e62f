"""Importing a file: open it, tell its format, hand it to that importer, and embed what came in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from mossbook.core.clock import Progress
from mossbook.core.errors import InvalidInput, ModelError
from mossbook.core.files import read_lines
from mossbook.exchange.replay import is_export, replay
from mossbook.exchange.report import ImportReport
from mossbook.recall.embedding import embed_backlog
from mossbook.workspace.workspace import Workspace

Source = str | os.PathLike[str] | BinaryIO

_LINE_CHARACTERS = 100_000_000


def import_from(workspace: Workspace, source: Source, progress: Progress | None = None) -> ImportReport:
    """Progress runs twice: through the lines, with no total, and then through the embedding."""
    with _opened(source) as (stream, name):
        lines = read_lines(stream, name, limit=_LINE_CHARACTERS)
        first = next(lines, None)
        if first is None:
            raise InvalidInput(f"{name} is empty. Give a file written by `mossbook export`.")
        if not is_export(first[1]):
            raise InvalidInput(
                f"The format of {name} is unknown. Known formats: the JSON Lines of `mossbook export`."
            )
        report = replay(workspace, _reported(chain([first], lines), progress), name)
    if (report.added or report.updated) and not workspace.models.keywords_only:
        try:
            embed_backlog(workspace, progress)
        except ModelError as error:
            report.notices.append(f"Imported, and found by keywords until it can be embedded. {error}")
    return report


@contextmanager
def _opened(source: Source) -> Iterator[tuple[BinaryIO, str]]:
    if not isinstance(source, str | os.PathLike):
        yield source, "the input"
        return
    try:
        stream = Path(source).expanduser().open("rb")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(f"Cannot read {source}: {cause}. Give the path of a file.") from None
    with stream:
        yield stream, str(source)


def _reported(lines: Iterator[tuple[int, str]], progress: Progress | None) -> Iterator[tuple[int, str]]:
    for number, text in lines:
        if progress and number % 500 == 0:
            progress(number, None)
        yield number, text
