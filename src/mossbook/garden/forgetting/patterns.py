"""What recurs in some chapters of the log: a term, a tag or a phrase."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from mossbook.core.ids import digest
from mossbook.core.memory import Memory, tag_key
from mossbook.garden.plan import Action, Routine
from mossbook.knowledge.decisions import as_decision
from mossbook.knowledge.episodes import CRITICAL_TAG, chapter_key, chapter_of
from mossbook.recall.lexicon import Lexicon
from mossbook.recall.naming import wording
from mossbook.text.display import one_line
from mossbook.text.sentences import summarise
from mossbook.text.terms import terms

# A key of `extra`: a digest of what recurs, so that a later cycle adds to the same memory.
PATTERN = "pattern"

_FEWEST_ENTRIES = 3
_FEWEST_CHAPTERS = 2
_MOST_PATTERNS = 10
_MOST_LINKS = 100  # from one cycle
_READ_CHARACTERS = 2_000
_KINDS = ("term", "tag", "phrase")  # the more deliberate comes first


@dataclass(slots=True)
class _Theme:
    kind: str
    label: str
    term_id: str | None = None
    entries: dict[str, Memory] = field(default_factory=dict)


def patterns(entries: Sequence[Memory], lexicon: Lexicon, known: Mapping[str, Memory]) -> Iterator[Action]:
    """`entries` are in time order. One that a pattern has accounted for does not start another."""
    themes: dict[str, _Theme] = {}
    for entry in entries:
        for key, theme in _themes_of(entry, lexicon):
            themes.setdefault(digest(f"{theme.kind} {key}"), theme).entries[entry.id] = entry

    def rank(key: str) -> tuple[int, int, bool]:
        return _KINDS.index(themes[key].kind), -len(themes[key].entries), key not in known

    covered, room = set[str](), _MOST_PATTERNS
    for key in sorted(themes, key=rank):
        fresh = [each for each in themes[key].entries.values() if each.id not in covered]
        if room and _recurs(fresh):
            covered.update(themes[key].entries)
            if key not in known or known[key].status != "archived":
                room -= 1
                yield _noted(key, themes[key], known.get(key))


def _recurs(entries: Sequence[Memory]) -> bool:
    if len(entries) < _FEWEST_ENTRIES:
        return False
    return len({chapter_key(chapter_of(each)) for each in entries}) >= _FEWEST_CHAPTERS


def _themes_of(entry: Memory, lexicon: Lexicon) -> Iterator[tuple[str, _Theme]]:
    text = as_decision(entry).decision[:_READ_CHARACTERS]
    for term in lexicon.standing(text):
        yield term.id, _Theme("term", wording(term).name, term.id)
    for tag in entry.tags:
        if tag_key(tag) != tag_key(CRITICAL_TAG) and not re.fullmatch(r"ch(?:apter)?-?\d+", tag_key(tag)):
            yield tag_key(tag), _Theme("tag", tag)
    for clause in re.split(r"[.,;:!?()\n]", text):
        for pair in pairwise(clause.split()):
            stems = [terms(word)[:1] for word in pair if word.isalpha()]
            if len(stems) == 2 and all(stems) and ["chapter"] not in stems:
                yield str(stems), _Theme("phrase", " ".join(pair).lower())


def _noted(key: str, theme: _Theme, earlier: Memory | None) -> Action:
    entries = list(theme.entries.values())
    chapters = {chapter_key(name): name for each in entries if (name := chapter_of(each))}
    example = next((each for each in reversed(entries) if each.type == "decision"), entries[-1])
    text = (
        f"The {theme.kind} “{theme.label}” recurs in the log, lately in chapters "
        f"{one_line(', '.join(chapters.values()))}. For example: {summarise(as_decision(example).decision)}"
    )
    reason = f"It recurs in {len(entries):,} entries of {len(chapters)} chapters."
    links = {
        "derivedFromIds": list(dict.fromkeys([example.id, *reversed(theme.entries)]))[:_MOST_LINKS],
        "relatedIds": [theme.term_id] if theme.term_id else [],
    }
    if earlier:
        metadata = {"text": text, **links}
        return Routine(type="UPDATE", reason=reason, ids=[earlier.id], metadata=metadata)
    metadata = {"type": "summary", "sourceKey": f"pattern:{key}", PATTERN: key, **links}
    return Routine(type="CREATE", reason=reason, text=text, metadata=metadata)
