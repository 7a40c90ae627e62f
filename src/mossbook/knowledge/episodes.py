"""The entries of a project's log, and their form as lines."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from mossbook.core.errors import InvalidInput, shown
from mossbook.core.memory import FORGOTTEN, LEARNED_TAG, Memory, is_live, tag_key
from mossbook.kinds import detail, folded

FORM = "[Date] [Chapter] [Decision] [Reasoning] [Result]"

_BRACKET = re.compile(r"\\[\[\]]|[\[\]]")
_ESCAPED = re.compile(r"\\([\[\]])")
_LIST_MARK = re.compile(r"[-*+]\s|\d{1,9}[.)]\s")

CRITICAL_TAG = "CRITICAL_DECISION"

_OPENING = re.compile(r"\[?(?:chapter|ch\.?) ?(\d{1,9})\b", re.IGNORECASE)
_CHAPTER_WORD = re.compile(r"^(?:chapter|ch)(?:_|(?=\d))0*(?=.)|^0+(?=\d)")


class LogLine(NamedTuple):
    date: str
    chapter: str
    decision: str
    reasoning: str
    result: str
    tags: list[str]


def parse(line: str) -> LogLine:
    """The result may be left off, and `#tags` may follow. Brackets in a field pair up or are escaped."""
    parts, outside = _fields(line.strip())
    before, *between, after = (each.strip() for each in outside) if parts else ("", "")
    if not 4 <= len(parts) <= 5:
        raise InvalidInput(f"It has {len(parts)} fields in brackets. Write {FORM}, with [] for an empty one.")
    stray = [before] * (not _LIST_MARK.fullmatch(f"{before} ")) + between
    stray += [each for each in after.split() if not each.startswith("#")]
    if any(stray):
        raise InvalidInput(f"{shown(next(filter(None, stray)))} stands outside the brackets. Write {FORM}.")
    date, chapter, decision, reasoning, result = (*parts, "")[:5]
    if not date or not decision:
        raise InvalidInput(f"Its {'decision' if date else 'date'} is empty. Write {FORM}.")
    return LogLine(date, chapter, decision, reasoning, result, [each.lstrip("#") for each in after.split()])


def _fields(line: str) -> tuple[list[str], list[str]]:
    """What is inside each outermost pair of brackets, and what is around them."""
    parts, outside, depth, edge = [], [], 0, 0
    for found in _BRACKET.finditer(line):
        depth += (found[0] == "[") - (found[0] == "]")
        if depth < 0:
            raise InvalidInput(f"The ] in column {found.end()} closes nothing. Write it as \\].")
        if (found[0], depth) == ("[", 1):
            outside.append(line[edge : found.start()])
            edge = found.end()
        elif (found[0], depth) == ("]", 0):
            parts.append(_ESCAPED.sub(r"\1", line[edge : found.start()]).strip())
            edge = found.end()
    if depth:
        raise InvalidInput(f"The [ in column {edge} is never closed. Close it, or write a lone [ as \\[.")
    return parts, [*outside, line[edge:]]


def written(parts: Sequence[str], tags: Sequence[str] = ()) -> str:
    return " ".join([*(f"[{_escaped(each)}]" for each in parts), *(f"#{tag}" for tag in tags)])


def _escaped(text: str) -> str:
    line = " ".join(text.split())
    if _ESCAPED.search(line) or not _is_balanced(line):
        line = re.sub(r"[\[\]]", r"\\\g<0>", line)
    return f"{line} " if line.endswith("\\") else line


def _is_balanced(text: str) -> bool:
    depth = 0
    for bracket in re.findall(r"[\[\]]", text):
        depth += 1 if bracket == "[" else -1
        if depth < 0:
            return False
    return not depth


def has_tag(memory: Memory, tag: str) -> bool:
    """Among its tags, or as a hashtag in its text."""
    is_read = "#" in memory.content and LEARNED_TAG not in memory.tags  # a reply may echo a tool's output
    hashtags = re.findall(r"(?<!\w)#([\w-]{1,100}+)", memory.content) if is_read else []
    return tag_key(tag) in map(tag_key, [*memory.tags, *hashtags])


def is_critical(memory: Memory) -> bool:
    return has_tag(memory, CRITICAL_TAG)


def is_on_record(memory: Memory, now: datetime) -> bool:
    """Forgetting takes an entry out of sight, but it still happened."""
    if memory.status == "archived":
        return FORGOTTEN in memory.extra and not memory.superseded_by
    return is_live(memory, now)


def as_line(memory: Memory) -> LogLine | None:
    """For an entry whose whole content is a log line."""
    try:
        return parse(memory.content) if memory.content.startswith("[") else None
    except InvalidInput:
        return None


def chapter_of(memory: Memory) -> str | None:
    """From `extra`, a log line, a tag such as `chapter-3`, or an opening such as "Chapter 3:"."""
    if chapter := detail(memory, "chapter"):
        return chapter
    if line := as_line(memory):
        return line.chapter or None
    openings = (
        _OPENING.match(text)
        for text in (*(tag_key(tag).replace("-", " ") for tag in memory.tags), memory.content)
    )
    return next((found[1] for found in openings if found), None)


def chapter_key(chapter: str | None) -> str:
    """The same for 3, "03", "Ch. 3" and "chapter-3"."""
    return _CHAPTER_WORD.sub("", folded(chapter or ""))
