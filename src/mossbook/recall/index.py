"""What is indexed of a memory, and the phrases that will bring it up."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from mossbook.core.memory import Memory
from mossbook.kinds import (
    ANY_TERM,
    KINDS,
    explanation,
    folded,
    kind_of,
    name_key,
    opening_key,
    types_where,
    wikilink_key,
    wording,
)
from mossbook.store.index import Embedded, IndexEntry, pack
from mossbook.store.protocol import Reader
from mossbook.text import language
from mossbook.text.analyser import counted_keywords, is_unspaced, keywords
from mossbook.text.passages import passages

# Raise it when a memory's entry or passages would come out differently, so that stores index again.
INDEX_VERSION = 1

# Fields that no entry depends on.
UNINDEXED = frozenset(
    {"status", "superseded_by", "source_key", "space", "related", "importance", "confidence", "expires"}
)

# The bits of `IndexEntry.traits`.
ASKS = 1
MENTIONS_TIME = 2
FIRST_PERSON = 4
TITLED = 8

_OPENING_CHARACTERS = 4_000  # traits are read from these
_LONG_CHARACTERS = 50_000
_SPOKEN_PASSAGES = 32  # the rest of a message, mostly something pasted, is found by its keywords
_PAIRED_TERMS = 2_000  # pairs are kept for these, which bounds what a very long memory costs

# Of every kind, since a revision may change a memory's type.
_EMBEDDED = Embedded(
    keys=tuple(key for kind in KINDS.values() for key in kind.embedded),
    types=types_where(lambda kind: kind.embedded or kind.is_speech),
)

_WIKILINK = re.compile(r"\[\[([^\[\]\n|#]{1,200}+)")
_WORD = re.compile(r"\w[\w./-]{0,39}")
_KEY_WORDS = 6
_OPENING = 5_000


def index_entry(memory: Memory) -> IndexEntry:
    kind, text = kind_of(memory), memory.content
    content = keywords(text[:_LONG_CHARACTERS])
    title = "" if kind.is_speech else _title(memory)
    names = [*memory.tags, *memory.surface_tags, *filter(None, kind.other_names(memory))]
    labels = others = keywords(" ".join(names)) if names else []
    if memory.context_notes or kind.embedded:
        others = labels + keywords(f"{memory.context_notes or ''} {explanation(memory)}")
    if len(text) <= _LONG_CHARACTERS:
        words, length = _counted(content + others, {}), len(content) + len(others)
    else:
        counts, length = counted_keywords(text)
        words, length = _counted(others, counts), length + len(others)
    # A summary or an author mostly repeats the content, and a repeat is no further evidence.
    for keyword in keywords(f"{_unsaid(memory.summary, text)} {memory.author or ''}"):
        if keyword not in words:
            words[keyword], length = 1, length + 1
    if kind.in_glossary or "[[" in text:
        _counted(set(_glossary_keys(memory)), words)
    phrases = pairs(content[:_PAIRED_TERMS])
    if title or labels:
        phrases += headlines(keywords(title) + labels)
    return IndexEntry(
        pack(words, _counted(phrases, {})), length, _traits(text, titled=bool(title)), _EMBEDDED
    )


def _counted(found: Iterable[str], counts: dict[str, int]) -> dict[str, int]:
    """For so few, making a `Counter` would take longer than the counting."""
    for each in found:
        counts[each] = counts.get(each, 0) + 1
    return counts


def _unsaid(summary: str, content: str) -> str:
    """Nothing, if the summary is only the opening words of the content."""
    opening = summary.removesuffix("…")
    return "" if content.startswith(opening) and content[len(opening) : len(opening) + 1] in " " else summary


def kept_entries(reader: Reader, keys: Sequence[int]) -> dict[int, IndexEntry]:
    """Those of stored revisions, for successors that differ only in what is `UNINDEXED`."""
    return {key: IndexEntry(*held, _EMBEDDED) for key, held in reader.entries(keys).items()} if keys else {}


def _glossary_keys(memory: Memory) -> Iterator[str]:
    if kind_of(memory).in_glossary:
        yield ANY_TERM
        for name in wording(memory).names:
            parts = folded(name).split("_")
            yield name_key(name)
            yield from (opening_key(parts[:count]) for count in range(1, len(parts)))
    if "[[" in memory.content and kind_of(memory).makes_links:
        yield from map(wikilink_key, set(_WIKILINK.findall(memory.content)))


def passage_texts(memory: Memory) -> list[str]:
    """One text to embed for each span of `passages(memory.content)`. Each carries the title, if any."""
    title = _title(memory)[:40]
    spans = passages(memory.content)[: _SPOKEN_PASSAGES if kind_of(memory).is_speech else None]
    first, *rest = (memory.content[start:end] for start, end in spans)
    first = "\n".join(filter(None, (first, explanation(memory))))
    return [first, *(f"{title}\n{text}" if title else text for text in rest)]


def pairs(sequence: Sequence[str]) -> list[str]:
    """Adjacent keywords. Scripts that are indexed by character have their pairs already."""
    adjacent = list(map(" ".join, pairwise(sequence)))
    return adjacent if "".join(sequence).isascii() else [each for each in adjacent if not is_unspaced(each)]


def headlines(sequence: Iterable[str]) -> list[str]:
    """The form that keywords take when they say what a memory is about: in its title, tags or aliases."""
    return [f"^ {term}" for term in sequence]


def _title(memory: Memory) -> str:
    return (kind_of(memory).title or language.title)(memory.content)


def _traits(content: str, *, titled: bool) -> int:
    opening = content[:_OPENING_CHARACTERS]
    return (
        ASKS * language.asks(opening)
        | MENTIONS_TIME * language.mentions_time(opening)
        | FIRST_PERSON * language.is_first_person(opening)
        | TITLED * titled
    )


def retrieval_cues(memory: Memory) -> list[str]:
    """Its surface tags, then its most frequent and longest words."""
    words = Counter(word.rstrip("./-").casefold() for word in _WORD.findall(memory.content[:_OPENING]))
    ranked = sorted((word for word in words if keywords(word)), key=lambda word: (-words[word], -len(word)))
    return list(dict.fromkeys([*memory.surface_tags, *ranked[:_KEY_WORDS]]))
