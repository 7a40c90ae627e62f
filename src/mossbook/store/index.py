"""The indexes as both databases keep them, and what a search asks of them. Stores never rank."""

from __future__ import annotations

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

from mossbook.core.memory import Selection
from mossbook.store.sql import EACH, Row

# NumPy is imported by the functions that use it: a hook that only writes would spend half its time on that.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float32]
    Integers = NDArray[np.int64]
    Bytes = NDArray[np.int8]
else:
    Floats = Integers = Bytes = Any

_HASH = blake2b(digest_size=16)
_COUNT_BITS = 15
_SIEVE = 4_096
_MOST = (1 << _COUNT_BITS) - 1


class Embedded(NamedTuple):
    """What bears on a memory's vectors besides its text. A revision that changes any of it needs new ones."""

    keys: tuple[str, ...] = ()  # of `extra`
    types: tuple[str, ...] = ()  # that are embedded unlike the others


@dataclass(slots=True, eq=False, repr=False)
class IndexEntry:
    """What the analyser makes of one revision, for the store to index."""

    keywords: bytes  # from `pack`
    length: int
    traits: int = 0  # bits that the ranker defines; the store hands them back
    embedded: Embedded = Embedded()  # noqa: RUF009 - it is immutable


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Statistics:
    """Word statistics over the unarchived memories of some spaces."""

    memories: int
    total_length: int
    frequencies: Integers  # for each keyword asked about, the memories that hold it


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Probe:
    """Candidates wanted: the best `depth` by words, by meaning and within each period.

    The store adds the memories named in `also`, and the session neighbours of the best. When the
    selection is small it may return all of it.
    """

    selection: Selection
    keywords: tuple[str, ...]
    weights: Floats  # how much a match on each keyword is worth
    frequencies: Integers  # from this store's statistics, to judge what each keyword costs to look up
    model: str | None = None
    vector: Floats | None = None
    periods: tuple[tuple[datetime, datetime], ...] = ()
    also: tuple[str, ...] = ()
    depth: int = 100
    with_usage: bool = True  # otherwise `retrieved` and `relevant` may be left at 0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Candidates:
    """One row for each candidate, in columns."""

    keys: Integers  # revisions; within a store, a larger key was written later
    ids: list[str]
    terms: list[bytes]  # all its keywords, as `pack` gives them
    counts: Floats  # candidates x probe keywords
    lengths: Floats
    traits: Integers
    cosines: Floats  # of the best passage; NaN without a vector
    passages: Integers  # which passage that is
    vectors: Floats  # its unit vector; zeros without one, and no columns when the probe had none
    surface_cosines: Floats  # of the best surface tag; NaN without one
    types: list[str]
    origins: list[str]
    authors: list[str | None]
    sessions: list[str | None]
    turns: Integers  # position in the session
    occurred: NDArray[np.float64]  # seconds since the epoch
    importance: Floats
    retrieved: Floats
    relevant: Floats
    background: tuple[float, float]  # mean and spread of the cosine over a sample of the whole selection


@lru_cache(maxsize=50_000)
def keyword_hash(keyword: str) -> int:
    """48 bits. Negative for a phrase, which stays out of the lists and statistics."""
    hashing = _HASH.copy()
    hashing.update(keyword.encode("utf-8", "surrogatepass"))
    number = int.from_bytes(hashing.digest()) >> 80
    return ~number if " " in keyword else number


def pack(words: Mapping[str, int], phrases: Mapping[str, int]) -> bytes:
    """A revision's keywords and how often each occurs, eight bytes apiece.

    A phrase is a keyword with a space: it is counted in candidates, but finds none and has no frequency.
    """
    packed = [
        keyword_hash(word) << _COUNT_BITS | (count if count < _MOST else _MOST)
        for word, count in words.items()
    ]
    begin, whole = _HASH.copy, int.from_bytes
    for phrase, count in phrases.items():  # they seldom come again, and would only crowd the cache
        hashing = begin()
        hashing.update(phrase.encode("utf-8", "surrogatepass"))
        packed.append(~(whole(hashing.digest()) >> 80) << _COUNT_BITS | (count if count < _MOST else _MOST))
    return struct.pack(f"<{len(packed)}q", *packed)


