"""One file to import, wherever it lies, and the ways to read it."""

import codecs
import gzip
import io
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from itertools import count, islice
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from mossbook.core.errors import InvalidInput
from mossbook.core.files import decode, read_chunks, read_lines
from mossbook.exchange.json_stream import (
    RECORD_CHARACTERS,
    Bad,
    Located,
    OnPage,
    from_lines,
    from_text,
    is_json,
    is_lines,
)
from mossbook.text import values

NOTE_CHARACTERS = 10_000_000

_HEAD_CHARACTERS = 200_000
_SAMPLED_RECORDS = 30
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class SourceFile:
    name: str  # as messages show it
    path: PurePosixPath  # without a compressor's suffix
    open: Callable[[], AbstractContextManager[BinaryIO]]
    was_named: bool = True  # rather than found in a folder or archive
    is_app_data: bool = False  # it lies among an application's files, so a text column is no invitation
    modified: datetime | None = None

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def place(self, line: int) -> str:
        return f"{self.name}, line {line:,}"

    def chunks(self) -> Generator[str, None, None]:
        with self.open() as stream:
            yield from read_chunks(stream, self.name)

    def text(self) -> str:
        text = ""
        for chunk in self.chunks():
            text += chunk
            if len(text) > NOTE_CHARACTERS:
                raise InvalidInput(f"It is over the limit of {NOTE_CHARACTERS:,} characters. Split it.")
        return text

    @cached_property
    def _first_bytes(self) -> bytes:
        start = b""
        try:
            with self.open() as stream:
                start = stream.read(_HEAD_CHARACTERS)
        except InvalidInput:
            if not start:
                raise
        return start

    @cached_property
    def _is_wide(self) -> bool:
        start = self._first_bytes[:16]
        return start.startswith(_WIDE_MARKS) or start.count(0) * 4 > len(start)

    @cached_property
    def head(self) -> str:
        """The start of the text, good enough to tell the format by. Empty for a binary file."""
        if not self._is_wide:
            return self._first_bytes.decode("utf-8-sig", "replace")
        with suppress(InvalidInput), closing(self.chunks()) as chunks:
            return next(chunks, "")
        return ""

    @property
    def is_database(self) -> bool:
        return self._first_bytes.startswith(b"SQLite format 3\0")

    @cached_property
    def is_json(self) -> bool:
        return is_json(self.head)

    @cached_property
    def sample(self) -> list[dict[str, Any]]:
        """The first JSON objects, if it holds any. Of a large one, only the top is kept."""
        if not self.is_json:
            return []
        found = []
        with suppress(InvalidInput), closing(self.records()) as records:
            for _, (_, value) in zip(range(_SAMPLED_RECORDS), records, strict=False):
                found += [_outline(value)] if isinstance(value, dict) else []
        return found

    def records(self, on_page: OnPage | None = None) -> Generator[Located, None, None]:
        """The values of JSON Lines or of a JSON list, each with its line."""
        yield from from_lines(self._lines()) if is_lines(self.head) else from_text(self.chunks(), on_page)

    def _lines(self) -> Iterator[tuple[int, str | Bad]]:
        """The lines that are not blank. Where the encoding allows, one damaged line costs no other."""
        is_narrow = not self._is_wide and (b"\n" in self._first_bytes or b"\r" not in self._first_bytes)
        with self.open() as stream:
            lines = _by_bytes(stream) if is_narrow else read_lines(stream, self.name, limit=RECORD_CHARACTERS)
            for number, line in lines:
                is_crowded = isinstance(line, str) and values.has_too_many(line)
                yield number, Bad(values.TOO_MANY) if is_crowded else line


def _outline(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict):
        kept = islice(value.items(), (None, 20, 0)[depth])
        return {name: _outline(each, depth + 1) for name, each in kept}
    if isinstance(value, list):
        return [_outline(each, 2) for each in value[: int(depth < 2)]]
    return value[:100] if isinstance(value, str) else value


def _by_bytes(stream: BinaryIO) -> Iterator[tuple[int, str | Bad]]:
    for number in count(1):
        line = stream.readline(RECORD_CHARACTERS)
        if not line:
            return
        if len(line) == RECORD_CHARACTERS:
            while line and not line.endswith(b"\n"):
                line = stream.readline(1 << 20)
            yield number, Bad(f"It is over the limit of {RECORD_CHARACTERS:,} bytes. Shorten it.")
        elif line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, _line(line)


def _line(data: bytes) -> str | Bad:
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    try:
        return decode(data, "The line")
    except InvalidInput as error:
        return Bad(str(error))


if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Opener = Callable[[], AbstractContextManager[BinaryIO]]

EXPANSION = 400  # times an archive's size; text shrinks about tenfold
COMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
DAMAGE = (
    OSError,
    UnicodeError,
    EOFError,
    zlib.error,
    zipfile.BadZipFile,
    zstd.ZstdError,
    NotImplementedError,
)


@contextmanager
def spooled(stream: BinaryIO) -> Iterator[Opener]:
    """A copy that can be read more than once. It has no name on disk, so it cannot be left behind."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)

        @contextmanager
        def rewound() -> Iterator[BinaryIO]:
            copy.seek(0)
            yield copy

        yield rewound


def too_large(name: str) -> InvalidInput:
    return InvalidInput(
        f"{name} was refused: it expands to over {EXPANSION} times its size. If it is sound, unpack it."
    )


@contextmanager
def expanded(opener: Opener, expand: Callable[[BinaryIO], Any], room: int) -> Iterator[BinaryIO]:
    with opener() as packed, guarded(partial(expand, packed), room) as stream:
        yield stream


@contextmanager
def guarded(opener: Callable[[], Any], room: int | None = None) -> Iterator[BinaryIO]:
    with _translated():
        stream = opener()
    guard = _Guard(stream, room)
    with stream, io.BufferedReader(guard, 1 << 16) as buffered:
        yield buffered
    if guard.failure:
        raise guard.failure


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"Cannot read it: {cause}. Check the file, or export it again.") from None


class _Guard(io.RawIOBase):
    """Stops what expands without bound. Damage ends the stream, so that what came before it is not lost."""

    def __init__(self, stream: io.BufferedIOBase, room: int | None) -> None:
        self._stream, self._room = stream, room
        self.failure: InvalidInput | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        try:
            with _translated():
                size = 0 if self.failure else self._stream.readinto1(buffer)
        except InvalidInput as error:
            self.failure, size = error, 0
        if self._room is not None and self._stream.tell() > self._room:
            raise too_large("It")
        return size
