"""Finding the terms that a text names, and putting what a project has agreed first."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from mossbook.core.memory import Memory, Selection, is_live
from mossbook.core.space import GLOBAL
from mossbook.kinds import (
    ANY_TERM,
    folded,
    kind_of,
    name_key,
    opening_key,
    spelling,
    types_where,
    wording,
    words,
)
from mossbook.recall.filters import select
from mossbook.store.index import Probe
from mossbook.store.protocol import Reader, Store
from mossbook.text.analyser import STOP_WORDS
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import element, inert
from mossbook.text.token_budget import estimate_tokens
from mossbook.workspace.workspace import Workspace

_KEYS_A_PROBE = 500
_READ_CHARACTERS = 50_000  # of a text that is searched for names
_LONGEST_MENTION = 20  # words
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Lexicon:
    """The live memories of some spaces, by index key. It sees what has been committed."""

    store: Store
    reader: Reader
    spaces: tuple[str, ...]
    now: datetime
    selection: Selection | None = None  # narrows them

    def has_terms(self) -> bool:
        return bool(self._held([ANY_TERM]))

    def listed(self, keys: Iterable[str]) -> list[Memory]:
        """The memories that are listed under any of these keys."""
        held = self._held(keys)
        names, rows = list(held), set[int]()
        for start in range(0, len(names), _KEYS_A_PROBE):
            chunk = tuple(names[start : start + _KEYS_A_PROBE])
            found = self.store.candidates(
                Probe(
                    selection=self.selection or Selection(spaces=self.spaces),
                    keywords=chunk,
                    weights=np.ones(len(chunk), np.float32),
                    frequencies=np.array([held[key] for key in chunk], np.int64),
                    depth=sum(held[key] for key in chunk),
                )
            )
            rows.update(found.keys[found.counts.any(axis=1)].tolist())
        revisions = self.reader.revisions(sorted(rows)) if rows else {}
        memories = (revisions[key].memory for key in sorted(revisions))
        return [each for each in memories if self.selection or is_live(each, self.now)]

    def mentioned(self, text: str) -> list[Memory]:
        """The terms that a text names, in its order. Each rival definition follows the one that stands."""
        if not text or not self.has_terms():
            return []
        text = text[:_READ_CHARACTERS]
        keys = self._keys_in(words(text))
        bearers = by_name(self.listed(keys))
        found = {
            term.id: term
            for key in keys
            for term in in_force(bearers.get(key, []))
            if any(name_key(name) == key and _is_meant(name, text) for name in wording(term).names)
        }
        return list(found.values())

    def agreed(self, text: str) -> list[Memory]:
        """The terms that a text names, without their rivals."""
        found: dict[str, Memory] = {}
        for term in self.mentioned(text):
            if found.keys().isdisjoint(term.disputed_by):
                found[term.id] = term
        return list(found.values())

    def _keys_in(self, said: Sequence[str]) -> list[str]:
        """Names are followed a word at a time, and one that lies within a longer name is not counted."""
        longest: dict[int, tuple[int, str]] = {}
        starts, length = list(range(len(said))), 1
        while starts and length <= _LONGEST_MENTION:
            spans = {start: said[start : start + length] for start in starts}
            distinct = {tuple(span) for span in spans.values()}
            held = self._held(key for span in distinct for key in (*_forms(span), opening_key(span)))
            for start, span in spans.items():
                if key := next((each for each in _forms(span) if each in held), None):
                    longest[start] = (start + length, key)
            starts = [
                start
                for start, span in spans.items()
                if opening_key(span) in held and start + length < len(said)
            ]
            length += 1
        keys, reached = [], 0
        for _, (end, key) in sorted(longest.items()):
            if end > reached:
                keys.append(key)
                reached = end
        return list(dict.fromkeys(keys))

    def _held(self, keys: Iterable[str]) -> dict[str, int]:
        asked = list(dict.fromkeys(keys))
        if not asked or not self.spaces:
            return {}
        counts = self.reader.statistics(self.spaces, asked).frequencies
        return {key: int(count) for key, count in zip(asked, counts, strict=True) if count}


def by_name(memories: Iterable[Memory]) -> dict[str, list[Memory]]:
    """The terms among these, under the key of each name and alias."""
    found: dict[str, list[Memory]] = {}
    for term in memories:
        if kind_of(term).in_glossary and term.epistemic != "deprecated":
            for key in {name_key(name) for name in wording(term).names}:
                found.setdefault(key, []).append(term)
    return found


def in_force(bearers: Sequence[Memory], name: str = "") -> list[Memory]:
    """Of the terms that bear a name, those that it means. The first defined comes first, and stands.

    A project's own term hides a global one, and the very spelling beats one that is only alike.
    """
    chosen = [each for each in bearers if each.space != GLOBAL] or list(bearers)
    wanted = spelling(name)
    exact = [each for each in chosen if wanted in map(spelling, wording(each).names)]
    rivals = {rival for each in exact for rival in each.disputed_by}
    chosen = exact + [each for each in chosen if each.id in rivals and each not in exact] or chosen
    ids = {each.id for each in chosen}

    def precedence(term: Memory) -> tuple[bool, bool, bool, datetime]:
        """Of two that agree, the one that says more."""
        said = wording(term)
        challenges = any(link.relation == "contradicts" and link.id in ids for link in term.related)
        return challenges, not said.rendering, not said.definition, term.created_at

    return sorted(chosen, key=precedence)


def _forms(span: Sequence[str]) -> list[str]:
    key = f"={'_'.join(span)}"
    plurals = _PLURALS if len(span[-1]) > 3 and span[-1] not in STOP_WORDS else ()
    return [key, *(key.removesuffix(ending) + base for ending, base in plurals if key.endswith(ending))]


def is_mentioned(name: str, text: str) -> bool:
    """Whether a text holds a name, or its plural."""
    wanted, said = folded(name).split("_"), words(text[:_READ_CHARACTERS])
    spans = (said[start : start + len(wanted)] for start in range(len(said)))
    key = name_key(name)
    return _is_meant(name, text) and any(key in _forms(span) for span in spans)


def _is_meant(name: str, text: str) -> bool:
    """A name such as "IT" is also a common word, so it must be written just so."""
    is_common = folded(name) in STOP_WORDS
    return not is_common or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def named_terms(workspace: Workspace, prompt: str, filters: Mapping[str, Any]) -> list[Memory]:
    """Those that pass the filters."""
    with workspace.reading() as (reader, spaces):
        selection = select(filters, spaces, workspace.now(), workspace)
        if selection.types and {*selection.types}.isdisjoint(types_where(lambda kind: kind.in_glossary)):
            return []
        lexicon = Lexicon(workspace.store, reader, selection.spaces, workspace.now(), selection)
        return lexicon.mentioned(prompt)


def renderings(terms: Sequence[Memory], budget: int) -> str:
    """One short line for each of as many terms as fit, in one element. Empty if none does."""

    def wrapped(lines: list[str]) -> str:
        return element("memory", "\n".join(lines), {"type": "glossary"})

    lines, room = [], budget - estimate_tokens(wrapped([]))
    for line in map(_line, terms):
        room -= estimate_tokens(inert(line) + "\n")
        if room < 0:
            break
        lines.append(line)
    return wrapped(lines) if lines else ""


def _line(term: Memory) -> str:
    said = wording(term)
    meaning = f"render as {one_line(said.rendering)}" if said.rendering else one_line(said.definition, 80)
    return f"{one_line(said.name)}: {meaning}{' (disputed)' * bool(term.disputed_by)}"
