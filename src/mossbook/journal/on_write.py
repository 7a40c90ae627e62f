"""What follows from a write, whichever way it came: edges from its links, and disputes over terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from mossbook.core import limits
from mossbook.core.ids import MEMORY_ID
from mossbook.core.memory import Link, Memory, is_live
from mossbook.core.space import GLOBAL
from mossbook.recall import typed_fields
from mossbook.recall.glossary import Lexicon, by_name, in_force
from mossbook.recall.typed_fields import is_verified

if TYPE_CHECKING:
    from mossbook.journal.edit import Edit

LINKS_TO = "links_to"  # the relation of an edge that follows the text
VERIFYING = "verify_skill"  # the one operation that can both change a skill and leave it verified
REDEFINES = "redefines the term"

_ABOUT_ITS_WORDING = ("supersedes", "contradicts", "derived_from")  # these do not pass to a term's successor
_LINKED_CHARACTERS = 50_000  # they are parsed while the store is locked

Step = tuple[Memory | None, Memory]  # a memory before and after


def weave(edit: "Edit", operation: str, steps: Sequence[Step]) -> None:
    """Stage the consequences of these steps, as part of the same change."""
    for before, after in steps:
        if is_verified(after) and operation != VERIFYING and _needs_checking(before, after):
            edit.revise(replace(after, extra={**after.extra, "verified": False}))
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
        if after.type == "term" and after.superseded_by and before and not before.superseded_by:
            _hand_over(edit, after.id, after.superseded_by)


def _needs_checking(before: Memory | None, after: Memory) -> bool:
    """The mark vouches for one text, and foreign text cannot vouch for itself."""
    if before is None:
        return after.origin not in ("person", "agent")
    return is_verified(before) and before.content != after.content


def _needs_relinking(before: Memory | None, after: Memory) -> bool:
    if after.type in typed_fields.UNLINKED_TYPES or (before and before.content == after.content):
        return False
    had_links = before is not None and any(link.relation == LINKS_TO for link in after.related)
    return had_links or "]]" in after.content or "](" in after.content


def _is_newly_defined(before: Memory | None, after: Memory, edit: "Edit") -> bool:
    def state(memory: Memory) -> object:
        counts = memory.type == "term" and is_live(memory, edit.now) and memory.epistemic != "deprecated"
        return counts and (memory.space, typed_fields.wording(memory))

    return bool(state(after)) and (before is None or state(before) != state(after))


class _Weaver:
    def __init__(self, edit: "Edit", lexicon: Lexicon) -> None:
        self._edit, self._lexicon = edit, lexicon
        self._bearers: dict[str, list[Memory]] = {}

    def weave(self, space: str, relinked: list[Memory], defined: list[Memory]) -> None:
        names = [name for term in defined for name in typed_fields.wording(term).names]
        has_terms = bool(defined) or self._lexicon.has_terms()
        # A wikilink may have been written before its term was defined.
        waiting = [
            each for each in self._stored(map(typed_fields.wikilink_key, names)) if each.space == space
        ]
        texts = {
            each.id: list(_targets(each.content))
            for each in waiting + relinked
            if has_terms or each.related or "mem_" in each.content
        }
        names += [target for targets in texts.values() for target in targets]
        known = {each.id: each for each in self._stored(map(typed_fields.name_key, names))}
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
        keys = map(typed_fields.name_key, typed_fields.wording(term).names)
        others = {each.id: each for key in keys for each in self._bearers.get(key, ())}
        links = [
            Link(other.id, REDEFINES, "contradicts")
            for other in others.values()
            if order.get(other.id, -1) < order[term.id]
            and other.space == term.space
            and other.id not in term.disputed_by
            and _disagree(typed_fields.wording(term), typed_fields.wording(other))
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
        if MEMORY_ID.fullmatch(target):
            found = self._edit.writer.current([target]).get(target)
            return target if found and found.space_id in self._edit.spaces.reachable else None
        terms = in_force(self._bearers.get(typed_fields.name_key(target), []), target)
        named = [
            each
            for each in terms
            if typed_fields.name_key(typed_fields.wording(each).name) == typed_fields.name_key(target)
        ]
        return terms[0].id if named or len(terms) == 1 else None


def _targets(content: str) -> Iterator[str]:
    """The ids and names that a text links to."""
    from mossbook.text.markdown import links  # hooks write, and rarely need the parser

    for link in links(content[:_LINKED_CHARACTERS]):
        if cited := MEMORY_ID.search(link.target):
            yield cited[0]
        elif link.wiki and not link.embed:
            yield link.target or link.anchor
        elif not link.is_external and not link.embed:
            yield link.anchor or PurePosixPath(link.target).name.removesuffix(".md")


def _disagree(one: typed_fields.Wording, other: typed_fields.Wording) -> bool:
    """Two terms may share an alias. One that takes another's own name defines it again."""
    pairs = [(one.name, each) for each in other.names] + [(other.name, each) for each in one.aliases]
    return any(typed_fields.is_same_name(*pair) for pair in pairs) and differ(one, other)


def differ(one: typed_fields.Wording, other: typed_fields.Wording) -> bool:
    """Whether they say different things, rather than one of them less."""
    if one.rendering and other.rendering and one.rendering != other.rendering:
        return True
    definitions = [typed_fields.words(each.definition) for each in (one, other)]
    return all(definitions) and definitions[0] != definitions[1]


def _hand_over(edit: "Edit", old_id: str, heir_id: str) -> None:
    """A term's successor takes its place in the graph."""
    heir = edit.get(heir_id)
    if heir.type != "term":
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
    if after.type == "term" and not typed_fields.wording(after).names:
        notices.append(f"No name could be read from the term {after.id}. Word it as `Name: definition`.")
    if before and is_verified(before) and not is_verified(after) and before.content != after.content:
        notices.append(f"The skill {after.id} has changed, so it is no longer verified.")
    return notices
