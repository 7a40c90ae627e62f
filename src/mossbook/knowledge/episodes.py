"""What the entries of a project's log have in common, be they logs or decisions."""

import re
from datetime import datetime

from mossbook.core.errors import InvalidInput
from mossbook.core.memory import Memory, is_live, tag_key
from mossbook.knowledge import log_lines
from mossbook.recall import naming

CRITICAL_TAG = "CRITICAL_DECISION"
FORGOTTEN = "forgotten"  # a key of `extra`: why forgetting, rather than anyone's verdict, archived it

_OPENING = re.compile(r"\[?(?:chapter|ch\.?) ?(\d{1,9})\b", re.IGNORECASE)
_CHAPTER_WORD = re.compile(r"^(?:chapter|ch)(?:_|(?=\d))0*(?=.)|^0+(?=\d)")


def has_tag(memory: Memory, tag: str) -> bool:
    """Among its tags, or as a hashtag in its text."""
    hashtags = re.findall(r"(?<!\w)#([\w-]{1,100}+)", memory.content) if "#" in memory.content else []
    return tag_key(tag) in map(tag_key, [*memory.tags, *hashtags])


def is_critical(memory: Memory) -> bool:
    return has_tag(memory, CRITICAL_TAG)


def is_on_record(memory: Memory, now: datetime) -> bool:
    """Forgetting takes an entry out of sight, but it still happened."""
    if memory.status == "archived":
        return FORGOTTEN in memory.extra and not memory.superseded_by
    return is_live(memory, now)


def as_line(memory: Memory) -> log_lines.LogLine | None:
    """For an entry whose whole content is a log line."""
    try:
        return log_lines.parse(memory.content) if memory.content.startswith("[") else None
    except InvalidInput:
        return None


def chapter_of(memory: Memory) -> str | None:
    """From `extra`, a log line, a tag such as `chapter-3`, or an opening such as "Chapter 3:"."""
    if chapter := naming.detail(memory, "chapter"):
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
    return _CHAPTER_WORD.sub("", naming.folded(chapter or ""))
