"""From a path or stream to the documents in it. Nothing in an archive is ever unpacked to its own path."""

import io
import os
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import BinaryIO

from mossbook.core.errors import InvalidInput, shown
from mossbook.exchange.files import (
    COMPRESSORS,
    DAMAGE,
    EXPANSION,
    SourceFile,
    expanded,
    guarded,
    spooled,
    too_large,
)
from mossbook.exchange.formats import markdown
from mossbook.exchange.tally import Tally
from mossbook.transcripts import aider

FREE_BYTES = 50_000_000  # any archive may expand to this
FILES = 200_000
ARCHIVE_DEPTH = 2

SIDE_FILES = "saved tool output and other side files of an agent"

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".af", ".zip", ".gz", ".zst", *markdown.SUFFIXES)
_HIDDEN_FILES = (aider.FILE, *markdown.RULE_FILES)
_ZIPPED_DOCUMENTS = (".xlsx", ".ods", ".docx", ".odt")
_HOST_FOLDERS = {".claude", ".codex", ".gemini", ".cursor", ".specstory"}
_TOOL_OUTPUT = {"tool-results", "tool-outputs"}
# In a host's folder, these hold other people's files, and copies of old ones.
_NOT_THE_USERS = {"plugins", "extensions", "mcps", "terminals", "file-history", "ai_rules_backups"}
# What lies side by side in a host's folder, whatever a copy of that is called.
_HOST_SIGNS = (
    *({"projects", each} for each in ("history.jsonl", "todos", "shell-snapshots", "file-history")),
    {"sessions", "history.jsonl"},
    {"chats", "logs.json"},
    {"agent-transcripts"},
)
_CHAT_EXPORT_FILES = {"user.json", "users.json", "chat.html", "message_feedback.json"}


def documents(source: str | os.PathLike[str] | BinaryIO, tally: Tally) -> Generator[SourceFile, None, None]:
    """Each is readable until the next is asked for."""
    if not isinstance(source, str | os.PathLike):
        yield from _from_stream(source, "the input", tally)
        return
    try:
        path = Path(source).expanduser()
        if path.is_dir():
            yield from _each(_in_folder(path, tally), tally, top=len(path.absolute().parts) - 1)
        elif path.is_file():
            yield from _unpacked(on_disk(path), tally)
        else:
            with path.open("rb") as pipe:
                yield from _from_stream(pipe, _printable(path), tally)
    except InvalidInput:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"Cannot read {_printable(source)}: {cause}. Check the path.") from None


def _from_stream(stream: BinaryIO, name: str, tally: Tally) -> Iterator[SourceFile]:
    if isinstance(stream, io.TextIOBase) or not hasattr(stream, "read"):
        raise InvalidInput(f"Give a path, or a file opened for reading bytes, not {shown(stream)}.")
    with spooled(stream) as opener:
        yield from _unpacked(SourceFile(name, PurePosixPath(), opener), tally)


def _printable(path: str | os.PathLike[str]) -> str:
    return os.fspath(path).encode(errors="backslashreplace").decode()


def on_disk(path: Path) -> SourceFile:
    whole, modified = PurePosixPath(_printable(path.absolute().as_posix())), None
    with suppress(OSError, ValueError, OverflowError):
        modified = _plausible(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    return SourceFile(_printable(path), whole, partial(guarded, partial(path.open, "rb")), modified=modified)


def _packed_at(member: zipfile.ZipInfo) -> datetime | None:
    with suppress(OSError, ValueError, OverflowError):
        return _plausible(datetime(*member.date_time).astimezone(UTC))
    return None


def _plausible(moment: datetime) -> datetime | None:
    """Some packers set every file's time to 1970 or 1980."""
    return moment if 2000 <= moment.year < 2100 else None


def is_tool_output(path: PurePath) -> bool:
    """Cursor's lies loose in `agent-tools`, which a repository may be called too."""
    is_cursors = path.parent.name == "agent-tools" and path.suffix in (".txt", ".json")
    return is_cursors or not _TOOL_OUTPUT.isdisjoint(path.parts[:-1]) or path.name.startswith("toolu_")


def walk(folder: Path, tally: Tally) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=lambda error: _note_folder(error, tally)):
        folders[:] = sorted(filter(_is_entered, folders))
        yield from (Path(parent, name) for name in sorted(names))


def _in_folder(folder: Path, tally: Tally) -> list[SourceFile]:
    found: list[SourceFile] = []
    root = folder.resolve()
    for path in walk(folder, tally):
        if path.is_file() and path.resolve().is_relative_to(root):
            found.append(on_disk(path))
        else:
            tally.skip("links out of the folder, and special files")
        if len(found) > FILES:
            raise InvalidInput(f"{folder} holds more than {FILES:,} files. Name a folder inside it.")
    return found


def _note_folder(error: OSError, tally: Tally) -> None:
    tally.problem(_printable(error.filename), f"Cannot read it: {error.strerror}. Check its permissions.")


def _is_entered(folder: str) -> bool:
    return folder in _HOST_FOLDERS or not (folder.startswith(".") or folder in ("node_modules", "__MACOSX"))


