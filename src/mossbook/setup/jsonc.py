"""Editing JSON with comments and trailing commas, leaving every other character where it is.

Comments and trailing commas are blanked in a copy of the same length. The standard parser reads that
copy, and the places found in it hold for the text itself.
"""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from mossbook.text import values

Keys = tuple[str | int, ...]

HAND_WRITTEN = 1_000_000  # characters of TOML, or of JSON with comments

_STRING = r'"(?>[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(\A\ufeff|//[^\r\n]*+|/\*.*?\*/)|/\*.*+", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)
_SPACE = re.compile(r"\s*+")
_INDENT = re.compile(r"[ \t]*+")
_LINE_END = re.compile(r"\r\n?|\n")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class _Member:
    key: str | int
    start: int
    value: int  # where the value starts
    end: int
    comma: int | None


class _Reading(NamedTuple):
    code: str  # without comments
    strict: str  # without trailing commas either
    data: Any


def excess(text: str) -> str | None:
    """The limit that the text is over, if any."""
    return f"{values.VALUES:,} values" if values.has_too_many(text) else None


def loads(text: str) -> Any:
    """A text that holds no value counts as an empty object. Raises `ValueError`."""
    return _read(text).data


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a member of an existing object or array. The index past an array's end appends."""
    if not _read(text).code.strip():
        end = line_end(text)
        text += f"{end if text.strip(chr(0xFEFF)) and not text.endswith(end) else ''}{{}}{end}"
    container = _Container(text, keys[:-1])
    if member := container.member(keys[-1]):
        is_spread = bool(_LINE_END.search(text, member.value, member.end))
        spelled = container.spelled(value, container.indent_at(member.start) if is_spread else None)
        return text[: member.value] + spelled + text[member.end :]
    return container.appended(keys[-1], value)


def delete(text: str, keys: Keys) -> str:
    return _Container(text, keys[:-1]).without(keys[-1])


def is_bare(text: str, keys: Keys) -> bool:
    """Whether an object or array holds nothing, not even a comment."""
    container = _Container(text, keys)
    return not text[container.open + 1 : container.close].strip()


def line_end(text: str) -> str:
    return found[0] if (found := _LINE_END.search(text)) else "\n"


def _read(text: str) -> _Reading:
    """Large files are written by programs, as plain JSON. Blanking them would take many seconds."""
    plain = f" {text[1:]}" if text.startswith("\ufeff") else text
    try:
        return _Reading(plain, plain, json.loads(plain))
    except ValueError as error:
        if len(text) > HAND_WRITTEN:
            raise ValueError(f"{error} (comments are read up to {HAND_WRITTEN:,} characters)") from None
    code = _blanked(_COMMENT, plain)
    strict = _blanked(_TRAILING_COMMA, code)
    return _Reading(code, strict, json.loads(strict) if strict.strip() else {})


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0], text)


class _Container:
    """An object or array, and where its members lie."""

    def __init__(self, text: str, keys: Keys) -> None:
        self._text = text
        self._code, self._strict, _ = _read(text)
        self._enter(self._skip(0))
        self._step = (self.indent_at(self._members[0].start) if self._members else "") or "  "
        self._is_one_line = bool(self._members) and not _LINE_END.search(text, self.open, self.close)
        for key in keys:
            member = self.member(key)
            if member is None:
                raise KeyError(key)
            self._enter(member.value)

    def member(self, key: str | int) -> _Member | None:
        found = [each for each in self._members if each.key == key]
        if len(found) > 1:
            raise ValueError(f"the key {key!r} is given twice")
        return found[0] if found else None

    def indent_at(self, position: int) -> str:
        start = max(self._text.rfind(end, 0, position) for end in "\r\n") + 1
        return found[0] if (found := _INDENT.match(self._text, start)) else ""

    def spelled(self, value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value)
        return json.dumps(value, indent=self._step).replace("\n", line_end(self._text) + indent)

    def appended(self, key: str | int, value: Any) -> str:
        """The new member goes after any comment on the last one, and follows its use of commas."""
        text, last = self._text, self._members[-1] if self._members else None
        at = len(text[: self.close].rstrip())
        outer = self.indent_at(self.open)
        indent: str | None = outer + self._step
        if last and _LINE_END.search(text, self.open, last.start):
            indent = self.indent_at(last.start)
        elif not _LINE_END.search(text, at, self.close) and (last or self._is_one_line):
            indent = None
        lead = (" " if last else "") if indent is None else line_end(text) + indent
        new = lead + (f"{json.dumps(key)}: " if isinstance(key, str) else "") + self.spelled(value, indent)
        if last is None:
            is_closed_below = indent is None or _LINE_END.search(text, at, self.close)
            return text[:at] + new + ("" if is_closed_below else line_end(text) + outer) + text[at:]
        if last.comma is not None:
            return f"{text[:at]}{new},{text[at:]}"
        return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"

    def without(self, key: str | int) -> str:
        text, member = self._text, self.member(key)
        if member is None:
            return text
        start = len(text[: member.start].rstrip())
        head, rest = text[:start], text[member.end :]
        if member.comma is not None:
            rest = text[member.end : member.comma] + text[member.comma + 1 :]
        elif len(self._members) > 1 and (comma := self._members[-2].comma):
            head = text[:comma] + text[comma + 1 : start]
        if len(self._members) == 1 and start == self.open + 1 and rest.lstrip().startswith(("}", "]")):
            return head + rest.lstrip()
        # What follows on the member's line must not slide into a comment above it.
        would_slide = not _LINE_END.match(rest) and _blanked(_COMMENT, f"{head}x").endswith(" ")
        return head + (text[start : member.start] if would_slide else "") + rest

    def _enter(self, at: int) -> None:
        self.open = at
        self._members: list[_Member] = []
        at = self._skip(at + 1)
        while self._code[at] not in "]}":
            key: str | int = len(self._members)
            start = at
            if self._code[self.open] == "{":
                key, at = _DECODER.raw_decode(self._strict, at)
                at = self._skip(self._skip(at) + 1)
            end = _DECODER.raw_decode(self._strict, at)[1]
            after = self._skip(end)
            has_comma = self._code[after] == ","
            self._members.append(_Member(key, start, at, end, after if has_comma else None))
            at = self._skip(after + has_comma)
        self.close = at

    def _skip(self, at: int) -> int:
        return found.end() if (found := _SPACE.match(self._code, at)) else at
