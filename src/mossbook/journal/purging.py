"""Purge: the one true deletion."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from mossbook.core import limits
from mossbook.core.history import Revision, Tombstone
from mossbook.core.ids import digest
from mossbook.core.plain import Plain
from mossbook.core.space import GLOBAL
from mossbook.journal.edit import Edit, editing
from mossbook.store.protocol import Reader
from mossbook.text.terms import terms
from mossbook.workspace.lookup import find
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace

_QUOTABLE = 12  # characters; anything shorter turns up in other text by chance
_MARKER = "[purged]"


@dataclass(frozen=True, slots=True)
class Purged(Plain):
    ids: list[str]
    derived: list[str]  # memories made from these, which were kept and may repeat their text
    pending: bool  # another reader still holds the text in the store's files; `doctor --repair` finishes


def derived_from(workspace: Workspace, memory_id: object) -> list[str]:
    with workspace.reading() as (reader, spaces):
        return _descendants(reader, spaces, find(reader, spaces, memory_id).memory.id)


def purge(workspace: Workspace, memory_id: object, *, derived: bool = False) -> Purged:
    with editing(workspace, "purge") as edit:
        root = edit.get(memory_id).id
        descendants = _descendants(edit.writer, edit.spaces, root)
        ids = [root, *descendants] if derived else [root]
        erase(edit, ids)
    return Purged(ids, [] if derived else descendants, pending=not workspace.store.scrub())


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
    texts = _texts([revision for revisions in histories for revision in revisions])
    edit.writer.forget_queries(_overlap(edit, texts))
    for text in sorted((each for each in texts if len(each) >= _QUOTABLE), key=len, reverse=True):
        if len(text) <= limits.NOTE_CHARACTERS:
            edit.writer.blank_reasons(edit.spaces.reachable, text, _MARKER)
        for record in list(edit.writer.records(edit.spaces.reachable, holding=text)):
            edit.writer.put_record(replace(record, value=_blanked(record.value, text)))
    edit.writer.demand_scrub()


def _descendants(reader: Reader, spaces: Spaces, root: str) -> list[str]:
    found, frontier = [root], [root]
    while frontier:
        edges = reader.edges(spaces.reachable, frontier)
        made = {edge.source for edge in edges if edge.relation == "derived_from" and edge.target in frontier}
        frontier = sorted(made.difference(found))
        found += frontier
    return found[1:]


def _texts(revisions: list[Revision]) -> set[str]:
    memories = [revision.memory for revision in revisions]
    return {
        text.strip() for each in memories for text in (each.content, each.summary, each.context_notes) if text
    }


def _overlap(edit: Edit, texts: set[str]) -> Callable[[str], bool]:
    """Whether a query gives the text away: it holds it, is part of it, or uses a word that only it had."""
    folded = [text.casefold() for text in texts]
    words = list({term for text in texts for term in terms(text)})
    frequencies = edit.writer.statistics(edit.spaces.reachable, words).frequencies
    vanished = {word for word, holders in zip(words, frequencies, strict=True) if not holders}

    def overlaps(query: str) -> bool:
        asked = query.casefold()
        quoted = any(_holds(asked, text) or (len(asked) >= _QUOTABLE and asked in text) for text in folded)
        return quoted or not vanished.isdisjoint(terms(query))

    return overlaps


def _holds(query: str, text: str) -> bool:
    """A short text counts only as whole words: "ok" is not in "book"."""
    if text not in query:
        return False
    return len(text) >= _QUOTABLE or bool(re.search(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", query))


def _blanked(value: Any, text: str) -> Any:
    if isinstance(value, str):
        return value.replace(text, _MARKER)
    if isinstance(value, dict):
        return {_blanked(key, text): _blanked(item, text) for key, item in value.items()}
    return [_blanked(item, text) for item in value] if isinstance(value, list) else value
