"""How one state of a memory differs from another, word by word."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from mossbook.core.memory import Memory, differences
from mossbook.text.fields import field_label, spelled
from mossbook.text.passages import summarise

# Scripts without spaces are compared a character at a time.
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\s+|.", re.DOTALL)
_COMPARED_WORDS = 600  # the comparison is quadratic, so more than these are compared by line, or not at all
_COMPARED_CHARACTERS = 200_000
_CONTEXT, _SHOWN = 160, 20_000  # characters


class Span(NamedTuple):
    kind: Literal["same", "del", "ins"]
    text: str


@dataclass(frozen=True, slots=True)
class FieldDiff:
    label: str
    pieces: list[Span]


def field_diffs(before: Memory | None, after: Memory, most: int = _SHOWN) -> list[FieldDiff]:
    """A piece of much more than `most` characters loses its middle."""
    if before is None:
        return [FieldDiff("content", [_abridged(Span("ins", after.content), most)])]
    names = differences(before, after)
    if "content" in names and not has_own_summary(before) and not has_own_summary(after):
        names = [name for name in names if name != "summary"]
    return [
        FieldDiff(
            field_label(name),
            text_diff(spelled(getattr(before, name)), spelled(getattr(after, name)), most),
        )
        for name in names
    ]


def has_own_summary(memory: Memory) -> bool:
    """As opposed to one that was taken from its content."""
    return memory.summary != summarise(memory.content)


def text_diff(before: str, after: str, most: int = _SHOWN) -> list[Span]:
    split = _WORD.findall if len(before) + len(after) <= _COMPARED_CHARACTERS else _lines
    old, new = split(before), split(after)
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    middle = _compared(old[start : len(old) - end], new[start : len(new) - end])
    pieces = [Span("same", "".join(old[:start])), *middle, Span("same", "".join(old[len(old) - end :]))]
    return [_abridged(each, most) for each in pieces if each.text]


def _shared_start(old: list[str], new: list[str]) -> int:
    differing = (index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))


def _compared(old: list[str], new: list[str]) -> list[Span]:
    if len(old) + len(new) > _COMPARED_WORDS:
        old, new = _lines("".join(old)), _lines("".join(new))
    if len(old) + len(new) > _COMPARED_WORDS:
        return [Span("del", "".join(old)), Span("ins", "".join(new))]
    pieces: list[Span] = []
    at_old = at_new = 0
    for in_old, in_new, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        shared = "".join(old[in_old : in_old + size])
        if not size or len(shared.strip()) > 2:  # a shared space between two rewordings is only noise
            removed, added = "".join(old[at_old:in_old]), "".join(new[at_new:in_new])
            pieces += [Span("del", removed), Span("ins", added), Span("same", shared)]
            at_old, at_new = in_old + size, in_new + size
    return pieces


def _lines(text: str) -> list[str]:
    return text.splitlines(keepends=True)


def _abridged(piece: Span, most: int) -> Span:
    kept = min(_CONTEXT, most // 5) if piece.kind == "same" else most // 2
    if len(piece.text) <= 3 * kept:
        return piece
    gap = f" […{len(piece.text) - 2 * kept:,} characters…] "
    return Span(piece.kind, piece.text[:kept] + gap + piece.text[-kept:])
