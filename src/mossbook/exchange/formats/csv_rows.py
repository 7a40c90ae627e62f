"""CSV with a text column, as spreadsheets save it: with any delimiter, and perhaps a title above."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from mossbook.core import limits
from mossbook.core.errors import InvalidInput
from mossbook.exchange.files import SourceFile
from mossbook.exchange.formats.importer import Format, Found, Reading
from mossbook.exchange.formats.rows import (
    KNOWN_COLUMNS,
    TEXT_COLUMNS,
    Rows,
    column_name,
    read_rows,
    text_column,
)

_DELIMITERS = ",;\t|"
_TOTALS = ("total", "totals", "subtotal", "grand_total", "sum")
_TITLE_LINES = 20
_ROW_CHARACTERS = 2 * limits.CONTENT_CHARACTERS
_RETRIES = 100  # how often the lines that a stray quote swallowed are read again


@dataclass(frozen=True, slots=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]
    rank: tuple[int, ...]


def has_text(document: SourceFile, column: str | None = None) -> bool:
    is_table = document.suffix in (".csv", ".tsv")
    if not is_table and (document.is_json or not document.was_named):
        return False
    header = _header(document, column)
    # In a file of another name, a line of prose that holds the word "text" must not pass for a header.
    return header is not None and (is_table or header.line == 1 or header.rank[0] > 1)


def _header(document: SourceFile, column: str | None) -> _Header | None:
    """The line that names the most columns we know. A title such as "Notes" names one at most."""
    lines = list(islice(io.StringIO(document.head, newline=None), _TITLE_LINES))
    found = [each for delimiter in _DELIMITERS for each in _headers(lines, delimiter, column)]
    return max(found, key=lambda each: each.rank, default=None)


def _headers(lines: list[str], delimiter: str, column: str | None) -> Iterator[_Header]:
    widest = 0
    for number, line in enumerate(lines, 1):
        with suppress(csv.Error):
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            width = sum(bool(each.strip()) for each in names)
            if text := text_column(names, column):
                known = len({text, *KNOWN_COLUMNS.intersection(map(column_name, names))})
                likeliness = -TEXT_COLUMNS.index(text) if text in TEXT_COLUMNS else 0
                # Below a row as wide, a lone "fact" or "note" is a value and not a column's name.
                if known > 1 or column or widest < max(width, 2):
                    yield _Header(number, delimiter, names, (known, likeliness, -number, len(names)))
            widest = max(widest, width)


def _read(reading: Reading) -> Found:
    header = _header(reading.document, reading.column)
    if header is None:
        raise InvalidInput(
            f"No header names a text column ({reading.column or ', '.join(TEXT_COLUMNS)}). "
            "Name the column with --column, or add a header row."
        )
    csv.field_size_limit(max(csv.field_size_limit(), _ROW_CHARACTERS))
    reading.tally.skip("lines above the header", header.line - 1)
    return read_rows(reading, lambda each: _rows(each, header))


def _rows(reading: Reading, header: _Header) -> Rows:
    names = _distinct(header.names)
    for line, cells in _cells(reading, header):
        if not any(map(str.strip, cells)) or cells == header.names or cells == ["```"]:
            continue
        if _is_total(cells):
            reading.tally.skip("rows of totals")
        elif len(names) == 1:
            yield line, {names[0]: header.delimiter.join(cells)}
        elif len(cells) == len(names):
            yield line, dict(zip(names, cells, strict=True))
        elif any(map(str.strip, cells[len(names) :])):
            reading.problem(
                line,
                f"It has {len(cells)} cells, and the header {len(names)}. "
                f"Put quotes around text that holds {header.delimiter!r}.",
            )
        else:
            yield line, dict(zip(names, cells + [""] * len(names), strict=False))


def _is_total(cells: list[str]) -> bool:
    folded = "".join(cells).casefold()
    if "total" not in folded and "sum" not in folded:
        return False
    words = [column_name(each) for each in cells if any(map(str.isalpha, each[:40]))]
    return len(cells) > 1 and len(words) == 1 and words[0] in _TOTALS


def _distinct(written: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, name in enumerate(map(column_name, written), 1):
        names[name if name and name not in names else f"{name or 'column'}_{number}"] = None
    return list(names)


def _cells(reading: Reading, header: _Header) -> Iterator[tuple[int, list[str]]]:
    lines = _Lines(islice(enumerate(_split(reading.document.chunks()), 1), header.line, None))
    is_wide, retries = len(header.names) > 1, 0
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=is_wide)
    while True:
        lines.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            (first, text), *swallowed = lines.taken
            if cells := _loosely(text, header.delimiter):
                yield first, cells
            else:
                reading.problem(first, "A quote is never closed, or the file is cut short. Mend the row.")
            retries += 1
            if retries > _RETRIES and len(swallowed) > _RETRIES:
                raise InvalidInput(f"Quotes are out of step from line {first:,} on. Save it again.") from None
            lines.put_back(swallowed)
        else:
            yield lines.taken[0][0], cells


def _loosely(line: str, delimiter: str) -> list[str]:
    """A row typed by hand, in which a quotation is only the start of a cell."""
    if line.count('"') % 2:
        return []
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    literal = line.rstrip("\n").split(delimiter)
    if len(literal) != len(cells):
        return cells
    return [cell if raw.rstrip().endswith('"') else raw for cell, raw in zip(cells, literal, strict=True)]


def _split(chunks: Iterable[str]) -> Iterator[str]:
    ends, rest = io.IncrementalNewlineDecoder(None, translate=True), ""
    for chunk in chunks:
        *whole, rest = (rest + ends.decode(chunk)).split("\n")
        yield from (f"{line}\n" for line in whole)
        if len(rest) > _ROW_CHARACTERS:
            raise InvalidInput(f"A line is over the limit of {_ROW_CHARACTERS:,} characters. Shorten it.")
    yield rest.removesuffix("\x1a")  # DOS ended files so


class _Lines:
    """Lines for `csv`, of which those of the current row are kept and can be read again."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines, self._again = lines, deque[tuple[int, str]]()
        self.start_row()

    def start_row(self) -> None:
        self.taken: list[tuple[int, str]] = []
        self._size = 0

    def put_back(self, lines: list[tuple[int, str]]) -> None:
        self._again.extendleft(reversed(lines))

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if self._size > _ROW_CHARACTERS:
            raise csv.Error
        _, text = line = self._again.popleft() if self._again else next(self._lines)
        self.taken.append(line)
        self._size += len(text)
        return text


FORMAT = Format(
    "csv", "CSV with a text column", lambda document: not document.is_app_data and has_text(document), _read
)
