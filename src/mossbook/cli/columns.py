"""Laying text out in columns. A cell may have several lines, wide characters and `click.style`'s codes.

The usual library for this would add 13 MB to the install.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from unicodedata import category, east_asian_width

import click

_NARROWEST = 16  # a column that may wrap; a terminal with less room wraps the row itself


def width(text: str) -> int:
    """In a terminal's cells."""
    plain = click.unstyle(text)
    if plain.isascii():
        return len(plain)
    return sum(
        1 + (east_asian_width(each) in "WF") for each in plain if category(each) not in ("Mn", "Me", "Cf")
    )


def laid_out(
    rows: Sequence[Sequence[str]], wrapping: Collection[int], room: int | None, gap: str = "  "
) -> Iterator[str]:
    """The lines. The `wrapping` columns give way, the widest first, until a row fits the room."""
    cells = [[cell.expandtabs().split("\n") for cell in row] for row in rows]
    widths = [max(width(line) for cell in column for line in cell) for column in zip(*cells, strict=True)]
    if room and widths:
        for at in wrapping:
            widths[at] = min(widths[at], room)
        for _ in range(sum(widths) + len(gap) * (len(widths) - 1) - room):
            widest = max(wrapping, key=widths.__getitem__)
            widths[widest] -= widths[widest] > _NARROWEST
    for row in cells:
        parts = (
            [part for line in cell for part in _wrapped(line, widths[at])] for at, cell in enumerate(row)
        )
        for *first, last in zip_longest(*parts, fillvalue=""):
            padded = (each + " " * (widths[at] - width(each)) for at, each in enumerate(first))
            yield gap.join([*padded, last]).rstrip()


def _wrapped(line: str, room: int) -> Iterator[str]:
    """At spaces, and within a word only if it is longer than the room."""
    if width(line) <= room:
        yield line
        return
    current, used = "", 0
    for word in re.findall(r"[^ ]++| ", line):
        for piece in [word] if width(word) <= room else re.findall(r"\x1b\[\d{1,3}m|.", word):
            if used + width(piece) > room and piece != " ":
                yield current.rstrip()
                current, used = "", 0
            current, used = current + piece, used + width(piece)
    yield current.rstrip()