def _each(
    found: list[SourceFile], tally: Tally, room: int = 0, depth: int = 0, top: int = 0
) -> Iterator[SourceFile]:
    """`top` is how many parts of each path lie above the folder that was given."""
    exports, hosts = _chat_exports(each.path for each in found), _host_folders(each.path for each in found)
    found.reverse()
    while found:  # a document that has been read is let go, with what it cached
        document = found.pop()
        path = document.path
        below = PurePosixPath(*path.parts[top:])
        in_hosts = [each for each in path.parents if each in hosts or each.name in _HOST_FOLDERS]
        is_anothers = any(
            len(each.parts) >= top and path.parts[len(each.parts)] in _NOT_THE_USERS for each in in_hosts
        )
        if is_anothers or is_tool_output(below):
            tally.skip(SIDE_FILES)
            continue
        if path.name not in _HIDDEN_FILES and (document.suffix not in _SUFFIXES or path.name.startswith(".")):
            tally.skip("files of other kinds")
            continue
        is_app_data = bool(in_hosts) or not exports.isdisjoint(path.parents)
        try:
            member = replace(document, was_named=False, is_app_data=is_app_data)
            yield from _unpacked(member, tally, room, depth)
        except InvalidInput as error:
            tally.problem(document.name, error)


def _host_folders(paths: Iterable[PurePosixPath]) -> set[PurePosixPath]:
    signs = set().union(*_HOST_SIGNS)
    found: dict[PurePosixPath, set[str]] = {}
    for path in paths:
        for name in signs.intersection(path.parts):
            for index in (index for index, each in enumerate(path.parts) if each == name):
                found.setdefault(PurePosixPath(*path.parts[:index]), set()).add(name)
    return {folder for folder, names in found.items() if any(each <= names for each in _HOST_SIGNS)}


def _chat_exports(paths: Iterable[PurePosixPath]) -> set[PurePosixPath]:
    listed = list(paths)
    with_chats = {each.parent for each in listed if each.name.startswith("conversations")}
    return with_chats & {each.parent for each in listed if each.name in _CHAT_EXPORT_FILES}


def _unpacked(document: SourceFile, tally: Tally, room: int = 0, depth: int = 0) -> Iterator[SourceFile]:
    """`room` is how many bytes it may expand to, when an archive around it has settled that."""
    with document.open() as stream:
        start = stream.read(4)
        room = room or max(FREE_BYTES, EXPANSION * stream.seek(0, os.SEEK_END))
    expand = next((each for mark, each in COMPRESSORS.items() if start.startswith(mark)), None)
    if expand:
        path = document.path.with_suffix("") if document.suffix in (".gz", ".zst") else document.path
        yield replace(document, path=path, open=partial(expanded, document.open, expand, room))
    elif start not in (b"PK\x03\x04", b"PK\x05\x06") or document.suffix in _ZIPPED_DOCUMENTS:
        yield document
    elif depth >= ARCHIVE_DEPTH:
        raise InvalidInput(f"Archives are opened {ARCHIVE_DEPTH} deep at most. Unpack this one first.")
    elif depth:
        with document.open() as stream, spooled(stream) as opener:  # seeking in an archive is slow
            yield from _in_zip(replace(document, open=opener), tally, room, depth)
    else:
        yield from _in_zip(document, tally, room, depth)


def _in_zip(document: SourceFile, tally: Tally, room: int, depth: int) -> Iterator[SourceFile]:
    with document.open() as stream:
        if _lists_too_many(stream):
            raise _too_many(document.name)
        try:
            archive = zipfile.ZipFile(stream)
        except (*DAMAGE, ValueError):
            raise InvalidInput(f"{document.name} is damaged or cut short. Download it again.") from None
        listed = archive.infolist()
        _check_zip(document.name, listed, room)
        members = [
            SourceFile(
                f"{document.name}/{path}",
                path,
                partial(guarded, partial(archive.open, each)),
                modified=_packed_at(each),
            )
            for each in sorted(listed, key=lambda each: each.filename)
            if not each.filename.endswith("/")
            and all(map(_is_entered, (path := PurePosixPath(each.filename.replace("\\", "/"))).parts[:-1]))
        ]
        packed = sum(each.suffix in (".zip", ".gz", ".zst") for each in members)
        yield from _each(members, tally, room // max(packed, 1), depth + 1)


def _lists_too_many(stream: BinaryIO) -> bool:
    """Counts the entries at a zip's end, which `zipfile` would first load at ten times their size."""
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - FREE_BYTES))
    return sum(chunk.count(b"PK\x01\x02") for chunk in iter(partial(stream.read, 1 << 20), b"")) > FILES


def _too_many(name: str) -> InvalidInput:
    return InvalidInput(f"{name} holds more than {FILES:,} files. Unpack it, and name a part of it.")


def _check_zip(name: str, members: list[zipfile.ZipInfo], room: int) -> None:
    """The sizes that an archive declares can be trusted, since reading stops at them."""
    for each in members:
        path = PureWindowsPath(each.filename)
        if path.anchor or ".." in path.parts:
            raise InvalidInput(
                f"{name} was refused: it holds a path outside itself, {shown(each.filename)}. "
                "Get the export from its source again."
            )
        if each.flag_bits & 1 or each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInput(f"{name} is encrypted, or packed by an unusual method. Unpack it first.")
    if len(members) > FILES:
        raise _too_many(name)
    if sum(each.file_size for each in members) > room:
        raise too_large(name)
