"""The word index: for each space and keyword, the revisions that hold it, packed many to a row."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mossbook.store.index import Integers, WordTally, keyword_hash, listed
from mossbook.store.postgres.connection import Connection, unpacked

_SPILL = 100  # keys; a longer list would be costly to rewrite for each new memory

Lists = defaultdict[str, defaultdict[int, list[int]]]  # space -> keyword -> keys


def holders(session: Connection, spaces: Sequence[str], keywords: Sequence[str]) -> list[Integers]:
    """For each keyword, the keys of the revisions that hold it."""
    hashes = [keyword_hash(keyword) for keyword in keywords]
    part = "SELECT term, array_send(keys) FROM {} WHERE term = ANY(?1) AND space = ANY(?2)"
    found = {each: [np.empty(0, np.int64)] for each in hashes}
    query = f"{part.format('frequencies')} UNION ALL {part.format('postings')}"
    for keyword, keys in session.rows(query, hashes, spaces):
        found[keyword].append(unpacked(keys))
    return [np.concatenate(found[each]) for each in hashes]


class WordEdits(WordTally):
    def __init__(self, session: Connection) -> None:
        super().__init__()
        self._session = session
        self._added: Lists = defaultdict(lambda: defaultdict(list))
        self._removed: Lists = defaultdict(lambda: defaultdict(list))

    def list_revision(self, key: int, space: str, packed: bytes, *, remove: bool = False) -> None:
        """Keys must be added in rising order."""
        lists = (self._removed if remove else self._added)[space]
        for keyword in listed(packed):
            lists[keyword].append(key)

    def flush(self) -> None:
        for space in {*self._added, *self.frequencies}:
            self._add(space)
        for space, lists in self._removed.items():
            self._remove(space, lists)
        self.write_totals(lambda sql, values: self._session.send(sql, *values))

    def _add(self, space: str) -> None:
        lists, counts = self._added[space], self.frequencies[space]
        keywords = sorted({*lists, *(keyword for keyword, count in counts.items() if count)})
        self._session.send(
            """INSERT INTO frequencies SELECT term, memories, ?, keys::bigint[]
            FROM unnest(?::bigint[], ?::bigint[], string_to_array(?, ' ')) edit (term, memories, keys)
            ON CONFLICT (term, space) DO UPDATE
            SET memories = frequencies.memories + excluded.memories,
                keys = frequencies.keys || excluded.keys""",
            *(space, keywords, [counts[keyword] for keyword in keywords], _arrays(lists, keywords)),
        )
        long = f"term = ANY(?1) AND space = ?2 AND cardinality(keys) > {_SPILL}"
        self._session.send(
            f"""WITH moved AS (
                INSERT INTO postings SELECT term, keys[cardinality(keys)], space, keys
                FROM frequencies WHERE {long}
            ) UPDATE frequencies SET keys = '{{}}' WHERE {long}""",
            *(keywords, space),
        )

    def _remove(self, space: str, lists: defaultdict[int, list[int]]) -> None:
        keywords = sorted(lists)
        least = min(min(keys) for keys in lists.values()) if lists else 0
        for table, narrowed in (("frequencies", ""), ("postings", f"AND last >= {least}")):
            self._session.send(
                f"""UPDATE {table} t SET keys = ARRAY(
                    SELECT unnest(t.keys) EXCEPT SELECT unnest(gone.keys::bigint[]) ORDER BY 1
                ) FROM unnest(?::bigint[], string_to_array(?, ' ')) gone (term, keys)
                WHERE t.term = gone.term AND space = ? AND t.keys && gone.keys::bigint[] {narrowed}""",
                *(keywords, _arrays(lists, keywords), space),
                replan=True,
            )
        self._session.send(
            """WITH emptied AS (DELETE FROM postings WHERE term = ANY(?1) AND space = ?2 AND keys = '{}')
            DELETE FROM frequencies WHERE term = ANY(?1) AND space = ?2 AND keys = '{}' AND memories <= 0""",
            *(keywords, space),
        )


def _arrays(lists: defaultdict[int, list[int]], keywords: Sequence[int]) -> str:
    """One array for each keyword, in one string: an array of arrays cannot be ragged."""
    return " ".join(f"{{{','.join(map(str, lists.get(keyword, ())))}}}" for keyword in keywords)
