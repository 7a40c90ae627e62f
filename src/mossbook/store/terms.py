"""Terms as both databases keep them: 48-bit hashes, with statistics for each space."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from mossbook.core.ids import digest
from mossbook.store.search import Floats, Statistics
from mossbook.store.sql import EACH, Row

_COUNT_BITS = 15
_MOST = (1 << _COUNT_BITS) - 1


@lru_cache(maxsize=50_000)
def term_hash(term: str) -> int:
    """Negative for a phrase, which stays out of the lists and statistics."""
    number = int(digest(term)[:12], 16)
    return ~number if " " in term else number


def pack(counts: Mapping[str, int]) -> bytes:
    """A revision's terms and how often each occurs, eight bytes apiece."""
    packed = [term_hash(term) << _COUNT_BITS | min(count, _MOST) for term, count in counts.items()]
    return np.array(packed, "<i8").tobytes()


def occurrences(packed: Sequence[bytes], terms: Sequence[str]) -> Floats:
    """How often each packed revision holds each term."""
    counts = np.zeros((len(packed), len(terms)), np.float32)
    if not terms or not packed:
        return counts
    entries = np.frombuffer(b"".join(packed), "<i8")
    owners = np.repeat(np.arange(len(packed)), [len(each) // 8 for each in packed])
    wanted = np.array([term_hash(term) for term in terms])
    order = wanted.argsort()
    hashes = entries >> _COUNT_BITS
    columns = order[np.searchsorted(wanted[order], hashes).clip(max=len(terms) - 1)]
    found = wanted[columns] == hashes
    counts[owners[found], columns[found]] = entries[found] & _MOST
    return counts


def listed(packed: bytes) -> list[int]:
    """The hashes that go into the lists and statistics."""
    entries = np.frombuffer(packed, "<i8")
    hashes: list[int] = (entries[entries >= 0] >> _COUNT_BITS).tolist()
    return hashes


def statistics(rows: Callable[..., list[Row]], spaces: Sequence[str], terms: Sequence[str]) -> Statistics:
    hashes = [term_hash(term) for term in terms]
    found = rows(
        f"SELECT term, memories, 0 FROM frequencies WHERE space IN {EACH} AND term IN {EACH}"
        f" UNION ALL SELECT NULL, memories, length FROM totals WHERE space IN {EACH}",
        *(spaces, [each for each in hashes if each >= 0], spaces),
    )
    holders: Counter[int | None] = Counter()
    for term, memories, _ in found:
        holders[term] += memories
    frequencies = np.array([holders[each] for each in hashes], np.int64)
    return Statistics(holders[None], sum(length for _, _, length in found), frequencies)


class Tally:
    """Edits to the statistics, gathered so that a batch updates each one once."""

    def __init__(self) -> None:
        self.frequencies: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._memories: Counter[str] = Counter()
        self._lengths: Counter[str] = Counter()

    def count(self, space: str, packed: bytes, length: int, *, remove: bool = False) -> None:
        frequencies = self.frequencies[space]
        (frequencies.subtract if remove else frequencies.update)(listed(packed))
        self._memories[space] += -1 if remove else 1
        self._lengths[space] += -length if remove else length

    def write_totals(self, run: Callable[[str, Row], object]) -> None:
        for space, memories in self._memories.items():
            run(
                "INSERT INTO totals VALUES (?1, ?2, ?3) ON CONFLICT (space)"
                " DO UPDATE SET memories = totals.memories + ?2, length = totals.length + ?3",
                (space, memories, self._lengths[space]),
            )
