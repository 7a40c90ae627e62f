"""What follows from a write, whichever way it came: edges from its links, and disputes over terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Protocol

from mossbook.core import limits
from mossbook.core.history import Revision
from mossbook.core.ids import CITED_ID, MEMORY_ID
from mossbook.core.memory import Link, Memory, is_live
from mossbook.core.space import GLOBAL
from mossbook.kinds import Wording, differ, is_same_name, kind_of, name_key, wikilink_key, wording
from mossbook.recall.glossary import Lexicon, by_name, in_force
from mossbook.store.protocol import Writer
from mossbook.workspace.spaces import Spaces
from mossbook.workspace.workspace import Workspace, known_ids

LINKS_TO = "links_to"  # the relation of an edge that follows the text
REDEFINES = "redefines the term"

_ABOUT_ITS_WORDING = ("supersedes", "contradicts", "derived_from")  # these do not pass to a term's successor
_LINKED_CHARACTERS = 50_000  # they are parsed while the store is locked

Step = tuple[Memory | None, Memory]  # a memory before and after


class Staging(Protocol):
    """What is needed of an `Edit`, which calls this module as it commits."""

    workspace: Workspace
    writer: Writer
    spaces: Spaces
    now: datetime

    def get(self, given: object) -> Memory: ...
    def latest(self, memory: Memory) -> Memory: ...
    def adopt(self, current: Revision) -> Memory: ...
    def revise(self, memory: Memory) -> None: ...


def weave(edit: Staging, operation: str, steps: Sequence[Step]) -> None:
    """Stage the consequences of these steps, as part of the same change."""
    for before, after in steps:
        if amended := kind_of(after).amended(before, after, operation):
            edit.revise(amended)
    relinked = [after for before, after in steps if _needs_relinking(before, after)]
    defined = [after for before, after in steps if _is_newly_defined(before, after, edit)]
    for space in {each.space for each in relinked + defined}:
        own = edit.spaces.members(edit.spaces.named(space))
        shared = edit.spaces.members(edit.spaces.named(GLOBAL))
        weaver = _Weaver(edit, Lexicon(edit.workspace.store, edit.writer, tuple({*own, *shared}), edit.now))
        weaver.weave(
            space,
            [each for each in relinked if each.space == space],
            [each for each in defined if each.space == space],
        )
    for before, after in steps:
        if kind_of(after).in_glossary and after.superseded_by and before and not before.superseded_by:
            _hand_over(edit, after.id, after.superseded_by)


def _needs_relinking(before: Memory | None, after: Memory) -> bool:
    if not kind_of(after).makes_links or (before and before.content == after.content):
        return False
    had_links = before is not None and any(link.relation == LINKS_TO for link in after.related)
    return had_links or "]]" in after.content or "](" in after.content


def _is_newly_defined(before: Memory | None, after: Memory, edit: Staging) -> bool:
    def state(memory: Memory) -> object:
        counts = is_live(memory, edit.now) and memory.epistemic != "deprecated"
        return kind_of(memory).in_glossary and counts and (memory.space, wording(memory))

    return bool(state(after)) and (before is None or state(before) != state(after))


class _Weaver:
    def __init__(self, edit: Staging, lexicon: Lexicon) -> None:
        self._edit, self._lexicon = edit, lexicon
        self._bearers: dict[str, list[Memory]] = {}

    def weave(self, space: str, relinked: list[Memory], defined: list[Memory]) -> None:
        names = [name for term in defined for name in wording(term).names]
        has_terms = bool(defined) or self._lexicon.has_terms()
        # A wikilink may have been written before its term was defined.
        waiting = [each for each in self._stored(map(wikilink_key, names)) if each.space == space]
        texts = {
            each.id: list(_targets(each.content))
            for each in waiting + relinked
            if has_terms or each.related or "mem_" in each.content or "/memory/" in each.content
        }
        names += [target for targets in texts.values() for target in targets]
        known = {each.id: each for each in self._stored(map(name_key, names))}
        self._bearers = by_name((known | {each.id: each for each in defined}).values())
        order = {each.id: position for position, each in enumerate(defined)}
        for term in defined:
            self._dispute(term, order)
        memories = {each.id: each for each in waiting + relinked}
        rewritten = {each.id for each in relinked}
        for memory_id, targets in texts.items():
            self._relink(memories[memory_id], targets, keep=memory_id not in rewritten)

    def _stored(self, keys: Iterator[str]) -> list[Memory]:
        latest = map(self._edit.latest, self._lexicon.listed(keys))
        return [each for each in latest if is_live(each, self._edit.now)]

    def _dispute(self, term: Memory, order: dict[str, int]) -> None:
        """Of two that were defined in one change, the later holds the link."""
        keys = map(name_key, wording(term).names)
        others = {each.id: each for key in keys for each in self._bearers.get(key, ())}
        links = [
            Link(other.id, REDEFINES, "contradicts")
            for other in others.values()
            if order.get(other.id, -1) < order[term.id]
            and other.space == term.space
            and other.id not in term.disputed_by
            and _disagree(wording(term), wording(other))
        ]
        if links:
            term = self._edit.latest(term)
            self._edit.revise(replace(term, related=_distinct(term.id, term.related + links)))

    def _relink(self, memory: Memory, targets: list[str], *, keep: bool) -> None:
        memory = self._edit.latest(memory)
        ids = filter(None, map(self._resolve, targets))
        kept = [link for link in memory.related if keep or link.relation != LINKS_TO]
        related = _distinct(memory.id, kept + [Link(each, "linked in its text", LINKS_TO) for each in ids])
        if set(related) != set(memory.related):
            if keep:
                self._edit.adopt(self._edit.writer.current([memory.id])[memory.id])
            self._edit.revise(replace(memory, related=related))

    def _resolve(self, target: str) -> str | None:
        """A name that several terms share makes no edge, unless they are rival definitions."""
        if MEMORY_ID.fullmatch(target) or CITED_ID.fullmatch(target):
            return next(iter(known_ids(self._edit.writer, self._edit.spaces, [target])), None)
        terms = in_force(self._bearers.get(name_key(target), []), target)
        named = [each for each in terms if name_key(wording(each).name) == name_key(target)]
        return terms[0].id if named or len(terms) == 1 else None


def _targets(content: str) -> Iterator[str]:
    """The ids and names that a text links to."""
    from mossbook.text.markdown import links  # hooks write, and rarely need the parser

    for link in links(content[:_LINKED_CHARACTERS]):
        if cited := MEMORY_ID.search(link.target) or CITED_ID.search(link.target):
            yield cited[0]
        elif link.wiki and not link.embed:
            yield link.target or link.anchor
        elif not link.is_external and not link.embed:
            yield link.anchor or PurePosixPath(link.target).name.removesuffix(".md")


def _disagree(one: Wording, other: Wording) -> bool:
    """Two terms may share an alias. One that takes another's own name defines it again."""
    pairs = [(one.name, each) for each in other.names] + [(other.name, each) for each in one.aliases]
    return any(is_same_name(*pair) for pair in pairs) and differ(one, other)


