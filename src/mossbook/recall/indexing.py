"""What is indexed of a memory: its terms, its traits and the texts to embed."""

from collections import Counter

from mossbook.core.memory import Memory
from mossbook.store.search import IndexEntry
from mossbook.text.passages import passages
from mossbook.text.terms import terms

# Raise it when a memory's entry or passages would come out differently, so that stores index again.
INDEX_VERSION = 1


def index_entry(memory: Memory) -> IndexEntry:
    counts = Counter(terms(memory.content))
    counts.update(terms(" ".join(_labels(memory))))
    # A summary or an author mostly repeats the content, and a repeat is no further evidence.
    counts.update(set(terms(f"{memory.summary} {memory.author or ''}")) - counts.keys())
    return IndexEntry(counts=counts, length=counts.total())


def passage_texts(memory: Memory) -> list[str]:
    """One text to embed for each span of `passages(memory.content)`."""
    return [memory.content[start:end] for start, end in passages(memory.content)]


def _labels(memory: Memory) -> list[str]:
    aliases = memory.extra.get("aliases") if memory.type == "term" else None
    names = aliases if isinstance(aliases, list) else [aliases]
    labels = [*memory.tags, *memory.surface_tags, memory.context_notes, *names]
    return [label for label in labels if isinstance(label, str)]
