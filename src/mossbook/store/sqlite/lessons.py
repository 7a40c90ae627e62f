"""The vectors of the queries for which memories were marked relevant, held ready to compare."""

from collections.abc import Sequence
from typing import Any

import apsw
import numpy as np

from mossbook.store.protocol import LESSONS_USED
from mossbook.store.quantising import restore
from mossbook.store.rows import to_json
from mossbook.store.search import Floats
from mossbook.store.sql import EACH
from mossbook.store.sqlite.rows import meta


class LessonIndex:
    def __init__(self) -> None:
        self._stamp: object = None
        self._ids: list[str] = []
        self._vectors = np.empty((0, 0), np.float32)

    def closest(
        self, db: apsw.Connection, spaces: Sequence[str], model: str, vector: Floats, limit: int
    ) -> dict[str, float]:
        stamp = (tuple(spaces), model, meta(db, "erasures"), db.execute("SELECT max(key) FROM lessons").get)
        if stamp != self._stamp:
            self._load(db, spaces, model, len(vector))
            self._stamp = stamp
        cosines = self._vectors @ vector
        return {self._ids[row]: float(cosines[row]) for row in cosines.argsort()[-limit:]}

    def _load(self, db: apsw.Connection, spaces: Sequence[str], model: str, dimensions: int) -> None:
        found: list[Any] = db.execute(
            f"SELECT memory, vector FROM lessons WHERE space IN {EACH} AND model = ?"
            " ORDER BY key DESC LIMIT ?",
            (to_json(spaces), model, LESSONS_USED),
        ).fetchall()
        self._ids = [memory_id for memory_id, _ in found]
        stored = np.frombuffer(b"".join(vector for _, vector in found), np.int8)
        self._vectors = restore(stored.reshape(len(found), dimensions))
