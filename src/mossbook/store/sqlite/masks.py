"""Which revisions pass a selection, as an array kept fresh between searches."""

from dataclasses import dataclass, replace

import apsw
import numpy as np
from numpy.typing import NDArray

from mossbook.core.selection import Selection
from mossbook.store.rows import day_micros, micros
from mossbook.store.sqlite.filtering import where
from mossbook.store.sqlite.rows import integers, meta

Mask = NDArray[np.bool_]

_KEPT = 16


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Known:
    passing: Mask  # indexed by revision key
    erasures: int
    next_expiry: tuple[int | None, ...]  # of a moment, and of a bare date


class Masks:
    def __init__(self) -> None:
        self._known: dict[str, _Known] = {}

    def passing(self, db: apsw.Connection, selection: Selection) -> Mask:
        name = repr(replace(selection, now=None)) + str(selection.now is None)
        size = 1 + (db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'revisions'").get or 0)
        erasures = meta(db, "erasures")
        next_expiry = tuple(
            db.execute("SELECT min(expires) FROM revisions WHERE expires > ?", (now,)).get
            for now in ((micros(selection.now), day_micros(selection.now)) if selection.now else ())
        )
        known = self._known.pop(name, None)
        if not known or (known.erasures, known.next_expiry) != (erasures, next_expiry):
            known = _Known(np.zeros(0, bool), erasures, next_expiry)
        if len(known.passing) < size:
            known = replace(known, passing=_extended(db, selection, known.passing, size))
        self._known[name] = known
        if len(self._known) > _KEPT:
            del self._known[next(iter(self._known))]
        return known.passing


def _extended(db: apsw.Connection, selection: Selection, known: Mask, size: int) -> Mask:
    """Only new revisions, and those that they ended, can have changed."""
    condition, bindings = where(selection)
    passing = np.zeros(size, bool)
    if not len(known):
        passing[integers(db, f"SELECT r.key n FROM revisions r WHERE {condition}", bindings)] = True
        return passing
    passing[: len(known)] = known
    changed = "SELECT key n FROM revisions WHERE key >= ? UNION SELECT previous FROM revisions WHERE key >= ?"
    start = (len(known), len(known))
    passing[integers(db, changed, start)] = False
    query = f"SELECT r.key n FROM ({changed}) CROSS JOIN revisions r ON r.key = n WHERE {condition}"
    passing[integers(db, query, start + bindings)] = True
    return passing
