"""Purge: the one true deletion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mossbook.core import limits
from mossbook.core.errors import Conflict, InvalidInput
from mossbook.core.history import Tombstone
from mossbook.core.ids import digest
from mossbook.core.plain import Plain
from mossbook.core.space import GLOBAL
from mossbook.journal.copies import QUOTABLE, Copy, Quotations, copies_of, fold, holds
from mossbook.journal.edit import Edit, editing
from mossbook.store.protocol import Reader
from mossbook.text import values
from mossbook.text.display import counted
from mossbook.text.terms import terms
from mossbook.workspace.lookup import find, find_readable
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_NAMED = 10  # in a notice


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
    """The store is searched before it is locked, so what was chosen must be found unchanged."""
    derived, dry_run = values.flag(derived, "derived"), values.flag(dry_run, "dry_run")
    with workspace.reading() as (reader, spaces):
        root = find_readable(workspace, reader, spaces, memory_id)
        is_stored = bool(reader.current([root.id]))  # or else a bank's section, which the edit refuses
        descendants = _descendants(reader, spaces, root.id)
        ids = [root.id, *descendants] if derived else [root.id]
        kept = copies_of(reader, spaces, ids) if is_stored else []
        chosen = _chosen(reader, spaces, copies, kept, [root.id, *descendants])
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
        edit.get(root.id)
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
    if any(revisions[-1].memory.space != GLOBAL for revisions in histories):
        edit.workspace.require("admin")
    edit.writer.erase(ids)
    for revisions in histories:
        last = revisions[-1]
        key = next((each.memory.source_key for each in reversed(revisions) if each.memory.source_key), None)
        edit.writer.put_tombstone(Tombstone(last.memory.id, last.space_id, key and digest(key), edit.now))
        edit.mention(last.space_id, last.memory.id)
    quotations = Quotations(each for revisions in histories for each in revisions)
    edit.writer.forget_queries(_overlap(edit, quotations.texts))
    edit.writer.blank_reasons(edit.spaces.reachable, quotations.is_in, quotations.blanked)
    for record in list(edit.writer.records(edit.spaces.reachable, holding=quotations.is_in)):
        if (value := _blanked(record.value, quotations)) != record.value:
            edit.writer.put_record(replace(record, value=value))
    edit.writer.demand_scrub()


def _descendants(reader: Reader, spaces: Spaces, root: str) -> list[str]:
    found, frontier = [root], [root]
    while frontier:
        edges = reader.edges(spaces.reachable, frontier)
        made = {edge.source for edge in edges if edge.relation == "derived_from" and edge.target in frontier}
        frontier = sorted(made.difference(found))
        found += frontier
    return found[1:]


def _overlap(edit: Edit, texts: set[str]) -> Callable[[str], bool]:
    """Whether a query gives the text away: it holds it, is part of it, or uses a word that only it had."""
    folded = list(filter(None, map(fold, texts)))
    words = list({term for text in texts for term in terms(text)})
    frequencies = edit.writer.statistics(edit.spaces.reachable, words).frequencies
    vanished = {word for word, holders in zip(words, frequencies, strict=True) if not holders}

    def overlaps(query: str) -> bool:
        asked = fold(query)
        quoted = any(holds(asked, text) or (len(asked) >= QUOTABLE and asked in text) for text in folded)
        return quoted or not vanished.isdisjoint(terms(query))

    return overlaps


def _blanked(value: Any, quotations: Quotations) -> Any:
    if isinstance(value, str):
        return quotations.blanked(value)
    if isinstance(value, dict):
        return {_blanked(key, quotations): _blanked(item, quotations) for key, item in value.items()}
    return [_blanked(item, quotations) for item in value] if isinstance(value, list) else value
