"""The rows of a damaged file, read from its pages: SQLite gives up on whatever lies under a broken one.

The layout is that of https://sqlite.org/fileformat.html. Freed pages hold nothing, as we always zero them.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mossbook.store.sqlite import files

_PAGE = 4096  # SQLite's default, which we never change
_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH = 13, 10, 2
_WIDTHS = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)


def rows_in(path: Path) -> Iterator[tuple[int | None, list[Any]]]:
    """Each row's id, which an index's has not, and its values. Unreadable characters become U+FFFD."""
    logged = _logged_pages(path)
    with files.raw(path) as file:
        count = max([-(-file.xFileSize() // _PAGE), *logged])

        def page(number: int) -> bytes:
            if 0 < number <= count:
                with suppress(Exception):  # a bad sector
                    return (logged.get(number) or file.xRead(_PAGE, (number - 1) * _PAGE)).ljust(_PAGE, b"\0")
            return bytes(_PAGE)

        for number in range(2, (int.from_bytes(logged.get(0, b"")) or count) + 1):
            data = page(number)
            if data[0] not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH):
                continue
            first = 12 if data[0] == _INDEX_BRANCH else 8
            for cell in range(min(int.from_bytes(data[3:5]), _PAGE // 6)):
                with suppress(LookupError, ValueError, struct.error):
                    start = int.from_bytes(data[first + 2 * cell : first + 2 * cell + 2])
                    yield _cell(data, start, page, count)


def _logged_pages(path: Path) -> dict[int, bytes]:
    """What the log has committed. Under 0 is the number of pages that it leaves the file."""
    committed: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    with suppress(FileNotFoundError), Path(files.side_files(path)[0]).open("rb") as log:
        salt = log.read(32)[16:24]
        while len(frame := log.read(24 + _PAGE)) == 24 + _PAGE and frame[8:16] == salt:
            pending[int.from_bytes(frame[:4])] = frame[24:]
            if any(frame[4:8]):
                committed |= {**pending, 0: frame[4:8]}
                pending = {}
    return committed


def _cell(data: bytes, at: int, page: Callable[[int], bytes], pages: int) -> tuple[int | None, list[Any]]:
    size, at = _varint(data, at + 4 * (data[0] == _INDEX_BRANCH))
    if size > pages * _PAGE:
        raise ValueError
    rowid, most = None, (_PAGE - 12) * 64 // 255 - 23
    if data[0] == _TABLE_LEAF:
        (rowid, at), most = _varint(data, at), _PAGE - 35
    least = (_PAGE - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (_PAGE - 4)
    local = least if local > most else local
    payload, following = bytearray(data[at : at + local]), data[at + local : at + local + 4]
    while len(payload) < size:
        overflow = page(int.from_bytes(following))
        following = overflow[:4]
        payload += overflow[4:]
    return rowid, _values(bytes(payload[:size]))


def _values(payload: bytes) -> list[Any]:
    end, at = _varint(payload, 0)
    start, values = end, list[Any]()
    while at < end:
        kind, at = _varint(payload, at)
        width = (kind - 12) // 2 if kind >= 12 else _WIDTHS[kind]
        value, start = payload[start : start + width], start + width
        if kind >= 12:
            values.append(value.decode(errors="replace") if kind % 2 else value)
        elif kind == 7:
            values.append(struct.unpack(">d", value)[0])
        else:
            values.append(int.from_bytes(value, signed=True) if width else {0: None, 8: 0, 9: 1}[kind])
    if start != len(payload):
        raise ValueError
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 127
        if data[index] < 128:
            return value, index + 1
    raise ValueError  # nothing of ours is so large
