"""The word index: FTS5 lists who holds a keyword, and our own tables keep each space's statistics.

Keywords are stored as 48-bit hashes, mixed with their space's, so one space never pays for another's words.
"""

from collections.abc import Sequence

import apsw

from mossbook.store.index import Integers, WordTally, keyword_hash, listed
from mossbook.store.sqlite.reader import integers


def holders(db: apsw.Connection, spaces: Sequence[str], keyword: str, after: int = 0) -> Integers:
    """The keys of the revisions that hold a keyword."""
    match = " OR ".join(_tokens([keyword_hash(keyword)], keyword_hash(space)) for space in spaces)
    return integers(db, "SELECT rowid n FROM words WHERE words MATCH ? AND rowid > ?", (match, after))


class WordEdits(WordTally):
    def __init__(self, db: apsw.Connection) -> None:
        super().__init__()
        self._db = db
        self._postings: list[tuple[str | None, int, str]] = []

    def list_revision(self, key: int, space: str, packed: bytes, *, remove: bool = False) -> None:
        salt = keyword_hash(space)
        tokens = _tokens(listed(packed), salt)
        self._postings.append(("delete" if remove else None, key, tokens))

    def flush(self) -> None:
        self._db.executemany("INSERT INTO words (words, rowid, tokens) VALUES (?, ?, ?)", self._postings)
        for space, frequencies in self.frequencies.items():
            edits = [
                (space, keyword, count) for keyword in sorted(frequencies) if (count := frequencies[keyword])
            ]
            self._db.executemany(
                "INSERT INTO frequencies VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET memories = memories + ?3",
                edits,
            )
            self._db.executemany(
                "DELETE FROM frequencies WHERE space = ? AND term = ? AND memories <= 0",
                [(space, keyword) for _, keyword, count in edits if count < 0],
            )
        self.write_totals(self._db.execute)


def _tokens(keywords: Sequence[int], salt: int) -> str:
    return "%x " * len(keywords) % tuple([each ^ salt for each in keywords])
