"""Printing: data on standard output, remarks on standard error. Stored text is never read as markup."""

import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from time import monotonic

import click

from mossbook.cli.shared import wants_json, zone
from mossbook.core.clock import Progress, written
from mossbook.core.plain import plain
from mossbook.text.display import printable

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_FRAMES = 30, 0.1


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


def styled(text: str) -> None:
    """For text that was made printable before it was styled."""
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def grid(rows: Sequence[Sequence[str]], wrapping: Collection[int], gap: str = "  ") -> None:
    """Styled cells. Into a pipe, a row stays on one line so that grep finds it."""
    from shutil import get_terminal_size

    from mossbook.cli.columns import laid_out

    room = get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else None
    styled("\n".join(laid_out(rows, wrapping, room, gap)))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, wrap: Sequence[int] = (-1,)) -> None:
    """Only the columns in `wrap` may break across lines. Empty headings print no header."""
    cells = [[click.style(each, bold=True) for each in headings]] * any(headings)
    cells += ([click.style(printable(first), "cyan"), *map(printable, rest)] for first, *rest in rows)
    grid(cells, {index % len(headings) for index in wrap})


@contextmanager
def progress_bar(label: str, *, logged: bool = False) -> Iterator[Progress]:
    """Shown on a terminal, and cleared afterwards. Elsewhere, one that is `logged` is a line now and then."""
    is_terminal = bool(sys.stderr and sys.stderr.isatty())
    first: tuple[float, int] | None = None  # the pace is taken from here, when any model has been loaded
    last_line, drawn = 0.0 if is_terminal else monotonic(), ""

    def draw(line: str) -> None:
        nonlocal drawn
        click.echo(f"\r{line.ljust(len(drawn))}\r", err=True, nl=False)
        drawn = line

    def advance(done: int, total: int | None) -> None:
        nonlocal first, last_line
        now, left = monotonic(), ""
        if not total or not first or done <= first[1]:
            first = (now, done) if total else None
        elif done < total:
            left = _time_left((now - first[0]) * (total - done) / (done - first[1]))
        line = f"{label}: {done:,}" + (f" of {total:,}" if total else "") + (left and f", {left}")
        if is_terminal and now - last_line >= _SECONDS_BETWEEN_FRAMES:
            last_line = now
            draw(line)
        elif logged and left and now - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = now
            remark(f"{line}.")

    try:
        yield advance
    finally:
        if drawn:
            draw("")


def _time_left(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 60:
        return "under a minute left"
    return f"about {hours} h {minutes} min left" if hours else f"about {minutes} min left"
