"""Printing: data on standard output, remarks on standard error. Stored text is never read as markup."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from time import monotonic
from typing import TYPE_CHECKING

import click

from mossbook.cli.shared import wants_json, zone
from mossbook.core.clock import Progress, written
from mossbook.core.plain import plain
from mossbook.text.display import printable

if TYPE_CHECKING:
    from rich.console import Console

_SECONDS_BETWEEN_LINES = 30


def say(text: str) -> None:
    click.echo(printable(text))


def remark(*texts: str | None) -> None:
    for text in filter(None, texts):
        click.echo(printable(text), err=True)


def printed_json(data: object) -> bool:
    """Print the data if `--json` was given, and say whether it was."""
    if wants_json():
        click.echo(json.dumps(plain(data), indent=2, ensure_ascii=False))
    return wants_json()


def report(data: object, text: str) -> None:
    if not printed_json(data):
        say(text)


def local(moment: datetime) -> str:
    return written(moment, zone())


def console() -> "Console":
    from rich.console import Console

    # Into a pipe, a row stays on one line so that grep finds it.
    width = None if sys.stdout and sys.stdout.isatty() else 2_000
    return Console(markup=False, emoji=False, highlight=False, width=width)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, wrap: Sequence[int] = (-1,)) -> None:
    """Only the columns in `wrap` may break across lines. Empty headings print no header."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    wrapping = {index % len(headings) for index in wrap}
    for index, heading in enumerate(headings):
        grid.add_column(
            heading, no_wrap=index not in wrapping, overflow="fold", style="cyan" if index == 0 else None
        )
    for row in rows:
        grid.add_row(*map(printable, row))
    terminal = console()
    with terminal.capture() as captured:
        terminal.print(grid)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress_bar(label: str, *, logged: bool = False) -> Iterator[Progress]:
    """Shown on a terminal, and cleared afterwards. Elsewhere, one that is `logged` is a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
    from rich.progress import Progress as Bar

    terminal = Console(stderr=True)
    columns = (TextColumn(label), BarColumn(), MofNCompleteColumn(), TextColumn("{task.fields[left]}"))
    bar = Bar(
        *columns, console=terminal, transient=True, disable=not terminal.is_terminal, redirect_stdout=False
    )
    task = bar.add_task(label, total=None, left="")
    first: tuple[float, int] | None = None  # the pace is taken from here, when any model has been loaded
    last_line = monotonic()

    def advance(done: int, total: int | None) -> None:
        nonlocal first, last_line
        now, left = monotonic(), ""
        if not total or not first or done <= first[1]:
            first = (now, done) if total else None
        elif done < total:
            left = _time_left((now - first[0]) * (total - done) / (done - first[1]))
        bar.update(task, completed=done, total=total, left=left)
        bar.start()  # not before: a model's download draws a bar of its own
        if logged and left and not terminal.is_terminal and now - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = now
            remark(f"{label}: {done:,} of {total:,}, {left}.")

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def _time_left(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 60:
        return "under a minute left"
    return f"about {hours} h {minutes} min left" if hours else f"about {minutes} min left"
