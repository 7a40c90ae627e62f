"""Purge, the one true deletion, and finding where else a text is held."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.fields import FIELDS
from mossbook.core.history import Revision, Tombstone
from mossbook.core.ids import digest
from mossbook.core.memory import Memory, Selection
from mossbook.core.plain import Plain, strings
from mossbook.core.space import GLOBAL
from mossbook.journal.edit import Edit, editing
from mossbook.journal.history import revisions
from mossbook.store.protocol import Reader, walk
from mossbook.text import values
from mossbook.text.analyser import UNSPACED, keywords
from mossbook.text.display import counted
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, find, find_readable

_LETTER = rf"[^\W_{UNSPACED}]"
QUOTABLE = 12  # characters; anything shorter turns up in other text by chance

MARKER = "[purged]"
_ENDINGS = ".!?。！？ "  # a quotation often leaves these off
_PROSE = [name for name, each in FIELDS.items() if each.form in ("content", "note")]
_LABELS = [
    name for form in ("object", "tags", "labels", "label") for name in FIELDS if FIELDS[name].form == form
]

_NAMED = 10  # in a notice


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
    return len(part) >= QUOTABLE or bool(re.search(rf"(?<!{_LETTER}){re.escape(part)}(?!{_LETTER})", text))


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
                text, count = re.subn(pattern, MARKER, text, flags=re.IGNORECASE)
                text = text if count else MARKER  # spelt with other code points, so it cannot be cut out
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


@dataclass(frozen=True, slots=True)
class Purged(Plain):
    ids: list[str]
    derived: list[str]  # memories made from these, which were kept and may repeat their text
    pending: bool  # another reader still holds the text in the store's files; `doctor --repair` finishes
    copies: list[Copy] = field(default_factory=list)  # others that hold their text, and were kept


def purge(
    workspace: Workspace,
    memory_id: object,
    *,
    derived: bool = False,
    copies: object = False,
    dry_run: bool = False,
) -> Purged:
    with workspace.reading() as (reader, spaces):
        root = find_readable(workspace, reader, spaces, memory_id)
    return purge_all(workspace, [root], derived=derived, copies=copies, dry_run=dry_run, is_alone=True)


def purge_all(
    workspace: Workspace,
    memories: Sequence[Memory],
    *,
    derived: bool = False,
    copies: object = False,
    dry_run: bool = False,
    is_alone: bool = False,
) -> Purged:
    """The store is searched before it is locked, so what was chosen must be found unchanged."""
    derived, dry_run = values.flag(derived, "derived"), values.flag(dry_run, "dry_run")
    if not (roots := [each.id for each in memories]):
        return Purged([], [], False)
    with workspace.reading() as (reader, spaces):
        is_stored = bool(reader.current(roots[:1]))  # or else a bank's section, which the edit refuses
        descendants = _descendants(reader, spaces, roots)
        ids = roots + descendants if derived else list(roots)
        kept = copies_of(reader, spaces, ids) if is_stored else []
        chosen = _chosen(reader, spaces, copies, kept, roots + descendants)
        if added := [each for each in chosen if each not in ids]:
            ids += added
            # What is the same as a copy is not thereby the same as the memory that was asked for.
            same = {each.memory.id for each in kept if not each.differs}
            left = copies_of(reader, spaces, ids)
            kept = [replace(each, differs=each.memory.id not in same) for each in left]
    result = Purged(ids, [each for each in descendants if each not in ids], False, kept)
    if dry_run:
        return result
    with editing(workspace, "purge") as edit:
        if is_alone:  # named by its id, so any version will do, but only in this space
            edit.get(roots[0])
        else:
            _check_unchanged(edit, {each.id: each.version for each in memories})
        _check_unchanged(edit, chosen)
        erase(edit, [find(edit.writer, edit.spaces, each).memory.id for each in ids])
    return replace(result, pending=not workspace.store.scrub())


def purge_copies(workspace: Workspace, copies: Sequence[Copy]) -> Purged:
    """Erase what an earlier purge named."""
    versions = {each.memory.id: each.memory.version for each in copies}
    with editing(workspace, "purge") as edit:
        _check_unchanged(edit, versions)
        erase(edit, list(versions))
    return Purged(list(versions), [], pending=not workspace.store.scrub())


def _chosen(
    reader: Reader, spaces: Spaces, given: object, found: list[Copy], family: list[str]
) -> dict[str, int]:
    """The memories to erase as well, each with the version that was agreed to."""
    if isinstance(given, bool):
        return {each.memory.id: each.memory.version for each in found if given and not each.differs}
    offered, chosen = {*family, *(each.memory.id for each in found)}, {}
    if isinstance(given, Copy):
        given = [given]
    for item in values.items(given, "copies", limits.BATCH_MEMORIES):
        seen = (
            item.memory.to_dict()
            if isinstance(item, Copy)
            else item
            if isinstance(item, dict)
            else {"id": item}
        )
        memory = find(reader, spaces, seen.get("id")).memory
        if memory.id not in offered:
            raise InvalidInput(
                f"{memory.id} holds no copy of this text. Nothing was erased; purge it by itself."
            )
        chosen[memory.id] = values.whole(seen.get("version", memory.version), "version", 1, 2**31)
    return chosen


def _check_unchanged(edit: Edit, versions: dict[str, int]) -> None:
    for memory_id, version in versions.items():
        if find(edit.writer, edit.spaces, memory_id).memory.version != version:
            raise Conflict(f"{memory_id} changed after you saw it, so nothing was erased. Look at it again.")


def kept_notices(copies: Sequence[Copy]) -> list[str]:
    """It quotes nothing, so it is fit for a log."""
    if not copies:
        return []
    named = ", ".join(f"{each.memory.id} in {each.memory.space}" for each in copies[:_NAMED])
    more = f" and {len(copies) - _NAMED:,} more" * (len(copies) > _NAMED)
    return [f"The text may remain in {counted(len(copies), 'other memory')} to purge too: {named}{more}."]


def erase(edit: Edit, ids: list[str]) -> None:
    """Purge within an edit, which must not also revise these memories. `Store.scrub` must follow."""
    histories = [edit.writer.history(each) for each in ids]
    if any(versions[-1].memory.space != GLOBAL for versions in histories):
        edit.workspace.require("admin")
    edit.writer.erase(ids)
    for versions in histories:
        last = versions[-1]
        key = next((each.memory.source_key for each in reversed(versions) if each.memory.source_key), None)
        edit.writer.put_tombstone(Tombstone(last.memory.id, last.space_id, key and digest(key), edit.now))
        edit.mention(last.space_id, last.memory.id)
    quotations = Quotations(each for versions in histories for each in versions)
    edit.writer.forget_queries(_overlap(edit, quotations.texts))
    edit.writer.blank_reasons(edit.spaces.reachable, quotations.is_in, quotations.blanked)
    for record in list(edit.writer.records(edit.spaces.reachable, holding=quotations.is_in)):
        if (value := _blanked(record.value, quotations)) != record.value:
            edit.writer.put_record(replace(record, value=value))
    edit.writer.demand_scrub()


def _descendants(reader: Reader, spaces: Spaces, roots: list[str]) -> list[str]:
    found, frontier = list(roots), roots
    while frontier:
        edges = reader.edges(spaces.reachable, frontier)
        made = {edge.source for edge in edges if edge.relation == "derived_from" and edge.target in frontier}
        frontier = sorted(made.difference(found))
        found += frontier
    return found[len(roots) :]


def _overlap(edit: Edit, texts: set[str]) -> Callable[[str], bool]:
    """Whether a query gives the text away: it holds it, is part of it, or uses a word that only it had."""
    folded = list(filter(None, map(fold, texts)))
    words = list({keyword for text in texts for keyword in keywords(text)})
    frequencies = edit.writer.statistics(edit.spaces.reachable, words).frequencies
    vanished = {word for word, holders in zip(words, frequencies, strict=True) if not holders}

    def overlaps(query: str) -> bool:
        asked = fold(query)
        quoted = any(holds(asked, text) or (len(asked) >= QUOTABLE and asked in text) for text in folded)
        return quoted or not vanished.isdisjoint(keywords(query))

    return overlaps


def _blanked(value: Any, quotations: Quotations) -> Any:
    if isinstance(value, str):
        return quotations.blanked(value)
    if isinstance(value, dict):
        return {_blanked(key, quotations): _blanked(item, quotations) for key, item in value.items()}
    return [_blanked(item, quotations) for item in value] if isinstance(value, list) else value
