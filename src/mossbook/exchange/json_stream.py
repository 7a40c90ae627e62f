"""JSON, one record at a time. A damaged record is named, and reading goes on after it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mossbook.core.errors import InvalidInput
from mossbook.text.values import TOO_MANY, VALUES, at_most, has_too_many

RECORD_CHARACTERS = 100_000_000

_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_DAMAGED_RECORDS = 1_000
_MEMBERS = 50
_READ_AHEAD = 1 << 18
_LONGEST_TOKEN = 16  # an error this near the end of what has been read may only mean that more is needed
_SCALAR = r'(?:"(?>[^"\\]|\\.){0,2000}+"|[\w.+-]{1,40}+)'
_LIST = re.compile(
    rf'\s*+(?:\{{(?>\s*+"\w{{1,40}}"\s*+:\s*+{_SCALAR}\s*+,){{0,20}}+'
    r'\s*+"(?:results|memories|conversations)"\s*+:\s*+)?\['
)
_LIST_OF_OBJECTS = re.compile(r"\s*+\[\s*+[{\]]")
_FIRST_KEY = re.compile(r'\{\s{0,40}+"\w{1,40}"')
_COMMENT = r"(?:```|//|#)[^\r\n]*+"  # and the fence that text copied from a chat has around it
_GAP = re.compile(rf"(?>[\s,\ufeff]++|{_COMMENT})*+")
_TOO_DEEP = "It is nested too deeply. Flatten it."
_CUT_SHORT = "The file is cut short here. What came before was read; export it again for the rest."


@dataclass(frozen=True, slots=True)
class Bad:
    why: str


Located = tuple[int, Any]  # a line's number, and the value that starts there or a `Bad`
OnPage = Callable[[dict[str, Any], int], None]  # is told what stands around a list, and the list's length


def is_json(head: str) -> bool:
    return is_lines(head) or head.startswith(("{", "["), _gap_end(head))


def is_lines(head: str) -> bool:
    """Whether text that starts like this has an object on each line."""
    head = head[_gap_end(head) :]
    lines = [line.rstrip() for line in re.split(r"[\r\n]+", head.strip(), maxsplit=20)[:20]]
    if lines[0] == "{" or _LIST_OF_OBJECTS.match(head):
        return False
    if lines[0].startswith("{") and _LIST.match(head):  # a list under a name, unless it is a row's own field
        return len(lines) > 1 and lines[0].endswith("}") and lines[1].startswith("{")
    return lines[0].startswith("{") or any(line.startswith('{"') and line.endswith("}") for line in lines[:3])


def from_lines(lines: Iterable[tuple[int, str | Bad]]) -> Iterator[Located]:
    for number, line in lines:
        if isinstance(line, str) and _gap_end(line) == len(line):
            continue
        try:
            yield number, line if isinstance(line, Bad) else _DECODER.decode(line.strip().removesuffix(","))
        except (ValueError, RecursionError) as error:
            yield number, _bad(error)


def from_text(chunks: Iterable[str], on_page: OnPage | None = None) -> Iterator[Located]:
    """The items of a list, bare or under a usual name, or else values that follow one another."""
    text = _Window(iter(chunks))
    yield from _values(text, on_page)
    if text.failure:
        raise text.failure


def _values(text: "_Window", on_page: OnPage | None) -> Iterator[Located]:
    is_list, is_wrapped = text.open_list()
    opening, damaged, size = None, 0, 0
    while following := text.next_character():
        if following == "]" and is_list and not damaged:
            text.advance(text.position + 1)
            if is_wrapped:
                text.close_object()
                if on_page:
                    on_page(text.around, size)
            size = 0
            is_list, is_wrapped = text.open_list()  # files joined with `cat`
            continue
        opening = opening or text.opening()
        line, value, size = text.line, text.value(), size + 1
        if not (damaged and following in "]}"):  # once lost, we cannot tell whose bracket this is
            # A whole file may be one value, and then only the line of the fault helps.
            yield text.line if isinstance(value, Bad) and not is_list else line, value
        if isinstance(value, Bad):
            damaged += 1
            if damaged >= _DAMAGED_RECORDS:
                raise InvalidInput(
                    f"Too much is damaged to read past line {line:,}: {damaged:,} records. Export it again."
                )
            if value.why == _CUT_SHORT or not opening or not text.skip_to(opening):
                return
    if is_list and not damaged:
        yield text.line, Bad(_CUT_SHORT)


def _gap_end(text: str, start: int = 0) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _bad(error: Exception) -> Bad:
    if isinstance(error, RecursionError):
        return Bad(_TOO_DEEP)
    cause = (
        error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "a number is too long"
    )
    return Bad(f"This is not valid JSON ({cause[:1].lower()}{cause[1:]}). Mend it, or export again.")


class _Window:
    """The part of a text that is being read."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._text = chunks, ""
        self.position, self.line = 0, 1
        self.failure: InvalidInput | None = None
        self.around: dict[str, Any] = {}  # the other members of the object around a list

    def advance(self, to: int) -> None:
        self.line += self._text.count("\n", self.position, to)
        self.position = to

    def next_character(self) -> str:
        while True:
            self.advance(_gap_end(self._text, self.position))
            if self.position < len(self._text) or not self._extend():
                return self._text[self.position : self.position + 1]

    def open_list(self) -> tuple[bool, bool]:
        """Step into a list if one starts here. Says whether it did, and whether an object is around it."""
        first = self.next_character()
        if len(self._text) - self.position < _READ_AHEAD // 2:
            self._extend()
        if found := _LIST.match(self._text, self.position):
            self.advance(found.end())
            self.around = {}
            with suppress(ValueError):
                self.around = _DECODER.decode(found[0] + "]}")
        return bool(found), first == "{"

    def close_object(self) -> None:
        """Step over the members that follow a list in the object around it."""
        while (
            self.next_character() == '"'
            and isinstance(name := self.value(), str)
            and self.next_character() == ":"
        ):
            self.advance(self.position + 1)
            self.next_character()
            value = self.value()
            self.around |= {name: value} if len(self.around) < _MEMBERS else {}
        if self.next_character() == "}":
            self.advance(self.position + 1)

    def opening(self) -> str | None:
        found = _FIRST_KEY.match(self._text, self.position)
        return found[0] if found else None

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self.position)
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos < len(self._text) - _LONGEST_TOKEN:
                    self.advance(error.pos)
                    return _bad(error)
                if refusal := self._past_a_limit(len(self._text)):
                    self.advance(len(self._text) - 1)
                    return refusal
                if not self._extend():
                    return _bad(error) if self._text[error.pos :].strip() in ("]", "}") else Bad(_CUT_SHORT)
            except (ValueError, RecursionError) as error:
                return _bad(error)
            else:
                refusal = self._past_a_limit(end)
                self.advance(end)
                return refusal or value

    def _past_a_limit(self, end: int) -> Bad | None:
        if end - self.position > RECORD_CHARACTERS:
            return Bad(f"It is over the limit of {RECORD_CHARACTERS:,} characters. Split it.")
        return Bad(TOO_MANY) if has_too_many(self._text, self.position, end) else None

    def skip_to(self, opening: str) -> bool:
        """Go on to the next object that starts as the first record did."""
        self.advance(self.position + 1)
        while (found := self._text.find(opening, self.position)) < 0:
            self.advance(max(self.position, len(self._text) - len(opening)))
            if not self._extend():
                return False
        self.advance(found)
        return True

    def _extend(self) -> bool:
        """Doubles what is unread, so that a long record is not parsed again for every chunk."""
        pieces = [self._text[self.position :]]
        wanted = min(max(len(pieces[0]), _READ_AHEAD), RECORD_CHARACTERS // 4)
        values = VALUES // 2
        try:
            while wanted > 0 and values > 0 and (chunk := next(self._chunks, None)) is not None:
                pieces.append(chunk)
                wanted -= len(chunk)
                values -= at_most(chunk)
        except InvalidInput as error:  # raised once the text before the damage has been used
            self.failure = error
        if not any(pieces[1:]):
            return False
        self._text, self.position = "".join(pieces), 0
        return True
