"""Whether two short texts say the same, from hashes of their keywords. A sketch holds no text."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence

from mossbook.text.analyser import keywords

Sketch = Sequence[int]

_NOT = 0
_NEGATION = r"(?i)\b(?:not|no|never|cannot|without|avoid|dont|\w+n['’]t)\b"
_EMPHASIS = r"(?i)\b(?:always|please|ever|really)\b"
_CLAUSE_END = r"[.;!?](?:\s|$)|\s[-—–]\s|:\s"
_LINE_CHARACTERS = 1_000


def sketch(text: str) -> list[int]:
    """The keywords in order, and where the text says "not"."""
    marks: list[int] = []
    for part in re.split(_NEGATION, re.sub(_EMPHASIS, " ", text[:_LINE_CHARACTERS])):
        marks += [*(zlib.crc32(each.encode(errors="replace")) or 1 for each in keywords(part)), _NOT]
    return marks[:-1]


def sketches(text: str) -> Iterator[list[int]]:
    """Of each line, and of each clause of a line that has several."""
    for line in text.splitlines():
        clauses = [each for each in re.split(_CLAUSE_END, line[:_LINE_CHARACTERS]) if each.strip()]
        yield from filter(None, map(sketch, [line, *clauses] if len(clauses) > 1 else clauses))


def is_said(statement: Sketch, lines: Iterable[Sketch]) -> bool:
    """Whether one of the lines says all of it. Order counts: "uv, never pip" is not "pip, never uv"."""
    return any(statement) and any(_begins_within(statement, line) for line in lines)


def _begins_within(statement: Sketch, line: Sketch) -> bool:
    matched = 0
    for mark in line:
        if mark == statement[matched]:
            matched += 1
            if matched == len(statement):
                return True
        elif mark == _NOT:
            return False
    return False


def share_of(one: Sketch, other: Sketch) -> float:
    """How many of one's keywords the other has, in any order."""
    own = set(one) - {_NOT}
    return len(own.intersection(other)) / len(own) if own else 0.0


def is_reworded(one: Sketch, other: Sketch) -> bool:
    return (_NOT in one) == (_NOT in other) and min(share_of(one, other), share_of(other, one)) >= 0.6
