"""The phrases and words that will bring a memory up."""

import re
from collections import Counter

from mossbook.core.memory import Memory
from mossbook.text.terms import terms

_WORD = re.compile(r"\w[\w./-]{0,39}")
_KEY_WORDS = 6
_OPENING = 5_000


def retrieval_cues(memory: Memory) -> list[str]:
    """Its surface tags, then its most frequent and longest words."""
    words = Counter(word.rstrip("./-").casefold() for word in _WORD.findall(memory.content[:_OPENING]))
    ranked = sorted((word for word in words if terms(word)), key=lambda word: (-words[word], -len(word)))
    return list(dict.fromkeys([*memory.surface_tags, *ranked[:_KEY_WORDS]]))
