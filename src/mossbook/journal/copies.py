"""Where a text is held: in any field of any version, whatever its case or white space."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from mossbook.core import limits
from mossbook.core.history import Revision
from mossbook.core.memory import Memory
from mossbook.core.plain import Plain, strings
from mossbook.core.selection import Selection
from mossbook.journal.reading import revisions
from mossbook.store.protocol import Reader, walk
from mossbook.text import values
from mossbook.text.terms import UNSPACED
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

QUOTABLE = 12  # characters; anything shorter turns up in other text by chance

_MARKER = "[purged]"
_ENDINGS = ".!?。！？ "  # a quotation often leaves these off
_PROSE = ("content", "summary", "context_notes")
_LABELS = ("extra", "tags", "surface_tags", "author", "session", "source", "source_key")


@dataclass(frozen=True, slots=True)
class Copy(Plain):
    """A memory that holds a text, or once did."""

    memory: Memory  # as it is now
    versions: list[int]  # those that hold it; none if it only replaced the memory, or was replaced by it
    fields: list[str]
    differs: bool  # its present text is another, which erasing it would take too


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _core(text: str) -> str:
    folded = fold(text)
    return folded.rstrip(_ENDINGS) or folded


def holds(text: str, part: str) -> bool:
    """Both are folded. A short part counts only as whole words: "ok" is not in "book"."""
    if part not in text:
        return False
    letter = rf"[^\W_{UNSPACED}]"
    return len(part) >= QUOTABLE or bool(re.search(rf"(?<!{letter}){re.escape(part)}(?!{letter})", text))


class Quotations:
    """The texts of some versions, as others might quote them."""

    def __init__(self, versions: Iterable[Revision]) -> None:
        memories = [each.memory for each in versions]
        self.texts = {text.strip() for each in memories for name in _PROSE if (text := getattr(each, name))}
        self._cores = {core: text for text in self.texts if (core := _core(text))}
        self._long = sorted((each for each in self._cores if len(each) >= QUOTABLE), key=len, reverse=True)
        self._memories = memories

    def is_in(self, text: str) -> bool:
        folded = fold(text)
        return any(each in folded for each in self._long)

    def blanked(self, text: str) -> str:
        """With a marker in place of each quotation."""
        for core in self._long if self.is_in(text) else ():
            if core in fold(text):
                whole = self._cores[core]
                body = whole.rstrip(_ENDINGS)
                pattern = r"\s+".join(map(re.escape, body.split())) + f"(?:{re.escape(whole[len(body) :])})?"
                text, count = re.subn(pattern, _MARKER, text, flags=re.IGNORECASE)
                text = text if count else _MARKER  # spelt with other code points, so it cannot be cut out
        return text

    @cached_property
    def _details(self) -> set[str]:
        found = (_core(text) for each in self._memories for text in strings(list(each.extra.values())))
        return {each for each in found if len(each) >= QUOTABLE}

    @cached_property
    def _wholes(self) -> set[str]:
        return {_core(each.content) for each in self._memories if len(each.content) <= limits.NOTE_CHARACTERS}

    def is_held(self, field: str, text: str) -> bool:
        folded = fold(text)
        if any(holds(folded, each) for each in self._cores):
            return True
        # Many memories share a title or a path in `extra`, so that counts only where it is said.
        if field in _PROSE and any(each in folded for each in self._details):
            return True
        part = folded.rstrip(_ENDINGS)
        return field == "content" and len(part) >= QUOTABLE and any(part in each for each in self._wholes)


def find_text(workspace: Workspace, text: object) -> list[Copy]:
    """It is not logged as a search, which would store the text again."""
    wanted = _core(values.filled(text, "The text", limits.CONTENT_CHARACTERS))
    held: _Held = defaultdict(list)
    with workspace.reading() as (reader, spaces):
        for each in reader.revisions_holding(
            spaces.reachable, lambda *texts: wanted in fold("\0".join(texts))
        ):
            for name, said in _said(each):
                if wanted in fold(said):
                    held[each.memory.id].append((each.memory.version, name))
        return _copies(reader, spaces, held, {wanted})


def copies_of(reader: Reader, spaces: Spaces, ids: Sequence[str]) -> list[Copy]:
    """What would still hold the text of these memories if they were purged."""
    histories = [revisions(reader, spaces, each) for each in ids]
    quotations = Quotations(each for history in histories for each in history)
    held: _Held = {each: [] for each in _succession(reader, spaces, ids)}

    def may_hold(content: str, rest: str) -> bool:
        return quotations.is_held("content", content) or quotations.is_held("summary", rest)

    for each in reader.revisions_holding(spaces.reachable, may_hold):
        for name, said in _said(each):
            left = quotations.blanked(said) if name == "reason" else said  # as the purge would leave it
            if quotations.is_held(name, left):
                held.setdefault(each.memory.id, []).append((each.memory.version, name))
    for each_id in ids:
        held.pop(each_id, None)
    return _copies(reader, spaces, held, {_core(history[-1].memory.content) for history in histories})


_Held = dict[str, list[tuple[int, str]]]  # for each memory, the versions and fields that hold a text


def _said(revision: Revision) -> list[tuple[str, str]]:
    memory = revision.memory
    fields = {name: getattr(memory, name) for name in (*_PROSE, *_LABELS)}
    fields["reason"] = [revision.reason, *(link.reason for link in memory.related)]
    return [(name, text) for name, value in fields.items() for text in strings(value)]


def _succession(reader: Reader, spaces: Spaces, ids: Sequence[str]) -> set[str]:
    """What these replaced, were replaced by or were merged with may say the same in other words."""
    neighbours = defaultdict(set)
    for each in walk(reader, Selection(spaces=spaces.reachable, statuses=("archived",))):
        if heir := each.memory.superseded_by:
            neighbours[heir].add(each.memory.id)
            neighbours[each.memory.id].add(heir)
    found, frontier = set(ids), set(ids)
    while frontier := {other for each in frontier for other in neighbours[each]} - found:
        found |= frontier
    return found


def _copies(reader: Reader, spaces: Spaces, held: _Held, same: set[str]) -> list[Copy]:
    """Those with the same text come first. One that has moved out of reach is not named."""
    found = [
        Copy(
            each.memory,
            sorted({version for version, _ in held[memory_id]}),
            list(dict.fromkeys(name for _, name in held[memory_id])),
            differs=_core(each.memory.content) not in same,
        )
        for memory_id, each in reader.current(sorted(held)).items()
        if each.space_id in spaces.reachable
    ]
    return sorted(found, key=lambda each: (each.differs, each.memory.created_at, each.memory.id))


def whereabouts(copy: Copy) -> str:
    """Why it is named, in a few words."""
    if not copy.versions:
        return "replaced it or was replaced by it, and may say the same in other words"
    fields = [each for each in copy.fields if each != "summary" or "content" not in copy.fields]
    place = f"in its {', '.join(fields).replace('_', ' ')}"
    if copy.memory.version in copy.versions:
        return place
    numbers = ", ".join(map(str, copy.versions[:5])) + "…" * (len(copy.versions) > 5)
    return f"only in its history, {place} at version {numbers}"
