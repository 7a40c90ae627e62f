"""The word index: FTS5 lists who holds a term, and our own tables keep each space's statistics.

Terms are stored as 48-bit hashes, mixed with their space's, so one space never pays for another's words.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

import apsw
import numpy as np

from mossbook.core.ids import digest
from mossbook.store.search import Floats, Integers, Statistics
from mossbook.store.sqlite.rows import EACH, integers, to_json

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


def holders(db: apsw.Connection, spaces: Sequence[str], term: str, after: int = 0) -> Integers:
    """The keys of the revisions that hold a term."""
    match = " OR ".join(_token(term_hash(term), term_hash(space)) for space in spaces)
    return integers(db, "SELECT rowid n FROM words WHERE words MATCH ? AND rowid > ?", (match, after))


def statistics(db: apsw.Connection, spaces: Sequence[str], terms: Sequence[str]) -> Statistics:
    hashes = [term_hash(term) for term in terms]
    memories, length = db.execute(
        f"SELECT total(memories), total(length) FROM totals WHERE space IN {EACH}", (to_json(spaces),)
    ).get
    rows = db.execute(
        f"SELECT term, sum(memories) FROM frequencies WHERE space IN {EACH} AND term IN {EACH} GROUP BY term",
        (to_json(spaces), to_json([each for each in hashes if each >= 0])),
    )
    found: dict[int, int] = dict(rows)
    return Statistics(int(memories), int(length), np.array([found.get(each, 0) for each in hashes], np.int64))


class WordEdits:
    """Index edits, gathered so that a batch updates each statistic once."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._postings: list[tuple[str | None, int, str]] = []
        self._frequencies: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._memories: Counter[str] = Counter()
        self._lengths: Counter[str] = Counter()

    def list_revision(self, key: int, space: str, packed: bytes, *, remove: bool = False) -> None:
        salt = term_hash(space)
        tokens = " ".join([_token(each, salt) for each in _hashes(packed)])
        self._postings.append(("delete" if remove else None, key, tokens))

    def count(self, space: str, packed: bytes, length: int, *, remove: bool = False) -> None:
        frequencies = self._frequencies[space]
        (frequencies.subtract if remove else frequencies.update)(_hashes(packed))
        self._memories[space] += -1 if remove else 1
        self._lengths[space] += -length if remove else length

    def flush(self) -> None:
        self._db.executemany("INSERT INTO words (words, rowid, tokens) VALUES (?, ?, ?)", self._postings)
        for space, frequencies in self._frequencies.items():
            edits = sorted((space, term, count) for term, count in frequencies.items() if count)
            self._db.executemany(
                "INSERT INTO frequencies VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET memories = memories + ?3",
                edits,
            )
            self._db.executemany(
                "DELETE FROM frequencies WHERE space = ? AND term = ? AND memories <= 0",
                [(space, term) for _, term, count in edits if count < 0],
            )
            self._db.execute(
                "INSERT INTO totals VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET memories = memories + ?2, length = length + ?3",
                (space, self._memories[space], self._lengths[space]),
            )


def _hashes(packed: bytes) -> list[int]:
    entries = np.frombuffer(packed, "<i8")
    hashes: list[int] = (entries[entries >= 0] >> _COUNT_BITS).tolist()
    return hashes


def _token(term: int, salt: int) -> str:
    return f"{term ^ salt:x}"
