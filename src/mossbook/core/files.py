"""Reading files as people really save them, and writing ours safely."""

import codecs
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from mossbook.core.errors import InvalidInput

_CHUNK = 1 << 16
_SAMPLE = 4096
_DRAFT_SECONDS = 600
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, which it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"SQLite format 3\0")
_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])  # a terminal's own are text


def decode(data: bytes, name: str) -> str:
    """Bytes as text: UTF-8, UTF-16 or UTF-32, else Windows-1252. Line ends stay as they are."""
    return "".join(_decoded([data], name))


def read_text(path: str | os.PathLike[str], *, limit: int) -> str:
    """The text of a file of at most `limit` bytes."""
    path = Path(path)
    try:
        if path.is_dir():
            raise InvalidInput(f"{path} is a folder. Name a file in it.")
        with path.open("rb") as stream:
            data = bytearray()
            while len(data) <= limit and (chunk := stream.read(_CHUNK)):
                data += chunk
    except FileNotFoundError:
        raise InvalidInput(f"There is no file {path}. Check the path.") from None
    except InvalidInput:
        raise
    except (OSError, ValueError) as error:
        raise _unreadable(str(path), error) from error
    if len(data) > limit:
        raise InvalidInput(f"{path} is over the limit of {limit:,} bytes. Split it into smaller files.")
    return decode(bytes(data), str(path))


def read_chunks(stream: BinaryIO, name: str) -> Iterator[str]:
    """A stream's text, a piece at a time."""
    return _decoded(_chunks(stream, name), name)