def hashes_of(packed: Sequence[bytes]) -> tuple[Integers, Integers]:
    """The keywords of these packed revisions, run together, and the place of the revision that holds each."""
    import numpy as np

    hashes = np.frombuffer(b"".join(packed), "<i8") >> _COUNT_BITS
    return hashes, np.repeat(np.arange(len(packed)), [len(each) // 8 for each in packed])


def occurrences(packed: Sequence[bytes], keywords: Sequence[str]) -> Floats:
    """How often each packed revision holds each keyword."""
    import numpy as np

    counts = np.zeros((len(packed), len(keywords)), np.float32)
    if not keywords or not packed:
        return counts
    entries = np.frombuffer(b"".join(packed), "<i8")
    wanted = np.array([keyword_hash(keyword) for keyword in keywords])
    sieve = np.zeros(_SIEVE, bool)  # by a hash's last bits, which rule out most entries with no search
    sieve[wanted & _SIEVE - 1] = True
    places = np.flatnonzero(sieve[entries >> _COUNT_BITS & _SIEVE - 1])
    owners = np.searchsorted(np.cumsum(list(map(len, packed))), 8 * places, side="right")
    entries, order = entries[places], wanted.argsort()
    hashes = entries >> _COUNT_BITS
    columns = order[np.searchsorted(wanted[order], hashes).clip(max=len(keywords) - 1)]
    found = wanted[columns] == hashes
    counts[owners[found], columns[found]] = entries[found] & _MOST
    return counts


@lru_cache(maxsize=1)  # a revision is listed, and then counted
def listed(packed: bytes) -> Sequence[int]:
    """The hashes that go into the lists and statistics."""
    if len(packed) % 8:
        raise ValueError("Packed keywords take eight bytes apiece.")
    return [each >> _COUNT_BITS for each in struct.unpack(f"<{len(packed) // 8}q", packed) if each >= 0]


def statistics(rows: Callable[..., list[Row]], spaces: Sequence[str], keywords: Sequence[str]) -> Statistics:
    import numpy as np

    hashes = [keyword_hash(keyword) for keyword in keywords]
    found = rows(
        f"SELECT term, memories, 0 FROM frequencies WHERE space IN {EACH} AND term IN {EACH}"
        f" UNION ALL SELECT NULL, memories, length FROM totals WHERE space IN {EACH}",
        *(spaces, [each for each in hashes if each >= 0], spaces),
    )
    holders: Counter[int | None] = Counter()
    for keyword, memories, _ in found:
        holders[keyword] += memories
    frequencies = np.array([holders[each] for each in hashes], np.int64)
    return Statistics(holders[None], sum(length for _, _, length in found), frequencies)


class WordTally:
    """Edits to the statistics, gathered so that a batch updates each one once."""

    def __init__(self) -> None:
        self._gained: defaultdict[str, list[int]] = defaultdict(list)
        self._lost: defaultdict[str, list[int]] = defaultdict(list)
        self._memories: defaultdict[str, int] = defaultdict(int)
        self._lengths: defaultdict[str, int] = defaultdict(int)

    def count(self, space: str, packed: bytes, length: int, *, remove: bool = False) -> None:
        (self._lost if remove else self._gained)[space] += listed(packed)
        self._memories[space] += -1 if remove else 1
        self._lengths[space] += -length if remove else length

    @cached_property
    def frequencies(self) -> defaultdict[str, Counter[int]]:
        """By how much each keyword's has changed in each space. Read it after the last `count`."""
        changes = defaultdict(Counter, {space: Counter(each) for space, each in self._gained.items()})
        for space, lost in self._lost.items():
            changes[space].subtract(Counter(lost))
        return changes

    def write_totals(self, run: Callable[[str, Row], object]) -> None:
        for space, memories in self._memories.items():
            run(
                "INSERT INTO totals VALUES (?1, ?2, ?3) ON CONFLICT (space)"
                " DO UPDATE SET memories = totals.memories + ?2, length = totals.length + ?3",
                (space, memories, self._lengths[space]),
            )


def quantise(vectors: Floats) -> Bytes:
    """Each vector is stretched to use the whole range; only its direction is kept."""
    import numpy as np

    peaks = np.abs(vectors).max(axis=-1, keepdims=True).clip(min=1e-12)
    quantised: Bytes = np.rint(vectors * (127 / peaks)).astype(np.int8)
    return quantised


def inverse_norms(matrix: Bytes) -> Floats:
    import numpy as np

    squares = np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32)
    norms: Floats = 1 / np.sqrt(squares.clip(min=1))
    return norms


def restore(matrix: Bytes) -> Floats:
    return matrix * inverse_norms(matrix)[:, None]
