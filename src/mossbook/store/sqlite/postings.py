"""Who holds each term, kept between searches: the common words cost the most to read, and recur."""

from collections.abc import Sequence

import apsw
import numpy as np

from mossbook.store.search import Integers
from mossbook.store.sqlite import words
from mossbook.store.sqlite.rows import meta

_KEYS_KEPT = 1_000_000
_ENTRY_COST = 50  # so that many short lists are bounded too


class Postings:
    """Lists only ever grow; the keys of erased revisions are left for the caller to mask."""

    def __init__(self) -> None:
        self._lists: dict[tuple[str, ...], tuple[int, Integers]] = {}  # least recently used first
        self._size = 0
        self._scrubs = None

    def refresh(self, db: apsw.Connection) -> None:
        """A purge or a rebuilt index starts it afresh."""
        if self._scrubs != (scrubs := meta(db, "scrubs")):
            self._lists, self._size, self._scrubs = {}, 0, scrubs

    def holders(self, db: apsw.Connection, spaces: Sequence[str], term: str, last_key: int) -> Integers:
        name = (term, *spaces)
        if name in self._lists:
            through, keys = self._lists.pop(name)
            self._size -= len(keys) + _ENTRY_COST
        else:
            through, keys = 0, np.empty(0, np.int64)
        if through < last_key:
            keys = np.concatenate([keys, words.holders(db, spaces, term, after=through)])
        self._lists[name] = (last_key, keys)
        self._size += len(keys) + _ENTRY_COST
        while self._size > _KEYS_KEPT:
            self._size -= len(self._lists.pop(next(iter(self._lists)))[1]) + _ENTRY_COST
        return keys
