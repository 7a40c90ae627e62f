"""Streams of bytes that may be compressed, damaged or endless."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, BinaryIO

from mossbook.core.errors import InvalidInput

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
