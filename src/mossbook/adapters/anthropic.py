"""Anthropic's memory tool, kept in Mossbook.

Text files under `/memories`, each of them one memory. Folders exist while they hold a file.
The answers are worded as its documentation recommends.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, islice
from typing import Any
from urllib.parse import unquote

from mossbook.async_book import AsyncMossbook, in_thread
from mossbook.book import Mossbook, workspace_of
from mossbook.core import limits
from mossbook.core.errors import InvalidInput, MossbookError, NotFound, shown, unknown
from mossbook.core.history import Version
from mossbook.core.records import Record, RecordKind
from mossbook.operations.shelves import Shelf, Shelved, Shelving, redaction_notices
from mossbook.text import values
from mossbook.text.secrets import redact

try:
    from anthropic.lib.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types import beta
except ImportError as error:
    raise ImportError("MemoryTool needs Anthropic's SDK: pip install 'mossbook[anthropic]'") from error

__all__ = ["AsyncMemoryTool", "MemoryTool"]

_COMMANDS = {
    "view": ("path", "view_range"),
    "create": ("path", "file_text"),
    "str_replace": ("path", "old_str", "new_str"),
    "insert": ("path", "insert_line", "insert_text"),
    "delete": ("path",),
    "rename": ("old_path", "new_path"),
}
_VIEW_CHARACTERS = 16_000
_LISTED_LEVELS = 2
_SNIPPET_LINES = 2  # on each side of an edit
_OCCURRENCES_LISTED = 100
ROOT = "/memories"

_PATH_CHARACTERS = 1_000
_BLANK = "(an empty file)"  # a memory cannot be blank, so the record holds what such a file has


class MemoryTool(BetaAbstractMemoryTool):
    """Give it to `client.beta.messages.tool_runner(tools=[...])`.

    Each file is a memory in the book's space, with its path as `source`, so `book.recall` finds it.
    """

    def __init__(
        self, book: Mossbook, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        if not isinstance(book, Mossbook):
            raise InvalidInput("MemoryTool takes a Mossbook. For an AsyncMossbook, use AsyncMemoryTool.")
        self._book, self._shelf = book, Shelf(workspace_of(book), RecordKind.MEMORY_TOOL)

    def history(self, path: str) -> list[Version]:
        """Every version of a file, oldest first, through any renaming."""
        with self._shelf.snapshot() as shelf:
            memory = shelf.memory_of(shelf.get(checked_path(path)))
        if memory is None:
            raise NotFound(f"There is no file {path}. A deleted one is among the archived memories.")
        return self._book.history(memory.id)

    def call(self, input: object) -> Any:
        return super().call(_checked_input(input))

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        with _as_tool_error(), self._shelf.snapshot() as shelf:
            path = checked_path(command.path)
            if path != ROOT and not shelf.under(f"{path}/"):
                return _page(path, _text_of(shelf, path).split("\n"), command.view_range)
            sizes = listing(shelf, path, _LISTED_LEVELS)
        heading = (
            f"Here're the files and directories up to {_LISTED_LEVELS} levels deep in {path}, "
            "excluding hidden items and node_modules:"
        )
        return "\n".join([heading, *(f"{_size(size)}\t{name}" for name, size in sizes.items())])

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        """A file that is there already is replaced; its history keeps what it held."""
        with _as_tool_error(), self._shelf.change() as shelf:
            path = checked_path(command.path)
            require_room(shelf, path)
            _, secrets = write(shelf, path, _text(command.file_text, "file_text"), "create")
        return _answer(f"File created successfully at: {path}", secrets)

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        with _as_tool_error(), self._shelf.change() as shelf:
            path, old = checked_path(command.path), _text(command.old_str, "old_str")
            text = _text_of(shelf, path)
            line = _only_line(text, old, path)
            new = _text("" if command.new_str is None else command.new_str, "new_str")
            text, secrets = write(shelf, path, text.replace(old, new, 1), "str_replace")
        first = max(1, line - _SNIPPET_LINES)
        snippet = _numbered(text.split("\n")[first - 1 : line + _SNIPPET_LINES], first)
        heading = (
            "The memory file has been edited. Here is the snippet showing the change (with line numbers):"
        )
        return _answer("\n".join([heading, *snippet])[:_VIEW_CHARACTERS], secrets)

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        with _as_tool_error(), self._shelf.change() as shelf:
            path, after = checked_path(command.path), command.insert_line
            text = _text_of(shelf, path)
            lines = text.removesuffix("\n").split("\n") if text else []
            if type(after) is not int or not 0 <= after <= len(lines):
                raise InvalidInput(
                    f"Invalid `insert_line` parameter: {after}. "
                    f"It should be within the range of lines of the file: [0, {len(lines)}]"
                )
            lines.insert(after, _text(command.insert_text, "insert_text").rstrip("\n"))
            _, secrets = write(shelf, path, "\n".join(lines).removesuffix("\n") + "\n", "insert")
        return _answer(f"The file {path} has been edited.", secrets)

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        with _as_tool_error(), self._shelf.change() as shelf:
            path = checked_path(command.path)
            for record in _movable(shelf, path):
                shelf.remove(record, "delete")
        return f"Successfully deleted {path}"

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        with _as_tool_error(), self._shelf.change() as shelf:
            old, new = checked_path(command.old_path, "old_path"), checked_path(command.new_path, "new_path")
            moving = _movable(shelf, old)
            if new == ROOT or within(shelf, new):
                raise InvalidInput(f"The destination {new} already exists")
            if new.startswith(f"{old}/"):
                raise InvalidInput(f"The destination {new} is inside {old}. Choose another.")
            require_room(shelf, new)
            for record in moving:
                path = checked_path(new + record.key.removeprefix(old), "new_path")
                shelf.move(record, path, {"source": path}, "rename")
        return f"Successfully renamed {old} to {new}"

    def clear_all_memory(self) -> str:
        """Deletes this tool's files, and no other memory."""
        with _as_tool_error(), self._shelf.change() as shelf:
            for record in within(shelf, ROOT):
                shelf.remove(record, "delete")
        return "All memory cleared"


class AsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """`MemoryTool` for the tool runner of `AsyncAnthropic`, on either kind of book."""

    def __init__(
        self,
        book: AsyncMossbook | Mossbook,
        *,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        if not isinstance(book, AsyncMossbook | Mossbook):
            raise InvalidInput(f"Give an AsyncMossbook or a Mossbook, not {shown(book)}.")
        self._book = book

    async def history(self, path: str) -> list[Version]:
        return await in_thread(self._book, lambda book: MemoryTool(book).history(path))

    async def call(self, input: object) -> Any:
        return await super().call(_checked_input(input))

    async def _run(self, command: Any) -> Any:
        """Each command names itself, so one method serves for all six."""
        with _as_tool_error():
            return await in_thread(self._book, lambda book: MemoryTool(book).execute(command))

    view = create = str_replace = insert = delete = rename = _run

    async def clear_all_memory(self) -> str:
        return await in_thread(self._book, lambda book: MemoryTool(book).clear_all_memory())


def _checked_input(input: object) -> dict[str, Any]:
    """An argument that was passed over could change the meaning: without `new_str`, text is deleted."""
    with _as_tool_error():
        given = values.mapping(input, "The input")
        if not isinstance(command := given.get("command"), str) or command not in _COMMANDS:
            raise unknown("command", command, _COMMANDS)
        present = {name: each for name, each in given.items() if each is not None and name != "command"}
        values.only(present, f"argument of {command}", _COMMANDS[command])
    return given


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except MossbookError as error:
        raise ToolError(str(error)) from error


def _text(value: object, name: str) -> str:
    return values.text(value, name, limits.CONTENT_CHARACTERS)


def _text_of(shelf: Shelved, path: str) -> str:
    if record := shelf.get(path):
        return read(shelf, record)
    if path == ROOT or shelf.under(f"{path}/"):
        raise InvalidInput(f"The path {path} is a directory. Name a file in it.")
    raise NotFound(f"The path {path} does not exist. Please provide a valid path.")


def _movable(shelf: Shelved, path: str) -> list[Record]:
    if path == ROOT:
        raise InvalidInput(f"{ROOT} itself cannot be deleted or renamed. Name something in it.")
    if found := within(shelf, path):
        return found
    raise NotFound(f"The path {path} does not exist")


def _only_line(text: str, old: str, path: str) -> int:
    """The number of the line on which `old` stands, if it stands in one place."""
    if old not in text:
        raise NotFound(f"No replacement was performed, old_str `{old}` did not appear verbatim in {path}.")
    lines = [text.count("\n", 0, each) + 1 for each in islice(_places(text, old), _OCCURRENCES_LISTED)]
    if text.count(old) > 1:
        raise InvalidInput(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: "
            f"{', '.join(map(str, lines))}. Please ensure it is unique"
        )
    return lines[0]


def _places(text: str, old: str) -> Iterator[int]:
    place = -1
    while (place := text.find(old, place + 1)) >= 0:
        yield place


def _page(path: str, lines: list[str], view_range: object) -> str:
    first, last = _bounds(view_range, len(lines))
    numbered = _numbered(lines[first - 1 : last], first)
    fitting = max(1, sum(total <= _VIEW_CHARACTERS for total in accumulate(map(len, numbered))))
    if fitting < len(numbered):
        numbered[fitting:] = [f"(Cut here. View the rest with view_range [{first + fitting}, {last}].)"]
    return "\n".join([f"Here's the content of {path} with line numbers:", *numbered])


def _bounds(view_range: object, count: int) -> tuple[int, int]:
    given = values.items(view_range, "view_range") or [1, -1]
    if len(given) == 2 and all(type(each) is int for each in given):
        first, last = max(1, given[0]), count if given[1] == -1 else min(given[1], count)
        if first <= last:
            return first, last
    raise InvalidInput(
        f"Invalid `view_range` parameter. Give [first, last] within [1, {count}]; -1 is the end."
    )


def _numbered(lines: Sequence[str], first: int) -> list[str]:
    return [f"{number:>6}\t{line}" for number, line in enumerate(lines, first)]


def _size(size: float) -> str:
    for unit in "BK":
        if size < 1024:
            return f"{size:.1f}".removesuffix(".0") + unit
        size /= 1024
    return f"{size:.1f}M"


def _answer(text: str, secrets: list[str]) -> str:
    return "\n".join([text, *redaction_notices(secrets)])


def checked_path(given: object, name: str = "path") -> str:
    written = values.filled(given, name, _PATH_CHARACTERS)
    path = "/" + "/".join(part for part in written.split("/") if part not in ("", "."))
    climbs = ".." in unquote(path).replace("\\", "/").split("/")
    if climbs or not written.startswith("/") or not f"{path}/".startswith(f"{ROOT}/"):
        raise InvalidInput(f"The path {shown(written)} is outside {ROOT}. Give one that starts with {ROOT}/.")
    if not path.isprintable() or redact(path)[1]:
        raise InvalidInput(f"The {name} holds a control character or a secret. Choose another.")
    return path


def read(shelf: Shelved, record: Record) -> str:
    """The memory holds the text, so a person's correction or undo reaches the file."""
    memory = shelf.memory_of(record)
    return memory.content if memory and memory.content != _BLANK else str(record.value.get("blank", ""))


def write(shelf: Shelving, path: str, text: str, reason: str) -> tuple[str, list[str]]:
    """Returns the text as it was stored, and the kinds of secret that were taken out of it."""
    text, secrets = redact(values.text(text, "The file", limits.CONTENT_CHARACTERS))
    is_blank = not text.strip() or text == _BLANK
    memory = {"content": _BLANK if is_blank else text, "source": path}
    shelf.put(path, {"blank": text} if is_blank else {}, memory, reason)
    return text, secrets


def within(shelf: Shelved, path: str) -> list[Record]:
    """The file at this path, or the files of the folder there."""
    file = shelf.get(path)
    return [file] if file else shelf.under(f"{path}/")


def require_room(shelf: Shelved, path: str) -> None:
    """Refuse a path that a folder has, or that leads through a file."""
    if path == ROOT or shelf.under(f"{path}/"):
        raise InvalidInput(f"The path {path} is a directory. Name a file in it.")
    parent = path
    while (parent := parent.rpartition("/")[0]) != ROOT:
        if shelf.get(parent):
            raise InvalidInput(f"The path {parent} is a file, not a directory. Choose another path.")


def listing(shelf: Shelved, folder: str, depth: int) -> dict[str, int]:
    """Paths and their sizes in bytes, the folder's own first. Those of folders inside it end in a slash."""
    sizes = {folder: 0}
    for record in shelf.under(f"{folder}/"):
        size = len(read(shelf, record).encode())
        sizes[folder] += size
        parts = record.key.removeprefix(f"{folder}/").split("/")
        for level, part in enumerate(parts[:depth], 1):
            if part.startswith(".") or part == "node_modules":
                break
            path = "/".join([folder, *parts[:level]]) + ("/" if level < len(parts) else "")
            sizes[path] = sizes.get(path, 0) + size
    return dict(sorted(sizes.items(), key=lambda each: each[0].split("/")))
