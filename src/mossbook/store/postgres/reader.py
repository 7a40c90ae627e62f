"""Reads within one snapshot, and PostgreSQL's own conditions."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from mossbook.core.history import Revision
from mossbook.core.memory import Selection
from mossbook.store.filters import Conditions
from mossbook.store.index import Floats, Statistics, restore
from mossbook.store.postgres.connection import Connection
from mossbook.store.postgres.mirror import Held, Mirrors, is_plain
from mossbook.store.postgres.snapshot import Snapshot
from mossbook.store.postgres.vectors import unit_vectors
from mossbook.store.reader import SPACES, SqlReader
from mossbook.store.rows import fingerprint, to_json
from mossbook.store.sql import Clause, Row
from mossbook.store.trips import together

_HASHED = ("author", "session", "source_key")


class PostgresConditions(Conditions):
    SUCCESSOR = "details::json ->> 'superseded_by'"

    def one_of(self, column: str, values: tuple[str, ...]) -> Clause:
        if not values:
            return "false", ()
        exact, _ = super().one_of(column, values)
        if column not in _HASHED:
            return exact, values
        # The CASE hides the second test from the planner, which would take the two for independent.
        hashes = ",".join(["hashtextextended(?, 0)"] * len(values))
        hashed = f"hashtextextended(r.{column}, 0) IN ({hashes})"
        return f"{hashed} AND CASE WHEN {exact} THEN true END", values * 2

    def tagged(self, tag: str) -> Clause:
        return "r.key IN (SELECT revision FROM tags WHERE digest = ?)", (fingerprint(tag),)

    def with_extra(self, name: str, value: Any) -> Clause:
        # Containment finds rows through the index, but is looser than equality for lists and objects.
        return (
            """r.key IN (SELECT key FROM texts WHERE extra IS NOT NULL AND (extra @> ? OR extra @> ?)
                AND (extra -> ?::text = ? OR CASE jsonb_typeof(extra -> ?::text) WHEN 'array'
                    THEN ?::jsonb IN (SELECT jsonb_array_elements(extra -> ?::text)) END))""",
            (to_json({name: value}), to_json({name: [value]}), *(name, to_json(value)) * 2, name),
        )


where = PostgresConditions().where


class PostgresReader(SqlReader):
    _filters = PostgresConditions()
    _vector_bytes = "halfvec_send(vector)"
    # With the offset, it stays one look-up for each start whatever the planner expects.
    _records_starting = """SELECT seq FROM unnest(?1::text[]) start, LATERAL (
        SELECT seq FROM records WHERE left(key, 200) BETWEEN left(start, 200) AND left(start || ?2::text, 200)
        AND key BETWEEN start AND start || ?2::text AND {within} OFFSET 0) r"""

    def __init__(self, session: Connection) -> None:
        self.session = session

    def _rows(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings)

    def _filtered(self, sql: str, *bindings: Any) -> list[Row]:
        return self.session.rows(sql, *bindings, replan=True)

    def _stream(self, sql: str, *bindings: Any) -> Iterator[Row]:
        return self.session.stream(sql, *bindings)

    def _owned(self, owner: str) -> list[Row]:
        """A transaction has fetched them all by now, so this takes no trip."""
        return [row for row in self._space_rows() if row[3] == owner]

    def _space_rows(self) -> list[Row]:
        return self._rows(SPACES)

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        return super().current(ids) if ids else {}

    def revisions(self, keys: Sequence[int]) -> dict[int, Revision]:
        return super().revisions(keys) if keys else {}

    def _unit_vectors(self, stored: Sequence[bytes]) -> Floats:
        return unit_vectors(stored)


class SharedReader(PostgresReader):
    """Within `one_snapshot`. What was read once, or is mirrored, is not asked for again."""

    def __init__(self, snapshot: Snapshot, mirrors: Mirrors) -> None:
        super().__init__(snapshot)
        self._snapshot, self._mirrors = snapshot, mirrors

    def current(self, ids: Sequence[str]) -> dict[str, Revision]:
        keys = self._snapshot.current_keys
        if not all(each in keys for each in ids):
            found = super().current(ids)
            keys |= {memory_id: each.key for memory_id, each in found.items()}
            self._snapshot.revisions |= {each.key: each for each in found.values()}
            return found
        return {each.memory.id: each for each in self.revisions([keys[each] for each in ids]).values()}

    def revisions(self, keys: Sequence[int]) -> dict[int, Revision]:
        known = self._snapshot.revisions
        if missing := [each for each in keys if each not in known]:
            known |= super().revisions(missing)
        return {each: known[each] for each in sorted(keys) if each in known}

    def statistics(self, spaces: Sequence[str], keywords: Sequence[str]) -> Statistics:
        mirrored = partial(self._mirrors.of, self._snapshot, spaces)
        counted = partial(super().statistics, spaces, keywords)
        if not all(each in self._snapshot.earlier_mirrors for each in spaces) and not self._is_mirrored(
            spaces
        ):
            found: Statistics = together(mirrored, counted)[1]  # a search will ask about the mirrors next
            return found
        return held.statistics(keywords) if (held := mirrored()) else counted()

    def count(self, selection: Selection) -> int:
        if selection.reaches_back or not is_plain(selection) or not self._is_mirrored(selection.spaces):
            return super().count(selection)
        mirrors = [self._snapshot.mirrors[each, self._mirrors.model] for each in selection.spaces]
        return sum(
            int(np.count_nonzero(held & part.passing(selection))) for part, held in Held(mirrors).parts
        )

    def _is_mirrored(self, spaces: Sequence[str]) -> bool:
        return all(self._snapshot.mirrors.get((each, self._mirrors.model)) for each in spaces)

    def vectors(self, model: str, keys: Sequence[int]) -> dict[int, Floats]:
        mirrors = [each for (_, name), each in self._snapshot.mirrors.items() if each and name == model]
        entries = Held(mirrors).entries(np.array(keys, np.int64))
        if len(entries) < len(set(keys)):
            return super().vectors(model, keys)
        return {
            key: restore(each.vectors[each.surface_tags :])
            for key, each in sorted(entries.items())
            if each.vectors is not None
        }