def read_lines(stream: BinaryIO, name: str, *, limit: int) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered from 1, each of at most `limit` characters."""
    number, size = 1, 0
    pieces: list[str] = []
    for text in chain(_with_plain_ends(read_chunks(stream, name)), ["\n"]):
        for index, piece in enumerate(text.split("\n")):
            if index:
                # Files joined with `cat` keep their byte order marks.
                line = "".join(pieces).removeprefix("\ufeff")
                if line and not line.isspace():
                    yield number, line
                number, size, pieces = number + 1, 0, []
            pieces.append(piece)
            size += len(piece)
            if size > limit:
                raise InvalidInput(
                    f"Line {number} of {name} is over the limit of {limit:,} characters. Split or shorten it."
                )


def private_folder(path: str | os.PathLike[str]) -> Path:
    """Make a folder and its missing parents, open to their owner alone. Raises `OSError`."""
    folder = Path(path)
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir(mode=0o700, exist_ok=True)
    return folder


def write_atomically(path: str | os.PathLike[str], data: bytes, *, private: bool = True) -> None:
    """Replace a file whole or not at all, keeping its mode and any link to it. Raises `OSError`."""
    mode = None
    with suppress(FileNotFoundError):
        mode = Path(path).stat().st_mode
    if mode is not None and not stat.S_ISREG(mode):
        Path(path).write_bytes(data)  # a device or a pipe must not be replaced
        return
    target = Path(os.path.realpath(path))
    draft = draft_of(target)
    initial = 0o600 if private or mode is not None else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, initial)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if mode is not None:
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
    sync_folder(target.parent)


def draft_of(target: Path) -> Path:
    """A name under which to write it. If the writer is killed, a later one deletes the draft."""
    _delete_abandoned_drafts(target.parent)
    return target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")


@lru_cache(maxsize=64)
def _delete_abandoned_drafts(folder: Path) -> None:
    """Those of a process that was killed. Once for each folder, since it may hold thousands of files."""
    with suppress(OSError):
        for each in folder.glob(f".*.{'[0-9a-f]' * 12}.tmp"):
            if time.time() - each.stat().st_mtime > _DRAFT_SECONDS:
                each.unlink()


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _unreadable(name: str, error: Exception) -> InvalidInput:
    cause = getattr(error, "strerror", None) or error
    return InvalidInput(f"Cannot read {name}: {cause}. Check the path and its permissions.")


def _not_text(name: str) -> InvalidInput:
    return InvalidInput(f"{name} holds binary data, not text. Unpack or convert it, and save it as UTF-8.")


def _chunks(stream: BinaryIO, name: str) -> Iterator[bytes]:
    try:
        while chunk := stream.read(_CHUNK):
            yield chunk
    except OSError as error:
        raise _unreadable(name, error) from error


def _with_plain_ends(texts: Iterable[str]) -> Iterator[str]:
    after_return = False
    for text in filter(None, texts):
        rest = text.removeprefix("\n") if after_return else text
        after_return = text.endswith("\r")
        yield rest.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(chunks: Iterable[bytes], name: str) -> Iterator[str]:
    chunks = iter(chunks)
    head = b""
    while len(head) < _SAMPLE and (chunk := next(chunks, b"")):
        head += chunk
    encoding = _evident_encoding(head[:_SAMPLE], name)
    chunks = chain([head], chunks)
    for text in _strictly(chunks, encoding, name) if encoding else _utf8_or_windows(chunks, name):
        if "\0" in text:
            raise InvalidInput(f"{name} holds a NUL byte, so it is binary or damaged. Save it as UTF-8 text.")
        yield text


def _evident_encoding(sample: bytes, name: str) -> str | None:
    """The encoding that a byte order mark or the pattern of zero bytes shows."""
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    if sample.startswith(_SIGNATURES):
        raise _not_text(name)
    if b"\0" in sample and (wide := _wide_encoding(sample)):
        return wide
    if _is_binary(sample):
        raise _not_text(name)
    return None


def _wide_encoding(sample: bytes) -> str | None:
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    candidates = ["utf-32-le", "utf-32-be"] if len(sample) % 4 == 0 else []
    # ASCII with a few stray zeros would pass for Chinese in UTF-16, so it needs more evidence.
    plain = sum(byte >= 32 or byte in b"\0\t\r\n" for byte in sample) == len(sample) and sample.isascii()
    if len(sample) % 2 == 0 and abs(even - odd) >= (len(sample) / 4 if plain else max(2, len(sample) / 40)):
        candidates.append("utf-16-le" if odd > even else "utf-16-be")
    for encoding in candidates:
        with suppress(UnicodeError):
            text = codecs.getincrementaldecoder(encoding)().decode(sample)
            if not _is_binary(text.encode()):
                return encoding
    return None


def _is_binary(sample: bytes) -> bool:
    return len(sample) - len(sample.translate(None, _CONTROLS)) > max(2, len(sample) / 20)


def _strictly(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield from map(decoder.decode, chunks)
        if decoder.getstate()[0]:
            raise UnicodeError
    except UnicodeError:
        raise _damaged(name, encoding.removesuffix("-sig").upper()) from None


def _damaged(name: str, encoding: str) -> InvalidInput:
    return InvalidInput(
        f"{name} starts as {encoding} but is cut short or changes encoding. Save it again as UTF-8."
    )


def _utf8_or_windows(chunks: Iterator[bytes], name: str) -> Iterator[str]:
    """UTF-8, unless the first bytes beyond ASCII are not. A mixture would be garbled, so it is refused."""
    held, proven = b"", False
    for chunk in chain(chunks, [b""]):
        held += chunk
        try:
            text, used = codecs.utf_8_decode(held, "strict", not chunk)
        except UnicodeDecodeError as error:
            # Windows-1252 can pass for UTF-8 by chance, as in "É”", but then not for long.
            valid = held.decode("utf-8", "ignore")
            beyond_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
            if proven or (
                not held[: error.start].isascii() and beyond_ascii >= len(held) - len(valid.encode())
            ):
                raise _damaged(name, "UTF-8") from None
            yield from (_windows(each, name) for each in chain([held], chunks))
            return
        held, proven = held[used:], proven or not text.isascii()
        yield text


def _windows(data: bytes, name: str) -> str:
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        raise InvalidInput(
            f"{name} is binary, or in an encoding that is not read. Save it as UTF-8."
        ) from None