def _hand_over(edit: Staging, old_id: str, heir_id: str) -> None:
    """A term's successor takes its place in the graph."""
    heir = edit.get(heir_id)
    if not kind_of(heir).in_glossary:
        return
    edges = edit.writer.edges(edit.spaces.in_scope, [old_id])
    for source in sorted(
        {each.source for each in edges if each.relation not in _ABOUT_ITS_WORDING} - {old_id}
    ):
        holder = edit.get(source)
        moved = [
            replace(link, id=heir_id)
            if link.id == old_id and link.relation not in _ABOUT_ITS_WORDING
            else link
            for link in holder.related
        ]
        if holder.status != "archived":
            edit.revise(replace(holder, related=_distinct(holder.id, moved)))
    own = [link for link in edit.get(old_id).related if link.relation not in (*_ABOUT_ITS_WORDING, LINKS_TO)]
    heir = edit.get(heir_id)
    edit.revise(replace(heir, related=_distinct(heir_id, heir.related + own)))


def _distinct(holder: str, links: Sequence[Link]) -> list[Link]:
    found: dict[tuple[str, str | None], Link] = {}
    for link in links:
        if link.id != holder:
            found.setdefault((link.id, link.relation), link)
    return list(found.values())[: limits.LINKS]


def consequences(before: Memory | None, after: Memory) -> list[str]:
    """Notices of what a write led to, for whoever made it."""
    earlier = before.related if before else []
    rivals = [link.id for link in after.related if link.reason == REDEFINES and link not in earlier]
    notices = [
        f"Conflict: this redefines {rival}, whose definition stands until a person settles it "
        "(`mossbook garden conflicts`)."
        for rival in rivals
    ]
    kinds = dict.fromkeys([kind_of(after), kind_of(before or after)])  # a write may change the type
    return notices + [notice for kind in kinds if (notice := kind.notice(before, after))]
